//! Huoban documents: an `Adapter` wraps a `SKILL.md` that nobody has vouched for, and a `Skill`
//! is an Adapter whose contract has been written and reviewed.

mod infer;
mod promote;

use serde_json::{Value, json};

use super::lint::Edit;
use crate::package::{SKILL_MD, Skill};
use crate::project::policy::{Declared, UNKNOWN};
use crate::{Reason, Result, TreeDigest, text, yaml};

const API_VERSION: &str = "huoban.dev/v1alpha1";
const NAME_SUFFIX: &str = "-adapter";
const NEEDS_REVIEW: &str = "ImportNeedsReview";
const REVIEWED_LEVEL: &str = "reviewed";
const REVIEWED_REASON: &str = "Approved";
const REVIEWED_MESSAGE: &str = "A review of this content is on record.";
const UNTRUSTED_LEVEL: &str = "untrusted";
/// The key of `trust` that says what was reviewed.
const REVIEWED_TREE: &str = "treeDigest";

fn trust(approved: Option<TreeDigest>) -> Value {
    match approved {
        Some(tree) => {
            json!({ "level": REVIEWED_LEVEL, "reviewRequired": false, REVIEWED_TREE: tree })
        }
        None => json!({ "level": UNTRUSTED_LEVEL, "reviewRequired": true }),
    }
}

/// The whole document, so that keys which reviewers add are kept.
#[derive(Clone, Debug, PartialEq)]
pub struct Adapter(Value);

impl Adapter {
    /// `content` is the file at `path`, with any byte order mark. `approved` is the skill's tree
    /// digest, if the user has reviewed it.
    pub fn import(
        skill: &Skill,
        path: &str,
        content: &str,
        approved: Option<TreeDigest>,
    ) -> Result<Self> {
        let is_approved = approved.is_some();
        let declared = Declared::by(skill).side_effects;
        let (reason, message) = match (is_approved, declared.contains(UNKNOWN)) {
            (true, _) => (REVIEWED_REASON, REVIEWED_MESSAGE),
            (false, true) => (
                "SideEffectsUnknown",
                "The skill declares no side effects, and its capabilities were inferred. Review both.",
            ),
            (false, false) => (
                "CapabilitiesInferred",
                "The capabilities were inferred from the description. Review them.",
            ),
        };
        Ok(Self(json!({
            "apiVersion": API_VERSION,
            "kind": "Adapter",
            "metadata": { "name": format!("{}{NAME_SUFFIX}", skill.folder()?) },
            "spec": {
                "source": { "type": "skill-md", "path": path },
                "provides": { "capabilities": infer::capabilities(skill) },
                "inputMapping": { "mode": "prompt-prefix" },
                "outputMapping": { "artifactKind": "ReviewNotes" },
                "sideEffects": { "declared": declared },
                "checkpointBehavior": { "default": "required" },
                "trust": trust(approved),
                "content": content,
            },
            "status": {
                "conditions": [{
                    "type": NEEDS_REVIEW,
                    "status": if is_approved { "False" } else { "True" },
                    "reason": reason,
                    "message": message,
                }],
            },
        })))
    }

    pub fn parse(bytes: &[u8], file: &str) -> Result<Self> {
        let document: Value = yaml::deserialize(text::decode(bytes, file)?, file)?;
        let invalid = |why: String| {
            let remedy =
                format!("Make one with `skillpkg import path/to/{SKILL_MD} --as Adapter`.");
            Err(Reason::InvalidAdapter
                .error(format!("`{file}` is not a Huoban Adapter: {why}"), remedy))
        };
        for (key, expected) in [("kind", "Adapter"), ("apiVersion", API_VERSION)] {
            if document[key] != expected {
                return invalid(format!("its `{key}` is not `{expected}`"));
            }
        }
        if !document["spec"].is_object() || !document["metadata"]["name"].is_string() {
            return invalid("it lacks `spec` or `metadata.name`".to_owned());
        }
        Ok(Self(document))
    }

    pub fn document(&self) -> &Value {
        &self.0
    }

    fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn source_path(&self) -> Option<&str> {
        self.0["spec"]["source"]["path"].as_str()
    }

