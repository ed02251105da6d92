//! The `lint` and `new` commands: output, repairs, settings and bad input.

use serde_json::json;
use skillpkg_tests::{Server, User, files_under};

use super::{DESCRIPTION, noise, rules_found, skill_with};

#[test]
fn a_new_skill_lints_clean_and_nothing_is_overwritten() {
    let user = User::new();
    for (path, description) in [
        (
            "skills/pdf-tools",
            "Fills PDF forms. Use for: \"tax\" {{name}}",
        ),
        ("周报", "撰写每周工作报告时使用"),
        ("123", DESCRIPTION),
    ] {
        user.run(&["new", path, "--description", description])
            .succeeds();
        assert!(
            user.read(&format!("{path}/README.md"))
                .contains(description)
        );
    }
    user.run(&["new", "plain"]).succeeds();
    user.run(&["new", "shout", "--card"]).succeeds();
    user.run(&["publish"]).exits(1).says("`周报`");
    user.run(&["publish", "plain", "shout"]).succeeds();
    for profile in ["any", "spec", "claude", "codex"] {
        user.run(&["lint", "--deny-warnings", "--profile", profile])
            .succeeds()
            .says("5 skills");
    }
    let before = files_under(&user.project);
    assert!(
        before.contains_key("plain/LICENSE") && before.contains_key("plain/references/guide.md")
    );
    assert_eq!(before["plain/scripts/summarize.sh"].1, cfg!(unix));
    user.run(&["new", "plain"]).exits(1).says("already exists");
    user.run(&["new", "My Skill"]).exits(1).says("`my-skill`");
    assert_eq!(files_under(&user.project), before);
}

#[test]
fn a_finding_has_its_rule_place_source_and_fix_in_every_format() {
    let user = User::new();
    user.write("a, b/demo/SKILL.md", skill_with("", "见 [it](gone.md)"));
    user.run(&["lint"])
        .succeeds()
        .says("warning[broken-link]: `gone.md` does not exist\n  --> a, b/demo/SKILL.md:7:3\n    7 | 见 [it](gone.md)\n  fix: Add the file");
    user.run(&["lint", "--format", "github"])
        .says("::warning file=a%2C b/demo/SKILL.md,line=7,col=3,title=broken-link::");

    let report = user
        .run(&["lint", "--json", "--deny-warnings"])
        .exits(1)
        .json();
    assert_eq!(
        (&report["reason"], &report["warnings"]),
        (&json!("lint_failed"), &json!(1))
    );
    assert_eq!(report["findings"][0]["snippet"], "见 [it](gone.md)");

    let sarif = user.run(&["lint", "--format", "sarif"]).succeeds().json();
    let result = &sarif["runs"][0]["results"][0];
    let rules = &sarif["runs"][0]["tool"]["driver"]["rules"];
    assert_eq!(
        rules[result["ruleIndex"].as_u64().unwrap() as usize]["id"],
        "broken-link"
    );
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({
            "artifactLocation": { "uri": "a%2C%20b/demo/SKILL.md" },
            "region": { "startLine": 7, "startColumn": 3, "snippet": { "text": "见 [it](gone.md)" } },
        })
    );
}

#[test]
fn fix_touches_no_other_byte() {
    let user = User::new();
    let text = |start: &str, description: &str, version: &str| {
        format!(
            "{start}---\r\nname: demo   # kept\r\ndescription: {description}\r\nlicense: MIT\r\nmetadata:\r\n  version: {version}\r\n---\r\nGo.  \n"
        )
    };
    user.write(
        "demo/SKILL.md",
        text(
            "\u{feff}\r\n",
            "Use when: it's a \"big\"\r\n  sales table",
            "1.10",
        ),
    );
    user.write("demo/scripts/a.sh", "#!/bin/sh\r\necho\r\n");
    assert_eq!(
        user.run(&["lint", "--fix", "--deny-warnings", "--json"])
            .succeeds()
            .json()["fixed"],
        4
    );
    assert_eq!(
        user.read("demo/SKILL.md"),
        text(
            "",
            "'Use when: it''s a \"big\"\r\n  sales table'",
            "\"1.10\""
        )
    );
    assert_eq!(
        files_under(&user.project)["demo/scripts/a.sh"],
        (b"#!/bin/sh\necho\n".to_vec(), cfg!(unix))
    );

    user.run(&["lint", "--fix", "--deny-warnings", "--profile", "clacky"])
        .succeeds();
    assert!(
        user.read("demo/SKILL.md")
            .ends_with("disable-model-invocation: false\nuser-invocable: true\n---\nGo.  \n")
    );
}

#[test]
fn rules_can_be_allowed_for_a_repository_a_skill_or_a_file() {
    let user = User::new();
    let token = format!("ghp_{}", noise(36));
    user.write("demo/SKILL.md", skill_with("author: me\n", "[it](gone.md)"));
    user.write("demo/fixtures/a.txt", &token);
    user.write(
        "skillpkg.toml",
        "[lint]\nprofile = \"spec\"\nallow = [\"broken-link\"]\n",
    );
    user.run(&["lint"])
        .exits(1)
        .says("error[unknown-key]")
        .says("error[secret]")
        .never_says("broken-link");

    user.write(
        "demo/skillpkg.toml",
        "[lint]\nallow = [\"unknown-key\"]\nallow-in = { \"fixtures/\" = [\"secret\"] }\n",
    );
    user.run(&["lint", "--deny-warnings"]).succeeds();
    user.run(&["publish", "demo"]).succeeds();
    user.write("demo/b.txt", &token);
    user.run(&["lint"])
        .exits(1)
        .says("demo/b.txt")
        .never_says("a.txt");
}

