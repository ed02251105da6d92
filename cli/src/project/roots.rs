//! Chooses the skills folders that an install writes.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::PathBuf;

use skillpkg_formats::package::Places;
use skillpkg_formats::{Reason, Result};

use super::agents::{AGENTS, Agent, SHARED_FOLDER};
use super::{Scope, SkillsFolder, agents};
use crate::base::real_path;
use crate::project::Project;

/// Agents' ids and folders as the manifest has them. Typing a folder is consent to write it.
pub fn of_typed(project: &Project, typed: &Places) -> Result<Places> {
    let mut places = Places::default();
    for id in &typed.agents {
        let agent = agents::find(id)?;
        if agent.folders(project.scope()).is_empty() {
            return Err(Reason::Usage.error(
                format!("{} has no skills folder for a user", agent.name),
                "Leave out `-g`.",
            ));
        }
        places.agents.push(agent.id.to_owned());
    }
    for typed in &typed.dirs {
        let path = typed_folder(project, typed);
        project.grants.grant_writing(&path);
        places.dirs.push(project.stored(&path));
    }
    Ok(places)
}

/// Has every skill go to `places` too. A manifest that names no place yet gets those in use.
pub fn record(project: &mut Project, places: Places) {
    let mut all = project.manifest.install.places();
    project
        .without_agents
        .retain(|id| !places.agents.contains(id));
    all.extend(places);
    if all.is_empty() {
        all = for_every_skill(project);
        // The default folder is only for a project that has no agent at all.
        all.dirs
            .retain(|_| every_place(project).all(|places| places.is_empty()));
        every_place(project).for_each(|places| all.extend(places));
    }
    store(project, all);
}

/// Making an agent's folder for one skill must not make the agent look in use, and so get them all.
pub fn keep_undetected(project: &mut Project, places: &Places) -> Result<()> {
    let mut unused = Vec::new();
    for agent in places.agents.iter().map(|id| agents::find(id)) {
        let agent = agent?;
        unused.extend(
            agent
                .is_detected_only_once_written(project.scope())
                .then(|| agent.id.to_owned()),
        );
    }
    project.without_agents.extend(unused);
    Ok(())
}

/// Where a skill goes that names no place of its own, on this machine.
pub fn for_every_skill(project: &Project) -> Places {
    let mut places = project.manifest.install.places();
    let agents = detected(project)
        .iter()
        .map(|agent| agent.id.to_owned())
        .collect();
    places.extend(Places {
        agents,
        dirs: Vec::new(),
    });
    if places.is_empty() {
        places
            .dirs
            .push(project.stored(&default_root(project.scope())));
    }
    places
}

/// The agents on this machine, but for those that the user has given up.
pub fn detected(project: &Project) -> Vec<&'static Agent> {
    let mut agents = agents::detect(project.scope());
    agents.retain(|agent| !project.without_agents.contains(agent.id));
    agents
}

/// The agents that the manifest names anywhere, and those on this machine.
pub fn agents_in_use(project: &Project) -> Result<BTreeMap<&'static str, &'static Agent>> {
    let named = every_place(project)
        .flat_map(|places| places.agents)
        .map(|id| agents::find(&id));
    let all = named.chain(agents::detect(project.scope()).into_iter().map(Ok));
    all.map(|agent| agent.map(|agent| (agent.id, agent)))
        .collect()
}

/// Those of `[install]`, of each entry and of each working copy.
pub fn every_place(project: &Project) -> impl Iterator<Item = Places> {
    let entries = project
        .manifest
        .dependencies
        .values()
        .map(|entry| &entry.places);
    let own = entries
        .chain(project.working_places.values())
        .filter(|places| !places.is_empty());
    own.cloned().chain([project.manifest.install.places()])
}

fn store(project: &mut Project, places: Places) {
    let install = &mut project.manifest.install;
    for (key, list, new) in [
        ("agents", &mut install.agents, places.agents),
        ("dirs", &mut install.dirs, places.dirs),
    ] {
        if *list != new {
            project.editor.set("install", key, &new);
            *list = new;
        }
    }
}

/// The folders that get every skill: the manifest's, and then any more that this machine's agents need.
pub fn choose(project: &Project, detect: bool) -> Result<BTreeSet<SkillsFolder>> {
    let mut folders = fewest(project, &project.manifest.install.places())?;
    if detect {
        agents::cover(&detected(project), project.scope(), &mut folders);
    }
    folders.extend(folders.is_empty().then(|| default_root(project.scope())));
    writable(project, &folders)
}

