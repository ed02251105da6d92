//! `install`.

use serde::Serialize;
use skillpkg_formats::IoContext;
use skillpkg_formats::Namespace;
use skillpkg_formats::package::Manifest;
use skillpkg_formats::package::manifest;
use skillpkg_formats::package::{Places, Wildcard};
use skillpkg_formats::project::Pin;
use skillpkg_formats::project::conflict::Side;
use skillpkg_formats::project::{Spec, Target, lock};
use skillpkg_formats::{Error, FolderName, Reason, Result, SkillId};
use skillpkg_keys::OwnerChain;

use crate::base::Context;
use crate::base::words;
use crate::client::Registries;
use crate::install;
use crate::install::{Addition, Intent, Kind, Options, Report};
use crate::ops::WhichProject;
use crate::ops::link::open_sources;
use crate::project::Record;
use crate::project::agents::{AGENTS, Agent};
use crate::project::{Project, conflicts, roots};
use crate::source::{Sources, best_release, parse_spec};
use crate::trust::Policies;
#[derive(clap::Args)]
pub struct InstallRequest {
    /// NAME[@RANGE], owner/repo[/path], a git or web URL (each with #ref, @skill or @range), ./path or an archive
    #[arg(value_name = "SPEC")]
    pub specs: Vec<String>,
    #[command(flatten)]
    pub scope: WhichProject,
    /// Install these skills only for this agent; '*' means all. With no SPEC, add it to the project's agents [default: those in use]
    #[arg(short, long = "agent", value_name = "ID", value_delimiter = ',')]
    pub agents: Vec<String>,
    /// Install into any other skills folder
    #[arg(long = "dir", value_name = "PATH")]
    pub dirs: Vec<String>,
    /// Take these skills, by name or path, from a source that has several; '*' takes all, and follows a repository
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
    /// After a git merge, settle the entries that both sides changed in favour of this side
    #[arg(long, value_name = "ours|theirs", conflicts_with = "locked")]
    pub prefer: Option<Side>,
    #[command(flatten)]
    pub options: Options,
}

impl InstallRequest {
    /// In `install owner/repo -a claude-code codex`, the second agent arrives as a spec.
    pub fn with_trailing_agents(mut self) -> Self {
        let is_agent = |word: &String| AGENTS.iter().any(|agent| agent.id == word);
        while !self.agents.is_empty()
            && self
                .specs
                .iter()
                .any(|spec| spec.contains('/') && !spec.starts_with('@'))
            && let Some(agent) = self.specs.pop_if(|word| is_agent(word))
        {
            self.agents.push(agent);
        }
        self
    }

    pub(super) fn specs(&self) -> Result<Vec<Spec>> {
        self.specs.iter().map(|spec| parse_spec(spec)).collect()
    }

    pub(super) fn open(&self, context: &Context) -> Result<Project> {
        let (global, dry_run) = (self.scope.global, self.options.dry_run);
        if let Some(folder) = context
            .flags
            .project
            .as_ref()
            .filter(|_| !self.specs.is_empty() && !dry_run && !global)
        {
            std::fs::create_dir_all(folder).cannot("create", folder)?;
        }
        Project::open_exclusively(context, global, dry_run)
    }

    /// Records the places that are for every skill. Gives those that are only for the named ones.
    pub(super) fn places(&self, project: &mut Project) -> Result<Option<Places>> {
        let is_for_all = self.agents.iter().any(|id| id == "*");
        let agents = if is_for_all {
            Vec::new()
        } else {
            self.agents.clone()
        };
        let typed = roots::of_typed(
            project,
            &Places {
                agents,
                dirs: self.dirs.clone(),
            },
        )?;
        if !self.specs.is_empty() && !typed.agents.is_empty() {
            roots::keep_undetected(project, &typed)?;
            return Ok(Some(typed));
        }
        if !typed.is_empty() {
            roots::record(project, typed);
        }
        Ok(is_for_all.then(Places::default))
    }

    /// Whether the user has said where every skill goes, so that no agent is detected.
    pub(super) fn has_places(&self) -> bool {
        if self.specs.is_empty() {
            !(self.agents.is_empty() && self.dirs.is_empty())
        } else {
            self.agents.is_empty() && !self.dirs.is_empty()
        }
    }
}

