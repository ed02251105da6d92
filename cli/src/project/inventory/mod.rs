//! What agents will find in their skills folders, whoever put it there.

mod alike;
mod judge;
mod shadows;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

pub use judge::Managed;
use rayon::prelude::*;
pub use shadows::Shadow;
use skillpkg_formats::package::{Folder, SKILL_MD, Skill, read_document};
use skillpkg_formats::project::Named;
use skillpkg_formats::{Digest, Result, text};

use super::agents::{AGENTS, Agent, SHARED_FOLDER};
use super::roots;
use super::{Record, Scope};
use crate::base::real_path;
use crate::project::Project;

/// A folder with a `SKILL.md`, directly inside a skills folder.
pub struct Present {
    pub folder: PathBuf,
    /// Why agents cannot load it, if so.
    pub loaded: Result<Summary>,
    /// `None` if skillpkg does not manage it.
    pub managed: Option<Managed>,
}

pub struct Summary {
    pub name: String,
    pub description: String,
    /// What its name and description cost in every conversation.
    pub tokens: usize,
    text: Digest,
}

pub struct Inventory<'a> {
    /// The manifest's agents, those detected, and those whose own folder is in use.
    pub agents: Vec<&'static Agent>,
    pub scope: Scope<'a>,
    pub record: Record,
    /// By skills folder, with links resolved. For a project, the user's folders are in `others`.
    pub roots: BTreeMap<PathBuf, Vec<Present>>,
    others: BTreeMap<PathBuf, Vec<Present>>,
}

impl<'a> Inventory<'a> {
    pub fn take(project: &'a Project) -> Result<Self> {
        let (scope, record) = (project.scope(), Record::load(project)?);
        let shared = scope.project.unwrap_or(scope.home).join(SHARED_FOLDER);
        let is_hidden = |folder: &Path| {
            folder
                .strip_prefix(&project.root)
                .is_ok_and(|inside| inside.to_string_lossy().starts_with('.'))
        };
        let has_own_folder = |agent: &&Agent| {
            agent.folders(scope).first().is_some_and(|own| {
                *own != shared && (project.global || is_hidden(own)) && own.is_dir()
            })
        };
        let named = roots::agents_in_use(project)?.into_values();
        let agents = named.chain(AGENTS.iter().filter(has_own_folder));
        let agents: Vec<&Agent> = agents
            .map(|agent| (agent.id, agent))
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .collect();

        let read_by_agents = |scope| {
            agents
                .iter()
                .flat_map(move |agent| agent.folders_by_precedence(scope))
        };
        let places = Vec::from_iter(roots::every_place(project));
        let dirs = places
            .iter()
            .flat_map(|places| roots::fewest(project, places).unwrap_or_default());
        let shared_by_all = roots::fewest(project, &roots::for_every_skill(project))?;
        let written = BTreeSet::from_iter(
            dirs.clone()
                .chain(shared_by_all)
                .map(|root| real_path(&root)),
        );
        let locked = BTreeMap::from_iter(
            project
                .locked()
                .map(|named| (named.1.folder.as_str(), named)),
        );
        let own = read_by_agents(scope)
            .filter(|root| project.global || is_hidden(root))
            .chain(dirs)
            .chain([shared])
            .chain(record.roots.keys().map(|root| root.to_path_buf()));
        let scan = |folders: BTreeSet<PathBuf>, locked| -> BTreeMap<PathBuf, Vec<Present>> {
            let real: BTreeSet<PathBuf> = folders
                .iter()
                .filter(|folder| folder.is_dir())
                .map(|folder| real_path(folder))
                .collect();
            real.into_iter()
                .map(|root| {
                    (
                        root.clone(),
                        skills_in(project, &root, &record, locked, written.contains(&root)),
                    )
                })
                .collect()
        };
        let mut roots = scan(own.collect(), &locked);
        let none = BTreeMap::new();
        roots.retain(|root, _| project.grants.may_read(root));
        let others = scan(
            read_by_agents(Scope {
                project: None,
                ..scope
            })
            .filter(|_| !project.global)
            .collect(),
            &none,
        );
        Ok(Self {
            agents,
            scope,
            record,
            roots,
            others,
        })
    }

    pub fn skills(&self) -> impl Iterator<Item = &Present> {
        self.roots.values().flatten()
    }

    /// For each skills folder, the ids of the agents in use that read it.
    pub fn readers(&self) -> BTreeMap<PathBuf, BTreeSet<&'static str>> {
        let mut readers: BTreeMap<PathBuf, BTreeSet<&str>> = BTreeMap::new();
        for agent in &self.agents {
            for root in agent.folders_by_precedence(self.scope) {
                readers
                    .entry(real_path(&root))
                    .or_default()
                    .insert(agent.id);
            }
        }
        readers
    }
}

/// In a folder that we do not write, a skill with a locked one's name is the user's own unless it is that skill.
fn skills_in(
    project: &Project,
    root: &Path,
    record: &Record,
    locked: &BTreeMap<&str, Named>,
    is_written: bool,
) -> Vec<Present> {
    let mut folders: Vec<PathBuf> = fs::read_dir(root)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    folders.sort();
    let recorded = record.roots.get(root);
    let look = |folder: PathBuf| {
        let name = folder.file_name()?.to_string_lossy();
        let installed = name.parse().ok().and_then(|folder| recorded?.get(&folder));
        let is_dangling = || folder.is_symlink() && !folder.exists();
        if installed.is_none() && !is_dangling() && !folder.join(SKILL_MD).is_file() {
            return None;
        }
        let recorded = installed.map(|entry| (&**entry, record.written));
        let managed = Managed::judge(project, &folder, recorded, locked.get(&*name).copied())
            .filter(|it| is_written || recorded.is_some() || it.edits.is_empty());
        let digest =
            (managed.as_ref()).and_then(|it| Some(it.found.tree.files.get(SKILL_MD)?.digest));
        Some(Present {
            loaded: summarize(&folder, &name, digest),
            managed,
            folder,
        })
    };
    folders.into_par_iter().filter_map(look).collect()
}

/// `digest` is that of its `SKILL.md`, if known.
fn summarize(folder: &Path, folder_name: &str, digest: Option<Digest>) -> Result<Summary> {
    let bytes = read_document(&Folder::unpacked(folder), SKILL_MD)?;
    let Skill {
        name, description, ..
    } = Skill::parse(text::decode(&bytes, SKILL_MD)?.to_owned(), folder_name)?;
    let tokens = text::estimated_tokens(&name) + text::estimated_tokens(&description);
    Ok(Summary {
        name,
        description,
        tokens,
        text: digest.unwrap_or_else(|| Digest::of(bytes)),
    })
}
