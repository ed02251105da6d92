//! `[lint]`, from the skill's `skillpkg.toml` and those above it in its repository.

use std::collections::BTreeMap;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Deserializer, de};

use super::{Group, Profile, Rule};
use crate::package::{SkillFiles, manifest, read_document};
use crate::{Reason, Result, path, text};

#[derive(Default)]
pub struct Settings {
    /// The innermost that is set.
    pub profile: Option<Profile>,
    /// Each rule with the files that it is allowed in, or `None` for all.
    allowed: Vec<(Rule, Option<Gitignore>)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    lint: Table,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Table {
    profile: Option<Profile>,
    allow: Vec<Allowable>,
    allow_in: BTreeMap<String, Vec<Allowable>>,
}

struct Allowable(Rule);

impl<'de> Deserialize<'de> for Allowable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rule = Rule::deserialize(deserializer)?;
        match rule.group() {
            Group::Fatal => Err(de::Error::custom(format!("`{rule}` cannot be allowed"))),
            _ => Ok(Self(rule)),
        }
    }
}

impl Settings {
    /// An error's location is the path, in the source, of the manifest that has it.
    pub fn of(files: &SkillFiles) -> Result<Self> {
        let mut settings = Self::default();
        let folders = std::iter::successors(Some(&*files.folder), |folder| {
            (!folder.is_empty()).then(|| path::parent(folder))
        });
        for folder in folders {
            if let Some((file, _)) = files.source().follow(&path::join(folder, manifest::FILE)) {
                let added = read_document(&**files.source(), &file)
                    .and_then(|bytes| settings.add(folder, &bytes));
                added.map_err(|error| {
                    let line = error.location.as_ref().and_then(|location| location.line);
                    error.at(&file, line)
                })?;
            }
        }
        Ok(settings)
    }

    fn add(&mut self, folder: &str, bytes: &[u8]) -> Result<()> {
        let File { lint } = text::parse_toml(text::decode(bytes, manifest::FILE)?, manifest::FILE)?;
        self.profile = self.profile.or(lint.profile);
        let everywhere = lint.allow.iter().map(|rule| (rule.0, None));
        self.allowed.extend(everywhere);
        for (pattern, rules) in lint.allow_in {
            let mut builder = GitignoreBuilder::new(format!("/{folder}"));
            let files = builder.add_line(None, &pattern).and_then(|b| b.build());
            let files = files.map_err(|cause| {
                let message = format!("`{}` has a bad pattern: {cause}", manifest::FILE);
                Reason::InvalidToml.error(message, "Write it as in `.gitignore`.")
            })?;
            self.allowed
                .extend(rules.iter().map(|rule| (rule.0, Some(files.clone()))));
        }
        Ok(())
    }

    /// `file` is a path inside the skill.
    pub fn allows(&self, rule: Rule, skill: &SkillFiles, file: &str) -> bool {
        let covers = |files: &Gitignore| {
            let path = format!("/{}", path::join(&skill.folder, file));
            files.matched_path_or_any_parents(path, false).is_ignore()
        };
        let mut entries = self.allowed.iter().filter(|(allowed, _)| *allowed == rule);
        entries.any(|(_, files)| files.as_ref().is_none_or(covers))
    }
}
