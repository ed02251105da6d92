//! What a publisher does.

use super::*;

#[test]
fn forgetting_the_flag_never_publishes_in_the_clear() {
    let shop = Shop::open("--licensed");
    release(&shop.seller, PAID, "1.1.0", &[])
        .succeeds()
        .says("licensed");
    let elsewhere = shop.seller_via(&shop.server.url);
    release(&elsewhere, PAID, "1.2.0", &[])
        .succeeds()
        .says("licensed");
    let folder = skill(&elsewhere, PAID, "1.3.0", "", &[]);
    elsewhere.run(&["pack", &folder]).exits(1).says("--to KEY");
    let by_setting = skill(&elsewhere, "@acme/set", "1.0.0", "licensed = true\n", &[]);
    elsewhere
        .run(&["publish", &by_setting])
        .succeeds()
        .says("licensed");
    for folder in [&shop.server.data, &elsewhere.project, &elsewhere.cache] {
        assert_nowhere(folder, MARKER);
    }

    release(&elsewhere, PAID, "2.0.0", &["--unlicensed"]).succeeds();
    let reader = shop.server.user("reader");
    reader.run(&["install", PAID]).succeeds();
    assert_has(&reader, "2.0.0");
}

#[test]
fn publishing_the_same_release_again_changes_nothing() {
    let shop = Shop::open("--licensed");
    let sold = shop.sell(&[]);
    let again = release(&shop.seller, PAID, "1.0.0", &["--json"])
        .succeeds()
        .json();
    assert_eq!(again["packages"][0]["action"], "unchanged");
    buyer().run(&["install", &sold.link]).succeeds();
}

#[test]
fn a_shops_key_serves_each_order_once_and_cannot_publish() {
    let shop = Shop::open("--licensed");
    let hook = shop
        .server
        .user_with("shop", &["--right", "publish", "--package", PAID]);
    let key = new_key(&hook);
    hook.run(&["license", "issue", PAID])
        .exits(3)
        .says("owner add");
    shop.seller
        .run(&["owner", "add", PAID, "--key", &key, "--role", "license"])
        .succeeds();

    let [first, retried, next] =
        ["ord_1", "ord_1", "ord_2"].map(|order| issue(&hook, PAID, &["--order", order]));
    assert_eq!(
        (&first.id, &first.code, &first.link),
        (&retried.id, &retried.code, &retried.link)
    );
    assert_ne!(first.code, next.code);
    assert_eq!(licenses(&shop.seller, &[PAID]).len(), 2);
    release(&hook, PAID, "1.1.0", &[]).exits(3);

    // Its buyers outlast it.
    shop.seller
        .run(&["owner", "remove", PAID, "--key", &key, "-y"])
        .succeeds()
        .says("2 licences");
    hook.run(&["license", "revoke", &first.id]).exits(1);
    release(&shop.seller, PAID, "1.1.0", &[])
        .succeeds()
        .never_says("warning");
    let buyer = buyer();
    buyer.run(&["install", &first.link]).succeeds();
    assert_has(&buyer, "1.1.0");
}

#[test]
fn a_later_owner_serves_earlier_releases_and_earlier_buyers() {
    let shop = Shop::open("--licensed");
    let (earlier, bob) = (shop.sell(&[]), shop.server.user("bob"));
    shop.seller
        .run(&[
            "owner",
            "add",
            PAID,
            "--key",
            &new_key(&bob),
            "--role",
            "owner",
        ])
        .succeeds();
    let later = issue(&bob, PAID, &["--range", "1.0.0"]);
    release(&bob, PAID, "1.1.0", &[]).succeeds();
    for (sold, version) in [(earlier, "1.1.0"), (later, "1.0.0")] {
        let buyer = buyer();
        buyer.run(&["install", &sold.link]).succeeds();
        assert_has(&buyer, version);
    }
    // An owner needs no licence.
    shop.seller.run(&["install", PAID]).succeeds();
    assert_has(&shop.seller, "1.1.0");
}

#[test]
fn licences_survive_a_backup_and_end_with_a_purge_or_a_reset() {
    let shop = Shop::open("--licensed");
    let sold = shop.sell(&["--seats", "2"]);
    buyer().run(&["install", &sold.link]).succeeds();
    let backup = shop.seller.root.join("backup");
    let (backup, restored) = (backup.to_str().unwrap(), Server::start(&[]));
    shop.server.admin(&["gc", "--grace", "0"]).succeeds();
    shop.server.admin(&["backup", backup]).succeeds();
    restored.admin(&["restore", backup]).succeeds();
    restored.admin(&["check"]).succeeds();
    let link = sold.link.replace(&shop.server.url, &restored.url);
    buyer().run(&["install", &link]).succeeds();
    refused(&buyer(), &["install", &link], "no_seat_left");

    restored
        .admin(&["reset-chain", "@acme", "seller", "-y"])
        .succeeds();
    refused(&buyer(), &["install", &link], "license_unknown");

    shop.server
        .admin(&["purge", "@acme/paid@1.0.0", "A mistake", "-y"])
        .succeeds();
    release(&shop.seller, PAID, "1.0.1", &[]).succeeds();
    let buyer = buyer();
    buyer.run(&["install", &shop.sell(&[]).link]).succeeds();
    assert_has(&buyer, "1.0.1");
}
