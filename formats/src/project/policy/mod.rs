//! `[policy]`: what may be installed. Each policy is judged alone and all must agree, so a
//! project's can only tighten the user's.

mod declared;
mod source;

use std::collections::BTreeSet;
use std::time::Duration;

pub use declared::{Declared, UNKNOWN};
use jiff::{Span, SpanRelativeTo};
use serde::{Deserialize, Deserializer, de};

use crate::{Reason, Result};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Policy {
    /// `None` allows any, and an empty list none.
    allowed_sources: Option<Vec<String>>,
    /// Key fingerprints. `None` allows any.
    allowed_signers: Option<Vec<String>>,
    require_signatures: bool,
    #[serde(deserialize_with = "age")]
    pub minimum_release_age: Duration,
    pub rules: Vec<Rule>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    effect: Effect,
    /// A rule without it matches every skill.
    when: Option<When>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct When {
    #[serde(rename = "sideEffects", alias = "side-effects")]
    side_effects: Vec<String>,
}

/// From the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    Allow,
    #[serde(alias = "require-approval")]
    RequireApproval,
    Deny,
}

impl Policy {
    /// `file` names where the table is in errors.
    pub fn parse(table: &toml::Table, file: &str) -> Result<Self> {
        let invalid = |cause: &str| {
            Reason::InvalidPolicy.error(
                format!(
                    "`[policy]` in `{file}` is not valid: {}",
                    cause.trim().replace('\n', " ")
                ),
                "Correct it. Nothing is installed under a policy that cannot be read.",
            )
        };
        let policy =
            Self::deserialize(table.clone()).map_err(|error| invalid(&error.to_string()))?;
        match policy
            .allowed_signers
            .iter()
            .flatten()
            .find(|key| !key.starts_with("SHA256:"))
        {
            Some(_) => Err(invalid(
                "each of `allowed-signers` must be a fingerprint, `SHA256:…`",
            )),
            None => Ok(policy),
        }
    }

    pub fn limits_sources(&self) -> bool {
        self.allowed_sources.is_some()
    }

    /// `origin` is a URL, an absolute path or `local`.
    pub fn allows_source(&self, origin: &str) -> bool {
        let covers = |pattern: &String| source::covers(pattern, origin);
        self.allowed_sources
            .as_ref()
            .is_none_or(|patterns| patterns.iter().any(covers))
    }

    pub fn allows_signer(&self, signer: Option<&str>) -> bool {
        match (&self.allowed_signers, signer) {
            (None, signer) => signer.is_some() || !self.require_signatures,
            (Some(allowed), signer) => allowed.iter().any(|key| Some(&**key) == signer),
        }
    }

    /// The first rule that matches decides each side effect, and the strictest decision wins.
    /// Gives the side effect that led to it, if the skill has any.
    pub fn judge<'a>(&self, side_effects: &'a BTreeSet<String>) -> (Effect, Option<&'a str>) {
        let decide = |side_effect: Option<&'a str>| {
            let is_it = |listed: &String| {
                side_effect.is_some_and(|e| listed.trim().eq_ignore_ascii_case(e))
            };
            let matches = |rule: &&Rule| {
                rule.when
                    .as_ref()
                    .is_none_or(|when| when.side_effects.iter().any(is_it))
            };
            let rule = self.rules.iter().find(matches);
            (rule.map_or(Effect::Allow, |rule| rule.effect), side_effect)
        };
        let decisions = side_effects
            .iter()
            .map(|side_effect| decide(Some(side_effect)));
        decisions.max().unwrap_or_else(|| decide(None))
    }
}

/// Reads `30m`, `12h`, `7d` or `2 weeks`.
fn age<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let parse = |text: &str| {
        let span: Span = text.to_lowercase().parse().ok()?;
        let exact = span.to_duration(SpanRelativeTo::days_are_24_hours());
        Duration::try_from(exact.ok()?).ok()
    };
    let value = toml::Value::deserialize(deserializer)?;
    let age = value.as_str().and_then(|text| parse(text.trim()));
    age.ok_or_else(|| de::Error::custom("expected a time with its unit, such as \"12h\" or \"7d\""))
}
