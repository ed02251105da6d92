//! A `SKILL.md` as people really write and save it.

use skillpkg_tests::{User, skill_md, write};

/// Publishes and installs `text`, and gives the release and the installed description.
fn round_trip(file: &str, text: &str) -> (serde_json::Value, String) {
    let user = User::new();
    let folder = user.skill("folder", &[(file, text)]);
    let release = user.run(&["publish", &folder, "--json"]).succeeds().json()["packages"][0].take();
    user.run(&["install", release["name"].as_str().unwrap()])
        .succeeds();
    let listed = user.run(&["list", "--json"]).succeeds().json()["skills"][0].take();
    assert_eq!(
        user.read(&format!(
            "{}/SKILL.md",
            listed["paths"][0].as_str().unwrap()
        )),
        text
    );
    (release, listed["description"].as_str().unwrap().to_owned())
}

#[test]
fn descriptions_are_read_as_their_authors_meant() {
    let cases = [
        (
            "---\nname: a\ndescription: Use for: reviews # all\n---\n",
            "Use for: reviews # all",
        ),
        (
            "---\r\nname: a\r\ndescription: Use for: it's this\r\n  and that\r\n---\r\n",
            "Use for: it's this and that",
        ),
        (
            "\u{feff}---\nname: a\ndescription: “Curly” 周报\n---\nBody",
            "“Curly” 周报",
        ),
        (
            "\n\n---  \nname: a\ndescription: >-\n  two\n  lines\nother: {a: [1]}\n---",
            "two lines",
        ),
        (
            "---\nname: a\ndescription: [todo]\nargument-hint: [file] [format]\n---\n",
            "[todo]",
        ),
        (
            "---\nname: a\ndescription: \"has --- inside\"\n---\n---\n",
            "has --- inside",
        ),
    ];
    for (text, description) in cases {
        assert_eq!(round_trip("SKILL.md", text).1, description);
    }
}

#[test]
fn versions_keep_their_digits() {
    let cases = [
        ("version: 1.0", "1.0.0"),
        ("version: 1.10", "1.10.0"),
        ("version: v2", "2.0.0"),
        ("version: 1\nmetadata: {version: '3.1'}", "3.1.0"),
        ("", "0.1.0"),
    ];
    for (line, version) in cases {
        assert_eq!(
            round_trip(
                "SKILL.md",
                &format!("---\nname: a\ndescription: d\n{line}\n---\n")
            )
            .0["version"],
            version
        );
    }
}

#[test]
fn names_are_made_safe_and_the_file_gets_its_capitals() {
    assert_eq!(
        round_trip("skill.md", &skill_md("My Cool_Skill!", "")).0["name"],
        "my-cool-skill"
    );
    assert_eq!(
        round_trip("Skill.MD", "---\ndescription: d\n---\n").0["name"],
        "folder"
    );

    let user = User::new();
    let folder = user.skill("weekly", &[("SKILL.md", &skill_md("周报 ../助手", ""))]);
    user.run(&["publish", &folder]).exits(1).says("--name");
    user.run(&["publish", &folder, "--name", "weekly"])
        .succeeds();
    user.run(&["install", "weekly"]).succeeds();
    assert!(user.has(".agents/skills/周报-..-助手/SKILL.md"));
}

#[test]
fn a_skill_that_cannot_load_is_refused_with_the_cause() {
    let utf16: Vec<u8> = "\u{feff}---\nname: a\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let huge = format!(
        "---\nname: a\ndescription: d\nx: {}\ny: 1\n---\n",
        "a".repeat(1 << 20)
    );
    let cases: [(&[u8], &str); 7] = [
        (b"# Only a title\n", "no frontmatter"),
        (b"---\nname: a\ndescription: d\n", "no closing"),
        (b"---\nname: a\n---\n", "no description"),
        (b"---\nname: [a\ndescription: d\n---\n", "invalid YAML"),
        (b"---\nname: a\ndescription: caf\xe9\n---\n", "line 3"),
        (&utf16, "UTF-16"),
        (huge.as_bytes(), "1 MiB"),
    ];
    let user = User::new();
    for (content, cause) in cases {
        write(&user.root.join("bad/SKILL.md"), content);
        user.run_without_change(&["publish", "../bad"])
            .exits(1)
            .says(cause);
        user.run_without_change(&["install", "../bad"])
            .exits(1)
            .says(cause);
    }
    assert!(!user.skillpkg_home().join("signing-key").exists());
}
