//! Each bad input has its own message, and leaves no plain text.

use super::*;

#[test]
fn no_licence_a_mistyped_code_an_unknown_one_and_another_packages() {
    let shop = Shop::open("--licensed");
    release(&shop.seller, "@acme/other", "1.0.0", &["--licensed"]).succeeds();
    let (sold, other) = (shop.sell(&[]), issue(&shop.seller, "@acme/other", &[]));
    let wrong_letter = if sold.code.ends_with('q') { 'p' } else { 'q' };
    let mistyped = format!("{}{wrong_letter}", &sold.code[..sold.code.len() - 1]);
    let unknown = skillpkg_keys::LicenseCode::generate().reveal();

    let reader = shop.server.user("reader");
    refused(&reader, &["install", PAID], "license_needed").says("--license CODE");
    refused(&shop.visitor(), &["install", PAID], "unauthorized").says("--license");
    for user in [reader, shop.visitor()] {
        for (code, reason) in [
            (&*mistyped, "license_mistyped"),
            (&sold.code[..40], "license_mistyped"),
            (&unknown, "license_unknown"),
            (&other.code, "license_other_package"),
        ] {
            refused(&user, &["install", PAID, "--license", code], reason).never_says(code);
        }
        assert!(!user.has("skillpkg.toml") && !user.has("skillpkg.lock"));
    }
    for link in [
        sold.link.split('#').next().unwrap(),
        &sold.link[..sold.link.len() - 5],
    ] {
        refused(&buyer(), &["install", link], "license_mistyped").never_says(&sold.code);
    }
}

#[test]
fn an_expired_licence_a_revoked_one_and_a_version_outside_the_range() {
    let shop = Shop::open("--licensed");
    release(&shop.seller, PAID, "2.0.0", &[]).succeeds();
    let [expired, revoked, narrow, empty] = [
        &["--expires", "2001-01-01"][..],
        &[],
        &["--range", "^1"],
        &["--range", "^3"],
    ]
    .map(|options| shop.sell(options));
    shop.seller
        .run(&["license", "revoke", &revoked.id])
        .succeeds();
    for (sold, reason) in [
        (&expired, "license_expired"),
        (&revoked, "license_revoked"),
        (&empty, "license_range"),
    ] {
        refused(&buyer(), &["install", &sold.link], reason).says(&sold.id);
        refused(
            &shop.server.user("reader"),
            &["install", PAID, "--license", &sold.code],
            reason,
        );
    }
    refused(
        &shop.visitor(),
        &["install", "@acme/paid@2.0.0", "--license", &narrow.code],
        "license_range",
    )
    .says("^1");

    shop.seller
        .run(&["license", "renew", &revoked.id])
        .exits(1)
        .says("revoked");
    shop.seller
        .run(&["license", "renew", &expired.id])
        .succeeds();
    let buyer = buyer();
    buyer.run(&["install", &expired.link]).succeeds();
    assert_has(&buyer, "2.0.0");
}

#[test]
fn no_seat_left_until_one_is_freed() {
    let (shop, first, second) = (Shop::open("--licensed"), buyer(), buyer());
    let sold = shop.sell(&["--seats", "1"]);
    first.run(&["install", &sold.link]).succeeds();
    first.run(&["install", "-g", &sold.link]).succeeds();
    refused(&second, &["install", &sold.link], "no_seat_left")
        .says("1 of 1")
        .says("license free");

    let seat = licenses(&shop.seller, &[PAID])[0]["seatsInUse"][0]["id"].clone();
    let seat = seat.as_str().unwrap();
    shop.seller
        .run(&["license", "list", PAID])
        .says("1/1")
        .says(seat);
    shop.seller
        .run(&["license", "free", &sold.id, "other"])
        .exits(1)
        .says(seat);
    shop.seller
        .run(&["license", "free", &sold.id, seat])
        .succeeds();
    second.run(&["install", &sold.link]).succeeds();
}

#[test]
fn altered_and_truncated_ciphertext() {
    let shop = Shop::open("--licensed");
    let sold = shop.sell(&[]);
    type Damage = fn(&mut Vec<u8>);
    let cases: [(Damage, _, _); 3] = [
        (
            |frame| *frame.last_mut().unwrap() ^= 1,
            "digest_mismatch",
            "archive's",
        ),
        (
            |frame| frame.truncate(frame.len() - 20),
            "network",
            "truncated",
        ),
        (
            |frame| *frame = [&100_u64.to_be_bytes(), &frame[8..108]].concat(),
            "digest_mismatch",
            "truncated",
        ),
    ];
    for (damage, reason, words) in cases {
        let registry = shop.behind(move |request, url| {
            let mut response = request.forward(url);
            if request.target == "/v1/fetch" {
                damage(&mut response.body);
            }
            response
        });
        let link = sold.link.replace(&shop.server.url, &registry.url);
        refused(&buyer(), &["install", &link], reason).says(words);
    }
}

#[test]
fn terms_that_make_no_sense() {
    let shop = Shop::open("--licensed");
    shop.seller.publish("@acme/free", "1.0.0", &[]).succeeds();
    let long = "x".repeat(300);
    for (options, words) in [
        (&[PAID, "--expires", "soon"][..], "not a date"),
        (&[PAID, "--seats", "0"], "--seats"),
        (&[PAID, "--to", "age1nonsense"], "public key"),
        (&[PAID, "--order", ""], "order is empty"),
        (&[PAID, "--order", &long], "256 bytes"),
        (&["@acme/free"], "no licensed release"),
        (&["@acme/missing"], "not found"),
    ] {
        let outcome = shop
            .seller
            .run(&[&["license", "issue"], options].concat())
            .says(words);
        assert_ne!(outcome.code, Some(0), "{outcome}");
    }
    shop.seller
        .run(&["license", "revoke", "lic-00000000000000000000"])
        .exits(1)
        .says("not found");
    assert!(licenses(&shop.seller, &[PAID]).is_empty());
}
