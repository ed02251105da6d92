//! Running by name: registered, installed and published skills.

use serde_json::json;
use skillpkg_tests::User;

use super::support::{card, card_text, reason};

#[test]
fn a_registered_card_runs_by_name_from_where_it_is() {
    let user = User::new();
    assert_eq!(
        reason(user.run(&["run", "greet", "--json"])),
        "not_installed"
    );
    let first = card(&user, "greet", "echo one", json!({}));
    user.run(&["register", &first]).succeeds();
    card(&user, "greet", "echo edited", json!({}));
    assert_eq!(user.run(&["run", "greet"]).succeeds().stdout, "edited\n");

    user.write(
        "other.skill.json",
        card_text("greet", "echo two", json!({})),
    );
    assert_eq!(
        reason(user.run(&["register", "other.skill.json", "--json"])),
        "name_taken"
    );
    user.run(&["register", "other.skill.json", "--as", "问候"])
        .succeeds();
    assert_eq!(user.run(&["run", "问候"]).succeeds().stdout, "two\n");

    std::fs::remove_dir_all(first).unwrap();
    user.run(&["run", "greet"]).exits(1).says("which is gone");
}
