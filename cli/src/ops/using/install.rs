//! `install`.

use serde::Serialize;
use skillpkg_formats::package::manifest;
use skillpkg_formats::project::{Spec, Target, lock};
use skillpkg_formats::{Error, FolderName, Reason, Result, SkillId};

use crate::base::Context;
use crate::install;
use crate::install::{Addition, Intent, Kind, Options, Report};
use crate::ops::WhichProject;
use crate::ops::link::open_sources;
use crate::project::{Places, Project, roots};
use crate::source::{Sources, best_release, parse_spec};
#[derive(clap::Args)]
pub struct InstallRequest {
    /// NAME[@RANGE], owner/repo[/path], a git or web URL (each with #ref, @skill or @range), ./path or an archive
    #[arg(value_name = "SPEC")]
    pub specs: Vec<String>,
    #[command(flatten)]
    pub scope: WhichProject,
    #[command(flatten)]
    pub places: Places,
    /// Take this skill, by name or path, from a source that has several; '*' takes all
    #[arg(
        short,
        long = "skill",
        value_name = "NAME",
        value_delimiter = ',',
        requires = "specs"
    )]
    pub skills: Vec<String>,
    /// Install into a folder of this name
    #[arg(long = "as", value_name = "NAME", requires = "specs")]
    pub rename: Option<FolderName>,
    /// Only show the skills that the source has
    #[arg(short, long, requires = "specs")]
    pub list: bool,
    /// Also install the sibling skills that the chosen ones link to
    #[arg(long, requires = "specs")]
    pub with_linked: bool,
    /// A licence code, or the private key that a licence or archive was made for [env: SKILLPKG_LICENSE]
    #[arg(long, value_name = "CODE|KEY_FILE", alias = "identity")]
    pub license: Vec<String>,
    /// Install exactly what the lock says, and fail if it would change
    #[arg(long, alias = "frozen")]
    pub locked: bool,
    /// Put a working copy in front of your agents, changing no committed file
    #[arg(long, requires = "specs", conflicts_with_all = ["locked", "rename", "list"])]
    pub dev: bool,
    /// With --dev, install again whenever it changes
    #[arg(long, requires = "dev", conflicts_with = "dry_run")]
    pub watch: bool,
    #[command(flatten)]
    pub options: Options,
}

impl InstallRequest {
    pub(super) fn specs(&self) -> Result<Vec<Spec>> {
        self.specs.iter().map(|spec| parse_spec(spec)).collect()
    }

    pub(super) fn open(&self, context: &Context) -> Result<Project> {
        Project::open_exclusively(context, self.scope.global, self.options.dry_run)
    }
}

pub fn install(context: &Context, arguments: &InstallRequest) -> Result<Report> {
    let (specs, mut project) = (arguments.specs()?, arguments.open(context)?);
    let sources = open_sources(&mut project, &specs, &arguments.license)?;
    if specs.is_empty() && !project.has_manifest && project.working_copies.is_empty() {
        return Err(Reason::NoManifest.error(format!(
                "there is no `{}` here, so there is nothing to restore",
                manifest::FILE
            ),
            "Add a skill with `skillpkg install NAME` or `skillpkg install owner/repo`, or take over another tool's with `skillpkg migrate`.",
        ));
    }
    if arguments.locked && project.lock.is_none() {
        return Err(Reason::LockOutOfDate.error(
            format!("`--locked` needs a `{}`", lock::FILE),
            "Run `skillpkg install` once, and commit the lock.",
        ));
    }
    if !specs.is_empty() || !arguments.places.is_empty() {
        roots::record(&mut project, &arguments.places, true)?;
    }
    let addition = Addition {
        specs: &specs,
        skills: &arguments.skills,
        rename: arguments.rename.as_ref(),
        with_linked: arguments.with_linked,
        replaces: arguments.options.force,
    };
    let (named, skipped) = install::add(&sources, &mut project, &addition)?;
    project.is_read_only = arguments.locked;
    let (kind, unlocked) = match (arguments.locked, specs.is_empty()) {
        (true, _) => (Kind::Locked, Default::default()),
        (false, true) => (Kind::Restore, named),
        (false, false) => (Kind::Change, named),
    };
    let intent = Intent {
        options: arguments.options.clone(),
        kind,
        unlocked,
        has_places: !arguments.places.is_empty(),
        ..Intent::default()
    };
    let skipped = skipped.into_iter().map(|error| error.about("skipped"));
    match install::synchronize(&sources, &mut project, intent) {
        Ok(mut report) => {
            report.failures.extend(skipped);
            Ok(report)
        }
        Err(error) => {
            Err(Error::combine([error].into_iter().chain(skipped)).expect("there is one"))
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Offered {
    pub name: SkillId,
    pub path: String,
    pub description: String,
    pub only_by_name: bool,
}

/// `install --list`.
pub fn offered(context: &Context, arguments: &InstallRequest) -> Result<Vec<Offered>> {
    let specs = arguments.specs()?;
    let (sources, mut skills) = (
        Sources::new(&Project::open(context, arguments.scope.global)?)?,
        Vec::new(),
    );
    for spec in specs {
        if let Target::Registry { name, range } = &spec.target {
            let listed = best_release(&sources, name, range.as_ref())?;
            let description = listed.verified()?.claims().description.clone();
            skills.push(Offered {
                name: name.into(),
                path: String::new(),
                description,
                only_by_name: false,
            });
            continue;
        }
        let offers = sources.trees.offers(&spec.target)?;
        if offers.skills.is_empty() {
            return Err(offers.none());
        }
        let broken = offers.broken.iter().filter(|(_, counts, _)| *counts);
        broken.for_each(|(.., error)| context.ui.warn(error));
        skills.extend(offers.skills.into_iter().map(|offer| Offered {
            name: offer.id,
            path: offer.path,
            description: offer.description,
            only_by_name: offer.only_by_name,
        }));
    }
    Ok(skills)
}
