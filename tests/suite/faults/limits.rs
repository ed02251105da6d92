//! Each stated limit, at its value and one past it, under a cap on memory and processor time.

use std::fs::{self, File};
use std::path::Path;

use skillpkg_formats::limits::*;
use skillpkg_tests::{Outcome, User, binary, skill_md, write};

fn capped(user: &User, arguments: &[&str]) -> Outcome {
    let mut command = user.program("prlimit");
    command
        .args([&format!("--data={}", 256 * MIB), "--cpu=120"])
        .arg(binary());
    // Each thread's stack counts as data.
    command
        .env("RAYON_NUM_THREADS", "2")
        .env("TOKIO_WORKER_THREADS", "2");
    command
        .args(arguments)
        .output()
        .expect("prlimit is installed")
        .into()
}

/// `grow` brings a skill to a size. At `limit` it publishes and installs; past it, both refuse with `refusal`.
fn holds(limit: usize, refusal: &str, grow: impl Fn(&User, &Path, usize)) {
    let user = User::new();
    let folder = user.skill("a", &[]);
    grow(&user, folder.as_ref(), limit);
    capped(&user, &["publish", &folder]).succeeds();
    capped(&user, &["install", "a"]).succeeds();
    capped(&user, &["verify"]).succeeds();
    grow(&user, folder.as_ref(), limit + 1);
    capped(&user, &["publish", &folder]).exits(1).says(refusal);
    capped(&User::new(), &["install", &folder])
        .exits(1)
        .says(refusal);
}

fn with_frontmatter(folder: &Path, lines: &str) {
    write(
        &folder.join("SKILL.md"),
        skill_md("a", "Do it.").replacen("\n---", &format!("\n{lines}\n---"), 1),
    );
}

#[test]
#[ignore = "needs prlimit"]
fn files() {
    holds(FILES, "20,000", |_, folder, count| {
        (1..count).for_each(|n| write(&folder.join(format!("{}/{n}.txt", n % 100)), "x"));
    });
}

#[test]
#[ignore = "needs prlimit"]
fn unpacked_size() {
    holds(UNPACKED_BYTES as usize, "512 MiB", |_, folder, bytes| {
        let rest = bytes as u64 - fs::metadata(folder.join("SKILL.md")).unwrap().len();
        File::create(folder.join("zeros.bin"))
            .unwrap()
            .set_len(rest)
            .unwrap();
    });
}

#[test]
#[ignore = "needs prlimit"]
fn path_length() {
    holds(PATH_BYTES, "512 bytes", |_, folder, bytes| {
        let longest_name = "d".repeat(FILE_NAME_BYTES);
        write(
            &folder
                .join(longest_name)
                .join("e")
                .join("f".repeat(bytes - FILE_NAME_BYTES - 3)),
            "x",
        );
    });
}

#[test]
#[ignore = "needs prlimit"]
fn path_depth() {
    holds(PATH_DEPTH, "32", |_, folder, depth| {
        write(&folder.join("d/".repeat(depth - 1) + "f"), "x")
    });
}

#[test]
#[ignore = "needs prlimit"]
fn document_size() {
    holds(DOCUMENT_BYTES as usize, "16 MiB", |_, folder, bytes| {
        let text = skill_md(
            "a",
            &"A line of ordinary words, as a long manual has.\n\n".repeat(bytes / 40),
        );
        write(&folder.join("SKILL.md"), &text[..bytes]);
    });
}

#[test]
#[ignore = "needs prlimit"]
fn frontmatter_size() {
    holds(FRONTMATTER_BYTES, "1 MiB", |_, folder, bytes| {
        let used = skill_md("a", "").find("\n---").unwrap() + "\nnotes: \n".len() - "---\n".len();
        with_frontmatter(folder, &format!("notes: {}", "x".repeat(bytes - used)));
    });
}

#[test]
#[ignore = "needs prlimit"]
fn yaml_depth() {
    holds(YAML_DEPTH, "32", |_, folder, depth| {
        with_frontmatter(
            folder,
            &format!("notes: {}{}", "[".repeat(depth - 1), "]".repeat(depth - 1)),
        );
    });
}

#[test]
#[ignore = "needs prlimit"]
fn yaml_aliases() {
    holds(YAML_ALIAS_EVENTS, "10,000", |_, folder, nodes| {
        // A list counts twice, for its start and its end.
        with_frontmatter(
            folder,
            &format!("one: &one [{}]\ntwo: *one", "x,".repeat(nodes - 2)),
        );
    });
}

#[test]
#[ignore = "needs prlimit"]
fn dependencies() {
    holds(DEPENDENCIES, "256", |user, folder, count| {
        let mut manifest = "[dependencies]\n".to_owned();
        for name in (0..count).map(|n| format!("d{n}")) {
            write(
                &user.root.join("needed").join(&name).join("SKILL.md"),
                skill_md(&name, "Help."),
            );
            manifest += &format!("{name} = \"*\"\n");
        }
        user.run(&["publish", "../needed"]).succeeds();
        write(&folder.join("skillpkg.toml"), manifest);
    });
}