    pub fn content(&self) -> Option<&str> {
        self.0["spec"]["content"].as_str()
    }

    /// The tree digest that its review was of, if it says.
    pub fn reviewed_tree(&self) -> Option<TreeDigest> {
        let tree = self.0["spec"]["trust"][REVIEWED_TREE].as_str()?;
        tree.parse().ok()
    }

    /// Sets its trust to a review of this tree, or to none.
    pub fn set_trust(&mut self, approved: Option<TreeDigest>) {
        self.0["spec"]["trust"] = trust(approved);
    }

    /// Whether it holds nothing but what an import wrote, so that another loses nobody's work.
    pub fn is_unedited(&self, newer: &Self) -> bool {
        let matches = || {
            let (path, content) = (self.source_path()?, self.content()?);
            let name = self.name().strip_suffix(NAME_SUFFIX)?;
            let mut skill =
                Skill::parse(content.trim_start_matches('\u{feff}').to_owned(), name).ok()?;
            let declared = &self.0["spec"]["sideEffects"];
            if *declared == newer.0["spec"]["sideEffects"] {
                skill.manifest.package.side_effects =
                    serde_json::from_value(declared["declared"].clone()).ok();
            }
            Some(Self::import(&skill, path, content, self.reviewed_tree()).ok()? == *self)
        };
        matches() == Some(true)
    }

    /// An Adapter's file with its trust raised, and its comments and every other byte kept.
    pub fn mark_reviewed(bytes: &[u8], file: &str, tree: TreeDigest) -> Result<Vec<u8>> {
        let text = text::decode(bytes, file)?;
        let root = yaml::parse(text, file)?;
        let nested = |outer, inner| root.get(outer)?.get(inner);
        let (trust, conditions) = (nested("spec", "trust"), nested("status", "conditions"));
        let is_about_review =
            |node: &&yaml::Node| node.get("type").and_then(yaml::Node::text) == Some(NEEDS_REVIEW);
        let condition = conditions.and_then(|list| list.items().iter().find(is_about_review));
        let bom = bytes.len() - text.len();
        let at = |range, text: String| Edit::after_bom(bom, range, text);
        let edit = |map: Option<&yaml::Node>, key, value: &str| {
            Some(at(map?.get(key)?.find_in(text)?, value.to_owned()))
        };
        let new_entry = || {
            let (offset, entry) = trust?.new_entry(text, REVIEWED_TREE, &tree.to_string())?;
            Some(at(offset..offset, entry))
        };
        let level = edit(trust, "level", REVIEWED_LEVEL).ok_or_else(|| {
            let message = format!("`{file}` has no `spec.trust.level` to raise");
            let remedy = "Add `trust: {level: untrusted, reviewRequired: true}` to its `spec`.";
            Reason::InvalidAdapter.error(message, remedy)
        })?;
        // A reviewer may have granted more by hand.
        let is_lowest = &bytes[level.range.clone()] == UNTRUSTED_LEVEL.as_bytes();
        let edits = [
            is_lowest.then_some(level),
            edit(trust, "reviewRequired", "false"),
            edit(trust, REVIEWED_TREE, &tree.to_string()).or_else(new_entry),
            edit(condition, "status", "False"),
            edit(condition, "reason", REVIEWED_REASON),
            edit(condition, "message", REVIEWED_MESSAGE),
        ];
        Ok(Edit::apply_all(bytes, edits.iter().flatten()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn content_survives_byte_for_byte(body in "([ -~]{0,6}|[\n\r\t \u{1b}\u{85}\u{2028}\u{feff}中]|---|\n\n){0,24}") {
            let content = format!("---\ndescription: Plans a trip\n---\n{body}");
            let skill = Skill::parse(content.clone(), "trip").unwrap();
            let adapter = Adapter::import(&skill, "trip/SKILL.md", &content, None).unwrap();
            let read = Adapter::parse(yaml::to_text(adapter.document()).as_bytes(), "a.yaml").unwrap();
            prop_assert_eq!(read.content(), Some(&*content));
            prop_assert!(read.is_unedited(&adapter));
        }
    }
}
