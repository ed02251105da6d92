//! Turns what the user typed after `install` into entries of the manifest.

use std::collections::BTreeSet;

use serde_json::json;
use skillpkg_formats::manifest::{Dependency, Source};
use skillpkg_formats::spec::{Spec, Target};
use skillpkg_formats::{Error, FolderName, PackageName, Range, Result, SkillId};

use crate::project::Project;
use crate::resolve;
use crate::source::registry::DEFAULT;
use crate::source::{Offer, Offers, Sources};
use crate::trust::ARCHIVES;
use crate::ui::words;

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
    let names = addition.specs.iter().filter_map(|spec| {
        if let Target::Registry { name, .. } = &spec.target {
            Some(name)
        } else {
            None
        }
    });
    sources.index.load(names, true)?;
    // Each entry, and whether it is signed.
    let (mut entries, mut skipped): (Vec<(SkillId, Source, bool)>, _) = (Vec::new(), Vec::new());
    for spec in addition.specs {
        if let Target::Registry { name, range } = &spec.target {
            entries.push((
                name.into(),
                Source::Registry {
                    range: range_to_record(sources, project, name, range.as_ref())?,
                },
                true,
            ));
            continue;
        }
        let offers = sources.offers(&spec.target)?;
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
            if let Some(signed) = &offer.signed {
                sources.rely_on(ARCHIVES, &signed.chain);
            }
            entries.push((offer.id, offer.source, offer.signed.is_some()));
        }
    }
    if addition.rename.is_some() && entries.len() > 1 {
        return Err(Error::usage(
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
                .is_some_and(|skill| skill.signer.is_some());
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
    match (
        typed,
        project
            .manifest
            .dependencies
            .get(&name.into())
            .map(|dependency| &dependency.source),
    ) {
        (Some(range), _) | (None, Some(Source::Registry { range })) => Ok(range.clone()),
        _ => {
            let newest = resolve::best_release(&sources.index, name, None)?
                .hints()
                .version
                .clone();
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
    let (registries, namespace) = (&sources.index.registries, name.namespace());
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
    if !names.is_empty() {
        return offers.select(names);
    }
    if listed.len() <= 1 {
        return offers.select(&["*".to_owned()]);
    }
    if !ui.is_interactive() {
        ui.report(json!({ "available": listed.iter().map(|offer| &offer.id).collect::<Vec<_>>() }));
        return Err(Error::new(
            "choice_needed",
            format!(
                "{} has {}: {}",
                offers.origin,
                words::count(listed.len(), "skill"),
                words::list(listed.iter().map(|offer| &offer.id), 30)
            ),
            "Choose with `-s NAME` (`--skill`), or take them all with `-s '*'`; `--list` describes them.",
        ));
    }
    offers.broken.iter().for_each(|(.., error)| ui.warn(error));
    let choices = Vec::from_iter(
        listed
            .iter()
            .map(|offer| (offer.id.as_str(), &*offer.description)),
    );
    match ui.pick("Skills to install", &choices)? {
        picked if picked.is_empty() => Err(Error::new(
            "cancelled",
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
                .map(|dependency| &dependency.source);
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
            if let Source::Path { path, .. } = &source
                && let place = project.root.join(path)
                && !place.is_symlink()
            {
                sources.reach.grant_reading(&crate::disk::real_path(&place));
            }
            chosen.extend(sources.offers_in(&source)?.select(&["*".to_owned()])?.0);
        }
    }
    Ok(())
}

fn taken(id: &SkillId, existing: &Source, new: &Source) -> Error {
    let describe = |source: &Source| match source {
        Source::Registry { range } => format!("the registry package {range}"),
        other => other.to_string(),
    };
    Error::new(
        "folder_conflict",
        format!(
            "two skills want the name `{id}`: {} and {}",
            describe(existing),
            describe(new)
        ),
        "Install the one that is not from a registry under another name with `--as NAME`, or pass `--force` to replace the first.",
    )
}
