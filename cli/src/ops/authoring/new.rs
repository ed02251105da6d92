//! `new`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillpkg_formats::package::files::create_file;
use skillpkg_formats::tools::lint;
use skillpkg_formats::{FolderName, IoContext, PackageName, Reason, Result, yaml};

use crate::base::Context;

const MIT: &str = "MIT";

const SKILL: &[(&str, &str)] = &[
    ("SKILL.md", include_str!("templates/skill.md.in")),
    ("references/guide.md", include_str!("templates/guide.md.in")),
    (
        "scripts/summarize.sh",
        include_str!("templates/summarize.sh.in"),
    ),
    ("skillpkg.toml", include_str!("templates/skillpkg.toml.in")),
];
const CARD: &[(&str, &str)] = &[("skill.yaml", include_str!("templates/card.yaml.in"))];
const CARD_MANIFEST: (&str, &str) = ("skillpkg.toml", "[package]\n{{package_name}}");
const README: (&str, &str) = ("README.md", include_str!("templates/readme.md.in"));
const LICENSE: (&str, &str) = ("LICENSE", include_str!("templates/mit.in"));

#[derive(clap::Args)]
pub struct NewRequest {
    /// The skill's name, `@scope/name`, or a path that ends in the name
    name: String,
    /// Start a flash card, an executable skill, in place of a SKILL.md
    #[arg(long)]
    pub card: bool,
    /// What the skill does, and when an agent should use it
    #[arg(long, value_name = "TEXT", value_parser = not_blank)]
    description: Option<String>,
    /// The licence to name; its text is written only for MIT
    #[arg(long, value_name = "ID", default_value = MIT, value_parser = not_blank)]
    license: String,
}

#[derive(Serialize)]
pub struct Created {
    name: String,
    pub path: PathBuf,
    /// The one to edit comes first.
    pub files: Vec<&'static str>,
}

pub fn new_skill(context: &Context, arguments: &NewRequest) -> Result<Created> {
    let typed = &arguments.name;
    let scoped = typed.starts_with('@').then(|| typed.parse());
    let scoped: Option<PackageName> = scoped.transpose()?;
    let folder = match scoped.as_ref().and_then(|it| it.as_str().split_once('/')) {
        Some((_, unscoped)) => unscoped.into(),
        None => context.home.expand(typed),
    };
    // `.` is named after the folder that it stands for.
    let whole = std::path::absolute(&folder).cannot("open", &folder)?;
    let name = name_of(&whole)?;
    if fs::read_dir(&folder).map_or(folder.exists(), |mut entries| entries.next().is_some()) {
        return Err(Reason::AlreadyExists.error(
            format!("`{}` already exists and is not empty", folder.display()),
            "Choose another name. Nothing was changed.",
        ));
    }
    let topic = name.replace('-', " ");
    let description = match &arguments.description {
        Some(description) => description.clone(),
        None if arguments.card => "Write a text in capital letters".to_owned(),
        None => {
            format!("Follows a fixed procedure for {topic}. Use when the user asks for {topic}.")
        }
    };
    let name_line = scoped.as_ref().map(|name| format!("name = \"{name}\"\n"));
    let values = [
        ("name", name.to_owned()),
        ("title", topic),
        ("year", jiff::Timestamp::now().strftime("%Y").to_string()),
        ("quoted_name", yaml::scalar(name)),
        ("license", yaml::scalar(&arguments.license)),
        ("description", yaml::scalar(&description)),
        ("summary", description),
        ("package_name", name_line.unwrap_or_default()),
    ];
    let mut files = if arguments.card { CARD } else { SKILL }.to_vec();
    files.extend((arguments.card && scoped.is_some()).then_some(CARD_MANIFEST));
    files.push(README);
    if arguments.license.eq_ignore_ascii_case(MIT) {
        files.push(LICENSE);
    }
    for (path, template) in &files {
        let file = folder.join(path);
        create(&file, &fill(template, &values)).cannot("write", &file)?;
    }

    Ok(Created {
        name: name.to_owned(),
        path: folder,
        files: files.iter().map(|(path, _)| *path).collect(),
    })
}

fn not_blank(text: &str) -> Result<String> {
    match text.trim() {
        "" => Err(Reason::Usage.error("it is blank", "Give a text, or leave the option out.")),
        text => Ok(text.to_owned()),
    }
}

/// The last part of the path, if every agent takes it as a name.
fn name_of(folder: &Path) -> Result<&str> {
    let name = folder.file_name().and_then(|name| name.to_str());
    let name = name.unwrap_or_default();
    let safe = FolderName::from_skill_name(&name.replace(['_', '.'], "-"));
    let safe = safe.as_ref().map(FolderName::as_str);
    let Some(fault) = lint::name_fault(name).or((safe != Some(name)).then_some("is reserved"))
    else {
        return Ok(name);
    };
    let usable = safe.filter(|safe| lint::name_fault(safe).is_none());
    let example = usable.unwrap_or("pdf-tools");
    Err(Reason::InvalidName.error(
        format!("the name `{name}` {fault}"),
        format!("Use lower-case letters, digits and single hyphens, as in `{example}`."),
    ))
}

/// Replaces each `{{key}}`, in one pass so that a value is never read as a template.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    // Git for Windows may have checked the templates out with CRLF.
    let template = template.replace("\r\n", "\n");
    let filled = template.split("{{").flat_map(|part| {
        let (key, rest) = part.split_once("}}").unwrap_or(("", part));
        let value = values.iter().find(|(name, _)| *name == key);
        [value.map_or("", |(_, value)| value), rest]
    });
    filled.collect()
}

fn create(file: &Path, text: &str) -> std::io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    create_file(file, text.starts_with("#!"))?.write_all(text.as_bytes())
}
