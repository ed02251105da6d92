//! Other commands do not spread a licensed skill's text.

use super::*;

const INSTALLED: &str = "./.agents/skills/paid";

#[test]
fn an_installed_copy_is_not_published_packed_or_cached() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    buyer.run(&["install", &shop.sell(&[]).link]).succeeds();
    let is_refused = |arguments: &[&str]| {
        let outcome = buyer.run(&[arguments, &["--json"]].concat()).exits(1);
        assert_eq!(outcome.json()["reason"], "licensed_copy", "{outcome}");
    };
    for command in ["publish", "pack"] {
        is_refused(&[command, INSTALLED]);
    }
    buyer.run(&["install", "-g", INSTALLED]).exits(1);
    // With no mark on it, and bound for a registry of the buyer's own.
    for file in [
        &format!("{INSTALLED}/.gitignore"),
        "skillpkg.toml",
        "skillpkg.lock",
    ] {
        std::fs::remove_file(buyer.project.join(file)).unwrap();
    }
    is_refused(&["publish", INSTALLED]);
    for folder in [&buyer.cache, &buyer.home] {
        assert_nowhere(folder, MARKER);
    }
}

#[test]
fn export_and_import_write_only_where_told_and_owner_only() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    buyer.run(&["install", &shop.sell(&[]).link]).succeeds();
    for target in ["paid", INSTALLED, "@acme/paid@1"] {
        buyer
            .run_without_change(&["export", target])
            .exits(1)
            .says("--out");
    }
    buyer
        .run(&["export", "paid", "--out", "copy.zip"])
        .succeeds()
        .says("in the clear");
    buyer
        .run(&["import", "paid", "--as", "Adapter", "--out", "copy.yaml"])
        .succeeds()
        .says("in the clear");
    #[cfg(unix)]
    assert!(
        is_owner_only(&buyer.project.join("copy.zip"))
            && is_owner_only(&buyer.project.join("copy.yaml"))
    );

    release(&shop.seller, PAID, "1.1.0", &["--sealed"]).succeeds();
    buyer
        .run(&["diff", "paid", "1.1.0"])
        .succeeds()
        .says(&format!("+{MARKER} 1.1.0"));
    buyer.run(&["update", "-y"]).succeeds();
    buyer
        .run_without_change(&["export", "paid", "--out", "sealed.zip"])
        .exits(1)
        .says("sealed");
    buyer
        .run(&["import", "paid", "--as", "Adapter"])
        .exits(1)
        .says("sealed");
    for file in ["copy.zip", "copy.yaml"] {
        std::fs::remove_file(buyer.project.join(file)).unwrap();
    }
    assert_nowhere(&buyer.root, MARKER);
}

#[test]
fn the_backup_of_an_edited_copy_stays_out_of_git() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    let git =
        |arguments: &[&str]| Outcome::from(buyer.program("git").args(arguments).output().unwrap());
    git(&["init"]).succeeds();
    buyer.run(&["install", &shop.sell(&[]).link]).succeeds();
    buyer.write(
        ".agents/skills/paid/notes/more.md",
        format!("{MARKER}, edited"),
    );
    buyer.run(&["diff"]).succeeds().says("edited");
    release(&shop.seller, PAID, "1.1.0", &[]).succeeds();
    buyer.run(&["update", "--force"]).succeeds();
    git(&["grep", "--untracked", MARKER]).exits(1);
    assert_nowhere(&buyer.cache, MARKER);
    #[cfg(unix)]
    for path in holding(&buyer.root, MARKER)
        .iter()
        .map(|path| buyer.root.join(path))
    {
        assert!(
            path.ancestors()
                .take_while(|path| *path != buyer.root)
                .any(is_owner_only),
            "{path:?}"
        );
    }
}

#[test]
fn info_and_an_sbom_need_neither_a_licence_nor_a_seat() {
    let shop = Shop::open("--licensed");
    let manifest = "readme = \"README.md\"\npublisher = \"Acme Tools\"\n";
    let files = [
        ("README.md", "Why to buy it."),
        ("scripts/go.sh", "#!/bin/sh\necho\n"),
    ];
    shop.seller
        .run(&[
            "publish",
            &skill(&shop.seller, PAID, "2.0.0", manifest, &files),
        ])
        .succeeds();
    let (sold, reader) = (shop.sell(&[]), shop.server.user("reader"));
    reader
        .run(&["info", PAID])
        .succeeds()
        .says("Why to buy it.")
        .says("Acme Tools")
        .says("scripts/go.sh")
        .never_says("notes/more.md");
    let holder = shop.visitor().with_env("SKILLPKG_LICENSE", &sold.code);
    assert_eq!(
        holder.run(&["info", PAID, "--json"]).succeeds().json()["skills"][0]["delivery"],
        "licensed"
    );
    assert_eq!(
        licenses(&shop.seller, &[PAID])[0]["seatsInUse"],
        serde_json::json!([])
    );

    holder.run(&["install", PAID, "-y"]).succeeds();
    let reader = reader.clone_project(&holder);
    reader
        .run(&["export", "--format", "cyclonedx"])
        .succeeds()
        .says("paid")
        .says("Tidies sample files");
    assert_nowhere(&reader.root, MARKER);
}
