//! Turns what the user typed after `install` into entries of the manifest.

use std::collections::BTreeSet;

use serde_json::json;
use skillpkg_formats::package::{Dependency, Source};
use skillpkg_formats::project::{Spec, Target};
use skillpkg_formats::{Error, FolderName, PackageName, Range, Reason, Result, SkillId};

use super::words;
use crate::base::disk;
use crate::client::{DEFAULT, Purpose};
use crate::project::Project;
use crate::source::{Offer, Offers, Sources, best_release};

pub struct Addition<'a> {
    pub specs: &'a [Spec],
    /// From `-s`.
    pub skills: &'a [String],
    /// From `--as`.
    pub rename: Option<&'a FolderName>,
    pub with_linked: bool,
    /// A name may move to another source.
    pub replaces: bool,
}

/// Edits the manifest in memory. Gives the ids that were named, and the skills that had to be skipped.
pub fn add(
    sources: &Sources,
    project: &mut Project,
    addition: &Addition,
) -> Result<(BTreeSet<SkillId>, Vec<Error>)> {
    let names = addition.specs.iter().filter_map(Spec::package);
    sources.releases.load(names, Purpose::Solving)?;
    // Each entry, and whether it is signed.
    let (mut entries, mut skipped): (Vec<(SkillId, Source, bool)>, _) = (Vec::new(), Vec::new());
    for spec in addition.specs {
        if let Target::Registry { name, range } = &spec.target {
            let range = range_to_record(sources, project, name, range.as_ref())?;
            entries.push((name.into(), Source::Registry(range), true));
            continue;
        }
        let offers = sources.trees.offers(&spec.target)?;
        let names: Vec<String> = addition
            .skills
            .iter()
            .cloned()
            .chain(spec.skill.clone())
            .collect();
        let (mut chosen, broken) = choose(sources, &offers, &names)?;
        skipped.extend(broken);
        follow_links(sources, project, &mut chosen, addition.with_linked)?;
        for offer in chosen {
            offer
                .chain
                .iter()
                .for_each(|chain| sources.pins.rely_on(chain));
            entries.push((offer.id, offer.source.into(), offer.chain.is_some()));
        }
    }
    if addition.rename.is_some() && entries.len() > 1 {
        return Err(Reason::Usage.error(
            "`--as` names one folder, and several skills were chosen",
            "Install that skill on its own.",
        ));
    }

    let mut named = BTreeSet::new();
    for (id, source, is_signed) in entries {
        // An unsigned skill's id is its folder. A signed one keeps its name, which the signature covers.
        let (id, rename) = match addition.rename {
            Some(folder) if !is_signed => (folder.into(), None),
            rename => (id, rename.cloned()),
        };
        let existing = project.manifest.dependencies.get(&id);
        if let Some(existing) = existing.filter(|existing| !existing.source.is_same_place(&source))
        {
            let was_signed = project
                .lock
                .as_ref()
                .and_then(|lock| lock.skills.get(&id))
                .is_some_and(|skill| skill.signer().is_some());
            if named.contains(&id) || !(addition.replaces || (was_signed && is_signed)) {
                return Err(taken(&id, &existing.source, &source));
            }
        }
        let rename = rename.or_else(|| existing?.rename.clone());
        project.set_dependency(&id, Some(Dependency { source, rename }));
        named.insert(id);
    }
    Ok((named, skipped))
}

/// The typed range, else the manifest's. A name with neither may take any release for now,
/// and is narrowed to the one that fits.
fn range_to_record(
    sources: &Sources,
    project: &mut Project,
    name: &PackageName,
    typed: Option<&Range>,
) -> Result<Range> {
    record_registry(sources, project, name);
    let listed = project.manifest.dependencies.get(&name.into());
    match typed.or(listed.and_then(|listed| listed.source.range())) {
        Some(range) => Ok(range.clone()),
        None => {
            let newest = best_release(sources, name, None)?.hints().version.clone();
            if !newest.pre.is_empty() {
                return Ok(Range::compatible_with(&newest));
            }
            project.unranged.insert(name.into());
            Ok(Range::any())
        }
    }
}