/// The folders that get a skill which is only for `places`.
pub fn choose_for(project: &Project, places: &Places) -> Result<BTreeSet<SkillsFolder>> {
    writable(project, &fewest(project, places)?)
}

pub(super) fn fewest(project: &Project, places: &Places) -> Result<Vec<PathBuf>> {
    let named = places
        .agents
        .iter()
        .map(|id| agents::find(id))
        .collect::<Result<Vec<_>>>()?;
    let dirs = places
        .dirs
        .iter()
        .map(|dir| project.context.home.expand(dir));
    let mut folders = Vec::from_iter(dirs.map(|dir| project.root.join(dir)));
    agents::cover(&named, project.scope(), &mut folders);
    Ok(folders)
}

fn writable(project: &Project, folders: &[PathBuf]) -> Result<BTreeSet<SkillsFolder>> {
    if project.global {
        project.context.home.require_user()?;
    }
    folders
        .iter()
        .map(|folder| project.grants.require_writing(real_path(folder)))
        .collect()
}

/// The folders that a record from elsewhere may speak of: the manifest's, and those that agents read.
pub fn plausible(project: &Project) -> BTreeSet<PathBuf> {
    let scope = project.scope();
    let saved = project
        .dependencies_as_saved()
        .into_values()
        .map(|entry| entry.places);
    let installs = Vec::from_iter(
        every_place(project)
            .chain(saved)
            .chain([project.install_as_saved.places()]),
    );
    let dirs = installs.iter().flat_map(|install| &install.dirs);
    let named = installs.iter().flat_map(|install| &install.agents);
    let named = named
        .flat_map(|id| agents::find(id))
        .flat_map(|agent| agent.folders(scope));
    // A visible folder, such as `skills`, is likelier the project's own work.
    let is_hidden = |folder: &PathBuf| {
        (folder.strip_prefix(&project.root).ok())
            .is_none_or(|inside| inside.to_string_lossy().starts_with('.'))
    };
    let of_any_agent = AGENTS.iter().flat_map(|agent| agent.folders(scope));
    let of_any_agent = of_any_agent.filter(|folder| is_hidden(folder) && folder.exists());
    let all = dirs
        .map(|dir| project.root.join(project.context.home.expand(dir)))
        .chain(named);
    // The project may have made any of these a link, to a folder that is none of them.
    let unlinked = of_any_agent.filter(|folder| project.global || real_path(folder) == *folder);
    all.chain(unlinked)
        .map(|folder| real_path(&folder))
        .collect()
}

/// Every folder that `places` names or that its agents read, with links resolved.
pub fn named(project: &Project, places: &Places) -> Result<BTreeSet<PathBuf>> {
    let mut folders: BTreeSet<PathBuf> = places
        .dirs
        .iter()
        .map(|typed| typed_folder(project, typed))
        .collect();
    for id in &places.agents {
        folders.extend(
            agents::find(id)?
                .folders(project.scope())
                .iter()
                .map(|folder| real_path(folder)),
        );
    }
    Ok(folders)
}

/// `places` without the agents and folders that the user typed.
pub fn without(project: &Project, mut places: Places, typed: &Places) -> Result<Places> {
    let (folders, ids) = (
        named(project, typed)?,
        of_typed(
            project,
            &Places {
                dirs: Vec::new(),
                ..typed.clone()
            },
        )?
        .agents,
    );
    places
        .agents
        .retain(|id| !agents::find(id).is_ok_and(|agent| ids.iter().any(|id| id == agent.id)));
    places
        .dirs
        .retain(|dir| !folders.contains(&project.grants.resolve(dir)));
    Ok(places)
}

/// Takes the typed places out of `[install]`, and stops detecting their agents.
pub fn forget(project: &mut Project, typed: &Places) -> Result<()> {
    let staying = without(project, project.manifest.install.places(), typed)?;
    for id in &typed.agents {
        project
            .without_agents
            .insert(agents::find(id)?.id.to_owned());
    }
    store(project, staying);
    Ok(())
}

fn typed_folder(project: &Project, typed: &str) -> PathBuf {
    real_path(&std::path::absolute(project.context.home.expand(typed)).unwrap_or_default())
}

fn default_root(scope: Scope) -> PathBuf {
    scope.project.unwrap_or(scope.home).join(SHARED_FOLDER)
}
