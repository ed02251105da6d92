//! The registry's own checks, without the client in front of them.

use serde_json::json;
use skillpkg_formats::Digest;
use skillpkg_formats::protocol::license::{ADMISSION_PREFIX, License, REQUEST_TYPE, TOKEN_COOKIE};
use skillpkg_keys::{
    LicenseCode, SigningKey, dsse, new_license_id, sign_license, unverified_claims,
    unverified_license,
};
use skillpkg_tests::{Answer, Upload};

use super::*;

fn key_of(user: &User) -> SigningKey {
    let text = std::fs::read_to_string(user.skillpkg_home().join("signing-key")).unwrap();
    SigningKey::from_openssh(&text, || unreachable!()).unwrap()
}

pub fn signing_key(shop: &Shop) -> SigningKey {
    key_of(&shop.seller)
}

fn as_seller(shop: &Shop, method: &str, path: &str) -> reqwest::blocking::RequestBuilder {
    shop.server
        .request(method, path, &shop.seller.env["SKILLPKG_TOKEN"])
}

fn order(shop: &Shop, route: &str, key: &SigningKey, age: u64, request: Value) -> Answer {
    let time = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() - age;
    let order = dsse::sign(
        REQUEST_TYPE,
        &json!({ "time": time, "request": request }),
        key,
    );
    Answer::to(
        as_seller(shop, "POST", &format!("/v1/licensing/{route}")).json(&json!({ "order": order })),
    )
}

pub fn ledger(shop: &Shop, which: Value) -> Value {
    order(
        shop,
        "ledger",
        &signing_key(shop),
        0,
        json!({ "name": PAID, "which": which }),
    )
    .json()
}

pub fn download_token(shop: &Shop, sold: &Sold) -> String {
    let identity = sold.code.parse::<LicenseCode>().unwrap().identity();
    let request = shop.server.request("POST", "/v1/licensing/sign-in", "");
    let reply = Answer::to(request.json(&json!({ "holders": [identity.holder()] }))).json();
    let sealed = reply["admissions"][identity.holder().to_string()]
        .as_str()
        .unwrap();
    let admission: Value =
        serde_json::from_slice(&identity.unwrap(sealed).unwrap()[ADMISSION_PREFIX.len()..])
            .unwrap();
    admission["token"].as_str().unwrap().to_owned()
}

pub fn ask_for_key(shop: &Shop, token: &str, holder: Digest, version: &str) -> Answer {
    let body = json!({ "name": PAID, "version": version, "holder": holder, "seat": "test" });
    let request = shop.server.request("POST", "/v1/licensing/key", "");
    Answer::to(
        request
            .header("cookie", format!("{TOKEN_COOKIE}={token}"))
            .json(&body),
    )
}

/// The path of a package's archive, counting its releases from 0.
fn blob(shop: &Shop, name: &str, position: usize) -> String {
    let mut package = Answer::to(as_seller(shop, "GET", &format!("/v1/packages/{name}"))).json();
    let envelope =
        serde_json::from_value(package["releases"][position]["envelope"].take()).unwrap();
    format!(
        "/v1/packages/{name}/blobs/{}",
        unverified_claims(&envelope).unwrap().blob
    )
}

