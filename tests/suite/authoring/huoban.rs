//! `import`: Adapters, their review and their promotion.

use serde_json::{Value, json};
use skillpkg_formats::yaml;
use skillpkg_tests::User;

use super::skill_with;

const CONTRACT: &str = "spec:\n  # kept\n  inputSchema: {type: object}\n  outputSchema: {type: string}\n  contextRequirements: []\n  versionCompatibility: ^1\n";

fn document(user: &User, path: &str) -> Value {
    yaml::deserialize(&user.read(path), path).unwrap()
}

#[test]
fn an_adapter_holds_the_skill_byte_for_byte_and_is_untrusted() {
    let user = User::new();
    let content = format!(
        "\u{feff}{}",
        skill_with("", "计划  \n\n").replace('\n', "\r\n")
    );
    user.write("path/to/SKILL.md", &content);
    user.run(&[
        "import",
        "path/to/SKILL.md",
        "--as",
        "Adapter",
        "--out",
        "new/folder/a.yaml",
    ])
    .succeeds();
    let mut adapter = document(&user, "new/folder/a.yaml");
    assert!(
        adapter["status"]["conditions"][0]["message"]
            .take()
            .as_str()
            .unwrap()
            .contains("inferred")
    );
    assert_eq!(
        adapter,
        json!({
            "apiVersion": "huoban.dev/v1alpha1",
            "kind": "Adapter",
            "metadata": { "name": "demo-adapter" },
            "spec": {
                "source": { "type": "skill-md", "path": "path/to/SKILL.md" },
                "provides": { "capabilities": ["huoban.dev/testing"] },
                "inputMapping": { "mode": "prompt-prefix" },
                "outputMapping": { "artifactKind": "ReviewNotes" },
                "sideEffects": { "declared": ["unknown"] },
                "checkpointBehavior": { "default": "required" },
                "trust": { "level": "untrusted", "reviewRequired": true },
                "content": content,
            },
            "status": { "conditions": [{ "type": "ImportNeedsReview", "status": "True", "reason": "SideEffectsUnknown", "message": null }] },
        })
    );
}

#[test]
fn approving_an_installed_skill_raises_its_adapter() {
    let user = User::new();
    let path = user.skill(
        "demo",
        &[("skillpkg.toml", "[package]\nside-effects = [\"network\"]\n")],
    );
    user.run(&["install", &path]).succeeds();
    let import = || {
        user.run(&["import", "demo", "--as", "adapter", "--out", "a.yaml"])
            .succeeds();
        document(&user, "a.yaml")["spec"].take()
    };
    let spec = import();
    assert_eq!(spec["source"]["path"], ".agents/skills/demo/SKILL.md");
    assert_eq!(
        (&spec["sideEffects"]["declared"], &spec["trust"]["level"]),
        (&json!(["network"]), &json!("untrusted"))
    );
    user.run(&["trust", "approve", "demo"]).succeeds();
    assert_eq!(import()["trust"]["level"], "reviewed");
    user.write(".agents/skills/demo/new.sh", "#!/bin/sh\n");
    assert_eq!(import()["trust"]["level"], "untrusted");
    user.run(&["import", "other"])
        .exits(1)
        .says("not installed");
}

#[test]
fn only_a_complete_and_reviewed_adapter_is_promoted() {
    let user = User::new();
    user.write("demo/SKILL.md", skill_with("", "Go."));
    let import = ["import", "demo", "--out", "a.yaml"];
    user.run(&import).succeeds();
    let promote = [
        "import", "a.yaml", "--as", "Skill", "--out", "s.yaml", "--json",
    ];
    let missing = || user.run(&promote).exits(1).json()["missing"].take();
    assert_eq!(
        missing(),
        json!([
            "inputSchema",
            "outputSchema",
            "declaredSideEffects",
            "contextRequirements",
            "versionCompatibility",
            "trust"
        ])
    );

    let edited = user
        .read("a.yaml")
        .replacen("spec:\n", CONTRACT, 1)
        .replace("- unknown", "- read");
    user.write("a.yaml", &edited);
    user.run(&import).exits(1).says("--force");
    assert_eq!(missing(), json!(["trust"]));
    user.run(&["trust", "approve", "a.yaml"]).succeeds();
    assert!(user.read("a.yaml").contains(CONTRACT));
    assert_eq!(
        document(&user, "a.yaml")["spec"]["trust"]["level"],
        "reviewed"
    );

    user.write("demo/new.sh", "#!/bin/sh\n");
    assert_eq!(missing(), json!(["trust"]));
    assert!(!user.has("s.yaml"));
    user.run(&["trust", "approve", "a.yaml"]).succeeds();
    user.run(&promote).succeeds();
    let skill = document(&user, "s.yaml");
    assert_eq!(
        (&skill["kind"], &skill["metadata"]["name"]),
        (&json!("Skill"), &json!("demo"))
    );
    assert_eq!(skill["spec"]["declaredSideEffects"], json!(["read"]));

    user.write("demo/SKILL.md", skill_with("", "Stop."));
    user.run(&promote).exits(1).says("stale_adapter");
}

#[test]
fn an_adapter_in_flow_style_is_approved_in_place() {
    let user = User::new();
    user.write("SKILL.md", skill_with("", "Go."));
    let adapter = user
        .run(&["import", "SKILL.md", "--json"])
        .succeeds()
        .json()["document"]
        .take();
    user.write("a.json", adapter.to_string());
    let tree = user
        .run(&["trust", "approve", "a.json", "--json"])
        .succeeds()
        .json()["tree"]
        .take();
    let approved: Value = serde_json::from_str(&user.read("a.json")).unwrap();
    assert_eq!(
        approved["spec"]["trust"],
        json!({ "level": "reviewed", "treeDigest": tree, "reviewRequired": false })
    );
    user.run(&["import", "a.json", "--as", "Skill"])
        .exits(1)
        .never_says("spec.trust");
}
