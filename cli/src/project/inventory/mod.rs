//! What agents will find in their skills folders, whoever put it there.

mod shadows;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
pub use shadows::Shadow;
use skillpkg_formats::package::{Folder, SKILL_MD, Skill, read_document};
use skillpkg_formats::{Digest, Result, text};

use super::agents::{AGENTS, Agent, SHARED_FOLDER};
use super::{Edit, Record, Scope, Snapshot, agents};
use crate::base::real_path;
use crate::project::Project;

/// A folder with a `SKILL.md`, directly inside a skills folder.
pub struct Present {
    pub folder: PathBuf,
    /// Why agents cannot load it, if so.
    pub loaded: Result<Summary>,
    /// `None` if skillpkg does not manage it.
    pub edits: Option<Vec<Edit>>,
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
        let named = project
            .manifest
            .install
            .agents
            .iter()
            .map(|id| agents::find(id))
            .collect::<Result<Vec<_>>>()?;
        let agents = named
            .into_iter()
            .chain(agents::detect(scope))
            .chain(AGENTS.iter().filter(has_own_folder));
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
        let dirs = project
            .manifest
            .install
            .dirs
            .iter()
            .map(|dir| project.root.join(project.context.home.expand(dir)));
        let own = read_by_agents(scope)
            .filter(|root| project.global || is_hidden(root))
            .chain(dirs)
            .chain([shared])
            .chain(record.roots.keys().map(|root| root.to_path_buf()));
        let scan = |folders: BTreeSet<PathBuf>| -> BTreeMap<PathBuf, Vec<Present>> {
            let real: BTreeSet<PathBuf> = folders
                .iter()
                .filter(|folder| folder.is_dir())
                .map(|folder| real_path(folder))
                .collect();
            real.into_iter()
                .map(|root| (root.clone(), skills_in(&root, &record)))
                .collect()
        };
        let mut roots = scan(own.collect());
        roots.retain(|root, _| project.grants.may_read(root));
        let others = scan(
            read_by_agents(Scope {
                project: None,
                ..scope
            })
            .filter(|_| !project.global)
            .collect(),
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

fn skills_in(root: &Path, record: &Record) -> Vec<Present> {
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
        let found = installed.map(|installed| {
            let found = match installed.in_place {
                true => Snapshot::of_source(&folder).map(Some),
                false => Snapshot::take(&folder, Some((&installed.files, record.written))),
            };
            (found.ok().flatten().unwrap_or_default(), installed.tree())
        });
        let digest = found
            .as_ref()
            .and_then(|(found, _)| Some(found.tree.files.get(SKILL_MD)?.digest));
        Some(Present {
            loaded: summarize(&folder, &name, digest),
            edits: found.map(|(found, written)| found.edits(&written)),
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
