//! `skillpkg version`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::Args;
use serde::Serialize;
use serde_json::json;
use skillpkg_formats::bump::{self, Change, Level};
use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::skill::Skill;
use skillpkg_formats::{Error, Result, Version, version};

use crate::context::Context;
use crate::project::Project;
use crate::publish::{self, Draft, Naming, Proposal};
use crate::source::Sources;
use crate::source::subject::{Local, rewrite};
use crate::ui::Ui;

#[derive(Args)]
#[command(
    arg_required_else_help = true,
    after_help = "For skillpkg's own version, run `skillpkg --version`."
)]
pub struct Arguments {
    /// major, minor, patch, a version, or auto to compare with the highest release
    #[arg(value_name = "CHANGE")]
    request: Request,
    /// A skill or a card; with auto, also a folder that holds many
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Show the version, and change no file
    #[arg(long)]
    dry_run: bool,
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
            Error::usage(
                "expected major, minor, patch, auto or a version such as 1.2.0",
                "Put the change before the path, as in `skillpkg version minor ./pdf-tools`.",
            )
        })
    }
}

#[derive(Serialize)]
struct Outcome {
    name: String,
    /// What the skill declared before.
    from: Option<Version>,
    version: Version,
    /// Under `auto`: the release that it was compared with, and what that showed.
    since: Option<Version>,
    level: Option<Level>,
    reasons: Vec<String>,
    /// `None` if no file needs to change.
    file: Option<PathBuf>,
    #[serde(skip)]
    bytes: Vec<u8>,
}

impl Outcome {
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

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let outcomes = match &arguments.request {
        Request::Auto => {
            let root = Local::open(&arguments.path)?.root;
            let proposals = proposals(context, &arguments)?.into_iter();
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
                None => proposals(context, &arguments)?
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
        explain(context.ui, outcome, arguments.dry_run);
        context.ui.result(match outcomes.len() {
            1 => outcome.version.to_string(),
            _ => format!("{} {}", outcome.name, outcome.version),
        });
    }
    context.ui.report(json!({ "skills": outcomes }));
    Ok(())
}

fn explain(ui: &Ui, outcome: &Outcome, dry_run: bool) {
    let (name, version) = (&outcome.name, &outcome.version);
    match &outcome.file {
        Some(file) => {
            let here = Path::new(".").canonicalize().unwrap_or_default();
            let file = file.strip_prefix(here).unwrap_or(file).display();
            let verb = if dry_run { "Would set" } else { "Set" };
            let was = String::from_iter(outcome.from.iter().map(|from| format!(" from {from}")));
            ui.status(format!("{verb} `{name}`{was} to {version} in `{file}`"));
        }
        None => ui.status(format!("Kept `{name}` at {version}")),
    }
    match (&outcome.since, outcome.level) {
        (Some(since), Some(level)) => ui.status(format!("  a {level} change since {since}")),
        (Some(since), None) => ui.status(format!("  unchanged since {since}")),
        (None, _) => {}
    }
    for reason in &outcome.reasons {
        ui.status(format!("  - {reason}"));
    }
}

fn for_one(path: &Path, version: impl FnOnce(&Skill) -> Result<Version>) -> Result<Outcome> {
    let (root, files) = Local::only(path)?;
    let skill = Skill::load(&files)?;
    Outcome::setting(&root, &files, &skill, version(&skill)?, true)
}

fn proposals(context: &Context, arguments: &Arguments) -> Result<Vec<(Draft, Proposal)>> {
    let sources = Sources::for_publishing(context, &Project::open(context, false)?)?;
    let (drafts, failures) = publish::collect(
        context,
        std::slice::from_ref(&arguments.path),
        &arguments.naming,
    )?;
    Error::combine(failures).map_or(Ok(()), Err)?;
    sources
        .index
        .load(drafts.iter().map(|draft| &draft.name), false)?;
    let propose = |draft: Draft| {
        publish::propose(&sources, &draft)
            .map_err(|error| error.about(draft.label()))
            .map(|proposal| (draft, proposal))
    };
    drafts.into_iter().map(propose).collect()
}

fn compared(root: &Path, draft: &Draft, Proposal { version, since }: Proposal) -> Result<Outcome> {
    let (since, change) = since.map_or((None, None), |(since, change)| (Some(since), change));
    // Writing a version into a skill that equals its release would itself be a change.
    let is_needed = since.is_none() || change.is_some();
    let (level, reasons) = change
        .map(|Change { level, reasons }| (level, reasons))
        .unzip();
    let outcome = Outcome::setting(root, &draft.files, &draft.skill, version, is_needed)?;
    Ok(Outcome {
        since,
        level,
        reasons: reasons.unwrap_or_default(),
        ..outcome
    })
}
