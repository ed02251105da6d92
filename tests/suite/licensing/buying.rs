//! What a buyer does.

use std::sync::{Arc, Mutex};

use super::*;

#[test]
fn one_link_installs_and_later_commands_just_work() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    let sold = shop.sell(&["--expires", "2999-12-31"]);
    buyer
        .run(&["install", &sold.link])
        .succeeds()
        .says("signed by")
        .never_says(&sold.code);
    assert_has(&buyer, "1.0.0");
    buyer.run(&["verify"]).succeeds();
    buyer
        .run(&["list", "--json"])
        .succeeds()
        .says("Tidies sample files");
    buyer
        .run(&["read", "paid", "notes/more.md"])
        .succeeds()
        .says(MARKER);

    release(&shop.seller, PAID, "1.1.0", &[]).succeeds();
    buyer.run(&["update"]).succeeds();
    assert_has(&buyer, "1.1.0");
    for folder in [buyer.project.join(".agents"), buyer.cache.clone()] {
        std::fs::remove_dir_all(folder).unwrap();
    }
    buyer.run(&["install", "--locked"]).succeeds();
    assert_has(&buyer, "1.1.0");

    let held = &licenses(&buyer, &[])[0];
    assert_eq!(
        [&held["id"], &held["state"], &held["expires"]],
        [&*sold.id, "active", "3000-01-01T00:00:00Z"]
    );
    buyer
        .run(&["license", "list"])
        .succeeds()
        .says("2999-12-31");
    buyer.run(&["remove", PAID]).succeeds();
    assert_nowhere(&buyer.root, MARKER);
}

#[test]
fn neither_the_text_nor_the_secret_reaches_the_server_the_cache_or_the_project() {
    let server = Server::start(&["--log-level", "debug"]);
    let shop = Shop {
        seller: server.user("seller"),
        server,
    };
    let traffic = Arc::new(Mutex::new(Vec::new()));
    let heard = traffic.clone();
    let wire = shop.behind(move |request, url| {
        let response = request.forward(url);
        let head = format!("{} {:?}", request.target, request.headers);
        heard
            .lock()
            .unwrap()
            .extend([head.as_bytes(), &request.body, &response.body].concat());
        response
    });
    new_key(&shop.seller);
    let (seller, buyer) = (shop.seller_via(&wire.url), buyer());
    release(&seller, PAID, "1.0.0", &["--licensed"]).succeeds();
    let sold = issue(&seller, PAID, &["--order", "1"]);
    buyer.run(&["install", &sold.link]).succeeds();
    release(&seller, PAID, "1.1.0", &[]).succeeds();
    buyer.run(&["update"]).succeeds();
    assert_has(&buyer, "1.1.0");
    // As a mail program may mangle it.
    let escaped = sold.link[wire.url.len()..].replace('#', "%23");
    assert_eq!(shop.server.get(&escaped, "").status, 200);

    // The backup has every row and blob, whichever database and storage are in use.
    let host = shop.server.data.parent().unwrap();
    let backup = host.join("backup");
    shop.server
        .admin(&["backup", backup.to_str().unwrap()])
        .succeeds();
    std::fs::write(host.join("traffic"), &*traffic.lock().unwrap()).unwrap();
    assert!(shop.server.log().contains("/v1/licensing/key"));
    for secret in [MARKER, &sold.code, "AGE-SECRET-KEY"] {
        for folder in [host, &buyer.cache, &seller.cache, &buyer.root.join("tmp")] {
            assert_nowhere(folder, secret);
        }
    }
    assert_nowhere(&buyer.project, &sold.code);
    assert_eq!(
        holding(&buyer.home, &sold.code),
        [".skillpkg-home/licenses.json"]
    );
    #[cfg(unix)]
    assert!(is_owner_only(&buyer.skillpkg_home().join("licenses.json")));

    // The same search does find a skill that is published in the clear.
    release(&seller, "clear", "1.0.0", &[]).succeeds();
    let backup = host.join("second-backup");
    shop.server
        .admin(&["backup", backup.to_str().unwrap()])
        .succeeds();
    assert_eq!(holding(&backup, MARKER).len(), 1);
}

#[test]
fn a_code_works_as_typed_and_in_ci_where_all_jobs_share_one_seat() {
    let shop = Shop::open("--licensed");
    let (sold, developer) = (shop.sell(&["--seats", "2"]), shop.visitor());
    let retyped = format!(" {}-{}\r\n", &sold.code[..20], &sold.code[20..]).to_uppercase();
    developer
        .run(&["install", PAID, "--license", &retyped])
        .succeeds();
    for _ in 0..2 {
        let job = buyer()
            .clone_project(&developer)
            .with_env("SKILLPKG_LICENSE", &sold.code);
        job.run(&["install", "--locked"]).succeeds();
        assert_has(&job, "1.0.0");
        assert_nowhere(&job.root, &sold.code);
    }
    let seats = &licenses(&shop.seller, &[PAID])[0]["seatsInUse"];
    assert_eq!(seats.as_array().unwrap().len(), 2, "{seats}");
}

