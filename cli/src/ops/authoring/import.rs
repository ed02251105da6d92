//! `import`.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use skillpkg_formats::package::{SKILL_MD, Skill, SkillFiles};
use skillpkg_formats::tools::huoban::Adapter;
use skillpkg_formats::{FolderName, Reason, Result, yaml};

use super::copies::copy_is_private;
use super::{AdapterFile, file_for};
use crate::base::{Context, WriteMode, disk, words};
use crate::project::{Project, Record};
use crate::source::{Local, fetch_one};
use crate::trust::Approvals;

#[derive(clap::Args)]
pub struct ImportRequest {
    /// A SKILL.md, its folder or an installed skill's name; for `--as Skill`, an Adapter's file
    source: String,
    /// The kind of Huoban document to write
    #[arg(
        long = "as",
        value_name = "KIND",
        ignore_case = true,
        default_value = "Adapter"
    )]
    kind: Kind,
    /// Where to write it [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace a file that has other content or edits of yours
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
#[value(rename_all = "PascalCase")]
enum Kind {
    Adapter,
    Skill,
}

#[derive(Serialize)]
pub struct Imported {
    /// `None` if it was not written.
    pub path: Option<PathBuf>,
    document: Value,
    #[serde(skip)]
    pub text: String,
}

pub fn import(context: &Context, arguments: ImportRequest) -> Result<Imported> {
    let (ui, path) = (context.ui, context.home.expand(&arguments.source));
    let approvals: Approvals = context.home.load()?;
    let mut mode = WriteMode::Durable;
    let adapter = if arguments.kind == Kind::Skill && AdapterFile::is_at(&path) {
        AdapterFile::open(&path)?.with_current_trust(context, &approvals)?
    } else {
        let (shown, files) = locate(context, &arguments.source)?;
        if copy_is_private(context, &arguments.source)? {
            mode = WriteMode::Secret;
        }
        let skill = Skill::load(&files).map_err(|error| error.about(format!("`{shown}`")))?;
        let tree = (!approvals.is_empty()).then(|| files.tree()).transpose()?;
        let digest = tree.map(|tree| tree.digest());
        let approved = digest.filter(|tree| approvals.covers(*tree));
        Adapter::import(&skill, &shown, &AdapterFile::content_of(&files)?, approved)?
    };
    let document = match arguments.kind {
        Kind::Adapter => adapter.document().clone(),
        Kind::Skill => adapter.clone().promote()?,
    };
    let text = yaml::to_text(&document);
    let [kind, name] = [&document["kind"], &document["metadata"]["name"]]
        .map(|text| text.as_str().unwrap_or_default());
    // An Adapter's name is its author's text, and must not lead out of the folder.
    let stem = FolderName::from_skill_name(name);
    let default = format!("{}.yaml", stem.as_ref().map_or(kind, FolderName::as_str));
    let path = arguments.out.map(|out| file_for(&out, &default));
    if let Some(out) = &path {
        let (shown, is_adapter) = (out.display(), arguments.kind == Kind::Adapter);
        let old = disk::read_if_present(out)?.unwrap_or_default();
        let is_unedited = || Adapter::parse(&old, "").is_ok_and(|old| old.is_unedited(&adapter));
        let is_ours = old.is_empty() || old == text.as_bytes() || (is_adapter && is_unedited());
        if !arguments.force && !is_ours {
            return Err(Reason::AlreadyExists.error(
                format!("`{shown}` has content that this import did not write"),
                "Choose another `--out`, or pass `--force` to replace it.",
            ));
        }
        disk::replace(out, &text, mode)?;
        ui.status(format!("Wrote the {kind} `{name}` to `{shown}`"));
        if is_adapter && adapter.reviewed_tree().is_none() {
            ui.note(format!(
                "it is untrusted: review it, then run `skillpkg trust approve {shown}`"
            ));
        }
    }
    Ok(Imported {
        path,
        document,
        text,
    })
}

/// The skill, and the path of its `SKILL.md` as the Adapter records it.
fn locate(context: &Context, source: &str) -> Result<(String, SkillFiles)> {
    let typed = context.home.expand(source);
    if typed.exists() || source.starts_with(['.', '/']) || source.to_lowercase().ends_with(".md") {
        let (root, files) = Local::only(&typed)?;
        let origin = root.join(files.get(SKILL_MD).map_or("", |file| &file.origin));
        let shown = match typed.canonicalize().ok().filter(|typed| typed.is_dir()) {
            Some(folder) => {
                Path::new(source).join(origin.strip_prefix(folder).unwrap_or(Path::new(SKILL_MD)))
            }
            None => source.into(),
        };
        return Ok((words::slashed(shown), files));
    }
    let project = Project::with_installed(context, source)?;
    let (id, _) = project.require(source)?;
    let record = Record::load(&project)?;
    let mut copies = record.copies();
    let Some((folder, copy)) = copies.find(|(at, copy)| copy.id == *id && at.exists()) else {
        let message = format!("`{id}` is locked, but its files are not here");
        return Err(Reason::NotInstalled.error(message, "Run `skillpkg install`."));
    };
    // A licensed copy's own `.gitignore` hides all of it.
    let files = match copy.skill.delivery().is_plain() {
        true => Local::only(&folder)?.1,
        false => fetch_one(context, source)?,
    };
    Ok((project.show(&folder.join(SKILL_MD)), files))
}
