//! Seeded properties of the formats.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use skillpkg_formats::package::archive::{Compression, Digests};
use skillpkg_formats::package::{
    Dependency, Folder, GitRef, GitSource, Skill, SkillFiles, Source, TreeSource, archive,
};
use skillpkg_formats::path::PathSet;
use skillpkg_formats::project::{ManifestEditor, Spec, Target};
use skillpkg_formats::{FolderName, SkillId, path};
use skillpkg_tests::{files_under, write};

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_archive_gives_back_its_files_or_is_refused(
        files in prop::collection::btree_map("[a-cÉ周 -]{1,70}(/[a-c周.]{1,70}){0,2}", "(#!)?(?s:.){0,600}", 0..8),
        flipped: prop::sample::Index,
    ) {
        let (source, copy, mut paths) = (tempfile::tempdir()?, tempfile::tempdir()?, PathSet::default());
        let files: BTreeMap<_, _> = files.into_iter().filter(|(path, _)| paths.insert(path).is_ok()).chain([("SKILL.md".to_owned(), String::new())]).collect();
        files.iter().for_each(|(path, content)| write(&source.path().join(path), content));
        let mut bytes = Vec::new();
        let (tree, blob) = archive::write(&SkillFiles::select(Arc::new(Folder::unpacked(source.path())), "")?, Compression::fast(), &mut bytes)?;
        prop_assert_eq!(archive::verify(Cursor::new(&bytes), Digests { blob, tree: tree.digest() }, &[copy.path()])?, tree.clone());
        prop_assert_eq!(files_under(copy.path()), files_under(source.path()));

        let at = flipped.index(bytes.len());
        bytes[at] ^= 0x10;
        let digests = Digests { blob, tree: tree.digest() };
        prop_assert!(archive::verify(Cursor::new(&bytes), digests, &[]).is_err());
    }

    #[test]
    fn a_folder_name_is_safe_and_stays_as_it_is(name in r"(?s:.){0,200}|[.\- /İß周a]{0,8}|(?i:con|nul|com1|synced)[. ]{0,2}(md)?") {
        if let Some(folder) = FolderName::from_skill_name(&name) {
            prop_assert!(path::check(folder.as_str()).is_ok() && !folder.as_str().contains('/') && !folder.as_str().starts_with('.'));
            prop_assert_eq!(folder.as_str().parse::<FolderName>()?, folder.clone());
            prop_assert_eq!(folder.as_str().parse::<SkillId>()?.folder(), folder);
        }
    }

    #[test]
    fn an_unquoted_description_is_read_whole(description in "[a-z][a-z '\"#,周]{0,20}: [a-z '\"#:{\\[]{0,20}[a-z]", end in "\r?\n") {
        let text = ["---", "name: a", &format!("description: {description}"), "license: MIT", "---", ""].join(&end);
        let skill = Skill::parse(text, "a")?;
        // YAML takes ` #` for a comment wherever the line parses without help.
        prop_assert!(skill.description == description || description.split(" #").next().map(str::trim) == Some(&skill.description));
        prop_assert_eq!(skill.license(), Some("MIT".to_owned()));
    }

    #[test]
    fn any_dependency_survives_the_manifest(id in "[a-z周]{1,5}", path in "[a-z\"'周#]{1,5}(/[a-z ]{1,5})?", reference in "[a-z/\"\\\\]{1,9}") {
        let source = Source::Tree(TreeSource::Git(GitSource { url: "git@example.com:a/b.git".parse()?, path, reference: GitRef::Named(reference) }));
        let (_, mut editor) = ManifestEditor::open(b"# A comment")?;
        editor.set("dependencies", &id, Dependency::from(source.clone()));
        let text = editor.changed_text().unwrap();
        prop_assert!(text.starts_with("# A comment\n"));
        prop_assert_eq!(&ManifestEditor::open(text.as_bytes())?.0.dependencies[&id.parse()?].source, &source);
    }

    #[test]
    fn no_spec_shows_its_password(spec in "(https|http|ssh)://[a-z]{0,3}:SECRET[@#/?%a-z]{0,3}@(github.com|h)(:[0-9x]{1,3})?(/[a-z.-]{0,4}){0,4}(\\.git|\\.zip)?(#[a-z]{0,3})?(@[a-z^1]{0,3})?") {
        let shown = match Spec::parse(&spec, "github.com") {
            Ok(Spec { target: Target::Registry { .. } | Target::Path(_), .. }) => panic!("{spec} is a URL"),
            Ok(Spec { target, skill, .. }) => format!("{target:?} {skill:?}"),
            Err(error) => format!("{error:?}"),
        };
        prop_assert!(!shown.contains("SECRET"), "{}", shown);
    }
}
