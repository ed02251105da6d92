//! What a browser is shown.

use super::*;

const LOGO: &str = r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 8"><circle cx="4" cy="4" r="4" fill="#c2410c"/><path d="M2 6 4 1.5 6 6z" fill="#fff"/></svg>"##;

fn branded(publisher: &str) -> Shop {
    let shop = Shop::open("--licensed");
    let manifest =
        format!("publisher = \"{publisher}\"\nlogo = \"logo.svg\"\nreadme = \"README.md\"\n");
    let files = [("logo.svg", LOGO), ("README.md", "Why to **buy** it.")];
    shop.seller
        .run(&[
            "publish",
            &skill(&shop.seller, PAID, "1.1.0", &manifest, &files),
        ])
        .succeeds();
    shop
}

#[test]
fn the_link_shows_its_publisher_with_no_script_and_no_sign_in() {
    let shop = branded("Acme <script>");
    let sold = shop.sell(&[]);
    let path = sold.link[shop.server.url.len()..]
        .split('#')
        .next()
        .unwrap();
    let page = shop.server.get(path, "");
    for expected in [
        "Acme &lt;script&gt;",
        "data:image/svg+xml;base64,",
        PAID,
        "Get skillpkg",
        "skillpkg install",
    ] {
        assert!(
            page.text().contains(expected),
            "{expected}: {}",
            page.text()
        );
    }
    let policy = page.header("content-security-policy");
    assert!(
        !page.text().contains("<script")
            && policy.starts_with("default-src 'none'")
            && !policy.contains("script")
    );

    let guessed = |name: &str| {
        shop.server
            .get(&format!("/l/lic-00000000000000000000/{name}"), "")
            .text()
    };
    assert_eq!(guessed(PAID), guessed("@acme/missing"));
    assert!(guessed(PAID).contains("skillpkg install"));
}

#[test]
fn package_pages_and_indexes_have_only_the_public_listing() {
    let shop = branded("Acme Tools");
    shop.seller.publish("@acme/free", "1.0.0", &[]).succeeds();
    for name in [PAID, "@acme/free"] {
        shop.seller.run(&["access", name, "public"]).succeeds();
    }
    let public = shop.server.replica(&["--public"]);
    let overview = public.get("/packages/@acme/paid", "").text();
    assert!(
        overview.contains("<strong>buy</strong>")
            && overview.contains("Acme Tools")
            && !overview.contains("/files"),
        "{overview}"
    );
    assert!(
        !public
            .get("/packages/@acme/paid/versions", "")
            .text()
            .contains("/diff")
    );
    for view in ["files", "files/SKILL.md", "raw/SKILL.md", "diff"] {
        assert_eq!(
            public
                .get(&format!("/packages/@acme/paid/{view}"), "")
                .status,
            403,
            "{view}"
        );
    }
    for index in ["/marketplace.json", "/.well-known/agent-skills/index.json"] {
        let listed = public.get(index, "").text();
        assert!(
            listed.contains("acme-free") && !listed.contains("paid"),
            "{listed}"
        );
    }
    assert!(public.get("/v1/search?q=paid", "").text().contains(PAID));
    refused(
        &buyer(),
        &["install", PAID, "--registry", &public.url],
        "license_needed",
    );
}

/// Screenshots go to `SKILLPKG_SCREENSHOTS`, if that names a folder.
#[test]
#[ignore = "needs chromium"]
fn a_browser_shows_the_link_and_keeps_its_secret() {
    let (shop, buyer) = (branded("Acme Tools"), buyer());
    let sold = shop.sell(&[]);
    let wire = shop.behind(|request, url| {
        let mut request = request.clone();
        request.headers.remove("connection");
        request.forward(url)
    });
    let folder = std::env::var_os("SKILLPKG_SCREENSHOTS").map_or(buyer.root.clone(), Into::into);
    let is_root = buyer.program("id").arg("-u").output().unwrap().stdout == b"0\n";
    for (name, size) in [
        ("link-wide.png", "1100,860"),
        ("link-narrow.png", "500,900"),
    ] {
        let mut chromium = buyer.program("chromium");
        chromium
            .args([
                "--headless",
                "--disable-gpu",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--dump-dom",
            ])
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!(
                "--user-data-dir={}",
                buyer.root.join(name).with_extension("").display()
            ))
            .arg(format!("--window-size={size}"))
            .arg(format!("--screenshot={}", folder.join(name).display()))
            .arg(sold.link.replace(&shop.server.url, &wire.url));
        Outcome::from(chromium.output().unwrap())
            .succeeds()
            .says("Acme Tools");
        assert!(folder.join(name).exists());
    }
    let requests = wire.take_requests();
    assert!(
        requests
            .iter()
            .any(|request| request.target.contains("link.css"))
    );
    assert!(
        !requests.iter().any(
            |request| format!("{} {:?}", request.target, request.headers).contains(&sold.code)
        )
    );
}