#[test]
fn a_licence_opens_its_releases_and_their_owners_dependencies_and_nothing_else() {
    let shop = Shop::open("--licensed");
    let (seller, neighbour) = (&shop.seller, shop.server.user("neighbour"));
    for (name, version) in [
        ("helper", "1.0.0"),
        ("helper", "2.0.0"),
        ("@acme/unrelated", "1.0.0"),
        ("open", "1.0.0"),
    ] {
        seller.publish(name, version, &[]).succeeds();
    }
    seller.run(&["access", "open", "public"]).succeeds();
    neighbour.publish("theirs", "1.0.0", &[]).succeeds();
    release(seller, "@acme/extra", "1.0.0", &["--licensed"]).succeeds();
    let needs = "[dependencies]\nhelper = \"^1\"\ntheirs = \"^1\"\n\"@acme/extra\" = \"^1\"\n";
    seller
        .run(&["publish", &skill(seller, PAID, "1.1.0", needs, &[])])
        .succeeds();
    release(seller, PAID, "2.0.0", &["--unlicensed"]).succeeds();

    let sold = shop.sell(&["--range", "^1"]);
    let token = download_token(&shop, &sold);
    let status = |path: &str, token: &str| {
        Answer::to(
            shop.server
                .request("GET", path, "")
                .header("cookie", format!("{TOKEN_COOKIE}={token}")),
        )
        .status
    };
    let package = |name: &str| format!("/v1/packages/{name}");
    let plugin = blob(&shop, "helper", 0).replace("blobs/sha256:", "plugins/") + ".zip";
    for (path, expected) in [
        (package(PAID), 200),
        (blob(&shop, PAID, 1), 200),
        (blob(&shop, PAID, 2), 403),
        (blob(&shop, "helper", 0), 200),
        (blob(&shop, "helper", 1), 403),
        (plugin, 404),
        (package("theirs"), 404),
        (package("@acme/extra"), 404),
        (package("@acme/unrelated"), 404),
        (package("open"), 404),
        ("/v1/search".into(), 401),
        ("/v1/owners/@acme".into(), 401),
        ("/marketplace.json".into(), 401),
        ("/packages/@acme/paid".into(), 303),
    ] {
        assert_eq!(status(&path, &token), expected, "{path}");
    }
    assert_eq!(status(&package(PAID), &token.replace('.', ".1")), 401);

    let holder = sold
        .code
        .parse::<LicenseCode>()
        .unwrap()
        .identity()
        .holder();
    let reason =
        |holder, version| ask_for_key(&shop, &token, holder, version).json()["reason"].take();
    assert_eq!(reason(holder, "2.0.0"), "license_range");
    assert_eq!(
        reason(signing_key(&shop).identity().holder(), "1.0.0"),
        "license_needed"
    );
    seller.run(&["license", "revoke", &sold.id]).succeeds();
    assert_eq!(reason(holder, "1.0.0"), "license_revoked");
    assert_eq!(
        [package(PAID), package("helper")].map(|path| status(&path, &token)),
        [404; 2]
    );
}

#[test]
fn a_commit_needs_a_fresh_order_the_right_key_and_the_next_revision() {
    let shop = Shop::open("--licensed");
    let ci = User::new();
    shop.seller
        .run(&[
            "owner",
            "add",
            PAID,
            "--key",
            &new_key(&ci),
            "--role",
            "publish",
        ])
        .succeeds();
    shop.sell(&["--order", "1"]);
    let (owner, ci, stranger) = (signing_key(&shop), key_of(&ci), SigningKey::generate());
    let mut before = ledger(&shop, json!("all"));
    let first = unverified_license(
        &serde_json::from_value(before["licenses"][0]["envelope"].take()).unwrap(),
    )
    .unwrap();
    let commit = |key, age, license: &License, signer| {
        let licenses = [json!({ "envelope": sign_license(license, signer) })];
        let request = json!({ "name": PAID, "counter": before["counter"], "licenses": licenses, "wraps": {}, "freed_seats": [] });
        order(&shop, "commit", key, age, request).json()["reason"].take()
    };
    let next = License {
        revision: 1,
        ..first.clone()
    };
    assert_eq!(commit(&stranger, 0, &next, &owner), "forbidden");
    assert_eq!(commit(&owner, 3600, &next, &owner), "forbidden");
    assert!(commit(&ci, 0, &next, &owner).is_string());
    assert_eq!(commit(&owner, 0, &next, &ci), "untrusted_license");
    let recipient = stranger.identity().recipient().as_str().to_owned();
    for wrong in [
        first.clone(),
        License {
            revision: 2,
            ..first.clone()
        },
        License {
            recipient,
            ..next.clone()
        },
        License {
            id: new_license_id(),
            ..first.clone()
        },
    ] {
        assert_eq!(commit(&owner, 0, &wrong, &owner), "conflict", "{wrong:?}");
    }
    assert_eq!(commit(&owner, 0, &next, &owner), Value::Null);
    assert_eq!(
        commit(
            &owner,
            0,
            &License {
                revision: 2,
                ..first
            },
            &owner
        ),
        "conflict"
    );
    let read = order(
        &shop,
        "ledger",
        &stranger,
        0,
        json!({ "name": PAID, "which": "all" }),
    );
    assert_eq!(read.status, 403);
}

#[test]
fn a_clear_upload_of_a_licensed_package_is_refused_and_not_kept() {
    let shop = Shop::open("--licensed");
    let key = signing_key(&shop);
    let send = |upload: Upload| {
        Answer::to(as_seller(&shop, "POST", "/v1/publish").body(Upload::body(&[upload], &key)))
            .json()
    };
    let clear = || Upload::new(PAID, "1.1.0", &skill_md("paid", MARKER), &key);
    assert_eq!(send(clear())["reason"], "was_licensed");
    let mut mislabelled = clear();
    mislabelled.claims.licensed = Some(Default::default());
    assert!(
        send(mislabelled)["message"]
            .as_str()
            .unwrap()
            .contains("not encrypted")
    );
    assert_nowhere(&shop.server.data, MARKER);
}
