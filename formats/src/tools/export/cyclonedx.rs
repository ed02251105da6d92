//! A project's skills as a CycloneDX 1.6 bill of materials. It has no time or serial number, so
//! the same lock always gives the same bytes.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::SkillId;
use crate::package::{Address, Skill, TreeSource};
use crate::project::LockedSkill;
use crate::project::policy::Declared;

/// The schema takes only SPDX's own ids as an `id`; any other licence is given as a `name`.
const COMMON_SPDX_IDS: &str = "0BSD AGPL-3.0-only AGPL-3.0-or-later Apache-2.0 BSD-2-Clause BSD-3-Clause \
    CC-BY-4.0 CC-BY-NC-4.0 CC-BY-SA-4.0 CC0-1.0 GPL-2.0-only GPL-2.0-or-later GPL-3.0-only \
    GPL-3.0-or-later ISC LGPL-3.0-only LGPL-3.0-or-later MIT MIT-0 MPL-2.0 Unlicense";

const IN_PURLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// No skill's id has a colon.
const PROJECT: &str = "skillpkg:project";

pub struct Component<'a> {
    pub id: &'a SkillId,
    pub locked: &'a LockedSkill,
    pub skill: Skill,
    /// Whether the project asks for it itself.
    pub is_direct: bool,
}

pub fn sbom(project: &str, components: &[Component]) -> Value {
    let ids: BTreeSet<&SkillId> = components.iter().map(|component| component.id).collect();
    let direct = components.iter().filter(|c| c.is_direct).map(|c| c.id);
    let edges = components.iter().map(|Component { id, locked, .. }| {
        let needed = locked.dependencies.keys().filter(|id| ids.contains(id));
        json!({ "ref": id, "dependsOn": Vec::from_iter(needed) })
    });
    let top = json!({ "ref": PROJECT, "dependsOn": Vec::from_iter(direct) });
    let version = env!("CARGO_PKG_VERSION");
    let tool = json!({ "type": "application", "name": "skillpkg", "version": version });
    json!({
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": { "components": [tool] },
            "component": { "type": "application", "bom-ref": PROJECT, "name": project },
        },
        "components": Value::from_iter(components.iter().map(component)),
        "dependencies": Value::from_iter([top].into_iter().chain(edges)),
    })
}

fn component(of: &Component) -> Value {
    let (id, locked, skill) = (of.id, of.locked, &of.skill);
    let encode = |text: &str| utf8_percent_encode(text, IN_PURLS).to_string();
    let name: Vec<String> = id.as_str().split('/').map(encode).collect();
    let side_effects = Vec::from_iter(Declared::by(skill).effective()).join(",");
    let properties = [
        ("tree", Some(locked.tree.to_string())),
        ("source", Some(locked.origin.to_string())),
        ("commit", locked.commit().map(str::to_owned)),
        ("signer", locked.signer().map(str::to_owned)),
        ("side-effects", Some(side_effects)),
    ];
    let properties = properties.into_iter().filter_map(|(name, value)| {
        Some(json!({ "name": format!("skillpkg:{name}"), "value": value? }))
    });
    let mut component = json!({
        "type": "library",
        "bom-ref": id,
        "name": id,
        "version": locked.revision(),
        "description": skill.description,
        "purl": format!("pkg:generic/{}@{}", name.join("/"), encode(&locked.revision())),
        "hashes": [{ "alg": "SHA-256", "content": locked.release().map_or(locked.tree.hex(), |release| release.blob.hex()) }],
        "properties": Value::from_iter(properties),
    });
    if let Some(license) = skill.license() {
        let mut ids = COMMON_SPDX_IDS.split(' ');
        component["licenses"] = match ids.find(|id| id.eq_ignore_ascii_case(&license)) {
            Some(id) => json!([{ "license": { "id": id } }]),
            None => json!([{ "license": { "name": license } }]),
        };
    }
    // git's `user@host:path` is no URL.
    if let Some(Address::Url(url)) = locked.source().map(TreeSource::address)
        && url.as_str().contains("://")
    {
        let kind = locked.git().map_or("distribution", |_| "vcs");
        component["externalReferences"] = json!([{ "type": kind, "url": url }]);
    }
    component
}
