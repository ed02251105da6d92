//! Turns a reviewed Adapter into a Skill.

use serde_json::{Value, json};

use super::{Adapter, NAME_SUFFIX, NEEDS_REVIEW, UNTRUSTED_LEVEL};
use crate::project::policy::UNKNOWN;
use crate::{Reason, Result};

/// What a Skill must have, where in `spec` it is, and what it must be.
struct Requirement {
    name: &'static str,
    place: &'static str,
    shape: &'static str,
    holds: fn(&Value) -> bool,
}

fn is_filled(value: &Value) -> bool {
    value.as_object().is_some_and(|map| !map.is_empty())
        || value.as_str().is_some_and(|text| !text.trim().is_empty())
}

fn is_unknown(effect: &Value) -> bool {
    effect
        .as_str()
        .is_none_or(|effect| effect.eq_ignore_ascii_case(UNKNOWN))
}

fn is_reviewed(trust: &Value) -> bool {
    let is_raised = trust["level"]
        .as_str()
        .is_some_and(|level| !level.eq_ignore_ascii_case(UNTRUSTED_LEVEL));
    is_raised && trust["reviewRequired"] != true
}

const REQUIREMENTS: [Requirement; 8] = [
    Requirement {
        name: "capabilities",
        place: "provides.capabilities",
        shape: "a list of at least one",
        holds: |value| value.as_array().is_some_and(|list| !list.is_empty()),
    },
    Requirement {
        name: "inputSchema",
        place: "inputSchema",
        shape: "a JSON schema",
        holds: is_filled,
    },
    Requirement {
        name: "outputSchema",
        place: "outputSchema",
        shape: "a JSON schema",
        holds: is_filled,
    },
    Requirement {
        name: "declaredSideEffects",
        place: "sideEffects.declared",
        shape: "a list without `unknown`",
        holds: |value| {
            value
                .as_array()
                .is_some_and(|list| !list.iter().any(is_unknown))
        },
    },
    Requirement {
        name: "checkpointBehavior",
        place: "checkpointBehavior",
        shape: "such as `{default: required}`",
        holds: is_filled,
    },
    Requirement {
        name: "contextRequirements",
        place: "contextRequirements",
        shape: "a list or a map, which may be empty",
        holds: |value| value.is_array() || value.is_object(),
    },
    Requirement {
        name: "versionCompatibility",
        place: "versionCompatibility",
        shape: "a range, or a map of ranges",
        holds: |value| is_filled(value) || value.as_array().is_some_and(|list| !list.is_empty()),
    },
    Requirement {
        name: "trust",
        place: "trust",
        shape: "a reviewed level, which `skillpkg trust approve` gives",
        holds: is_reviewed,
    },
];

impl Adapter {
    /// The Skill, or else an error that explains each thing that is missing.
    pub fn promote(mut self) -> Result<Value> {
        let adapter = self.0["metadata"]["name"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let spec = self.0["spec"].clone();
        // A reviewer may also write a field under the name that it has in a Skill.
        let find = |requirement: &Requirement| {
            let nested = spec.pointer(&format!("/{}", requirement.place.replace('.', "/")));
            spec.get(requirement.name)
                .or(nested)
                .filter(|value| (requirement.holds)(value))
        };
        let missing: Vec<&Requirement> = REQUIREMENTS
            .iter()
            .filter(|requirement| find(requirement).is_none())
            .collect();
        if !missing.is_empty() {
            let lines = missing
                .iter()
                .map(|lack| format!("\n  {} (`spec.{}`): {}", lack.name, lack.place, lack.shape));
            let error = Reason::PromotionRefused.error(
                format!(
                    "`{adapter}` cannot become a Skill until it has:{}",
                    String::from_iter(lines)
                ),
                "Add these to the Adapter's file, review it, then import that file `--as Skill`.",
            );
            let names = Vec::from_iter(missing.iter().map(|lack| lack.name));
            return Err(error.with_details(serde_json::json!({ "missing": names })));
        }

        self.0["kind"] = "Skill".into();
        self.0["metadata"]["name"] = adapter.strip_suffix(NAME_SUFFIX).unwrap_or(&adapter).into();
        let required = REQUIREMENTS.iter().filter_map(|requirement| {
            Some((requirement.name.to_owned(), find(requirement)?.clone()))
        });
        let rest = spec
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !matches!(&***key, "provides" | "sideEffects"));
        self.0["spec"] =
            Value::from_iter(required.chain(rest.map(|(key, value)| (key.clone(), value.clone()))));
        let promoted = json!({
            "type": NEEDS_REVIEW,
            "status": "False",
            "reason": "Promoted",
            "message": format!("Promoted from the Adapter {adapter}."),
        });
        self.0["status"] = json!({ "conditions": [promoted] });
        Ok(self.0)
    }
}
