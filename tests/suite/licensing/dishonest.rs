//! A registry that lies gains no key.

use std::sync::{Arc, Mutex};

use serde_json::json;
use skillpkg_formats::protocol::license::License;
use skillpkg_formats::protocol::wire::PublishRequest;
use skillpkg_keys::{
    Identity, LicenseCode, SigningKey, new_license_id, sign_license, unverified_license,
};

use super::*;

fn holder(sold: &Sold) -> skillpkg_formats::Digest {
    sold.code
        .parse::<LicenseCode>()
        .unwrap()
        .identity()
        .holder()
}

#[test]
fn a_release_is_wrapped_only_for_signed_active_licences_that_cover_it() {
    let shop = Shop::open("--licensed");
    let [active, revoked, _expired, _narrow] = [
        &[][..],
        &[],
        &["--expires", "2001-01-01"],
        &["--range", "1.0"],
    ]
    .map(|options| shop.sell(options));
    shop.seller
        .run(&["license", "revoke", &revoked.id])
        .succeeds();
    let everything = routes::ledger(&shop, json!("all"))["licenses"].take();
    let genuine =
        unverified_license(&serde_json::from_value(everything[0]["envelope"].clone()).unwrap())
            .unwrap();
    let own = License {
        id: new_license_id(),
        recipient: Identity::generate().recipient().as_str().to_owned(),
        range: None,
        expires: None,
        revoked: false,
        ..genuine
    };
    let forged = json!({ "envelope": sign_license(&own, &SigningKey::generate()) });
    let mut rewritten = everything[0].clone();
    rewritten["envelope"]["payload"] = forged["envelope"]["payload"].clone();
    let listed = json!([&everything.as_array().unwrap()[..], &[forged, rewritten]].concat());

    let sent = Arc::new(Mutex::new(Vec::new()));
    let upload = sent.clone();
    let registry = shop.behind(move |request, url| match &*request.target {
        "/v1/licensing/ledger" => request
            .forward(url)
            .edit_json(|ledger| ledger["licenses"] = listed.clone()),
        "/v1/publish" => {
            (
                upload.lock().unwrap().clone_from(&request.body),
                request.forward(url),
            )
                .1
        }
        _ => request.forward(url),
    });
    let seller = shop.seller_via(&registry.url);
    release(&seller, PAID, "1.1.0", &[])
        .succeeds()
        .says("2 licences")
        .says("no current owner signed");
    seller.run(&["license", "list", PAID]).says("unverified");

    let body = sent.lock().unwrap();
    let length = u64::from_be_bytes(body[..8].try_into().unwrap()) as usize;
    let mut request: PublishRequest = serde_json::from_slice(&body[8..8 + length]).unwrap();
    let wraps = request.releases.remove(0).licensing.unwrap().wraps;
    let owner = routes::signing_key(&shop).identity().holder();
    assert_eq!(
        Vec::from_iter(wraps.into_keys()),
        Vec::from_iter(std::collections::BTreeSet::from([owner, holder(&active)]))
    );
}

#[test]
fn a_swapped_wrap_is_neither_passed_on_nor_used() {
    let shop = Shop::open("--licensed");
    release(&shop.seller, PAID, "2.0.0", &[]).succeeds();
    let sold = shop.sell(&[]);
    let registry = shop.behind(|request, url| match &*request.target {
        "/v1/licensing/ledger" => request
            .forward(url)
            .edit_json(|ledger| ledger["wraps"]["1.0.0"] = ledger["wraps"]["2.0.0"].clone()),
        "/v1/licensing/key" => {
            let body = String::from_utf8_lossy(&request.body)
                .replace("2.0.0", "1.0.0")
                .into();
            Request {
                body,
                ..request.clone()
            }
            .forward(url)
        }
        _ => request.forward(url),
    });
    let seller = shop.seller_via(&registry.url);
    refused(
        &seller,
        &["license", "issue", PAID, "--range", "^1"],
        "invalid_ciphertext",
    )
    .exits(3);
    assert!(
        !registry
            .take_requests()
            .iter()
            .any(|request| request.target.ends_with("/commit"))
    );
    let link = sold.link.replace(&shop.server.url, &registry.url);
    refused(&buyer(), &["install", &link], "invalid_ciphertext").exits(3);
}

