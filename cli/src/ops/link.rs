//! Follows an install link: it names a registry, a package, its owners and a licence.

use std::collections::BTreeSet;

use skillpkg_formats::project::{Link, Spec};
use skillpkg_formats::{Digest, Namespace, PackageName, Reason, Result};

use crate::client::base_url;
use crate::project::Project;
use crate::source::{Overrides, Sources, best_release};

/// A project's sources, with the licences that were typed and what the links among `specs` bring. None of it is stored yet.
pub fn open_sources(project: &mut Project, specs: &[Spec], licenses: &[String]) -> Result<Sources> {
    let open = |project: &Project| {
        let overrides = Overrides {
            specs,
            licenses,
            ..Overrides::default()
        };
        Sources::with(project, overrides)
    };
    let mut followed = None;
    for link in specs.iter().filter_map(|spec| spec.link.as_ref()) {
        followed = Some(follow_link(project, link, open)?);
    }
    followed.map_or_else(|| open(project), Ok)
}

/// Maps the link's namespace to its registry and, with consent, those of the package's dependencies.
/// Nothing else is mapped to it, so a seller's registry never becomes the project's default.
fn follow_link(
    project: &mut Project,
    link: &Link,
    open: impl Fn(&Project) -> Result<Sources>,
) -> Result<Sources> {
    let (url, own) = (base_url(&link.registry)?, link.name.namespace());
    let before = open(project)?;
    let usual = before.registries.of(&own);
    let has_other_owners =
        (before.pins.stored(usual.key(), &own)?).is_some_and(|pin| pin.chain != link.chain);
    let is_taken = usual.key() != url && (has_other_owners || before.registries.is_routed(&own));
    project.map_registry(own.as_str(), &url);
    let mut sources = open(project)?;
    let mapped = sources.registries.of(&own);
    if mapped.url() != Some(&url) {
        return Err(Reason::RegistryConflict.error(
            format!(
                "the link is for the registry at {url}, but you have mapped `{own}` to {mapped}"
            ),
            "Leave out `--registry`, or change that entry of `[registries]` in your config.",
        ));
    }
    if is_taken {
        project.context.ui.consent(&format!("the link would make all of `{own}` come from {url} in this project, in place of {usual}"))?;
    }
    while let Some((namespace, needed)) = foreign_namespace(&sources, project, link)? {
        project.context.ui.consent(&format!(
            "`{}` depends on `{needed}`, so the link would make all of `{namespace}` come from {url} in this project",
            link.name
        ))?;
        project.map_registry(namespace.as_str(), &url);
        sources = open(project)?;
    }
    Ok(sources)
}

/// A namespace that the link's package depends on and that has no registry yet, with that dependency.
fn foreign_namespace(
    sources: &Sources,
    project: &Project,
    link: &Link,
) -> Result<Option<(Namespace, PackageName)>> {
    let is_settled = |name: &PackageName, chain: Digest| {
        let namespace = name.namespace();
        let has_it = || {
            let listing = sources.releases.listing(name);
            listing.is_ok_and(|found| found.is_some_and(|found| found.chain.id() == chain))
        };
        sources.registries.is_routed(&namespace)
            || project.manifest.registries.contains_key(namespace.as_str())
            || (project.lock.as_ref()).is_some_and(|lock| lock.namespaces.contains_key(&namespace))
            || has_it()
    };
    let (mut pending, mut seen) = (vec![(link.name.clone(), None)], BTreeSet::new());
    while let Some((name, range)) = pending.pop() {
        let listed = best_release(sources, &name, range.as_ref())?;
        for (name, dependency) in &listed.verified()?.claims().dependencies {
            if !seen.insert(name.clone()) {
                continue;
            }
            if !is_settled(name, dependency.chain) {
                sources.pins.check_id(&name.namespace(), dependency.chain)?;
                return Ok(Some((name.namespace(), name.clone())));
            }
            pending.push((name.clone(), Some(dependency.range.clone())));
        }
    }
    Ok(None)
}
