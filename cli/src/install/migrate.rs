//! Takes over the skills that the `skills` CLI or `apm` installed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::foreign_lock::{self, Entry};
use skillpkg_formats::lock::LockedSkill;
use skillpkg_formats::manifest::{GitRef, Source};
use skillpkg_formats::spec::Target;
use skillpkg_formats::{Error, FolderName, Result, SkillId, version};

use super::roots::{self, Places};
use crate::agents::AGENTS;
use crate::context::{Context, variable};
use crate::disk;
use crate::project::Project;
use crate::source::git::Commit;
use crate::source::{Sources, parse_spec};

#[derive(Default)]
pub struct Migration {
    pub lockfiles: Vec<PathBuf>,
    pub skills: BTreeMap<SkillId, LockedSkill>,
    /// Why each other skill stays with its old tool.
    pub left: Vec<Error>,
}

type Parser = fn(&[u8], &str) -> Result<Vec<Entry>>;

fn lockfiles(context: &Context, project: &Project) -> Vec<(PathBuf, Parser)> {
    let home = &context.home.user;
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
    for (file, parse) in lockfiles(sources.context, project) {
        let Some(bytes) = disk::read_if_present(&file)? else {
            continue;
        };
        for entry in parse(&bytes, &project.show(sources.context, &file))? {
            for name in &entry.skills {
                let Some(id) = FolderName::from_skill_name(name)
                    .map(|folder| SkillId::from(&folder))
                    .filter(|id| project.find(id.as_str()).is_none())
                else {
                    continue;
                };
                match locate(sources, project, &entry, &id) {
                    Ok((source, locked)) => {
                        project.set_dependency(&id, Some(source.into()));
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
    if !migration.skills.is_empty() {
        let places = places_in_use(sources.context, project, &migration.skills);
        // These come from the table of agents, not from the user, so they grant no reach.
        roots::record(sources.context, project, None, &places)?;
    }
    Ok(migration)
}

fn locate(
    sources: &Sources,
    project: &Project,
    entry: &Entry,
    id: &SkillId,
) -> Result<(Source, LockedSkill)> {
    if let Some(why) = &entry.unsupported {
        return Err(Error::new(
            "unsupported_source",
            why,
            "Install it from its git repository, or keep using the other tool for it.",
        ));
    }
    let reference = match (&entry.range, &entry.reference) {
        (Some((range, _)), _) => GitRef::Tags(range.parse()?),
        (None, Some(name)) => GitRef::Named(name.clone()),
        (None, None) => GitRef::Head,
    };
    let at = |reference: GitRef, url| Source::Git {
        url,
        path: entry.path.clone().unwrap_or_default(),
        reference,
    };
    let offers = match parse_spec(&entry.spec)?.target {
        Target::Git { url, .. } => sources.offers_in(&at(
            entry
                .commit
                .clone()
                .map_or(reference.clone(), GitRef::Named),
            url,
        )),
        Target::Path(path) => sources.offers_in(&Source::Path {
            path: sources.stored_path(&crate::disk::real_path(
                &project.root.join(sources.context.home.expand(&path)),
            )),
            published: None,
        }),
        Target::Registry { .. } => Err(Error::new(
            "unsupported_source",
            format!("`{}` is not a source", entry.spec),
            "Install it again with `skillpkg install`.",
        )),
        // Only what the user types is consent to read outside the project.
        Target::Archive(location) => sources.offers_in(&Source::Archive {
            location,
            path: String::new(),
        }),
        other => sources.offers(&other),
    }?;
    let mut source = match &offers.listed().collect::<Vec<_>>()[..] {
        // The folder may be called after the package rather than the skill.
        [only] if entry.skills.len() == 1 => only.source.clone(),
        _ => offers.select(&[id.to_string()])?.0.remove(0).source,
    };
    let mut commit = entry.commit.clone();
    if let Source::Git {
        url,
        path,
        reference: pinned,
    } = &mut source
    {
        *pinned = reference;
        if let (None, Some(content)) = (&commit, &entry.content) {
            let is_installed = |candidate: Commit| {
                candidate.tree_id(path) == Some(content)
                    || SkillFiles::select(Arc::new(candidate), path)
                        .and_then(|files| foreign_lock::computed_hash(&files))
                        .is_ok_and(|hash| hash == *content)
            };
            commit = sources.repository(url)?.find_commit(
                &sources.commit_of(url, pinned)?,
                path,
                is_installed,
            )?;
            if commit.is_none() {
                sources.context.ui.warn(format!(
                    "no recent commit has `{id}` as it was installed, \
                     so what differs from the newest counts as your edits"
                ));
            }
        }
    }
    let mut locked = sources
        .obtain_all(&[(id, &source, commit.as_deref())])
        .remove(0)?
        .locked;
    locked.version = entry
        .range
        .as_ref()
        .and_then(|(_, tag)| version::parse_lenient(tag).ok())
        .or(locked.version);
    Ok((source, locked))
}

/// The skills folders in which the other tool put these skills.
fn places_in_use(
    context: &Context,
    project: &Project,
    skills: &BTreeMap<SkillId, LockedSkill>,
) -> Places {
    let scope = roots::scope(context, project);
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
        let shown = project.show(context, &root);
        // A visible folder, such as `skills`, is likelier the project's own work than an install.
        let holds = |folder: PathBuf| {
            folder.is_symlink() || (folder.is_dir() && (project.global || shown.starts_with('.')))
        };
        if skills
            .values()
            .any(|skill| holds(root.join(skill.folder.as_str())))
        {
            let is_its_alone = AGENTS
                .iter()
                .filter(|other| other.folders(scope).first() == Some(&root))
                .count()
                == 1;
            match is_its_alone && agent.folders(scope).len() == 1 {
                true => places.agents.push(agent.id.to_owned()),
                false => places.dirs.push(root.to_string_lossy().into_owned()),
            }
        }
    }
    places
}
