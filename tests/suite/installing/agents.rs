//! Which folders an install writes, and whether real agents see them.

use std::fs;

use skillpkg_tests::{Outcome, User, files_under, write};

/// The skills folders, below `base`, that hold `a`.
fn roots(base: &std::path::Path) -> Vec<String> {
    files_under(base)
        .keys()
        .filter_map(|path| path.strip_suffix("/a/SKILL.md"))
        .map(str::to_owned)
        .collect()
}

fn with_homes(folders: &[&str]) -> User {
    let user = User::new();
    folders
        .iter()
        .for_each(|folder| fs::create_dir_all(user.home.join(folder)).unwrap());
    user
}

#[test]
fn the_fewest_folders_cover_the_agents_in_use() {
    let cases: [(&[&str], &[&str]); 6] = [
        (&[], &[".agents/skills"]),
        (&[".claude"], &[".claude/skills"]),
        (
            &[
                ".codex",
                ".gemini",
                ".cursor",
                ".config/opencode",
                ".copilot",
            ],
            &[".agents/skills"],
        ),
        (
            &[".claude", ".cursor", ".config/opencode"],
            &[".claude/skills"],
        ),
        (
            &[".claude", ".codex", ".clacky"],
            &[".agents/skills", ".clacky/skills", ".claude/skills"],
        ),
        (&[".openclaw", ".astrbot"], &[".agents/skills"]),
    ];
    for (homes, expected) in cases {
        let user = with_homes(homes);
        user.run(&["install", &user.skill("a", &[])]).succeeds();
        assert_eq!(roots(&user.project), expected, "{homes:?}");
    }
}

#[test]
fn every_agent_of_the_table_gets_its_own_folder() {
    let rows = include_str!("../../../cli/src/project/agents/agents.tsv")
        .lines()
        .filter(|line| !line.starts_with('#'));
    for row in rows.map(|row| row.split('\t').collect::<Vec<_>>()) {
        let user = User::new();
        let folder = user.skill("a", &[]);
        user.run(&["install", &folder, "-a", row[0]]).succeeds();
        assert_eq!(roots(&user.project), [row[2]]);
        user.run(&["install", &folder, "-g", "-a", row[0]])
            .exits(if row[3] == "-" { 2 } else { 0 });
        assert_eq!(roots(&user.home), Vec::from_iter(row[3].strip_prefix("~/")));
    }
}

#[test]
fn the_manifests_agents_are_a_minimum_for_teammates() {
    let user = with_homes(&[".codex"]);
    user.write("a/SKILL.md", skillpkg_tests::skill_md("a", ""));
    user.run(&["install", "./a"]).succeeds();
    let teammate = with_homes(&[".claude"]).clone_project(&user);
    teammate.write("a/SKILL.md", user.read("a/SKILL.md"));
    teammate.run(&["install"]).succeeds();
    assert_eq!(
        roots(&teammate.project),
        [".agents/skills", ".claude/skills"]
    );
    assert_eq!(
        [
            teammate.read("skillpkg.toml"),
            teammate.read("skillpkg.lock")
        ],
        [user.read("skillpkg.toml"), user.read("skillpkg.lock")]
    );

    fs::remove_dir(teammate.home.join(".claude")).unwrap();
    teammate.run(&["install"]).succeeds();
    assert_eq!(roots(&teammate.project).len(), 2);
    teammate.run(&["prune"]).succeeds();
    assert_eq!(roots(&teammate.project), [".agents/skills"]);
}

#[test]
fn agents_and_folders_can_be_added_and_given_up() {
    let user = User::new();
    user.run(&["install", &user.skill("a", &[]), "--dir", "../elsewhere"])
        .succeeds();
    user.run(&["install", "-a", "claude,spring-ai"]).succeeds();
    assert_eq!(
        roots(&user.root),
        [
            "elsewhere",
            "project/.claude/skills",
            "project/src/main/resources/skills",
            "skills"
        ]
    );
    user.run_without_change(&["install", "-a", "nobody"])
        .exits(2)
        .says("--dir");

    user.run(&["remove", "-a", "spring-ai", "--dir", "../elsewhere"])
        .succeeds();
    assert_eq!(roots(&user.root), ["project/.claude/skills", "skills"]);
    user.run(&["remove", "a", "-a", "claude-code"]).succeeds();
}

