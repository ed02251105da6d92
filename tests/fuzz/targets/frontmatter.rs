#![no_main]

use skillpkg_formats::package::frontmatter::Frontmatter;
use skillpkg_formats::package::Skill;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(frontmatter) = Frontmatter::parse(text, "SKILL.md") {
        assert!(text.is_char_boundary(frontmatter.body_start));
        let _ = Skill::parse(text.to_owned(), "folder").map(|skill| skill.tags());
    }
});
