//! `audit`, which always asks the registries, since a cached answer says nothing of a new advisory.

use std::collections::BTreeMap;

use serde::Serialize;
use skillpkg_formats::project::Origin;
use skillpkg_formats::protocol::wire::Wanted;
use skillpkg_formats::{PackageName, Result, SkillId, Version};

use crate::base::Context;
use crate::client::Purpose;
use crate::project::Project;
use crate::source::Sources;

#[derive(Default, Serialize)]
pub struct Audited {
    pub checked: usize,
    pub findings: Vec<Finding>,
    /// The skills that are not from a registry.
    pub unchecked: Vec<SkillId>,
}

#[derive(Serialize)]
pub struct Finding {
    pub name: PackageName,
    pub version: Version,
    pub kind: FindingKind,
    pub message: String,
}

#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FindingKind {
    Missing,
    Advisory,
    Yanked,
    Deprecated,
}

pub fn audit(context: &Context, global: bool) -> Result<Audited> {
    let project = Project::open(context, global)?;
    let (lock, sources) = (project.require_lock()?, Sources::new(&project)?);
    let (mut report, mut by_registry) = (Audited::default(), BTreeMap::new());
    for (id, skill) in &lock.skills {
        let registry = match skill.origin {
            Origin::Local(_) => sources.registries.embedded(),
            Origin::Registry(_) => sources.registries.of(&id.package()?.namespace()).reader(),
            Origin::Signed(..) | Origin::Unsigned { .. } => {
                report.unchecked.push(id.clone());
                continue;
            }
        };
        let (name, version) = (id.package()?, skill.version().cloned());
        let (_, wanted) = (by_registry.entry(registry.key())).or_insert((registry, Vec::new()));
        wanted.push(Wanted { name, version });
    }
    for (registry, wanted) in by_registry.into_values() {
        report.checked += wanted.len();
        let names = Vec::from_iter(wanted.iter().map(|one| &one.name));
        sources.wallet.sign_in(registry, Some(&names))?;
        let mut reply = registry.store()?.list(&wanted, Purpose::Reading)?;
        for Wanted { name, version } in wanted {
            let hints = match reply.packages.remove(&name).unwrap_or_default().pop() {
                None => vec![(
                    FindingKind::Missing,
                    Some(format!(
                        "{registry} does not list it, so it cannot be checked"
                    )),
                )],
                Some(release) => vec![
                    (FindingKind::Advisory, release.advisory),
                    (
                        FindingKind::Yanked,
                        (release.yanked).then(|| "new installs do not choose it".to_owned()),
                    ),
                    (FindingKind::Deprecated, release.deprecated),
                ],
            };
            let finding = |(kind, message): (_, Option<_>)| {
                Some(Finding {
                    name: name.clone(),
                    version: version.clone()?,
                    kind,
                    message: message?,
                })
            };
            report
                .findings
                .extend(hints.into_iter().filter_map(finding));
        }
    }
    Ok(report)
}