#[test]
fn user_installs_follow_each_agents_variable() {
    let cases = [
        ("CLAUDE_CONFIG_DIR", "moved", "moved/skills"),
        ("CODEX_HOME", "moved", ".agents/skills"),
        ("GEMINI_CLI_HOME", "moved/.gemini", "moved/.gemini/skills"),
        ("XDG_CONFIG_HOME", "moved/opencode", "moved/opencode/skills"),
    ];
    for (variable, home, expected) in cases {
        let user = with_homes(&[home]);
        let moved = user.home.join("moved");
        let user = user.with_env(variable, moved);
        user.run(&["install", &user.skill("a", &[]), "-g"])
            .succeeds();
        assert_eq!(roots(&user.home), [expected]);
        assert!(files_under(&user.project).is_empty());
        user.run(&["verify", "-g"]).succeeds();
        user.run(&["remove", "a", "-g"]).succeeds();
        assert!(roots(&user.home).is_empty());
    }
}

#[test]
fn a_folder_that_an_agent_is_told_to_ignore_does_not_serve_it() {
    let cases: [(_, _, &[&str]); 4] = [
        ("CLAUDE_CODE", "false", &[".claude/skills"]),
        ("CLAUDE_CODE", "1", &[".agents/skills", ".claude/skills"]),
        (
            "CLAUDE_CODE_SKILLS",
            "true",
            &[".agents/skills", ".claude/skills"],
        ),
        (
            "EXTERNAL_SKILLS",
            "1",
            &[".claude/skills", ".opencode/skills"],
        ),
    ];
    for (switch, value, expected) in cases {
        let user = with_homes(&[".claude", ".config/opencode"])
            .with_env(&format!("OPENCODE_DISABLE_{switch}"), value);
        user.run(&["install", &user.skill("a", &[])]).succeeds();
        assert_eq!(roots(&user.project), expected, "{switch}={value}");
    }
}

#[test]
fn a_skills_folder_that_links_to_another_is_written_once() {
    let user = User::new();
    fs::create_dir_all(user.project.join(".claude")).unwrap();
    std::os::unix::fs::symlink("../.agents/skills", user.project.join(".claude/skills")).unwrap();
    user.run(&["install", &user.skill("a", &[]), "-a", "claude-code,codex"])
        .succeeds();
    assert!(
        user.project.join(".claude/skills").is_symlink() && user.has(".claude/skills/a/SKILL.md")
    );
}

#[test]
#[ignore = "needs Codex, Gemini CLI and OpenCode"]
fn real_agents_see_a_skill_until_it_is_removed() {
    let agents = [
        ("codex", "codex debug prompt-input", "CI"),
        ("gemini-cli", "gemini skills list", "CI"),
        ("opencode", "opencode debug skill", "CI"),
        (
            "opencode",
            "opencode debug skill",
            "OPENCODE_DISABLE_EXTERNAL_SKILLS",
        ),
    ];
    for (agent, command, switch) in agents {
        for scope in [&[][..], &["-g"]] {
            let user = User::new()
                .with_env("CI", "1")
                .with_env(switch, "1")
                .with_env("DO_NOT_TRACK", "1");
            write(
                &user.home.join(".gemini/settings.json"),
                r#"{"security":{"folderTrust":{"enabled":false}}}"#,
            );
            assert!(
                user.program("git")
                    .args(["init", "--quiet"])
                    .status()
                    .unwrap()
                    .success()
            );
            let listing = || {
                let mut words = command.split(' ');
                Outcome::from(
                    user.program(words.next().unwrap())
                        .args(words)
                        .output()
                        .unwrap(),
                )
                .succeeds()
            };
            user.run(
                &[
                    &["install", &user.skill("zebra-notes", &[]), "-a", agent],
                    scope,
                ]
                .concat(),
            )
            .succeeds();
            listing().says("zebra-notes");
            user.run(&[&["remove", "zebra-notes"], scope].concat())
                .succeeds();
            listing().never_says("zebra-notes");
        }
    }
}
