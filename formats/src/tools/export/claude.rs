//! A zip that meets the upload rules of claude.ai and the Skills API.

use std::io::{self, Seek, Write};

use serde_json::{Map, Value};
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipWriter};

use crate::package::card::as_text;
use crate::package::files::EXPORT_MARK;
use crate::package::{SKILL_MD, Skill, SkillFiles};
use crate::tools::lint::{self, DESCRIPTION_CHARACTERS, Profile};
use crate::yaml::{self, Node};
use crate::{Error, IoContext, PackageName, Reason, Result};

const RENAME: &str = "Give it another with `--as NAME`.";
const REWORD: &str = "Reword the description.";
const UNPACKED_BYTES: u64 = 30_000_000;
/// The help centre's figure; the API's is the specification's.
const ADVISED_DESCRIPTION_CHARACTERS: usize = 200;

pub struct Upload<'a> {
    files: &'a SkillFiles,
    /// Of the skill and of the zip's one top folder.
    pub name: String,
    /// Top-level keys that the zip's `SKILL.md` has under `metadata`.
    pub moved_keys: Vec<String>,
    pub warnings: Vec<String>,
    skill_md: String,
}

impl<'a> Upload<'a> {
    /// The skill's name, or `rename`, in the form that claude.ai takes.
    pub fn name_for(skill: &Skill, rename: Option<&str>) -> Result<String> {
        let written = rename.unwrap_or(&skill.name);
        let name = PackageName::from_skill_name(written).map(|name| name.to_string());
        let name = name.filter(|name| lint::name_fault(name).is_none());
        let message =
            format!("claude.ai needs a name of 1 to 64 of a-z, 0-9 and hyphens, not `{written}`");
        name.ok_or_else(|| refuse(message, RENAME))
    }

    /// Refuses, with every reason, a skill that only its author can make fit.
    pub fn of(files: &'a SkillFiles, name: String) -> Result<Self> {
        let mut skill = lint::load_publishable(files)?;
        if files.get(SKILL_MD).is_none() {
            let card = skill.name;
            let message = format!("`{card}` is a flash card, which claude.ai cannot run");
            return Err(refuse(message, "Add a `SKILL.md` beside it."));
        }
        skill.name.clone_from(&name);

        let mut faults = Vec::new();
        for (key, message) in lint::upload_faults(&skill) {
            let remedy = if key == "name" { RENAME } else { REWORD };
            faults.push(refuse(message.to_owned(), remedy));
        }
        let length = skill.description.chars().count();
        if length > DESCRIPTION_CHARACTERS {
            let message =
                format!("the description has {length} characters, and claude.ai takes 1,024");
            faults.push(refuse(message, REWORD));
        }
        let sizes = files.files.iter().map(|file| Ok(files.open(file)?.0));
        let size: u64 = sizes.sum::<Result<_>>()?;
        if size >= UNPACKED_BYTES {
            let message = format!("the skill has {size} bytes, and claude.ai takes under 30 MB");
            faults.push(refuse(message, "List large files in `.skillignore`."));
        }
        Error::unless_empty(faults)?;

        let (skill_md, moved_keys) = conforming_text(&skill);
        let mut warnings = Vec::new();
        if !moved_keys.is_empty() {
            let keys = moved_keys.join("`, `");
            warnings.push(format!(
                "claude.ai refuses `{keys}` at the top level, so the zip has it under `metadata`"
            ));
        }
        if length > ADVISED_DESCRIPTION_CHARACTERS {
            warnings.push(format!(
                "the description has {length} characters; claude.ai's help gives 200 as the limit"
            ));
        }
        Ok(Self {
            files,
            name,
            moved_keys,
            warnings,
            skill_md,
        })
    }

    /// The same skill always gives the same bytes.
    pub fn write(&self, out: impl Write + Seek) -> Result<()> {
        let mut zip = ZipWriter::new(out);
        for file in &self.files.files {
            let options = SimpleFileOptions::default()
                .last_modified_time(DateTime::DEFAULT)
                .unix_permissions(if file.executable { 0o755 } else { 0o644 });
            let mut content = match &*file.path {
                SKILL_MD => Box::new(self.skill_md.as_bytes()),
                _ => self.files.open(file)?.1,
            };
            let mut add = || {
                zip.start_file(format!("{}/{}", self.name, file.path), options)?;
                io::copy(&mut content, &mut zip)
            };
            add().cannot("export", &file.origin)?;
        }
        let finished = zip.set_comment(EXPORT_MARK).and_then(|()| zip.finish());
        (finished.map(drop).map_err(io::Error::from)).cannot("export", &self.name)
    }
}

fn refuse(message: String, remedy: &str) -> Error {
    Reason::NotExportable.error(message, remedy)
}

/// The text with only the specification's keys at the top, and those that had to move.
fn conforming_text(skill: &Skill) -> (String, Vec<String>) {
    let root = &skill.frontmatter.root;
    let entries = |node: &Node| {
        let entry = |(key, value): &(Node, Node)| Some((key.text()?.to_owned(), value.to_json()));
        Vec::from_iter(node.entries().iter().filter_map(entry))
    };
    let is_known = |(key, _): &(String, Value)| Profile::Spec.keys().any(|known| known == key);
    let (kept, moved): (Vec<_>, Vec<_>) = entries(root).into_iter().partition(is_known);
    let text_of = |key| root.get(key).and_then(Node::text);
    // Strict readers take only text, and a block of text under `metadata`.
    let is_plain = |(key, value): &(Node, Node)| {
        let is_block = key.text() == Some("metadata") && value.line > key.line;
        let has_text = |(_, entry): &(Node, Node)| entry.text().is_some();
        value.text().is_some() || (is_block && value.entries().iter().all(has_text))
    };
    let is_fit = moved.is_empty()
        && root.entries().iter().all(is_plain)
        && skill.frontmatter.repaired_lines.is_empty()
        && skill.text.starts_with("---")
        && text_of("name") == Some(&skill.name)
        && text_of("description").is_some();
    if is_fit {
        return (skill.text.clone(), Vec::new());
    }
    let moved_keys = moved.iter().map(|(key, _)| key.clone()).collect();
    let mut top = Map::from_iter([("name".to_owned(), skill.name.clone().into())]);
    top.extend(kept.into_iter().filter(|(key, _)| key != "name"));
    top.insert("description".to_owned(), skill.description.clone().into());
    // `metadata` maps text to text, and its own entries outrank those that move in.
    let own = root.get("metadata").map(entries).unwrap_or_default();
    let in_text = |(key, value)| (key, Value::from(as_text(&value)));
    let metadata = Map::from_iter(moved.into_iter().chain(own).map(in_text));
    if !metadata.is_empty() {
        top.insert("metadata".to_owned(), metadata.into());
    }
    let text = format!("---\n{}---\n{}", yaml::to_text(&top), skill.body());
    (text, moved_keys)
}
