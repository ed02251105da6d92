//! Turns what the user typed after `install` into entries of the manifest.

use std::collections::BTreeSet;

use serde_json::json;
use skillpkg_formats::package::{Dependency, Source};
use skillpkg_formats::package::{Places, Wildcard};
use skillpkg_formats::project::{Spec, Target};
use skillpkg_formats::{Error, FolderName, PackageName, Range, Reason, Result, SkillId};

use super::follow::follow;
use super::words;
use crate::base::disk;
use crate::client::{DEFAULT, Purpose};
use crate::project::Project;
use crate::project::roots;
use crate::source::{Offer, Offers, Sources, best_release};

pub struct Addition<'a> {
    pub specs: &'a [Spec],
    /// From `-s`.
    pub skills: &'a [String],
    /// From `--as`.
    pub rename: Option<&'a FolderName>,
    pub with_linked: bool,
    /// The only agents and folders that are to get them. `None` leaves that as it is, and none at all means every agent.
    pub places: Option<Places>,
    /// A name may move to another source.
    pub replaces: bool,
}

/// Edits the manifest in memory. Gives the ids that were named, and the skills that had to be skipped.
pub fn add(
    sources: &Sources,
    project: &mut Project,
    addition: &Addition,
) -> Result<(BTreeSet<SkillId>, Vec<Error>)> {
    let (mut offered, mut packages, mut listed) = (Vec::new(), Vec::new(), Vec::new());
    let installed = |name: &PackageName| {
        let id = project
            .find(name.as_str())
            .map_or(name.into(), |(id, _)| id.clone());
        project
            .entry_for(&id)
            .filter(|_| addition.rename.is_none())
            .map(|entry| (id, entry))
    };
    for spec in addition.specs {
        match &spec.target {
            // With `-a`, an installed skill's name means that skill as it is locked, wherever it is from.
            Target::Registry { name, range: None }
                if addition.places.is_some()
                    && addition.skills.is_empty()
                    && spec.link.is_none()
                    && let Some(installed) = installed(name) =>
            {
                listed.push(installed)
            }
            Target::Registry { name, range } => packages.push((name, range)),
            target => offered.push((sources.trees.offers(target)?, spec)),
        }
    }
    for (id, entry) in listed {
        let places = places_for(project, addition, Some(&entry))?;
        if places != entry.places {
            project.set_dependency(&id, Some(Dependency { places, ..entry }));
        }
    }
    // In `-s a b`, the second name arrives as a spec.
    let mut skills = addition.skills.to_vec();
    for (name, _) in packages.extract_if(.., |(name, range)| {
        let has_it = |(offers, _): &(Offers, _)| offers.named(name.as_str()).is_ok();
        !addition.skills.is_empty() && range.is_none() && offered.iter().any(has_it)
    }) {
        skills.push(name.to_string());
    }
    sources
        .releases
        .load(packages.iter().map(|(name, _)| *name), Purpose::Solving)?;

    // Each entry, and whether it is signed.
    let mut entries: Vec<(SkillId, Source, bool)> = Vec::new();
    let (mut named, mut skipped) = (BTreeSet::new(), Vec::new());
    for (name, range) in packages {
        let range =
            range_to_record(sources, project, name, range.as_ref()).map_err(|mut error| {
                let near = offered
                    .iter()
                    .map(|(offers, _)| offers.nearest(name.as_str()));
                error
                    .suggestion
                    .insert_str(0, &near.max().unwrap_or_default());
                error
            })?;
        entries.push((name.into(), Source::Registry(range), true));
    }
    for (offers, spec) in &offered {
        let names = Vec::from_iter(skills.iter().cloned().chain(spec.skill.clone()));
        let wildcard = names.iter().filter_map(|name| Wildcard::parse(name)).max();
        name_unlisted(sources, offers, wildcard, &names);
        let (mut chosen, broken) = choose(sources, offers, &names)?;
        follow_links(sources, project, &mut chosen, addition.with_linked)?;
        let git = offers.source.as_ref().and_then(|source| source.git());
        match wildcard.zip(git).filter(|_| addition.rename.is_none()) {
            Some((wildcard, git)) => {
                let followed = offers.all(wildcard).0;
                chosen.retain(|offer| followed.iter().all(|it| it.source != offer.source));
                named.extend(follow(project, addition, git, wildcard, &followed)?);
            }
            None => skipped.extend(broken),
        }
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

    for (id, source, is_signed) in entries {
        // An unsigned skill's id is its folder. A signed one keeps its name, which the signature covers.
        let (id, rename) = match addition.rename {
            Some(folder) if !is_signed => (folder.into(), None),
            rename => (id, rename.cloned()),
        };
        let existing = project.entry_for(&id);
        if let Some(old) = existing
            .as_ref()
            .filter(|old| !old.source.is_same_place(&source))
        {
            let was_signed =
                (project.locked()).any(|(own, skill)| *own == id && skill.signer().is_some());
            let may_replace = addition.replaces
                || (was_signed && is_signed)
                || has_moved(sources, &old.source, &source);
            if named.contains(&id) || !may_replace || old.follows.is_some() {
                return Err(taken(&id, &old.source, &source));
            }
            project.exclude(&id);
        }
        let entry = Dependency {
            rename: rename.or_else(|| existing.as_ref()?.rename.clone()),
            places: places_for(project, addition, existing.as_ref())?,
            ..source.into()
        };
        // A followed repository's skill needs no entry of its own.
        if existing.as_ref() != Some(&entry) || project.manifest.dependencies.contains_key(&id) {
            project.set_dependency(&id, Some(entry));
        }
        named.insert(id);
    }
    Ok((named, skipped))
}

/// `-a` adds agents to a skill that is installed already, and takes it from none.
pub(super) fn places_for(
    project: &Project,
    addition: &Addition,
    existing: Option<&Dependency>,
) -> Result<Places> {
    Ok(
        match (
            addition.places.clone(),
            existing.map(|entry| entry.places.clone()),
        ) {
            (None, kept) => kept.unwrap_or_default(),
            (Some(typed), Some(mut kept)) if !typed.is_empty() => {
                if kept.is_empty() {
                    if roots::choose_for(project, &typed)?
                        .is_subset(&roots::choose(project, false)?)
                    {
                        return Ok(kept);
                    }
                    kept = roots::for_every_skill(project);
                }
                kept.extend(typed);
                kept
            }
            (Some(typed), _) => typed,
        },
    )
}

/// Whether a skill is no longer where the manifest has it, in the repository that `new` is in too.
fn has_moved(sources: &Sources, old: &Source, new: &Source) -> bool {
    old.git().zip(new.git()).is_some_and(|(old, new)| {
        let is_there = |offers: Offers| offers.skills.iter().any(|offer| offer.path.is_empty());
        old.repository() == new.repository()
            && !sources
                .trees
                .offers_in(&new.at(&old.path))
                .is_ok_and(is_there)
    })
}

/// Says what else a source has, to someone who has not picked skills by name.
fn name_unlisted(sources: &Sources, offers: &Offers, wildcard: Option<Wildcard>, names: &[String]) {
    if wildcard.is_some() || names.is_empty() {
        offers
            .unlisted(wildcard.unwrap_or(Wildcard::Listed))
            .iter()
            .for_each(|note| sources.context.ui.note(note));
    }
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

pub(super) fn taken(id: &SkillId, existing: &Source, new: &Source) -> Error {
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
