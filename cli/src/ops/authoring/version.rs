//! `version`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;
use skillpkg_formats::package::{Skill, SkillFiles};
use skillpkg_formats::tools::bump::{self, Level};
use skillpkg_formats::{Error, Reason, Result, Version, version};

use crate::base::Context;
use crate::client::Purpose;
use crate::publish::{self, Draft, Naming, Proposal};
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
        match (text.parse(), version::parse_lenient(text)) {
            (Ok(level), _) => Ok(Self::Raise(level)),
            (_, Ok(version)) => Ok(Self::Exactly(version)),
            _ => Err(Reason::Usage.error(
                "expected major, minor, patch, auto or a version such as 1.2.0",
                "Put the change before the path, as in `skillpkg version minor ./pdf-tools`.",
            )),
        }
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
    fn of(root: &Path, files: &SkillFiles, skill: &Skill, proposal: Proposal) -> Result<Self> {
        let (version, since) = (proposal.version, proposal.since);
        let (level, reasons) = proposal.change.map(|it| (it.level, it.reasons)).unzip();
        let from = skill.declared_version().ok().flatten();
        // Writing a version into a skill that equals its release would itself be a change.
        let is_needed = (since.is_none() || level.is_some()) && from.as_ref() != Some(&version);
        let edit = is_needed.then(|| bump::set_version(skill, files, &version));
        let (file, bytes) = edit.transpose()?.unzip();
        Ok(Self {
            name: skill.name.clone(),
            from,
            version,
            since,
            level,
            reasons: reasons.unwrap_or_default(),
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
            let outcomes =
                proposals.map(|(draft, it)| NewVersion::of(&root, &draft.files, &draft.skill, it));
            outcomes.collect::<Result<_>>()?
        }
        Request::Exactly(version) => vec![for_one(&arguments.path, |_| Ok(version.clone()))?],
        Request::Raise(level) => vec![for_one(&arguments.path, |skill| {
            let about = |error: Error| error.about(format!("the version of `{}`", skill.name));
            let mut current = skill.declared_version().map_err(about)?;
            if current.is_none()
                && let Some((_, proposal)) = proposals(context, arguments)?.pop()
            {
                current = proposal.since;
            }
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
    NewVersion::of(&root, &files, &skill, Proposal::of(version(&skill)?))
}

fn proposals(context: &Context, arguments: &VersionRequest) -> Result<Vec<(Draft, Proposal)>> {
    let sources = Sources::for_publishing(context)?;
    let paths = std::slice::from_ref(&arguments.path);
    let (drafts, failures) = publish::collect(context, paths, &arguments.naming)?;
    Error::unless_empty(failures)?;
    let names = drafts.iter().map(|draft| &draft.name);
    sources.releases.load(names, Purpose::Reading)?;
    let propose = |draft: Draft| match publish::propose(&sources, &draft) {
        Ok(proposal) => Ok((draft, proposal)),
        Err(error) => Err(error.about(draft.label())),
    };
    drafts.into_iter().map(propose).collect()
}
