//! Follows an install link: it names a registry, a package, its owners and a licence.

use std::collections::BTreeSet;

use skillpkg_formats::spec::Link;
use skillpkg_formats::{Digest, Error, Namespace, PackageName, Result};

use crate::context::Context;
use crate::project::Project;
use crate::resolve;
use crate::source::Sources;
use crate::source::registry::base_url;

/// A project's sources, with the licences that were typed and what install links bring. None of it is stored yet.
pub fn open_sources<'a>(
    context: &'a Context,
    project: &mut Project,
    links: &[&Link],
    licenses: &[String],
) -> Result<Sources<'a>> {
    let open = |project: &Project| {
        let mut sources = Sources::new(context, project)?;
        sources.index.wallet.links = links.iter().copied().cloned().collect();
        sources.index.wallet.typed = licenses.to_vec();
        for link in links {
            sources.index.pins.expect(link.name.namespace(), link.chain);
        }
        Ok(sources)
    };
    let mut followed = None;
    for link in links {
        followed = Some(follow_link(context, project, link, open)?);
    }
    followed.map_or_else(|| open(project), Ok)
}

/// Maps the link's namespace to its registry and, with consent, those of the package's dependencies.
/// Nothing else is mapped to it, so a seller's registry never becomes the project's default.
fn follow_link<'a>(
    context: &Context,
    project: &mut Project,
    link: &Link,
    open: impl Fn(&Project) -> Result<Sources<'a>>,
) -> Result<Sources<'a>> {
    let (url, own) = (base_url(&link.registry)?, link.name.namespace());
    let before = open(project)?;
    let usual = before.index.registries.of(&own);
    let has_other_owners =
        (before.index.pins.stored(usual.key(), &own)?).is_some_and(|pin| pin.chain != link.chain);
    let is_taken =
        usual.key() != url && (has_other_owners || before.index.registries.is_routed(&own));
    project.map_registry(own.as_str(), &url);
    let mut sources = open(project)?;
    let mapped = sources.index.registries.of(&own);
    if mapped.url() != Some(&url) {
        return Err(Error::new(
            "registry_conflict",
            format!(
                "the link is for the registry at {url}, but you have mapped `{own}` to {mapped}"
            ),
            "Leave out `--registry`, or change that entry of `[registries]` in your config.",
        ));
    }
    if is_taken {
        context.ui.consent(&format!("the link would make all of `{own}` come from {url} in this project, in place of {usual}"))?;
    }
    while let Some((namespace, needed)) = foreign_namespace(&sources, project, link)? {
        context.ui.consent(&format!(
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
    let index = &sources.index;
    let is_settled = |name: &PackageName, chain: Digest| {
        let namespace = name.namespace();
        let has_it = || {
            index
                .listing(name)
                .is_ok_and(|found| found.is_some_and(|found| found.chain.id() == chain))
        };
        index.registries.is_routed(&namespace)
            || project.manifest.registries.contains_key(namespace.as_str())
            || (project.lock.as_ref()).is_some_and(|lock| lock.namespaces.contains_key(&namespace))
            || has_it()
    };
    let (mut pending, mut seen) = (vec![(link.name.clone(), None)], BTreeSet::new());
    while let Some((name, range)) = pending.pop() {
        let listed = resolve::best_release(index, &name, range.as_ref())?;
        for (name, dependency) in &listed.verified()?.claims().dependencies {
            if !seen.insert(name.clone()) {
                continue;
            }
            if !is_settled(name, dependency.chain) {
                index.pins.check_id(&name.namespace(), dependency.chain)?;
                return Ok(Some((name.namespace(), name.clone())));
            }
            pending.push((name.clone(), Some(dependency.range.clone())));
        }
    }
    Ok(None)
}