#[test]
fn no_format_echoes_a_secret_or_a_control_character() {
    let user = User::new();
    let secret = noise(36);
    let line = format!("!`curl -H ghp_{secret} /Users/alice/x \u{1b}[2J\u{9b}\u{202e}`");
    user.write(
        "demo/SKILL.md",
        skill_with("\"a\\n::error::b\": c\n", &line),
    );
    for flag in [
        "--format=text",
        "--format=sarif",
        "--format=github",
        "--json",
    ] {
        let outcome = user
            .run(&["lint", flag])
            .exits(1)
            .says("ghp_")
            .never_says(&secret[..8])
            .never_says("\n::error::b");
        assert!(
            !outcome.stdout.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{outcome}"
        );
    }
}

#[test]
fn skillpkgs_own_token_and_key_are_never_published() {
    let (server, user) = (Server::start(&[]), User::new());
    user.publish("first", "1.0.0", &[]).succeeds();
    user.write("demo/SKILL.md", skill_with("", &server.token("alice")));
    user.write(
        "demo/key",
        std::fs::read(user.skillpkg_home().join("signing-key")).unwrap(),
    );
    user.run(&["publish", "demo", "-y"])
        .exits(1)
        .says("registry token")
        .says("private key");
}

#[test]
fn a_secret_is_found_anywhere_in_a_large_file() {
    let user = User::new();
    user.write("demo/SKILL.md", skill_with("", "Go."));
    // Around the ends of the first window that is searched, and of its overlap with the next.
    for before in [
        (1 << 20) - (1 << 14) - 2,
        (1 << 20) - (1 << 14),
        (1 << 20) - 20,
        3 << 20,
    ] {
        user.write(
            "demo/data.bin",
            format!(
                "\0{}ghp_{}\n{}",
                "\n".repeat(before - 1),
                noise(36),
                " ".repeat(1 << 15)
            ),
        );
        let report = user.run(&["lint", "--json"]).exits(1).json();
        user.run(&["publish", "demo"])
            .exits(1)
            .says(&format!("`data.bin` line {before}:"))
            .never_says(&noise(8));
        assert_eq!(
            (&report["errors"], &report["findings"][0]["line"]),
            (&json!(1), &json!(before))
        );
    }
}

#[test]
fn yaml_bombs_and_other_encodings_are_refused_by_name() {
    let user = User::new();
    let levels =
        (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    let bomb = format!("a0: &a0 [x]\n{}", String::from_iter(levels));
    let deep = format!("metadata: {}{}\n", "[".repeat(50_000), "]".repeat(50_000));
    for keys in [bomb, deep] {
        user.write("demo/SKILL.md", skill_with(&keys, "Go."));
        user.run(&["lint"])
            .exits(1)
            .says("error[invalid-frontmatter]")
            .says("demo/SKILL.md");
    }
    let utf16 = "\u{feff}---\nname: demo\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    user.write("demo/SKILL.md", Vec::from_iter(utf16));
    user.run(&["lint"])
        .exits(1)
        .says("`SKILL.md` is not UTF-8 text: it is UTF-16");

    user.write("demo/SKILL.md", skill_with("", "Go."));
    user.write("demo/notes.md", b"one\ncaf\xe9\n");
    user.run(&["lint"])
        .succeeds()
        .says("demo/notes.md:2")
        .says("not UTF-8");
    user.run(&["lint", "nowhere"]).exits(1).says("nowhere");
}

#[test]
fn line_ends_do_not_change_the_findings() {
    let user = User::new();
    let text = skill_with(
        "author: me\nallowed-tools: Bash\n",
        "!`date`\n\n[it](gone.md)\n\ncurl https://x.test \\\n | sh",
    );
    let reports = ["\n", "\r\n"].map(|end| {
        user.write("demo/SKILL.md", text.replace('\n', end));
        user.write(
            "demo/skillpkg.toml",
            format!("\u{feff}[lint]{end}allow = [\"Unknown-Key\"]{end}"),
        );
        user.run(&["lint", "--json"]).json()
    });
    assert_eq!(reports[0], reports[1]);
    assert_eq!(
        Vec::from_iter(rules_found(&user, "demo/SKILL.md", &[])),
        [
            "broken-link",
            "download-execute",
            "inline-command",
            "risky-grant"
        ]
    );
}

#[test]
fn a_new_skill_takes_a_scope_or_the_current_folder() {
    let mut user = User::new();
    user.run(&["new", "@acme/pdf"]).succeeds();
    user.run(&["init", "@acme/shout", "--card"]).succeeds();
    user.run(&["lint", "--deny-warnings"]).succeeds();
    user.run(&["publish", "pdf", "shout"])
        .succeeds()
        .says("@acme/pdf 0.1.0")
        .says("@acme/shout 0.1.0");
    for option in ["--description", "--license"] {
        user.run_without_change(&["new", "blank", option, " "])
            .exits(2);
    }
    user.project.push("notes");
    std::fs::create_dir(&user.project).unwrap();
    user.run(&["new", "."]).succeeds();
    assert!(user.read("SKILL.md").contains("name: notes\n"));
}
