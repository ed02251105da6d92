//! What a licensed skill looks like in a skills folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use skillpkg_formats::package::{FileSource, SKILL_MD, Skill, Tree, read_document};
use skillpkg_formats::project::LockedSkill;
use skillpkg_formats::{IoContext, Result, SkillId, path};

use crate::base::disk;
use crate::project::LICENSED_RULES;

const GITIGNORE: &str = ".gitignore";
const SEALED_KEY: &str = "skillpkg-sealed";

/// The `.gitignore` that keeps all of the skill in `folder` out of git, after any rules of its own.
pub fn ignore_file(folder: &Path) -> Result<(&'static str, Vec<u8>)> {
    let own = disk::read_if_present(&folder.join(GITIGNORE))?;
    let parts: Vec<_> = own.into_iter().chain([LICENSED_RULES.into()]).collect();
    Ok((GITIGNORE, parts.join(&b'\n')))
}

/// Makes an unpacked skill owner-only.
pub fn protect(folder: &Path, tree: &Tree) -> Result<()> {
    let files = tree.files.keys().map(Path::new);
    for entry in BTreeSet::from_iter(files.flat_map(Path::ancestors)) {
        let entry = folder.join(entry);
        disk::make_private(&entry).cannot("protect", &entry)?;
    }
    Ok(())
}

/// Whether the folder at `place` in a source is such a copy.
pub fn is_licensed_copy(source: &dyn FileSource, place: &str) -> bool {
    let rules = source
        .follow(&path::join(place, GITIGNORE))
        .and_then(|(file, _)| read_document(source, &file).ok());
    rules.is_some_and(|rules| rules.ends_with(LICENSED_RULES.as_bytes()))
}

/// The `SKILL.md` that stands in for a sealed skill.
pub fn stub(id: &SkillId, skill: &LockedSkill, description: &str) -> String {
    // A JSON string is also a YAML one.
    let quoted = |text: &str| serde_json::json!(text);
    let folder = skill.folder.as_str();
    let (name, description) = (quoted(folder), quoted(description));
    let sealed = quoted(&format!("{id}@{}", skill.revision()));
    format!(
        "---\nname: {name}\ndescription: {description}\nmetadata:\n  {SEALED_KEY}: {sealed}\n---\n\n\
         This skill is sealed: its text is not on disk. Run this command, and follow what it prints:\n\n\
         ```sh\nskillpkg read {folder}\n```\n\n\
         Read a file that it mentions with `skillpkg read {folder} FILE`, and run one of its scripts with\n\
         `skillpkg run {folder} SCRIPT -- ARGUMENTS`.\n"
    )
}

/// `NAME@VERSION`, if `folder` holds a stub.
pub fn sealed_release(folder: &Path) -> Option<String> {
    let text = fs::read_to_string(folder.join(SKILL_MD)).ok();
    let stub = Skill::parse(text.filter(|text| text.contains(SEALED_KEY))?, "").ok()?;
    Some(stub.property(SEALED_KEY)?.text()?.to_owned())
}
