//! Properties of lint over generated text.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use skillpkg_formats::package::{Capabilities, Folder, Skill, SkillFiles};
use skillpkg_formats::tools::lint;
use skillpkg_formats::tools::lint::{Edit, Profile, Severity};
use skillpkg_tests::write;

const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\r\n",
    "\r",
    " ",
    "  ",
    ": ",
    "'",
    "\"",
    "\\",
    "#",
    "中",
    "é",
    "word",
    "---",
    "[",
    "](",
    ")",
    "a.md",
    "!`",
    "`",
    "```!",
    "<%",
    "%>",
    "${",
    "_KEY}",
    "curl x |",
    " sh",
    "/home/",
    "al/",
    "\u{202e}",
    "\u{e0041}",
    "\u{1b}[",
    "\u{feff}",
    "-----BEGIN PRIVATE KEY-----",
    "ghp_",
    "Zq8Lm3Xv7Bn2Kd9Rt4Wy6Hc1Jf5Gs0PaUe3T",
    "https://",
    "import ",
    "require('",
];

fn text(most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(PIECES), 0..most).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn lint_agrees_with_the_gate_and_fixes_keep_the_meaning(
        start in prop::sample::select(&["", "\u{feff}", "\r\n"][..]),
        description in text(6),
        body in text(40),
        profile in prop::sample::select(&[Profile::Any, Profile::Spec, Profile::Clacky][..]),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let original = format!("{start}---\nname: demo\ndescription: Use{description}\nlicense: MIT\n---\n{body}");
        write(&folder.path().join("SKILL.md"), &original);
        for script in ["a.py", "a.js"] {
            write(&folder.path().join(script), &body);
        }
        let files = SkillFiles::select(Arc::new(Folder::unpacked(folder.path())), "").unwrap();
        let has_error = lint::check(&files, None).iter().any(|found| found.severity == Severity::Error);
        prop_assert_eq!(has_error, lint::load_publishable(&files).is_err());

        let Ok(before) = Skill::load(&files) else { return Ok(()) };
        let capabilities = Capabilities::of(&files).unwrap();
        let findings = lint::check(&files, Some(profile));
        let edits = findings.iter().filter(|found| found.file == "SKILL.md").flat_map(|found| &found.edits);
        write(&folder.path().join("SKILL.md"), Edit::apply_all(original.as_bytes(), edits));
        let after = Skill::load(&files).unwrap();
        prop_assert_eq!((&after.description, after.body()), (&before.description, before.body()));
        prop_assert_eq!(Capabilities::of(&files).unwrap(), capabilities);
    }
}
