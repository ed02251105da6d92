mod develop;
mod offered;

use skillpkg_formats::manifest;
use skillpkg_formats::spec::Target;
use skillpkg_formats::{Error, FolderName, Result, lock};

use super::Scope;
use crate::context::Context;
use crate::install::roots::{self, Places};
use crate::install::{self, Addition, Intent, Kind, Options};
use crate::license::open_sources;
use crate::project::Project;
use crate::source::parse_spec;

#[derive(clap::Args)]
pub struct Arguments {
    /// NAME[@RANGE], owner/repo[/path], a git or web URL (each with #ref, @skill or @range), ./path or an archive
    #[arg(value_name = "SPEC")]
    specs: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    places: Places,
    /// Take this skill, by name or path, from a source that has several; '*' takes all
    #[arg(
        short,
        long = "skill",
        value_name = "NAME",
        value_delimiter = ',',
        requires = "specs"
    )]
    skills: Vec<String>,
    /// Install into a folder of this name
    #[arg(long = "as", value_name = "NAME", requires = "specs")]
    rename: Option<FolderName>,
    /// Only show the skills that the source has
    #[arg(short, long, requires = "specs")]
    list: bool,
    /// Also install the sibling skills that the chosen ones link to
    #[arg(long, requires = "specs")]
    with_linked: bool,
    /// A licence code, or the private key that a licence or archive was made for [env: SKILLPKG_LICENSE]
    #[arg(long, value_name = "CODE|KEY_FILE", alias = "identity")]
    license: Vec<String>,
    /// Install exactly what the lock says, and fail if it would change
    #[arg(long, alias = "frozen")]
    locked: bool,
    /// Put a working copy in front of your agents, changing no committed file
    #[arg(long, requires = "specs", conflicts_with_all = ["locked", "rename", "list"])]
    dev: bool,
    /// With --dev, install again whenever it changes
    #[arg(long, requires = "dev", conflicts_with = "dry_run")]
    watch: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let specs = arguments
        .specs
        .iter()
        .map(|spec| parse_spec(spec))
        .collect::<Result<Vec<_>>>()?;
    if arguments.list {
        return offered::show(context, arguments, &specs);
    }
    if arguments.dev {
        return develop::run(context, arguments, &specs);
    }
    let mut project = Project::open_exclusively(context, arguments.scope.global)?;
    let links = Vec::from_iter(specs.iter().filter_map(|spec| spec.link.as_ref()));
    let mut sources = open_sources(context, &mut project, &links, &arguments.license)?;
    if specs.is_empty() && !project.has_manifest && sources.reach.choices.dev.is_empty() {
        return Err(Error::new(
            "no_manifest",
            format!(
                "there is no `{}` here, so there is nothing to restore",
                manifest::FILE
            ),
            "Add a skill with `skillpkg install NAME` or `skillpkg install owner/repo`, or take over another tool's with `skillpkg migrate`.",
        ));
    }
    if arguments.locked && project.lock.is_none() {
        return Err(Error::new(
            "lock_out_of_date",
            format!("`--locked` needs a `{}`", lock::FILE),
            "Run `skillpkg install` once, and commit the lock.",
        ));
    }
    // A name that is typed again comes from the registry that it maps to now.
    sources.index.local.retain(|local| {
        !specs
            .iter()
            .any(|spec| matches!(&spec.target, Target::Registry { name, .. } if name == local))
    });
    if !specs.is_empty() || !arguments.places.is_empty() {
        roots::record(
            context,
            &mut project,
            Some(&sources.reach),
            &arguments.places,
        )?;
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
    let outcome = install::synchronize(&sources, &mut project, intent);
    let skipped = skipped.into_iter().map(|error| error.about("skipped"));
    Error::combine(outcome.err().into_iter().chain(skipped)).map_or(Ok(()), Err)
}
