//! The well-known index in which a site lists its skills, in versions 0.1 and 0.2.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{Digest, Error, Reason, Result, text};

/// Where an index is looked for, below the site's URL, in this order.
pub const INDEX_PATHS: [&str; 2] = [
    ".well-known/agent-skills/index.json",
    ".well-known/skills/index.json",
];

#[derive(Deserialize)]
pub struct SiteIndex {
    #[serde(deserialize_with = "each_on_its_own")]
    pub skills: Vec<SiteSkill>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SiteSkill {
    pub name: String,
    pub description: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    url: Option<String>,
    digest: Option<String>,
    files: Vec<String>,
}

pub enum Artifact<'a> {
    /// An archive, or else a lone `SKILL.md`.
    Single {
        url: &'a str,
        digest: Digest,
        is_archive: bool,
    },
    /// Version 0.1: paths below the skill's own folder, beside the index.
    Files(&'a [String]),
}

impl SiteIndex {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        serde_json::from_str(text::decode(bytes, "index.json")?).map_err(invalid)
    }
}

impl SiteSkill {
    pub fn artifact(&self) -> Result<Artifact<'_>> {
        let name = &self.name;
        match (self.kind.as_deref(), &self.url, &self.digest) {
            (Some(kind @ ("archive" | "skill-md")), Some(url), Some(digest)) => {
                Ok(Artifact::Single {
                    url,
                    digest: digest.parse()?,
                    is_archive: kind == "archive",
                })
            }
            (None, None, _) if !self.files.is_empty() => Ok(Artifact::Files(&self.files)),
            _ => Err(invalid(format!(
                "`{name}` lacks a known `type`, a `url` or a `digest`"
            ))),
        }
    }
}

/// An entry of another shape keeps only its name, so that it does not hide the others.
fn each_on_its_own<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<SiteSkill>, D::Error> {
    let read = |mut entry: Value| {
        if let Some(fields) = entry.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        SiteSkill::deserialize(&entry).unwrap_or_else(|_| SiteSkill {
            name: entry["name"].as_str().unwrap_or_default().to_owned(),
            ..SiteSkill::default()
        })
    };
    Ok(Vec::deserialize(list)?.into_iter().map(read).collect())
}

fn invalid(why: impl std::fmt::Display) -> Error {
    let message = format!("the site's index is not valid: {why}");
    Reason::InvalidIndex.error(message, "Tell the site's owner.")
}