pub fn install(context: &Context, arguments: &InstallRequest) -> Result<Report> {
    let may_merge = !(arguments.options.dry_run || arguments.locked);
    let specs = arguments.specs()?;
    match arguments.open(context) {
        Err(error) if error.reason == Reason::MergeConflict && may_merge => {}
        project => return install_into(project?, specs, arguments),
    }
    let later = |manifest: &Manifest, namespace: &Namespace, pins: [Pin; 2]| {
        let registries =
            Registries::new(context, manifest, &Policies::new(context, manifest).ok()?).ok()?;
        let owners = registries
            .of(namespace)
            .reader()
            .connect()
            .ok()?
            .owners(namespace)
            .ok()?;
        let chain = OwnerChain::verify(namespace, owners.chain).ok()?;
        let [ours, theirs] = pins.map(|pin| chain.position_of(&pin));
        Some(if ours? < theirs? {
            Side::Theirs
        } else {
            Side::Ours
        })
    };
    conflicts::resolve(context, arguments.scope.global, arguments.prefer, later)?;
    let report = install_into(arguments.open(context)?, specs, arguments);
    let mut report = report.map_err(|error| error.about("after the merge, which stays"))?;
    report.notes.push(
        "mark the merge as resolved with `git add`, for those files and any committed skills"
            .to_owned(),
    );
    Ok(report)
}

fn install_into(
    mut project: Project,
    specs: Vec<Spec>,
    arguments: &InstallRequest,
) -> Result<Report> {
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
    let places = arguments.places(&mut project)?;
    let notes = match &places {
        Some(places) => other_readers(&project, places)?,
        None if arguments.has_places() => only_for_others(&project),
        None => Vec::new(),
    };
    let addition = Addition {
        specs: &specs,
        skills: &arguments.skills,
        rename: arguments.rename.as_ref(),
        with_linked: arguments.with_linked,
        places,
        replaces: arguments.options.force,
    };
    let (mut named, skipped) = install::add(&sources, &mut project, &addition)?;
    // A disabled skill's committed folder could not follow the lock.
    for id in if named.is_empty() {
        Default::default()
    } else {
        Record::load(&project)?.disabled()
    } {
        if named.remove(&id) && project.manifest.dependencies.contains_key(&id) {
            let suggestion = format!("Run `skillpkg enable{} {id}` first.", project.scope_flag());
            return Err(Reason::NotInstalled.error(format!("`{id}` is disabled here"), suggestion));
        }
    }
    let is_for_all = |id| {
        project
            .entry_for(id)
            .is_some_and(|entry| entry.places.is_empty())
    };
    if named.iter().any(is_for_all) || arguments.agents.iter().any(|id| id == "*") {
        roots::record(&mut project, Places::default());
    }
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
        has_places: arguments.has_places(),

        ..Intent::default()
    };
    let skipped = skipped.into_iter().map(|error| error.about("skipped"));
    match install::synchronize(&sources, &mut project, intent) {
        Ok(mut report) => {
            report.failures.extend(skipped);
            report.notes.extend(notes);
            if !project.is_dry_run && !arguments.locked {
                project.save_given_up_agents()?;
            }
            Ok(report)
        }
        Err(error) => {
            Err(Error::combine([error].into_iter().chain(skipped)).expect("there is one"))
        }
    }
}

/// A new agent or folder does not get the skills that name their own.
fn only_for_others(project: &Project) -> Vec<String> {
    let entries = project
        .manifest
        .dependencies
        .iter()
        .filter(|(_, entry)| !entry.places.is_empty());
    let names = words::list(entries.map(|(id, _)| id), 10);
    let note = format!(
        "only for the agents that their entries name: {names}; `skillpkg install NAME -a ID` adds one, and `-a '*'` all"
    );
    Vec::from_iter((!names.is_empty()).then_some(note))
}

/// Agents share folders, so a skill for one may reach others.
fn other_readers(project: &Project, places: &Places) -> Result<Vec<String>> {
    let (mut notes, in_use) = (Vec::new(), roots::agents_in_use(project)?);
    for root in roots::choose_for(project, places)? {
        let is_named = |agent: &&Agent| places.agents.iter().any(|id| id == agent.id);
        let mut others = Vec::from_iter(
            AGENTS
                .iter()
                .filter(|agent| !is_named(agent) && agent.reads(&root, project.scope())),
        );
        others.sort_by_key(|agent| !in_use.contains_key(agent.id));
        let most = others
            .iter()
            .filter(|agent| in_use.contains_key(agent.id))
            .count()
            .max(3);
        if !others.is_empty() {
            let names = words::list(others.iter().map(|agent| agent.name), most);
            notes.push(format!("`{}` is also read by {names}", project.show(&root)));
        }
    }
    Ok(notes)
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
        offers
            .unlisted(Wildcard::Listed)
            .iter()
            .for_each(|note| context.ui.note(note));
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
