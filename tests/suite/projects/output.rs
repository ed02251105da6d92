//! What an install says, and what it makes of a slip.

use skillpkg_tests::{User, skill_md};

use super::Scene;

#[test]
fn many_skills_are_summarised_with_the_dangerous_ones_in_view() {
    let scene = Scene::of(&[]);
    for number in 0..40 {
        let text =
            skill_md(&format!("s{number}"), "").replacen("\n---", "\nallowed-tools: Read\n---", 1);
        scene
            .repository
            .write(&format!("s{number}/SKILL.md"), text)
            .write(&format!("s{number}/run.sh"), "#!/bin/sh\n");
    }
    let hosts =
        String::from_iter((0..88).map(|number| format!("curl https://h{number}.example.net/\n")));
    scene
        .repository
        .write("skills/risky/run.sh", format!("#!/bin/sh\n{hosts}"));
    scene.release("risky", "Today is !`date`.");
    let said = scene
        .install(&["-s", "*"])
        .succeeds()
        .says("inline commands: date")
        .says("and 80 more");
    let said = said
        .says("40 more skills (unsigned)")
        .says("pre-approved tools, in 40 skills: Read (40)")
        .says("tokens of context");
    assert!(said.stderr.lines().count() < 15, "{said}");
    scene
        .user
        .run(&["info", "risky"])
        .succeeds()
        .says("h87.example.net");
}

#[test]
fn an_agents_own_capabilities_are_shown_only_to_its_users() {
    let text = skill_md("a", "").replacen(
        "\n---",
        "\ncommand-dispatch: tool\ncommand-tool: exec\n---",
        1,
    );
    for (agent, is_shown) in [("codex", false), ("openclaw", true)] {
        let user = User::new();
        let install = |flag| {
            user.run(&[
                "install",
                &user.skill("a", &[("SKILL.md", &text)]),
                "-a",
                agent,
                "--dry-run",
                flag,
            ])
            .succeeds()
        };
        assert_eq!(
            install("-y").stderr.contains("OpenClaw tool dispatch"),
            is_shown
        );
        install("--json").says("toolDispatch");
    }
}

#[test]
fn a_skill_can_be_read_without_installing_it() {
    let scene = Scene::of(&["a", "b"]);
    let read = scene
        .user
        .run(&["read", &format!("{}@b", scene.url)])
        .succeeds();
    assert_eq!(read.stdout, skill_md("b", "first"));
    scene.user.publish("pdf", "1.0.0", &[]).succeeds();
    scene
        .user
        .run(&["read", "pdf@latest", "skillpkg.toml"])
        .succeeds()
        .says("[package]");
    assert!(skillpkg_tests::files_under(&scene.user.project).is_empty());
}

#[test]
fn a_slip_is_named() {
    let scene = Scene::of(&["pdf-tools", "charts"]);
    let user = &scene.user;
    for options in [&["-s", "pdf-tolls"][..], &["-s", "charts", "pdf-tolls"]] {
        scene
            .install(options)
            .exits(1)
            .says("Did you mean `pdf-tools`?");
    }
    scene
        .install(&["-s", "charts", "-a", "claud-code"])
        .exits(2)
        .says("Did you mean `claude-code`?");
    scene
        .install(&["-s", "charts", "pdf-tools"])
        .succeeds()
        .says("Installed 2 skills");
    user.run(&["remove", "chart"])
        .exits(1)
        .says("Did you mean `charts`?");
    user.run(&["remove", "zebra"])
        .exits(1)
        .never_says("Did you mean");
    for (from, to) in [
        ("name: ", "name:\u{a0}"),
        ("description: ", "description:\u{a0}"),
        ("description: ", "\u{a0}description: "),
    ] {
        let folder = user.skill("a", &[("SKILL.md", &skill_md("a", "").replace(from, to))]);
        user.run(&["install", &folder])
            .exits(1)
            .says("no-break space");
        user.run(&["lint", &folder]).exits(1).says("no-break space");
    }
    user.write("skillpkg.toml", "[dependencies]\na\u{a0}= \"1\"\n");
    user.run(&["install"])
        .exits(1)
        .says("line 2")
        .says("no-break space");
}

#[test]
fn descriptions_that_an_agent_may_confuse_are_pointed_out() {
    let user = User::new();
    for (name, description) in [
        (
            "pdf",
            "Extracts text and tables from PDF files, and fills forms. Use when working with PDF documents.",
        ),
        (
            "pdf-pro",
            "Extracts tables and text from PDF files and fills PDF forms. Use for working with documents.",
        ),
        (
            "docx",
            "Extracts text from Word files, and tracks changes. Use when working with Word documents.",
        ),
    ] {
        user.write(
            &format!(".agents/skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: {description}\n---\n"),
        );
    }
    for command in ["list", "doctor"] {
        user.run(&[command]).says("may confuse pdf, pdf-pro, whose");
    }
}
