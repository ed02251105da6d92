//! `version`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;
use skillpkg_formats::package::{Skill, SkillFiles};
use skillpkg_formats::tools::bump;
use skillpkg_formats::tools::bump::{InterfaceChange, Level};
use skillpkg_formats::{Error, Reason, Result, Version, version};

use crate::base::Context;
use crate::client::Purpose;
use crate::publish;
use crate::publish::{Draft, Naming, Proposal};
use crate::source::{Local, Sources, rewrite};

#[derive(clap::Args)]
#[command(
    arg_required_else_help = true,
    after_help = "For skillpkg's own version, run `skillpkg --version`."
)]
pub struct VersionRequest {
    /// major, minor, patch, a version, or auto to compare with the highest release
    #[arg(value_name = "CHANGE")]
    request: Request,
    /// A skill or a card; with auto, also a folder that holds many
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Show the version, and change no file
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    naming: Naming,
}

#[derive(Clone)]
enum Request {
    Auto,
    Raise(Level),
    Exactly(Version),
}

impl FromStr for Request {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        let request = text
            .parse()
            .map(Self::Raise)
            .or_else(|_: Error| version::parse_lenient(text).map(Self::Exactly));
        request.map_err(|_| {
            Reason::Usage.error(
                "expected major, minor, patch, auto or a version such as 1.2.0",
                "Put the change before the path, as in `skillpkg version minor ./pdf-tools`.",
            )
        })
    }
}

#[derive(Serialize)]
pub struct NewVersion {
    pub name: String,
    /// What the skill declared before.
    pub from: Option<Version>,
    pub version: Version,
    /// Under `auto`: the release that it was compared with, and what that showed.
    pub since: Option<Version>,
    pub level: Option<Level>,
    pub reasons: Vec<String>,
    /// `None` if no file needs to change.
    pub file: Option<PathBuf>,
    #[serde(skip)]
    bytes: Vec<u8>,
}

impl NewVersion {
    fn setting(
        root: &Path,
        files: &SkillFiles,
        skill: &Skill,
        version: Version,
        is_needed: bool,
    ) -> Result<Self> {
        let from = skill.declared_version().ok().flatten();
        let is_changed = is_needed && from.as_ref() != Some(&version);
        let (file, bytes) = is_changed
            .then(|| bump::set_version(skill, files, &version))
            .transpose()?
            .unzip();
        Ok(Self {
            name: skill.name.clone(),
            from,
            version,
            since: None,
            level: None,
            reasons: Vec::new(),
            file: file.map(|file| root.join(file)),
            bytes: bytes.unwrap_or_default(),
        })
    }
}

pub fn set_version(context: &Context, arguments: &VersionRequest) -> Result<Vec<NewVersion>> {
    let outcomes = match &arguments.request {
        Request::Auto => {
            let root = Local::open(&arguments.path)?.root;
            let proposals = proposals(context, arguments)?.into_iter();
            proposals
                .map(|(draft, proposal)| compared(&root, &draft, proposal))
                .collect::<Result<_>>()?
        }
        Request::Exactly(version) => vec![for_one(&arguments.path, |_| Ok(version.clone()))?],
        Request::Raise(level) => vec![for_one(&arguments.path, |skill| {
            let current = match skill
                .declared_version()
                .map_err(|error| error.about(format!("the version of `{}`", skill.name)))?
            {
                Some(declared) => Some(declared),
                None => proposals(context, arguments)?
                    .pop()
                    .and_then(|(_, proposal)| Some(proposal.since?.0)),
            };
            Ok(level.apply(&current.unwrap_or(Version::new(0, 0, 0))))
        })?],
    };
    for outcome in &outcomes {
        if let Some(file) = outcome.file.as_ref().filter(|_| !arguments.dry_run) {
            rewrite(file, &outcome.bytes)?;
        }
    }
    Ok(outcomes)
}

fn for_one(path: &Path, version: impl FnOnce(&Skill) -> Result<Version>) -> Result<NewVersion> {
    let (root, files) = Local::only(path)?;
    let skill = Skill::load(&files)?;
    NewVersion::setting(&root, &files, &skill, version(&skill)?, true)
}

fn proposals(context: &Context, arguments: &VersionRequest) -> Result<Vec<(Draft, Proposal)>> {
    let sources = Sources::for_publishing(context)?;
    let (drafts, failures) = publish::collect(
        context,
        std::slice::from_ref(&arguments.path),
        &arguments.naming,
    )?;
    Error::unless_empty(failures)?;
    sources
        .releases
        .load(drafts.iter().map(|draft| &draft.name), Purpose::Reading)?;
    let propose = |draft: Draft| {
        publish::propose(&sources, &draft)
            .map_err(|error| error.about(draft.label()))
            .map(|proposal| (draft, proposal))
    };
    drafts.into_iter().map(propose).collect()
}

fn compared(
    root: &Path,
    draft: &Draft,
    Proposal { version, since }: Proposal,
) -> Result<NewVersion> {
    let (since, change) = since.map_or((None, None), |(since, change)| (Some(since), change));
    // Writing a version into a skill that equals its release would itself be a change.
    let is_needed = since.is_none() || change.is_some();
    let (level, reasons) = change
        .map(|InterfaceChange { level, reasons }| (level, reasons))
        .unzip();
    let outcome = NewVersion::setting(root, &draft.files, &draft.skill, version, is_needed)?;
    Ok(NewVersion {
        since,
        level,
        reasons: reasons.unwrap_or_default(),
        ..outcome
    })
}
