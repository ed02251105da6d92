//! The docs agree with the binary.

mod guides;

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use skillpkg_formats::{Digest, Reason};
use skillpkg_tests::{Outcome, User, binary, files_under};
use strum::{EnumMessage, IntoEnumIterator};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .to_owned()
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = std::fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = docs
        .chain([repository().join("README.md")])
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    let of_language = |block: &'a str| block.strip_prefix(language)?.strip_prefix('\n');
    fenced.filter_map(of_language).collect()
}

/// The lines of a page's shell blocks that run skillpkg.
fn commands(page: &str) -> impl Iterator<Item = &str> {
    let lines = blocks(page, "sh").into_iter().flat_map(str::lines);
    lines.filter(|line| line.starts_with("skillpkg "))
}

#[test]
fn every_toml_example_is_a_valid_manifest_or_config() {
    let mut checked = 0;
    for (path, text) in pages() {
        // Those with `…` leave values out.
        for example in blocks(&text, "toml")
            .into_iter()
            .filter(|text| !text.contains('…'))
        {
            let is_accepted = |file: &str| {
                let user = User::new();
                skillpkg_tests::write(&user.root.join(file), example);
                user.run(&["list", "--offline"]).code == Some(0)
                    && user.run(&["diff", "--offline"]).code == Some(0)
            };
            let places = ["project/skillpkg.toml", "home/.skillpkg-home/config.toml"];
            assert!(
                places.into_iter().any(is_accepted),
                "{}:\n{example}",
                path.display()
            );
            checked += 1;
        }
    }
    assert!(checked > 8);
}

#[test]
fn the_quickstart_publishes_installs_and_verifies() {
    let user = User::new().with_env("SKILLPKG", binary());
    let output = user
        .program("sh")
        .arg(repository().join("docs/examples/quickstart.sh"))
        .env("TMPDIR", &user.root)
        .output();
    Outcome::from(output.unwrap())
        .succeeds()
        .says("release-notes 1.0.0 (signed by")
        .says("Verified 1 skill");
}

#[test]
fn the_command_reference_is_current() {
    let generated = User::new().run(&["man", "--markdown"]).succeeds().stdout;
    let committed = std::fs::read_to_string(repository().join("docs/cli.md")).unwrap();
    assert!(
        generated == committed,
        "run `cargo run -- man --markdown > docs/cli.md`"
    );
    // Under `serve` and `admin`, and under none of their subcommands.
    assert_eq!(generated.matches("  --database <").count(), 2);
}

#[test]
fn the_page_of_reasons_is_current() {
    let mut reasons =
        Vec::from_iter(Reason::iter().filter(|reason| !matches!(reason, Reason::Other(_))));
    reasons.sort_by_key(Reason::to_string);
    let row = |reason: &Reason| {
        let meaning = reason
            .get_documentation()
            .expect("each reason is described");
        format!("| `{reason}` | {} | {meaning} |\n", reason.kind() as u8)
    };
    let path = repository().join("docs/reasons.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (head, _) = page.split_at(page.find("\n| `").unwrap());
    let current = format!("{head}\n{}", String::from_iter(reasons.iter().map(row)));
    if std::env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
        std::fs::write(&path, &current).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == current,
        "run this test with INSTA_UPDATE=always"
    );
}

#[test]
fn every_command_in_the_docs_has_those_options() {
    let (user, mut checked) = (User::new(), 0);
    for (path, text) in pages() {
        for line in commands(&text) {
            let line = line.trim_start_matches("skillpkg ");
            let words: Vec<&str> = line
                .split(['#', '|'])
                .next()
                .unwrap()
                .split_whitespace()
                .collect();
            let help =
                |depth: usize| user.run(&[&["help"], &words[..depth.min(words.len())]].concat());
            let help = Some(help(2))
                .filter(|help| help.code == Some(0))
                .unwrap_or_else(|| help(1))
                .succeeds()
                .stdout;
            // What follows `run` may be a card's own inputs.
            for option in words
                .iter()
                .filter(|word| word.starts_with('-') && words[0] != "run")
            {
                assert!(
                    help.contains(option.split('=').next().unwrap()),
                    "{}: `{option}` in `skillpkg {line}`",
                    path.display()
                );
            }
            checked += 1;
        }
    }
    assert!(checked > 20);
}

#[test]
fn every_link_leads_somewhere() {
    for (path, text) in pages() {
        let prose = text
            .split("```")
            .step_by(2)
            .flat_map(|part| part.split('`').step_by(2))
            .collect::<String>();
        let targets = prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let linked = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            let slug = |heading: &str| {
                heading
                    .trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
            };
            let has_anchor = || {
                std::fs::read_to_string(&linked)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(
                linked.exists() && (anchor.is_empty() || has_anchor()),
                "{}: {target}",
                path.display()
            );
        }
    }
}