/// Teammates need to know which served registry a name came from.
fn record_registry(sources: &Sources, project: &mut Project, name: &PackageName) {
    let (registries, namespace) = (&sources.registries, name.namespace());
    let Some(url) = registries.of(&namespace).url() else {
        return;
    };
    let recorded = |key: &str| {
        project
            .manifest
            .registries
            .get(key)
            .map(|url| url.as_str().trim_end_matches('/'))
    };
    let key = match (recorded(namespace.as_str()), recorded(DEFAULT)) {
        (None, None) if !registries.is_routed(&namespace) => DEFAULT,
        // The environment may name a mirror of the default for one run; a flag or a scope is meant to last.
        (None, default)
            if default != Some(url)
                && (registries.is_routed(&namespace)
                    || sources.context.flags.registry.is_some()) =>
        {
            namespace.as_str()
        }
        _ => return,
    };
    project.map_registry(key, url);
}

fn choose(
    sources: &Sources,
    offers: &Offers,
    names: &[String],
) -> Result<(Vec<Offer>, Vec<Error>)> {
    let (ui, listed): (_, Vec<&Offer>) = (sources.context.ui, offers.listed().collect());
    if !names.is_empty() || listed.len() <= 1 {
        return offers.select_or_all(names);
    }
    if !ui.is_interactive() {
        let available =
            json!({ "available": Vec::from_iter(listed.iter().map(|offer| &offer.id)) });
        return Err(Reason::ChoiceNeeded.error(format!(
                "{} has {}: {}",
                offers.origin,
                words::count(listed.len(), "skill"),
                words::list(listed.iter().map(|offer| &offer.id), 30)
            ),
            "Choose with `-s NAME` (`--skill`), or take them all with `-s '*'`; `--list` describes them.").with_details(available));
    }
    offers.broken.iter().for_each(|(.., error)| ui.warn(error));
    let choices = Vec::from_iter(
        listed
            .iter()
            .map(|offer| (offer.id.as_str(), &*offer.description)),
    );
    match ui.pick("Skills to install", &choices)? {
        picked if picked.is_empty() => Err(Reason::Cancelled.error(
            "no skill was selected",
            "Select with the space bar before pressing enter.",
        )),
        picked => Ok((
            picked
                .into_iter()
                .map(|index| listed[index].clone())
                .collect(),
            Vec::new(),
        )),
    }
}

/// Brings along the sibling skills that the chosen ones link to, or says that they are missing.
fn follow_links(
    sources: &Sources,
    project: &Project,
    chosen: &mut Vec<Offer>,
    with_linked: bool,
) -> Result<()> {
    let mut next = 0;
    while let Some(offer) = chosen.get(next).cloned() {
        next += 1;
        for (name, source) in offer.siblings {
            let installed = project
                .manifest
                .dependencies
                .values()
                .filter_map(|dependency| dependency.source.tree());
            if installed
                .chain(chosen.iter().map(|offer| &offer.source))
                .any(|other| other.is_same_place(&source))
            {
                continue;
            }
            if !with_linked {
                let id = &offer.id;
                sources.context.ui.warn(format!("`{id}` links to its sibling `{name}`, which is not installed; `--with-linked` brings it along"));
                continue;
            }
            // A sibling of a typed folder is asked for by `--with-linked`, but not where a link leads from there.
            if let Some(folder) = source.folder()
                && let place = project.root.join(&folder.path)
                && !place.is_symlink()
            {
                project.grants.grant_reading(&disk::real_path(&place));
            }
            chosen.extend(sources.trees.offers_in(&source)?.select_or_all(&[])?.0);
        }
    }
    Ok(())
}

fn taken(id: &SkillId, existing: &Source, new: &Source) -> Error {
    let describe = |source: &Source| match source {
        Source::Registry(range) => format!("the registry package {range}"),
        Source::Tree(source) => source.to_string(),
    };
    Reason::FolderConflict.error(format!(
            "two skills want the name `{id}`: {} and {}",
            describe(existing),
            describe(new)
        ),
        "Install the one that is not from a registry under another name with `--as NAME`, or pass `--force` to replace the first.",
    )
}
