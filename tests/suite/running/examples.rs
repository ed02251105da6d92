//! The cards in `docs/examples/cards`.

use std::path::{Path, PathBuf};

use serde_json::Value;
use skillpkg_tests::User;

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/examples/cards")
}

#[test]
#[ignore = "needs Python, and the folder served on port 8000"]
fn their_cases_pass() {
    let [cards, csv] = ["", "csv-stats"].map(|path| examples().join(path).display().to_string());
    let arguments = ["test", &cards, &csv, "--allow-net", "localhost:8000"];
    User::new()
        .run(&arguments)
        .succeeds()
        .says("Passed 6 cases");
}

#[test]
#[ignore = "needs Python"]
fn the_editor_task_runs() {
    let user = User::new();
    user.write("报 表.csv", "数量\n1\n2\n");
    let tasks = std::fs::read(examples().join(".vscode/tasks.json")).unwrap();
    let tasks: Value = serde_json::from_slice(&tasks).unwrap();
    let expand = |argument: &Value| {
        (argument.as_str().unwrap())
            .replace("${workspaceFolder}", examples().to_str().unwrap())
            .replace("${file}", user.project.join("报 表.csv").to_str().unwrap())
    };
    let arguments: Vec<_> = tasks["tasks"][0]["args"]
        .as_array()
        .unwrap()
        .iter()
        .map(expand)
        .collect();
    let outcome = user.run(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(
        outcome.succeeds().stdout,
        "{\"rows\":2,\"totals\":{\"数量\":3}}\n"
    );
}
