//! Finishes a git merge that left conflict markers in the manifest or the lock.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use skillpkg_formats::Error;
use skillpkg_formats::Namespace;
use skillpkg_formats::SkillId;
use skillpkg_formats::package::{Manifest, Source, manifest};
use skillpkg_formats::project::Pin;
use skillpkg_formats::project::conflict::{self, Clash, Side};
use skillpkg_formats::project::{Lock, LockedSkill, lock};
use skillpkg_formats::{Reason, Result, text};
use toml::Value;

use super::{git, locate};
use crate::base::{Context, disk};

const OURS: &str = "Ours is git's HEAD, which in a rebase is the branch that you rebase onto.";

/// Keeps both sides' entries and pins. `prefer` settles a clash, which is otherwise asked about.
/// `later` says which of two pins of one chain has the later head, if that can be found out.
pub fn resolve(
    context: &Context,
    global: bool,
    prefer: Option<Side>,
    later: impl Fn(&Manifest, &Namespace, [Pin; 2]) -> Option<Side>,
) -> Result<()> {
    let root = locate(context, global)?;
    let _guard = disk::lock_folder(&root, || {})?;
    let (mut chosen, mut unsettled) = (BTreeMap::new(), Vec::new());
    let mut choose = |file, clash: &Clash| match prefer {
        Some(side) => Ok(side),
        None if context.ui.is_interactive() => ask(context, describe(file, clash)),
        None => {
            let suggestion = format!(
                "Run `skillpkg install --prefer ours` or `--prefer theirs`, or on a terminal choose for each. {OURS}"
            );
            unsettled.push(Reason::MergeConflict.error(describe(file, clash), suggestion));
            Ok(Side::Ours)
        }
    };
    let (manifest_text, is_merged) = merged(&root, manifest::FILE, |clash| {
        let side = choose(manifest::FILE, &clash)?;
        chosen.insert(clash.key.to_owned(), side);
        Ok(side)
    })?;
    let manifest = Manifest::parse(&manifest_text)?;
    let mut files = Vec::from_iter(is_merged.then_some((manifest::FILE, manifest_text)));
    let (lock_text, is_merged) = merged(&root, lock::FILE, |clash| {
        if clash.table == "namespaces" {
            let side =
                match [clash.ours, clash.theirs].map(|side| Pin::deserialize(side?.clone()).ok()) {
                    // An earlier head would let a removed key sign again.
                    [Some(ours), Some(theirs)] => clash
                        .key
                        .parse()
                        .ok()
                        .and_then(|namespace| later(&manifest, &namespace, [ours, theirs])),
                    [ours, _] => Some(if ours.is_some() {
                        Side::Ours
                    } else {
                        Side::Theirs
                    }),
                };
            return side.map_or_else(|| choose(lock::FILE, &clash), Ok);
        }
        let mut sides = [clash.ours, clash.theirs].into_iter();
        let entry = sides
            .find_map(|side| side?.get("from")?.as_str())
            .unwrap_or(clash.key);
        let side = settled_by(&manifest, &clash).or(chosen.get(entry).copied());
        side.map_or_else(|| choose(lock::FILE, &clash), Ok)
    })?;
    Error::unless_empty(unsettled)?;
    if is_merged {
        files.push((lock::FILE, Lock::parse(lock_text.as_bytes())?.to_text()));
    }
    disk::write_in_order(&root, &files)?;
    let names = Vec::from_iter(files.iter().map(|(name, _)| *name));
    if !names.is_empty() {
        context
            .ui
            .status(format!("Merged both sides of `{}`", names.join("` and `")));
    }
    Ok(())
}

/// While git has the lock as unmerged: the skills that both sides changed. Git has mixed their committed folders.
pub fn mixed_skills(root: &Path) -> BTreeSet<SkillId> {
    let side = |stage| Lock::parse(git::unmerged(root, lock::FILE, stage)?.as_bytes()).ok();
    let Some((ours, theirs)) = side(2).and_then(|ours| Some((ours, side(3)?))) else {
        return BTreeSet::new();
    };
    let locks = [side(1).unwrap_or_default(), ours, theirs];
    let is_mixed = |id: &&SkillId| {
        let [base, ours, theirs] = locks
            .each_ref()
            .map(|lock| lock.skills.get(*id).map(|skill| skill.tree));
        ours != theirs && base != ours && base != theirs
    };
    locks
        .iter()
        .flat_map(|lock| lock.skills.keys())
        .filter(is_mixed)
        .cloned()
        .collect()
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
    let merged = conflict::merge(text, git::unmerged(root, file, 1).as_deref(), file, choose)?;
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

fn ask(context: &Context, clash: String) -> Result<Side> {
    context.ui.warn(format!("{clash}\n{OURS}"));
    loop {
        match context
            .ui
            .ask("Keep ours or theirs?")?
            .trim()
            .to_lowercase()
        {
            start if "ours".starts_with(&start) && !start.is_empty() => return Ok(Side::Ours),
            start if "theirs".starts_with(&start) && !start.is_empty() => return Ok(Side::Theirs),
            _ => context.ui.warn("type `ours` or `theirs`"),
        }
    }
}

fn describe(file: &str, clash: &Clash) -> String {
    let describe = |side: Option<&Value>| {
        let locked = side.and_then(|value| LockedSkill::deserialize(value.clone()).ok());
        match (locked, side) {
            (Some(skill), _) => format!("{} from {}", skill.revision(), skill.origin),
            (None, Some(value)) => value.to_string(),
            (None, None) => "removed".to_owned(),
        }
    };
    let (key, ours, theirs) = (clash.key, describe(clash.ours), describe(clash.theirs));
    format!("both sides changed `{key}` in `{file}`: ours is {ours}, and theirs is {theirs}")
}
