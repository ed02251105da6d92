//! The programs and packages that a skill says it needs.

use super::{Skill, SkillFiles};
use crate::path;
use crate::yaml::Node;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Program(String),
    /// `is_inline` is for a script's own PEP 723 block, which `uv` installs by itself.
    Python {
        name: String,
        is_inline: bool,
    },
    /// `folder` holds the `package.json`.
    Npm {
        name: String,
        folder: String,
    },
    Gem(String),
}

impl Need {
    pub fn name(&self) -> &str {
        let (Self::Program(name)
        | Self::Python { name, .. }
        | Self::Npm { name, .. }
        | Self::Gem(name)) = self;
        name
    }
}

/// A package's name as pip compares it.
pub fn normalize(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '.'], "-")
}

/// From `requirements.txt`, `pyproject.toml`, PEP 723 blocks, `package.json`, a `Gemfile` and `requires.bins`.
pub fn declared_needs(files: &SkillFiles) -> Vec<Need> {
    let mut needs = Vec::new();
    for file in &files.files {
        let text = || {
            files
                .read_text(&file.path)
                .ok()
                .flatten()
                .unwrap_or_default()
        };
        match &*path::file_name(&file.path).to_lowercase() {
            "requirements.txt" => {
                needs.extend(text().lines().filter_map(|line| python(line, false)))
            }
            "pyproject.toml" => needs.extend(python_table(&text(), false)),
            "package.json" => {
                let manifest: serde_json::Value = serde_json::from_str(&text()).unwrap_or_default();
                let names = manifest["dependencies"]
                    .as_object()
                    .into_iter()
                    .flat_map(|dependencies| dependencies.keys());
                let names = names
                    .filter(|name| is_plain(&name.trim_start_matches('@').replacen('/', "-", 1)));
                needs.extend(names.map(|name| Need::Npm {
                    name: name.clone(),
                    folder: path::parent(&file.path).to_owned(),
                }));
            }
            "gemfile" => {
                let text = text();
                let names = text
                    .lines()
                    .filter_map(|line| line.trim().strip_prefix("gem ")?.split(['"', '\'']).nth(1));
                needs.extend(
                    names
                        .filter(|name| is_plain(name))
                        .map(|name| Need::Gem(normalize(name))),
                );
            }
            name if name.ends_with(".py") => {
                let block = Vec::from_iter(inline_metadata(&text()).map(str::to_owned));
                needs.extend(python_table(&block.join("\n"), true));
            }
            _ => {}
        }
    }
    if let Ok(skill) = Skill::load(files) {
        let requires = skill
            .property("openclaw")
            .and_then(|section| section.get("requires"))
            .or(skill.property("requires"));
        let programs = requires
            .and_then(|requires| requires.get("bins"))
            .map(Node::items)
            .unwrap_or_default();
        needs.extend(
            programs
                .iter()
                .filter_map(Node::text)
                .map(|name| Need::Program(name.to_owned())),
        );
    }
    needs
}

/// The lines of TOML in a Python script's PEP 723 block.
pub(crate) fn inline_metadata(code: &str) -> impl Iterator<Item = &str> {
    let lines = code.lines().map(str::trim);
    let block = lines.skip_while(|line| *line != "# /// script").skip(1);
    block
        .take_while(|line| *line != "# ///")
        .filter_map(|line| line.strip_prefix('#'))
}

/// Whether a name is safe to show inside a command that the user may copy.
fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Requirements with a marker hold only on some platforms, and are passed over.
fn python(requirement: &str, is_inline: bool) -> Option<Need> {
    let name = requirement
        .trim()
        .split(|c: char| "<>=!~[#@ \t".contains(c))
        .next()?;
    (is_plain(name) && !requirement.contains(';')).then(|| Need::Python {
        name: normalize(name),
        is_inline,
    })
}

fn python_table(text: &str, is_inline: bool) -> Vec<Need> {
    let table: toml::Table = text.parse().unwrap_or_default();
    let listed = table
        .get("project")
        .and_then(|project| project.get("dependencies"))
        .or(table.get("dependencies"));
    let requirements = listed.and_then(toml::Value::as_array).into_iter().flatten();
    requirements
        .filter_map(|requirement| python(requirement.as_str()?, is_inline))
        .collect()
}