/// Follows docs/formats.md with other programs' tar and Ed25519, and none of our own reading code.
#[test]
#[ignore = "needs openssl"]
fn a_release_can_be_verified_from_the_formats_page_alone() {
    let user = User::new();
    user.run(&[
        "pack",
        &user.skill("a", &[("bin/run", "#!/bin/sh\n"), ("bin.md", "é")]),
    ])
    .succeeds();
    let run = |command: &str| {
        Outcome::from(user.program("sh").args(["-c", command]).output().unwrap()).succeeds()
    };
    let detached: Value = serde_json::from_str(&user.read("a-0.1.0.tar.gz.sig")).unwrap();
    let decode = |text: &Value| STANDARD.decode(text.as_str().unwrap()).unwrap();
    let [owners, statement] = [&detached["chain"][0], &detached["envelope"]]
        .map(|envelope| serde_json::from_slice::<Value>(&decode(&envelope["payload"])).unwrap());

    let ssh_key = STANDARD
        .decode(
            owners["keys"][0]["key"]
                .as_str()
                .unwrap()
                .split(' ')
                .nth(1)
                .unwrap(),
        )
        .unwrap();
    user.write(
        "key.der",
        [
            &b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00"[..],
            &ssh_key[ssh_key.len() - 32..],
        ]
        .concat(),
    );
    for envelope in [&detached["chain"][0], &detached["envelope"]] {
        let (kind, payload) = (
            envelope["payloadType"].as_str().unwrap(),
            decode(&envelope["payload"]),
        );
        user.write(
            "message",
            [
                format!("DSSEv1 {} {kind} {} ", kind.len(), payload.len()).as_bytes(),
                &payload,
            ]
            .concat(),
        );
        user.write("signature", decode(&envelope["signatures"][0]["sig"]));
        run(
            "openssl pkeyutl -verify -pubin -keyform DER -inkey key.der -rawin -in message -sigfile signature",
        );
    }

    run("mkdir files && tar -xzf a-0.1.0.tar.gz -C files");
    let mut listing = b"skillpkg-tree-v1\n".to_vec();
    for (path, (content, executable)) in files_under(user.project.join("files")) {
        let hex = Digest::of(content).hex();
        listing.extend(
            [
                &(path.len() as u64).to_be_bytes()[..],
                path.as_bytes(),
                &[u8::from(executable)],
            ]
            .concat(),
        );
        listing.extend(
            (0..64)
                .step_by(2)
                .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()),
        );
    }
    let claims = &statement["predicate"];
    assert_eq!(
        claims["tree"],
        format!("tree1:{}", Digest::of(listing).hex())
    );
    assert_eq!(
        claims["blob"],
        format!("sha256:{}", &run("sha256sum a-0.1.0.tar.gz").stdout[..64])
    );
    assert_eq!(
        claims["chain"],
        Digest::of(decode(&detached["chain"][0]["payload"])).to_string()
    );
}
