//! Chooses the skills folders that an install writes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use skillpkg_formats::package::manifest::InstallTable;
use skillpkg_formats::{Reason, Result};

use super::agents::{AGENTS, Agent, SHARED_FOLDER};
use super::{Scope, SkillsFolder, agents};
use crate::base::real_path;
use crate::project::Project;

#[derive(clap::Args, Clone, Default)]
pub struct Places {
    /// Install for this agent; repeat it, or separate ids with commas [default: those in use]
    #[arg(short, long = "agent", value_name = "ID", value_delimiter = ',')]
    pub agents: Vec<String>,
    /// Install into any other skills folder
    #[arg(long = "dir", value_name = "PATH")]
    pub dirs: Vec<String>,
}

impl Places {
    pub fn is_empty(&self) -> bool {
        self.agents.is_empty() && self.dirs.is_empty()
    }
}

/// Adds `places` to the manifest, and grants them if the user typed them.
/// A manifest that names no place yet gets those in use on this machine.
pub fn record(project: &mut Project, places: &Places, are_typed: bool) -> Result<()> {
    let (scope, mut install) = (project.scope(), project.manifest.install.clone());
    for id in &places.agents {
        let agent = agents::find(id)?;
        if agent.folders(scope).is_empty() {
            return Err(Reason::Usage.error(
                format!("{} has no skills folder for a user", agent.name),
                "Leave out `-g`.",
            ));
        }
        install.agents.push(agent.id.to_owned());
    }
    for typed in &places.dirs {
        let path = typed_folder(project, typed);
        if are_typed {
            project.grants.grant_writing(&path);
        }
        install.dirs.push(project.show(&path));
    }
    if install.agents.is_empty() && install.dirs.is_empty() {
        install.agents = agents::detect(scope)
            .iter()
            .map(|agent| agent.id.to_owned())
            .collect();
        install.dirs.extend(
            install
                .agents
                .is_empty()
                .then(|| project.show(&default_root(scope))),
        );
    }
    store(project, install);
    Ok(())
}

fn store(project: &mut Project, mut install: InstallTable) {
    let lists = [
        (
            "agents",
            &mut install.agents,
            &project.manifest.install.agents,
        ),
        ("dirs", &mut install.dirs, &project.manifest.install.dirs),
    ];
    for (key, list, before) in lists {
        let mut seen = BTreeSet::new();
        list.retain(|item| seen.insert(item.clone()));
        if list != before {
            project.editor.set("install", key, &*list);
        }
    }
    project.manifest.install = install;
}

/// The manifest's folders, and then any more that this machine's agents need, with links resolved.
pub fn choose(project: &Project, detect: bool) -> Result<BTreeSet<SkillsFolder>> {
    let (scope, install) = (project.scope(), &project.manifest.install);
    let named: Vec<&Agent> = install
        .agents
        .iter()
        .map(|id| agents::find(id))
        .collect::<Result<_>>()?;
    let mut folders: Vec<PathBuf> = install
        .dirs
        .iter()
        .map(|dir| project.root.join(project.context.home.expand(dir)))
        .collect();
    agents::cover(&named, scope, &mut folders);
    if detect {
        agents::cover(&agents::detect(scope), scope, &mut folders);
    }
    folders.extend(folders.is_empty().then(|| default_root(scope)));
    let checked = |folder: &PathBuf| project.grants.require_writing(real_path(folder));
    folders.iter().map(checked).collect()
}

/// The folders that a record from elsewhere may speak of: the manifest's, and those that agents read.
pub fn plausible(project: &Project) -> BTreeSet<PathBuf> {
    let (scope, installs) = (
        project.scope(),
        [&project.manifest.install, &project.install_as_saved],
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

/// Takes `places` out of the manifest.
pub fn forget(project: &mut Project, places: &Places) -> Result<()> {
    let (folders, mut install) = (named(project, places)?, project.manifest.install.clone());
    let ids = places
        .agents
        .iter()
        .map(|id| Ok(agents::find(id)?.id))
        .collect::<Result<Vec<_>>>()?;
    install
        .agents
        .retain(|id| !agents::find(id).is_ok_and(|agent| ids.contains(&agent.id)));
    install
        .dirs
        .retain(|dir| !folders.contains(&project.grants.resolve(dir)));
    store(project, install);
    Ok(())
}

fn typed_folder(project: &Project, typed: &str) -> PathBuf {
    real_path(&std::path::absolute(project.context.home.expand(typed)).unwrap_or_default())
}

fn default_root(scope: Scope) -> PathBuf {
    scope.project.unwrap_or(scope.home).join(SHARED_FOLDER)
}
