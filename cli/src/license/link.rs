//! Follows an install link: it names a registry, a package, its owners and a licence.

use std::collections::BTreeSet;

use skillpkg_formats::spec::Link;
use skillpkg_formats::{Error, Namespace, Result};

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
        let codes = links.iter().map(|link| &link.code);
        sources.index.wallet.typed = codes.chain(licenses).cloned().collect();
        for link in links {
            sources.index.pins.expect(link.name.namespace(), link.chain);
        }
        Ok(sources)
    };
    let mut followed = None;
    for link in links {
        followed = Some(follow_link(project, link, open)?);
    }
    followed.map_or_else(|| open(project), Ok)
}

/// Maps the package, and the dependencies that the project does not have yet, to the link's registry.
/// Nothing else is mapped to it, so a seller's registry never becomes the project's default.
fn follow_link<'a>(
    project: &mut Project,
    link: &Link,
    open: impl Fn(&Project) -> Result<Sources<'a>>,
) -> Result<Sources<'a>> {
    let url = base_url(&link.registry)?;
    let mut unmapped = BTreeSet::from([link.name.namespace()]);
    loop {
        for namespace in unmapped {
            project.map_registry(namespace.as_str(), &url);
        }
        let sources = open(project)?;
        let (index, mapped) = (
            &sources.index,
            sources.index.registries.of(&link.name.namespace()),
        );
        if mapped.url() != Some(&url) {
            let message = format!(
                "the link is for the registry at {url}, but you have mapped `{}` to {mapped}",
                link.name.namespace()
            );
            return Err(Error::new(
                "registry_conflict",
                message,
                "Leave out `--registry`, or change that entry of `[registries]` in your config.",
            ));
        }
        let is_unmapped = |namespace: &Namespace| {
            !index.registries.is_routed(namespace)
                && !project.manifest.registries.contains_key(namespace.as_str())
                && project
                    .lock
                    .as_ref()
                    .is_none_or(|lock| !lock.namespaces.contains_key(namespace))
        };
        let (mut pending, mut seen) = (vec![(link.name.clone(), None)], BTreeSet::new());
        unmapped = BTreeSet::new();
        while let Some((name, range)) = pending.pop() {
            let listed = resolve::best_release(index, &name, range.as_ref())?;
            for (name, dependency) in listed
                .verified()?
                .claims()
                .dependencies
                .iter()
                .filter(|(name, _)| seen.insert((*name).clone()))
            {
                match is_unmapped(&name.namespace()) {
                    true => drop(unmapped.insert(name.namespace())),
                    false => pending.push((name.clone(), Some(dependency.range.clone()))),
                }
            }
        }
        if unmapped.is_empty() {
            return Ok(sources);
        }
    }
}
