//! Writes a version where the skill already keeps it.

use std::ops::Range;

use toml_edit::Document;

use crate::package::{SKILL_MD, Skill, SkillFiles, manifest, read_document};
use crate::project::ManifestEditor;
use crate::tools::lint::Edit;
use crate::yaml::{self, Value};
use crate::{Reason, Result, Version, path, text};

/// The file to rewrite, as a path in the skill's source, and its new bytes.
///
/// A card with no version gets the key. Any other skill gets one in `skillpkg.toml`, since the
/// specification has no top-level key for it.
pub fn set_version(
    skill: &Skill,
    files: &SkillFiles,
    version: &Version,
) -> Result<(String, Vec<u8>)> {
    let in_manifest = skill.manifest.package.version.is_some();
    let (name, node) = match (skill.property("version"), &skill.card) {
        _ if in_manifest => (manifest::FILE, None),
        (Some(node), _) => (SKILL_MD, Some(node)),
        (None, Some((name, _))) => (&**name, None),
        (None, None) => (manifest::FILE, None),
    };
    let origin = files.get(name).map(|file| &file.origin);
    let bytes = origin.map_or(Ok(Vec::new()), |file| {
        read_document(&**files.source(), file)
    })?;
    let file = origin.cloned().unwrap_or(path::join(&files.folder, name));
    let refuse =
        |fault: &str, remedy| Reason::InvalidVersion.error(format!("`{name}` {fault}"), remedy);
    if files.left_out.iter().any(|left_out| left_out.path == name) {
        let fault = "is not packed, so a version there would not count";
        return Err(refuse(fault, "Stop ignoring the file."));
    }
    let text = text::decode(&bytes, name)?;
    let edit = match (name, node) {
        (_, Some(node)) => node.find_in(text).map(|range| (range, version.to_string())),
        (manifest::FILE, _) if in_manifest => {
            in_manifest_text(text).map(|range| (range, version.to_string()))
        }
        (manifest::FILE, _) => {
            let mut editor = ManifestEditor::of_valid_toml(&bytes);
            editor.set("package", "version", version);
            return Ok((file, editor.changed_text().unwrap_or_default().into_bytes()));
        }
        _ => in_card(text, name, version),
    };
    let (range, replacement) = edit.ok_or_else(|| {
        refuse(
            "has a version that is not a plain value on one line",
            "Write it as `version: \"1.2.0\"`. Nothing was changed.",
        )
    })?;
    let edit = Edit::after_bom(bytes.len() - text.len(), range, replacement);
    Ok((file, Edit::apply_all(&bytes, [&edit])))
}

/// Where `[package] version` is, inside its quotes.
fn in_manifest_text(text: &str) -> Option<Range<usize>> {
    let document = Document::parse(text).ok()?;
    let value = document.get("package")?.get("version")?;
    let (span, written) = (value.span()?, value.as_str()?);
    let start = span.start + text[span].find(written)?;
    Some(start..start + written.len())
}

fn in_card(text: &str, name: &str, version: &Version) -> Option<(Range<usize>, String)> {
    let root = yaml::parse(text, name).ok()?;
    let is_json = text.trim_start().starts_with('{');
    if let Some(node) = root.get("version") {
        let needs_quotes = is_json && matches!(node.value, Value::Number(_));
        let quote = if needs_quotes { "\"" } else { "" };
        return Some((node.find_in(text)?, format!("{quote}{version}{quote}")));
    }
    let (at, entry) = root.new_entry(text, "version", &version.to_string())?;
    Some((at..at, entry))
}
