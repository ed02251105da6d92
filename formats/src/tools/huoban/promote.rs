//! Turns a reviewed Adapter into a Skill.

use serde_json::{Map, Value, json};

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

fn has_items(value: &Value) -> bool {
    value.as_array().is_some_and(|list| !list.is_empty())
}

fn is_text_other_than(value: &Value, word: &str) -> bool {
    (value.as_str()).is_some_and(|text| !text.eq_ignore_ascii_case(word))
}

fn are_known(effects: &Value) -> bool {
    let is_known = |effect| is_text_other_than(effect, UNKNOWN);
    (effects.as_array()).is_some_and(|list| list.iter().all(is_known))
}

fn is_reviewed(trust: &Value) -> bool {
    is_text_other_than(&trust["level"], UNTRUSTED_LEVEL) && trust["reviewRequired"] != true
}

const REQUIREMENTS: [Requirement; 8] = [
    Requirement {
        name: "capabilities",
        place: "provides.capabilities",
        shape: "a list of at least one",
        holds: has_items,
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
        holds: are_known,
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
        holds: |value| is_filled(value) || has_items(value),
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
        let (adapter, spec) = (self.name().to_owned(), self.0["spec"].take());
        let (mut fields, mut missing, mut lines) = (Map::new(), Vec::new(), String::new());
        for needed in &REQUIREMENTS {
            let (name, place) = (needed.name, needed.place);
            // A reviewer may also write a field under the name that it has in a Skill.
            let nested = spec.pointer(&format!("/{}", place.replace('.', "/")));
            if let Some(value) = spec.get(name).or(nested).filter(|v| (needed.holds)(v)) {
                fields.insert(name.to_owned(), value.clone());
            } else {
                missing.push(name);
                lines += &format!("\n  {name} (`spec.{place}`): {}", needed.shape);
            }
        }
        if !missing.is_empty() {
            let error = Reason::PromotionRefused.error(
                format!("`{adapter}` cannot become a Skill until it has:{lines}"),
                "Add these to the Adapter's file, review it, then import that file `--as Skill`.",
            );
            return Err(error.with_details(json!({ "missing": missing })));
        }

        self.0["kind"] = "Skill".into();
        self.0["metadata"]["name"] = adapter.strip_suffix(NAME_SUFFIX).unwrap_or(&adapter).into();
        let mut rest = spec.as_object().cloned().unwrap_or_default();
        rest.retain(|key, _| key != "provides" && key != "sideEffects");
        fields.extend(rest);
        self.0["spec"] = fields.into();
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
