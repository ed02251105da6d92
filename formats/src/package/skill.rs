//! What a skill says about itself, from its `SKILL.md` and its `skillpkg.toml`.

use super::card::{Card, is_card_file};
use super::frontmatter::Frontmatter;
use super::{Manifest, SkillFiles, manifest};
use crate::yaml::{Node, Value};
use crate::{FolderName, PackageName, Reason, Result, Version, version};

pub const SKILL_MD: &str = "SKILL.md";

#[derive(Clone, Debug)]
pub struct Skill {
    /// As written, or the name of its folder if it gives none.
    pub name: String,
    pub description: String,
    /// The whole of `SKILL.md`, without a byte order mark; for a card alone, the generated one.
    pub text: String,
    pub frontmatter: Frontmatter,
    /// Empty if the skill has none, except for what its card declares.
    pub manifest: Manifest,
    /// The card at its root, with that file's name.
    pub card: Option<(String, Card)>,
}

impl Skill {
    pub fn load(files: &SkillFiles) -> Result<Self> {
        let paths = files.files.iter().map(|file| file.path.as_str());
        let mut cards = paths
            .filter(|path| !path.contains('/') && is_card_file(path))
            .map(|path| {
                Ok((
                    path.to_owned(),
                    Card::parse(&files.read_text(path)?.unwrap_or_default(), path)?,
                ))
            });
        let (text, card) = match files.read_text(SKILL_MD)? {
            // Beside a `SKILL.md`, a file such as `skill.json` may be another tool's.
            Some(text) => (text, cards.find_map(Result::ok)),
            None => {
                let (path, card) = cards.next().unwrap_or_else(|| {
                    Err(Reason::NoSkill.error(format!("there is no `{SKILL_MD}` or card"),
                        "Name a skill's folder, and check that no ignore file lists its `SKILL.md`.",
                    ))
                })?;
                let folder = FolderName::from_skill_name(&card.name);
                (
                    card.skill_md(folder.as_ref().map_or(&card.name, FolderName::as_str)),
                    Some((path, card)),
                )
            }
        };
        let mut skill = Self::parse(text, files.folder_name())?;
        if let Some(text) = files.read_text(manifest::FILE)? {
            skill.manifest = Manifest::parse(&text)?;
        }
        if let Some((_, card)) = &card {
            if files.get(SKILL_MD).is_none() {
                (skill.name, skill.description) = (card.name.clone(), card.description.clone());
            }
            let package = &mut skill.manifest.package;
            package.side_effects = package.side_effects.take().or(card.side_effects.clone());
            package.hosts.extend(
                card.hosts
                    .iter()
                    .filter(|host| !package.hosts.contains(host))
                    .cloned()
                    .collect::<Vec<_>>(),
            );
            package.license = package.license.take().or(card.license.clone());
            package.tags.extend(card.tags.iter().cloned());
        }
        Ok(Self { card, ..skill })
    }

    /// Reads a `SKILL.md` on its own.
    pub fn parse(text: String, folder_name: &str) -> Result<Self> {
        let frontmatter = Frontmatter::parse(&text, SKILL_MD)?;
        let field = |key| frontmatter.root.get(key).and_then(as_prose);
        let description = field("description").ok_or_else(|| {
            let error = Reason::MissingDescription.error(
                format!("`{SKILL_MD}` has no description, so agents cannot tell when to use it"),
                "Add a `description:` line to the frontmatter.",
            );
            let line = text[..frontmatter.body_start]
                .lines()
                .find(|line| line.contains("description"));
            crate::text::name_odd_space(error, line.unwrap_or_default())
        })?;
        Ok(Self {
            name: field("name").unwrap_or_else(|| folder_name.to_owned()),
            description,
            text,
            frontmatter,
            manifest: Manifest::default(),
            card: None,
        })
    }

    pub fn body(&self) -> &str {
        &self.text[self.frontmatter.body_start..]
    }

    /// The entry of `metadata` under `key`, else the top-level one.
    pub fn property(&self, key: &str) -> Option<&Node> {
        let root = &self.frontmatter.root;
        let nested = root.get("metadata").and_then(|metadata| metadata.get(key));
        nested
            .into_iter()
            .chain(root.get(key))
            .find(|node| node.value != Value::Null)
    }

    pub fn package_name(&self) -> Result<PackageName> {
        let declared = self.manifest.package.name.clone();
        declared
            .or_else(|| PackageName::from_skill_name(&self.name))
            .ok_or_else(|| {
                Reason::NameNeeded.error(
                    format!("no package name can be made from `{}`", self.name),
                    "Pass `--name NAME`, or set `name` under `[package]` in `skillpkg.toml`.",
                )
            })
    }

    pub fn folder(&self) -> Result<FolderName> {
        FolderName::from_skill_name(&self.name).ok_or_else(|| {
            Reason::InvalidName.error(
                format!("the skill's name, `{}`, has no letter or digit", self.name),
                "Give the skill a `name:` such as `pdf-tools`.",
            )
        })
    }

    /// From `skillpkg.toml`, else `metadata.version`, else a top-level `version`, else the card.
    pub fn declared_version(&self) -> Result<Option<Version>> {
        let in_manifest = self.manifest.package.version.clone();
        let written = in_manifest.or_else(|| self.property("version").and_then(as_prose));
        let written = written.or_else(|| self.card.as_ref()?.1.version.clone());
        written.as_deref().map(version::parse_lenient).transpose()
    }

    pub fn license(&self) -> Option<String> {
        let declared = self.manifest.package.license.clone();
        declared.or_else(|| self.property("license").and_then(as_prose))
    }

    pub fn tags(&self) -> Vec<String> {
        let listed = self.property("tags").and_then(as_prose).unwrap_or_default();
        let listed = listed
            .trim_matches(['[', ']'])
            .split(',')
            .map(|tag| tag.trim().to_owned());
        let tags = self.manifest.package.tags.iter().cloned().chain(listed);
        tags.filter(|tag| !tag.is_empty()).collect()
    }

    /// Whether its repository asks installers to pass it over unless it is named.
    pub fn is_internal(&self) -> bool {
        self.property("internal").and_then(Node::text) == Some("true")
    }
}

/// A value that was meant as text, even where brackets made YAML read `[todo]` as a list.
fn as_prose(node: &Node) -> Option<String> {
    let text = match &node.value {
        Value::List(items) if !items.is_empty() => {
            let items: Option<Vec<&str>> = items.iter().map(Node::text).collect();
            format!("[{}]", items?.join(", "))
        }
        _ => node.text()?.trim().to_owned(),
    };
    (!text.is_empty()).then_some(text)
}