#[test]
fn signing_in_does_not_decrypt_a_wrap_for_the_registry() {
    let shop = Shop::open("--licensed");
    let sold = shop.sell(&[]);
    let token = routes::download_token(&shop, &sold);
    let wrap = routes::ask_for_key(&shop, &token, holder(&sold), "1.0.0").json()["wrap"].take();
    let admissions = json!({ "admissions": { holder(&sold).to_string(): wrap } });
    let registry = shop.behind(move |_, _| Response::new(200, admissions.to_string()));
    let link = sold.link.replace(&shop.server.url, &registry.url);
    refused(&buyer(), &["install", &link], "invalid_ciphertext")
        .exits(3)
        .never_says("AGE-SECRET");
    let targets = Vec::from_iter(
        registry
            .take_requests()
            .into_iter()
            .map(|request| request.target),
    );
    assert_eq!(targets, ["/v1/licensing/sign-in"]);
}

#[test]
fn a_link_pins_the_owners_and_the_signature_comes_before_any_key() {
    let shop = Shop::open("--licensed");
    let sold = shop.sell(&[]);
    let other_chain = format!("{}{}", &sold.link[..sold.link.len() - 64], "0".repeat(64));
    refused(&buyer(), &["install", &other_chain], "chain_replaced").exits(3);

    let registry = shop.behind(|request, url| match &*request.target {
        "/v1/resolve" => request.forward(url).edit_json(|reply| {
            reply["packages"][PAID][0]["envelope"]["signatures"] =
                reply["chains"]["@acme"][0]["signatures"].clone();
        }),
        _ => request.forward(url),
    });
    let link = sold.link.replace(&shop.server.url, &registry.url);
    refused(&buyer(), &["install", &link], "untrusted_signature").exits(3);
    assert!(
        !registry
            .take_requests()
            .iter()
            .any(|request| request.target.ends_with("/key"))
    );
}

#[test]
fn hiding_the_licensed_releases_draws_no_clear_one() {
    let shop = Shop::open("--licensed");
    let registry = shop.behind(
        |request, url| match request.target.starts_with("/v1/resolve") {
            true => request
                .forward(url)
                .edit_json(|reply| reply["packages"] = json!({})),
            false => request.forward(url),
        },
    );
    let seller = shop.seller.with_env("SKILLPKG_REGISTRY", &registry.url);
    release(&seller, PAID, "1.1.0", &[])
        .succeeds()
        .says("licensed");
}

#[test]
fn a_refused_clear_release_leaves_the_package_licensed() {
    let shop = Shop::open("--licensed");
    let refusing = shop.behind(|request, url| match &*request.target {
        "/v1/publish" => Response::new(400, ""),
        _ => request.forward(url),
    });
    let hiding = shop.behind(
        |request, url| match request.target.starts_with("/v1/resolve") {
            true => request
                .forward(url)
                .edit_json(|reply| reply["packages"] = json!({})),
            false => request.forward(url),
        },
    );
    let seller = shop.seller.with_env("SKILLPKG_REGISTRY", &refusing.url);
    release(&seller, PAID, "1.1.0", &["--unlicensed"])
        .exits(1)
        .says("HTTP 400");
    let seller = seller.with_env("SKILLPKG_REGISTRY", &hiding.url);
    release(&seller, PAID, "1.1.0", &[])
        .succeeds()
        .says("licensed");
}

#[test]
fn a_download_token_does_not_follow_a_redirect_to_another_origin() {
    let shop = Shop::open("--licensed");
    let target = shop.behind(|request, url| request.forward(url));
    let location = target.url.clone();
    let moved = Site::start(move |request| {
        Response::new(307, "").with_header("location", &format!("{location}{}", request.target))
    });
    let link = shop.sell(&[]).link.replace(&shop.server.url, &moved.url);
    refused(&buyer(), &["install", &link], "unauthorized").says("redirect");
    let has_token = |site: &Site| {
        site.take_requests().iter().any(|request| {
            request
                .headers
                .values()
                .any(|value| value.contains("sha256:"))
        })
    };
    assert!(has_token(&moved) && !has_token(&target));
}
