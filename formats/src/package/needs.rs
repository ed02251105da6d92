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
        let text = || match files.read_text(&file.path) {
            Ok(Some(text)) => text,
            _ => String::new(),
        };
        match &*path::file_name(&file.path).to_lowercase() {
            "requirements.txt" => needs.extend(text().lines().filter_map(|l| python(l, false))),
            "pyproject.toml" => needs.extend(python_table(&text(), false)),
            "package.json" => needs.extend(npm_packages(&text(), path::parent(&file.path))),
            "gemfile" => needs.extend(text().lines().filter_map(gem)),
            name if name.ends_with(".py") => {
                let block = Vec::from_iter(inline_metadata(&text())).join("\n");
                needs.extend(python_table(&block, true));
            }
            _ => {}
        }
    }
    if let Ok(skill) = Skill::load(files) {
        let own = skill.property("openclaw").and_then(|s| s.get("requires"));
        let requires = own.or(skill.property("requires"));
        let programs = requires.and_then(|requires| requires.get("bins"));
        let names = programs.into_iter().flat_map(Node::items);
        needs.extend(names.filter_map(|name| Some(Need::Program(name.text()?.to_owned()))));
    }
    needs
}

/// The lines of TOML in a Python script's PEP 723 block.
pub(crate) fn inline_metadata(code: &str) -> impl Iterator<Item = &str> {
    let lines = code.lines().map(str::trim);
    let block = lines.skip_while(|line| *line != "# /// script").skip(1);
    let block = block.take_while(|line| *line != "# ///");
    block.filter_map(|line| line.strip_prefix('#'))
}

/// What follows `gem` on a line of Ruby.
pub(crate) fn gem_arguments(line: &str) -> Option<&str> {
    line.trim().strip_prefix("gem ")
}

fn gem(line: &str) -> Option<Need> {
    let name = gem_arguments(line)?.split(['"', '\'']).nth(1)?;
    is_plain(name).then(|| Need::Gem(normalize(name)))
}

fn npm_packages(manifest: &str, folder: &str) -> Vec<Need> {
    let manifest: serde_json::Value = serde_json::from_str(manifest).unwrap_or_default();
    let need = |(name, _): (&String, _)| {
        let is_plain = is_plain(&name.trim_start_matches('@').replacen('/', "-", 1));
        let (name, folder) = (name.clone(), folder.to_owned());
        is_plain.then_some(Need::Npm { name, folder })
    };
    let listed = manifest["dependencies"].as_object();
    listed.into_iter().flatten().filter_map(need).collect()
}

/// Whether a name is safe to show inside a command that the user may copy.
fn is_plain(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_allowed)
}

/// Requirements with a marker hold only on some platforms, and are passed over.
fn python(requirement: &str, is_inline: bool) -> Option<Need> {
    let ends_name = |c: char| "<>=!~[#@ \t".contains(c);
    let name = requirement.trim().split(ends_name).next()?;
    (is_plain(name) && !requirement.contains(';')).then(|| Need::Python {
        name: normalize(name),
        is_inline,
    })
}

fn python_table(text: &str, is_inline: bool) -> Vec<Need> {
    let table: toml::Table = text.parse().unwrap_or_default();
    let in_project = table.get("project").and_then(|p| p.get("dependencies"));
    let listed = in_project.or(table.get("dependencies"));
    let requirements = listed.and_then(toml::Value::as_array).into_iter().flatten();
    let need = |requirement: &toml::Value| python(requirement.as_str()?, is_inline);
    requirements.filter_map(need).collect()
}
