//! Finishes a git merge that left conflict markers in the manifest or the lock.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use skillpkg_formats::package::{Manifest, Source, manifest};
use skillpkg_formats::project::conflict::{self, Clash, Side};
use skillpkg_formats::project::{Lock, LockedSkill, lock};
use skillpkg_formats::{Reason, Result, text};
use toml::Value;

use super::{git, locate};
use crate::base::{Context, disk};

/// Keeps both sides' entries and pins. `prefer` settles a clash, which is otherwise asked about.
pub fn resolve(context: &Context, global: bool, prefer: Option<Side>) -> Result<()> {
    let root = locate(context, global)?;
    let _guard = disk::lock_folder(&root, || {})?;
    let mut chosen = BTreeMap::new();
    let (manifest_text, is_merged) = merged(&root, manifest::FILE, |clash| {
        let side = ask(context, manifest::FILE, &clash, prefer)?;
        chosen.insert(clash.key.to_owned(), side);
        Ok(side)
    })?;
    let manifest = Manifest::parse(manifest_text.trim_start_matches('\u{feff}'))?;
    let mut files = Vec::from_iter(is_merged.then_some((manifest::FILE, manifest_text)));
    let (lock_text, is_merged) = merged(&root, lock::FILE, |clash| {
        let entry = [clash.ours, clash.theirs]
            .into_iter()
            .find_map(|side| side?.get("from")?.as_str())
            .unwrap_or(clash.key);
        let side = settled_by(&manifest, &clash).or(chosen.get(entry).copied());
        side.map_or_else(|| ask(context, lock::FILE, &clash, prefer), Ok)
    })?;
    if is_merged {
        files.push((lock::FILE, Lock::parse(lock_text.as_bytes())?.to_text()));
    }
    disk::write_in_order(&root, &files)?;
    if !files.is_empty() {
        let names = Vec::from_iter(files.iter().map(|(name, _)| *name));
        context.ui.status(format!(
            "Merged both sides of `{}`; mark that with `git add {}`",
            names.join("` and `"),
            names.join(" ")
        ));
    }
    Ok(())
}

/// The file's text without markers, and whether it had any.
fn merged(
    root: &Path,
    file: &str,
    choose: impl FnMut(Clash) -> Result<Side>,
) -> Result<(String, bool)> {
    let bytes = disk::read_if_present(&root.join(file))?.unwrap_or_default();
    let text = text::decode(&bytes, file)?;
    if !conflict::has_markers(text) {
        return Ok((text.to_owned(), false));
    }
    let merged = conflict::merge(text, git::merge_base(root, file).as_deref(), file, choose)?;
    let is_crlf = text.contains("\r\n");
    Ok((
        if is_crlf {
            merged.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            merged
        },
        true,
    ))
}

/// The side of a clash in the lock that needs no question: the only one that the manifest allows, or either of two that agree.
fn settled_by(manifest: &Manifest, clash: &Clash) -> Option<Side> {
    let field = |side: Option<&Value>, name: &str| side?.get(name).cloned();
    let agree_on = |name| field(clash.ours, name) == field(clash.theirs, name);
    if clash.table == "namespaces" {
        let has_both = clash.ours.is_some() && clash.theirs.is_some();
        let present = if clash.ours.is_some() {
            Side::Ours
        } else {
            Side::Theirs
        };
        return (agree_on("chain") || !has_both).then_some(present);
    }
    let fits = |side: Option<&Value>| {
        let skill = LockedSkill::deserialize(side?.clone()).ok()?;
        let key = side?
            .get("from")
            .and_then(Value::as_str)
            .unwrap_or(clash.key);
        Some(
            match &manifest.dependencies.get(&key.parse().ok()?)?.source {
                Source::Registry(range) => range.matches(skill.registry_version()?),
                Source::Tree(source) => match (source.git(), skill.git()) {
                    (Some(wanted), Some(own)) => {
                        wanted.holds(own) && wanted.reference == own.reference
                    }
                    _ => skill.source() == Some(source),
                },
            },
        )
    };
    match [clash.ours, clash.theirs].map(|side| fits(side) == Some(true)) {
        [true, false] => Some(Side::Ours),
        [false, true] => Some(Side::Theirs),
        // What one side removed goes at the next resolution, if nothing needs it.
        _ if clash.ours.is_none() => Some(Side::Theirs),
        _ => (clash.theirs.is_none()
            || ["tree", "version", "signer", "source"]
                .into_iter()
                .all(agree_on))
        .then_some(Side::Ours),
    }
}

fn ask(context: &Context, file: &str, clash: &Clash, prefer: Option<Side>) -> Result<Side> {
    let describe = |side: Option<&Value>| {
        let locked = side.and_then(|value| LockedSkill::deserialize(value.clone()).ok());
        match (locked, side) {
            (Some(skill), _) => format!("{} from {}", skill.revision(), skill.origin),
            (None, Some(value)) => value.to_string(),
            (None, None) => "removed".to_owned(),
        }
    };
    let what = format!(
        "both sides changed `{}` in `{file}`\n  ours:   {}\n  theirs: {}",
        clash.key,
        describe(clash.ours),
        describe(clash.theirs)
    );
    match prefer {
        Some(side) => Ok(side),
        None if context.ui.is_interactive() => {
            context.ui.warn(what);
            loop {
                if let Ok(side) = context.ui.ask("Keep ours or theirs?")?.trim().parse() {
                    return Ok(side);
                }
            }
        }
        None => Err(Reason::MergeConflict.error(what, "Nothing was changed. Run `skillpkg install --prefer ours` or `--prefer theirs`, or on a terminal choose for each.")),
    }
}
