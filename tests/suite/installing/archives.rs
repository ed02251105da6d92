//! Archive files, signed and not, well formed and not.

use std::fs;
use std::io::{Cursor, Read, Write};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use skillpkg_formats::Digest;
use skillpkg_formats::protocol::DetachedSignature;
use skillpkg_keys::{OwnerChain, SigningKey, sign_release};
use skillpkg_tests::{User, files_under, skill_md};
use tar::{EntryType, Header};

/// Path, kind, declared size and content.
type Entry<'a> = (&'a str, EntryType, u64, &'a [u8]);

pub fn file<'a>(path: &'a str, content: &'a str) -> Entry<'a> {
    (
        path,
        EntryType::Regular,
        content.len() as u64,
        content.as_bytes(),
    )
}

/// Writes headers by hand, since the `tar` crate refuses to make most of these.
pub fn tar_gz(entries: &[Entry]) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, kind, size, content) in entries {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(*kind);
        header.set_mode(if content.starts_with(b"#!") {
            0o4755
        } else {
            0o644
        });
        header.set_size(*size);
        header.set_cksum();
        tar.append(&header, *content).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

pub fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in files {
        let mode = if content.starts_with("#!") {
            0o755
        } else {
            0o644
        };
        zip.start_file(
            *path,
            zip::write::SimpleFileOptions::default().unix_permissions(mode),
        )
        .unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// The `.sig` that a hostile publisher would make for these bytes.
fn signature(archive: &[u8]) -> String {
    let key = SigningKey::generate();
    let chain = OwnerChain::start("a".parse().unwrap(), &key);
    let claims = serde_json::json!({
        "name": "a", "version": "1.0.0", "folder": "a", "description": "d", "chain": chain.id(),
        "tree": format!("tree1:{}", "0".repeat(64)), "blob": Digest::of(archive), "size": archive.len(),
    });
    let envelope = sign_release(&serde_json::from_value(claims).unwrap(), &key);
    serde_json::to_string(&DetachedSignature::new(
        envelope,
        chain.envelopes().to_vec(),
    ))
    .unwrap()
}

#[test]
fn a_hostile_archive_is_refused_with_the_cause_whether_or_not_it_is_signed() {
    let (text, name) = (skill_md("a", ""), vec![b'a'; 1 << 20]);
    let with = |entry| tar_gz(&[file("SKILL.md", &text), entry]);
    let good = with(file("b", "content"));
    let names: Vec<String> = (0..20_001).map(|number| format!("f{number}")).collect();
    let cases = [
        (with(file("../x", "")), "`..`"),
        (with(file("a/../../x", "")), "`..`"),
        (with(file("/tmp/x", "")), "absolute"),
        (with(file("..\\x", "")), "Windows forbids"),
        (with(("link", EntryType::Symlink, 0, b"")), "symbolic link"),
        (with(("link", EntryType::Link, 0, b"")), "hard link"),
        (with(("null", EntryType::Char, 0, b"")), "device"),
        (with(("pipe", EntryType::Fifo, 0, b"")), "special"),
        (with(file("SKILL.md", "again")), "duplicate"),
        (with(file("skill.MD", "")), "collide"),
        (with(file("SKILL.md/x", "")), "both a file and a folder"),
        (
            with(("bomb", EntryType::Regular, 513 << 20, b"")),
            "512 MiB",
        ),
        (
            with(("././@LongLink", EntryType::GNULongName, 1 << 20, &name)),
            "64 KiB",
        ),
        (
            tar_gz(&names.iter().map(|name| file(name, "")).collect::<Vec<_>>()),
            "20,000",
        ),
        (good[..good.len() / 2].to_vec(), "truncated"),
        (good[..good.len() - 4].to_vec(), "truncated"),
        ([&good[..], &good].concat(), "after its end"),
    ];
    for (archive, cause) in cases {
        let user = User::new();
        user.write("a.tar.gz", &archive);
        user.run_without_change(&["install", "./a.tar.gz"])
            .exits(1)
            .says(cause);
        user.write("a.tar.gz.sig", signature(&archive));
        user.run_without_change(&["install", "./a.tar.gz"])
            .exits(1)
            .says(cause);
        assert!(files_under(&user.cache).is_empty());
    }
}

#[test]
fn a_hostile_zip_is_refused() {
    let (user, text) = (User::new(), skill_md("a", ""));
    let good = zip(&[("SKILL.md", &text)]);
    let mut twice = zip(&[("SKILL.md", &text), ("SKILL.mX", "other")]);
    (0..twice.len() - 8)
        .filter(|at| &twice[*at..at + 8] == b"SKILL.mX")
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|at| twice[at + 7] = b'd');
    let mut encrypted = good.clone();
    let directory = good
        .windows(4)
        .position(|bytes| bytes == b"PK\x01\x02")
        .unwrap();
    encrypted[directory + 8] |= 1;
    let cases = [
        (encrypted, "it is encrypted"),
        (zip(&[("../x", "")]), "`..`"),
        (twice, "duplicate"),
        (good[..good.len() - 30].to_vec(), "truncated"),
        (b"<html>".to_vec(), "neither"),
    ];
    for (archive, cause) in cases {
        user.write("a.zip", archive);
        user.run_without_change(&["install", "a.zip"])
            .exits(1)
            .says(cause);
    }
}

#[test]
fn other_tools_archives_install_as_unsigned() {
    let text = skill_md("a", "");
    let wrapped = [
        ("./", EntryType::Directory, 0, &b""[..]),
        file("./repo/a/SKILL.md", &text),
        file("./repo/a/run.sh", "#!/bin/sh\n"),
        file("./repo/a/._run.sh", ""),
    ];
    let zipped = zip(&[
        ("a/SKILL.md", &text),
        ("a\\run.sh", "#!/bin/sh\n"),
        ("__MACOSX/a/._SKILL.md", ""),
    ]);
    let mut tar = Vec::new();
    GzDecoder::new(&tar_gz(&wrapped)[..])
        .read_to_end(&mut tar)
        .unwrap();
    let in_members = tar.chunks(700).flat_map(|chunk| {
        let mut member = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        member.write_all(chunk).unwrap();
        member.finish().unwrap()
    });
    for (name, archive) in [
        ("a.tgz", tar_gz(&wrapped)),
        ("padded.tgz", [tar_gz(&wrapped), vec![0; 10_000]].concat()),
        ("members.tgz", in_members.collect()),
        ("a.zip", zipped.clone()),
        ("a.skill", zipped),
    ] {
        let user = User::new();
        user.write(name, archive);
        user.run(&["install", name]).succeeds().says("unsigned");
        let files = files_under(user.project.join(".agents/skills/a"));
        assert_eq!(
            files
                .iter()
                .map(|(path, file)| (&**path, file.1))
                .collect::<Vec<_>>(),
            [("SKILL.md", false), ("run.sh", true)]
        );

        let teammate = User::new().clone_project(&user);
        teammate.write(
            name,
            zip(&[
                ("a/SKILL.md", &skill_md("a", "other")),
                ("repo/a/SKILL.md", &text),
            ]),
        );
        teammate
            .run_without_change(&["install", "--locked"])
            .exits(3)
            .says("digest does not match");
    }
}

#[test]
fn signed_archives_carry_skills_and_their_dependencies_to_a_machine_with_no_network() {
    let (author, user) = (User::new(), User::new());
    let out = user.project.join("vendor");
    let pack = |name, manifest| {
        author
            .run(&[
                "pack",
                &author.skill(name, &[("skillpkg.toml", manifest)]),
                "--out",
                out.to_str().unwrap(),
            ])
            .succeeds()
    };
    pack("base", "[package]\nversion = \"1.0.0\"");
    pack(
        "app",
        "[package]\nversion = \"1.0.0\"\n[dependencies]\nbase = \"^1\"",
    );
    user.run_without_change(&["install", "./vendor/app-1.0.0.tar.gz", "--offline"])
        .exits(1)
        .says("`base` was not found");
    user.run(&[
        "install",
        "./vendor/app-1.0.0.tar.gz",
        "./vendor/base-1.0.0.tar.gz",
        "--offline",
    ])
    .succeeds()
    .says("Verified 2 signatures");
    user.run(&["verify", "--offline"]).succeeds();

    pack("base", "[package]\nversion = \"1.1.0\"");
    user.run(&["install", "./vendor/base-1.1.0.tar.gz"])
        .succeeds()
        .says("1.0.0 -> 1.1.0");
    let stranger = User::new();
    stranger
        .run(&[
            "pack",
            &stranger.skill("base", &[]),
            "--version",
            "1.2.0",
            "--out",
            out.to_str().unwrap(),
        ])
        .succeeds();
    user.run_without_change(&["install", "./vendor/base-1.2.0.tar.gz", "--force"])
        .exits(3)
        .says("was replaced");

    fs::remove_dir_all(user.project.join(".agents")).unwrap();
    let mut archive = fs::read(out.join("app-1.0.0.tar.gz")).unwrap();
    archive[40] ^= 1;
    fs::write(out.join("app-1.0.0.tar.gz"), &archive).unwrap();
    user.run_without_change(&["install"])
        .exits(3)
        .says("digest does not match");
    archive[40] ^= 1;
    fs::write(out.join("app-1.0.0.tar.gz"), archive).unwrap();
    fs::remove_file(out.join("app-1.0.0.tar.gz.sig")).unwrap();
    user.run_without_change(&["install"])
        .exits(3)
        .says("`.sig` file is now missing");
    user.run_without_change(&["update"]).exits(3);
}
