//! Buyers' own keys, and archives sent by hand.

use super::*;

const ARCHIVE: &str = "acme--paid-1.0.0.tar.gz.age";

/// Packs [`PAID`] to `key`, and hands the archive and its signature to `buyer`.
fn send(seller: &User, key: &str, buyer: &User) {
    let (folder, out) = (
        skill(seller, PAID, "1.0.0", "", &[]),
        buyer.project.to_str().unwrap(),
    );
    seller
        .run(&["pack", &folder, "--to", key, "--out", out])
        .succeeds();
    assert_nowhere(&buyer.root, MARKER);
    assert_nowhere(&seller.cache, MARKER);
}

#[test]
fn a_packed_file_opens_only_whole_signed_and_with_its_key() {
    let (seller, buyer) = (User::new(), buyer());
    for name in ["mine", "other"] {
        buyer.run(&["key", "new", "--out", name]).succeeds();
    }
    let ssh_key = buyer
        .read("mine.pub")
        .split(' ')
        .take(2)
        .collect::<Vec<_>>()
        .join(" ");
    send(&seller, &ssh_key, &buyer);
    let (spec, path) = (format!("./{ARCHIVE}"), buyer.project.join(ARCHIVE));
    refused(&buyer, &["install", &spec], "license_needed");
    refused(
        &buyer,
        &["install", &spec, "--license", "./other"],
        "license_needed",
    );

    let (install, whole) = (
        ["install", &spec, "--license", "./mine"],
        std::fs::read(&path).unwrap(),
    );
    let mut altered = whole.clone();
    altered[whole.len() - 30] ^= 1;
    for damaged in [&altered, &whole[..whole.len() - 1]] {
        std::fs::write(&path, damaged).unwrap();
        refused(&buyer, &install, "digest_mismatch").exits(3);
    }
    std::fs::write(&path, whole).unwrap();
    let (signature, aside) = (path.with_added_extension("sig"), buyer.root.join("aside"));
    std::fs::rename(&signature, &aside).unwrap();
    refused(&buyer, &install, "signature_missing");
    std::fs::rename(aside, signature).unwrap();

    buyer.run(&install).succeeds().says("signed by");
    std::fs::remove_dir_all(buyer.project.join(".agents")).unwrap();
    buyer.run(&["install", "--locked"]).succeeds();
    assert_has(&buyer, "1.0.0");
    assert_nowhere(&buyer.cache, MARKER);
}

#[test]
fn the_line_from_skillpkg_key_is_a_recipient_too() {
    let shop = Shop::open("--licensed");
    let (by_hand, by_registry) = (buyer(), shop.visitor());
    send(&User::new(), &new_key(&by_hand), &by_hand);
    by_hand
        .run(&["install", &format!("./{ARCHIVE}")])
        .succeeds();
    assert_has(&by_hand, "1.0.0");

    shop.sell(&["--to", &new_key(&by_registry)]);
    let key = by_registry.skillpkg_home().join("signing-key");
    by_registry
        .run(&["install", PAID, "--license", key.to_str().unwrap()])
        .succeeds();
    assert_has(&by_registry, "1.0.0");
}

#[test]
fn a_file_of_recipients_is_read_as_age_reads_it() {
    let (seller, old, buyer) = (User::new(), new_key(&User::new()), buyer());
    let own = new_key(&buyer);
    seller.write("two.pub", format!("{old}\n{own}\n"));
    let folder = skill(&seller, PAID, "1.0.0", "", &[]);
    seller
        .run_without_change(&["pack", &folder, "--to", "two.pub"])
        .exits(1)
        .says("2 public keys");

    seller.write("one.pub", format!("# Until May: {old}\n\n{own}\n"));
    send(&seller, "one.pub", &buyer);
    buyer.run(&["install", &format!("./{ARCHIVE}")]).succeeds();
    assert_has(&buyer, "1.0.0");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_ssh_key_with_a_passphrase_opens_with_it() {
    let mut buyer = buyer();
    let mut generate = buyer.program("ssh-keygen");
    generate.args(["-t", "ed25519", "-N", "open sesame", "-f", "key"]);
    Outcome::from(generate.output().unwrap()).succeeds();
    send(&User::new(), &buyer.read("key.pub"), &buyer);
    let install = ["install", &format!("./{ARCHIVE}"), "--license", "./key"];
    refused(&buyer, &install, "passphrase_needed");
    buyer = buyer.with_env("SKILLPKG_KEY_PASSPHRASE", "open");
    refused(&buyer, &install, "wrong_passphrase");
    buyer = buyer.with_env("SKILLPKG_KEY_PASSPHRASE", "open sesame");
    buyer.run(&install).succeeds();
    assert_has(&buyer, "1.0.0");
}

#[test]
#[ignore = "needs age and ssh-keygen"]
fn keys_from_the_standard_tools_work_and_age_opens_our_archive() {
    let shop = Shop::open("--licensed");
    for generate in [
        "age-keygen -o key && age-keygen -y key > key.pub",
        "age-keygen -pq -o key && age-keygen -y key > key.pub",
        "age-keygen > key; age-keygen | tee -a key | age-keygen -y > key.pub",
        "ssh-keygen -q -t ed25519 -N '' -C 'age1 ssh-rsa comment' -f key",
        "ssh-keygen -q -t rsa -b 2048 -m PEM -N '' -f key",
        "ssh-keygen -q -t rsa -b 2048 -N '' -f key",
    ] {
        let buyer = shop.visitor();
        let shell = |script: &str| {
            Outcome::from(buyer.program("sh").args(["-ec", script]).output().unwrap()).succeeds()
        };
        shell(generate);
        let public = buyer.project.join("key.pub");
        send(&shop.seller, public.to_str().unwrap(), &buyer);
        shell(&format!("age -d -i key {ARCHIVE} | tar -xzO SKILL.md")).says(MARKER);
        let installs = |spec: &str| {
            buyer
                .run(&["install", spec, "--license", "./key"])
                .succeeds();
            assert_has(&buyer, "1.0.0");
            buyer.run(&["remove", PAID]).succeeds();
        };
        installs(&format!("./{ARCHIVE}"));
        assert_eq!(shop.sell(&["--to", &buyer.read("key.pub")]).code, "");
        installs(PAID);
    }
}

#[test]
#[ignore = "needs age"]
fn age_opens_a_registrys_blob_with_the_unwrapped_key() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    let shell = |script: &str| {
        Outcome::from(buyer.program("sh").args(["-ec", script]).output().unwrap()).succeeds()
    };
    shop.sell(&[
        "--to",
        &shell("age-keygen -o key; age-keygen -y key").stdout,
    ]);
    buyer
        .run(&[
            "install",
            PAID,
            "--license",
            "./key",
            "--registry",
            &shop.server.url,
        ])
        .succeeds();
    let [cached, blob] = ["usable_until", "age-encryption.org/v1"]
        .map(|text| std::fs::read(buyer.cache.join(&holding(&buyer.cache, text)[0])).unwrap());
    buyer.write(
        "wrap",
        serde_json::from_slice::<Value>(&cached).unwrap()["wrap"]
            .as_str()
            .unwrap(),
    );
    buyer.write("blob", blob);
    shell("base64 -d wrap | age -d -i key > release-key; age -d -i release-key blob | tar -xzO SKILL.md").says(MARKER);
}
