//! Takes over the skills that the `skills` CLI or `apm` installed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use skillpkg_formats::package::{Dependency, Places};
use skillpkg_formats::package::{GitRef, GitSource, SkillFiles, Source, TreeSource};
use skillpkg_formats::project::{LockedSkill, Origin, Target};
use skillpkg_formats::tools::foreign_lock;
use skillpkg_formats::tools::foreign_lock::ForeignEntry;
use skillpkg_formats::{Error, FolderName, Reason, Result, SkillId, version};

use super::roots;
use crate::base::{disk, variable};
use crate::client::Commit;
use crate::project::Project;
use crate::project::agents::AGENTS;
use crate::source::{Sources, parse_spec};

#[derive(Default)]
pub struct Migration {
    pub lockfiles: Vec<PathBuf>,
    pub skills: BTreeMap<SkillId, LockedSkill>,
    /// Why each other skill stays with its old tool.
    pub left: Vec<Error>,
}

type Parser = fn(&[u8], &str) -> Result<Vec<ForeignEntry>>;

fn lockfiles(project: &Project) -> Vec<(PathBuf, Parser)> {
    let home = &project.context.home.user;
    let state = variable("XDG_STATE_HOME").map_or(home.join(".agents"), |state| {
        PathBuf::from(state).join("skills")
    });
    match project.global {
        true => vec![
            (state.join(".skill-lock.json"), foreign_lock::parse_skills),
            (home.join(".apm/apm.lock.yaml"), foreign_lock::parse_apm),
        ],
        false => vec![
            (
                project.root.join("skills-lock.json"),
                foreign_lock::parse_skills,
            ),
            (project.root.join("apm.lock.yaml"), foreign_lock::parse_apm),
        ],
    }
}

/// Adds the other tools' skills to the manifest in memory, each at the revision that was installed.
pub fn migrate(sources: &Sources, project: &mut Project) -> Result<Migration> {
    let mut migration = Migration::default();
    for (file, parse) in lockfiles(project) {
        let Some(bytes) = disk::read_if_present(&file)? else {
            continue;
        };
        for entry in parse(&bytes, &project.show(&file))? {
            for name in &entry.skills {
                let Some(id) = FolderName::from_skill_name(name)
                    .map(|folder| SkillId::from(&folder))
                    .filter(|id| project.find(id.as_str()).is_none())
                else {
                    continue;
                };
                match locate(sources, project, &entry, &id) {
                    Ok((source, locked)) => {
                        project.set_dependency(&id, Some(Source::Tree(source).into()));
                        migration.skills.insert(id, locked);
                    }
                    Err(error) => migration
                        .left
                        .push(error.about(format!("`{id}` was not migrated"))),
                }
            }
        }
        migration.lockfiles.push(file);
    }
    let places = BTreeMap::from_iter(
        migration
            .skills
            .iter()
            .map(|(id, skill)| (id, places_in_use(project, skill))),
    );
    let mut all = Places::default();
    places
        .values()
        .for_each(|places| all.extend(places.clone()));
    // These come from the table of agents, not from the user, so they grant nothing.
    if !migration.skills.is_empty() {
        roots::record(project, all);
    }
    let count = |places: &Places| places.agents.len() + places.dirs.len();
    let all = project.manifest.install.places();
    for (id, places) in places
        .into_iter()
        .filter(|(_, own)| count(own) < count(&all))
    {
        let entry = project
            .entry_for(id)
            .map(|entry| Dependency { places, ..entry });
        project.set_dependency(id, entry);
    }
    Ok(migration)
}

fn locate(
    sources: &Sources,
    project: &Project,
    entry: &ForeignEntry,
    id: &SkillId,
) -> Result<(TreeSource, LockedSkill)> {
    if let Some(why) = &entry.unsupported {
        return Err(Reason::UnsupportedSource.error(
            why,
            "Install it from its git repository, or keep using the other tool for it.",
        ));
    }
    let reference = match (&entry.range, &entry.reference) {
        (Some((range, _)), _) => GitRef::Tags(range.parse()?),
        (None, Some(name)) => GitRef::Named(name.clone()),
        (None, None) => GitRef::Head,
    };
    let trees = &sources.trees;
    let offers = match parse_spec(&entry.spec)?.target {
        Target::Git { url, .. } => trees.offers_in(&TreeSource::Git(GitSource {
            url,
            path: entry.path.clone().unwrap_or_default(),
            reference: entry
                .commit
                .clone()
                .map_or(reference.clone(), GitRef::Named),
        })),
        Target::Path(path) => {
            let stored = project.grants.stored_path(&project.grants.resolve(&path));
            trees.offers_in(&TreeSource::of_folder(stored))
        }
        Target::Registry { .. } => Err(Reason::UnsupportedSource.error(
            format!("`{}` is not a source", entry.spec),
            "Install it again with `skillpkg install`.",
        )),
        // Only what the user types is consent to read outside the project.
        Target::Archive(address) => trees.offers_in(&TreeSource::of_archive(address)),
        other => trees.offers(&other),
    }?;
    let mut source = match &offers.listed().collect::<Vec<_>>()[..] {
        // The folder may be called after the package rather than the skill.
        [only] if entry.skills.len() == 1 => only.source.clone(),
        _ => offers.select(&[id.to_string()])?.0.remove(0).source,
    };
    let mut commit = entry.commit.clone();
    if let TreeSource::Git(git) = &mut source {
        git.reference = reference;
        let path = &git.path;
        if let (None, Some(content)) = (&commit, &entry.content) {
            let is_installed = |candidate: Commit| {
                candidate.tree_id(path) == Some(content)
                    || SkillFiles::select(Arc::new(candidate), path)
                        .is_ok_and(|files| foreign_lock::has_hash(&files, content))
            };
            let tip = trees.tip_of(git)?;
            commit = (trees.repository(&git.url)?).find_commit(&tip, path, is_installed)?;
            if commit.is_none() {
                sources.context.ui.warn(format!(
                    "no recent commit has `{id}` as it was installed, \
                     so what differs from the newest counts as your edits"
                ));
            }
        }
    }
    let mut locked = trees.obtain(id, &source, commit.as_deref())?.locked;
    if let (Origin::Unsigned { version, .. }, Some((_, tag))) = (&mut locked.origin, &entry.range) {
        *version = version::parse_lenient(tag).ok().or(version.take());
    }
    Ok((source, locked))
}

/// The skills folders in which the other tool put a skill.
fn places_in_use(project: &Project, skill: &LockedSkill) -> Places {
    let scope = project.scope();
    let (mut places, mut seen) = (Places::default(), BTreeSet::new());
    for agent in AGENTS.iter() {
        let Some(root) = agent
            .folders(scope)
            .into_iter()
            .next()
            .filter(|root| seen.insert(root.clone()))
        else {
            continue;
        };
        let shown = project.stored(&root);
        // A visible folder, such as `skills`, is likelier the project's own work than an install.
        let holds = |folder: PathBuf| {
            folder.is_symlink() || (folder.is_dir() && (project.global || shown.starts_with('.')))
        };
        if holds(root.join(skill.folder.as_str())) {
            let is_its_alone = AGENTS
                .iter()
                .filter(|other| other.folders(scope).first() == Some(&root))
                .count()
                == 1;
            match is_its_alone && agent.folders(scope).len() == 1 {
                true => places.agents.push(agent.id.to_owned()),
                false => places.dirs.push(project.stored(&disk::real_path(&root))),
            }
        }
    }
    places
}