#[test]
fn it_installs_for_every_agent_owner_only_and_ignored_by_git() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    let link = shop.sell(&[]).link;
    for agent in [".clacky", ".claude"] {
        std::fs::create_dir(buyer.home.join(agent)).unwrap();
    }
    buyer.run(&["install", "-g", &link]).succeeds();
    for agent in [".clacky", ".claude"] {
        assert_eq!(
            holding(&buyer.home.join(agent).join("skills/paid"), MARKER).len(),
            2
        );
    }

    let git = |arguments: &[&str]| {
        Outcome::from(buyer.program("git").args(arguments).output().unwrap()).succeeds()
    };
    git(&["init"]);
    buyer.run(&["install", &link]).succeeds();
    let copies = holding(&buyer.project, MARKER);
    assert!(!copies.is_empty());
    #[cfg(unix)]
    for path in copies.iter().map(|path| buyer.project.join(path)) {
        assert!(
            is_owner_only(&path) && is_owner_only(path.parent().unwrap()),
            "{path:?}"
        );
    }
    git(&["add", "--all"]);
    git(&["ls-files"]).says("skillpkg.lock").never_says("paid");
}

#[test]
fn a_teammate_without_a_licence_gets_the_rest() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    buyer.write("local/free/SKILL.md", skill_md("free", "Anyone may."));
    buyer.run(&["install", "./local/free"]).succeeds();
    buyer.run(&["install", &shop.sell(&[]).link]).succeeds();
    for teammate in [super::buyer(), shop.server.user("colleague")] {
        let teammate = teammate.clone_project(&buyer);
        teammate.write("local/free/SKILL.md", buyer.read("local/free/SKILL.md"));
        for command in [&["install"][..], &["install", "--locked"]] {
            refused(&teammate, command, "license_needed").says(PAID);
            assert!(teammate.installed("free").contains("Anyone may."));
            assert_eq!(teammate.read("skillpkg.lock"), buyer.read("skillpkg.lock"));
        }
    }
}

#[test]
fn an_unranged_install_takes_the_newest_that_the_licence_covers() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    let sold = shop.sell(&["--range", "^1"]);
    for version in ["1.1.0", "2.0.0"] {
        release(&shop.seller, PAID, version, &[]).succeeds();
    }
    buyer.run(&["install", &sold.link]).succeeds();
    buyer.run(&["update"]).succeeds();
    assert_has(&buyer, "1.1.0");

    shop.seller
        .run(&["license", "renew", &sold.id, "--range", "1 || 2"])
        .succeeds();
    buyer.run(&["install", "@acme/paid@2"]).succeeds();
    assert_has(&buyer, "2.0.0");
}

#[test]
fn a_link_brings_the_same_owners_dependencies() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    shop.seller.publish("deep", "1.0.0", &[]).succeeds();
    shop.seller
        .publish("@acme/helper", "1.0.0", &[("deep", "^1")])
        .succeeds();
    let folder = skill(
        &shop.seller,
        PAID,
        "1.1.0",
        "[dependencies]\n\"@acme/helper\" = \"^1\"\n",
        &[],
    );
    shop.seller.run(&["publish", &folder]).succeeds();
    let link = shop.sell(&[]).link;
    buyer
        .run_without_change(&["install", &link])
        .exits(1)
        .says("all of `deep` come from");
    buyer.run(&["install", &link, "-y"]).succeeds();
    assert!(
        buyer.installed("helper").contains("1.0.0") && buyer.installed("deep").contains("1.0.0")
    );

    std::fs::remove_dir_all(&buyer.cache).unwrap();
    std::fs::remove_dir_all(buyer.project.join(".agents/skills/deep")).unwrap();
    buyer.run(&["install", "--locked"]).succeeds();
    assert!(buyer.has(".agents/skills/deep"));
}

#[test]
fn the_embedded_registry_licenses_too() {
    let user = User::new();
    release(&user, PAID, "1.0.0", &["--licensed"]).succeeds();
    let sold = issue(&user, PAID, &[]);
    user.run(&["install", PAID, "--license", &sold.code])
        .succeeds();
    assert_has(&user, "1.0.0");
    assert_nowhere(&user.skillpkg_home(), MARKER);
}

#[test]
fn a_buyer_with_no_account_can_audit() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    buyer.run(&["install", &shop.sell(&[]).link]).succeeds();
    buyer.run(&["audit"]).succeeds().says("Audited 1 skill");
}
