//! Writes a version where the skill already keeps it.

use toml_edit::Document;

use crate::files::{SkillFiles, read_document};
use crate::manifest::{self, ManifestEditor};
use crate::skill::{SKILL_MD, Skill};
use crate::{Error, Result, Version, path};

/// The file to rewrite, as a path in the skill's source, and its new bytes. A skill with no
/// version gets one in `skillpkg.toml`, since the specification has no top-level key for it.
pub fn set_version(
    skill: &Skill,
    files: &SkillFiles,
    version: &Version,
) -> Result<(String, Vec<u8>)> {
    let read = |name: &str| -> Result<(String, Vec<u8>)> {
        match files.get(name) {
            Some(file) => Ok((
                file.origin.clone(),
                read_document(&**files.source(), &file.origin)?,
            )),
            None => Ok((path::join(&files.folder, name), Vec::new())),
        }
    };
    let in_manifest = skill.manifest.package.version.is_some();
    let node = skill.property("version").filter(|_| !in_manifest);
    let name = if node.is_some() {
        SKILL_MD
    } else {
        manifest::FILE
    };
    let (file, mut bytes) = read(name)?;
    let text = crate::text::decode(&bytes, name)?;
    let range = match node {
        Some(node) => node.find_in(text),
        None if in_manifest => span_in_manifest(text),
        None => {
            let mut editor = ManifestEditor::of_valid_toml(&bytes);
            editor.set("package", "version", version);
            return Ok((file, editor.changed_text().unwrap_or_default().into_bytes()));
        }
    };
    let range = range.ok_or_else(|| {
        Error::new(
            "invalid_version",
            format!("the version in `{name}` is not a plain value on one line"),
            "Write it as `version: \"1.2.0\"`. Nothing was changed.",
        )
    })?;
    let bom = bytes.len() - text.len();
    bytes.splice(
        bom + range.start..bom + range.end,
        version.to_string().into_bytes(),
    );
    Ok((file, bytes))
}

/// Where `[package] version` is, inside its quotes.
fn span_in_manifest(text: &str) -> Option<std::ops::Range<usize>> {
    let document = Document::parse(text).ok()?;
    let value = document.get("package")?.get("version")?;
    let (span, written) = (value.span()?, value.as_str()?);
    let start = span.start + text[span].find(written)?;
    Some(start..start + written.len())
}
