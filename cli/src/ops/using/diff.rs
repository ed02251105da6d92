//! `diff`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use skillpkg_formats::Error;
use skillpkg_formats::package::{
    FileSource, Folder, GitRef, GitSource, SkillFiles, Tree, TreeSource, read_document,
};
use skillpkg_formats::project::LockedSkill;
use skillpkg_formats::tools::diff;
use skillpkg_formats::{Reason, Result, SkillId, version};

use crate::base::Context;
use crate::ops::WhichProject;
use crate::project::{Change, Project};
use crate::project::{Inventory, Managed};
use crate::resolve::Resolution;
use crate::source::{Sources, as_installed};
use crate::{resolve, source};
#[derive(clap::Args)]
pub struct DiffRequest {
    /// The skill whose local edits to show [default: every edited one]
    name: Option<String>,
    /// Compare two versions, tags or commits instead; with one, the locked revision is the first
    #[arg(value_name = "VERSION", num_args = 0..=2)]
    revisions: Vec<String>,
    /// Show what `update` would change instead
    #[arg(long, conflicts_with = "revisions")]
    pub update: bool,
    /// Show what `update --latest` would change instead
    #[arg(long, conflicts_with = "revisions")]
    pub latest: bool,
    #[command(flatten)]
    scope: WhichProject,
}

#[derive(Serialize)]
pub struct FileDiff {
    pub path: String,
    pub change: Change,
    pub from: String,
    pub to: String,
    /// Unified hunks.
    pub patch: String,
}

/// How long one file's shortest diff is looked for.
const SEARCH_TIME: Duration = Duration::from_secs(1);

/// One side of a comparison.
struct Side {
    label: String,
    files: Arc<dyn FileSource>,
    tree: Tree,
}

impl Side {
    fn of(label: String, files: &SkillFiles) -> Result<Self> {
        Ok(Self {
            label,
            files: files.source().clone(),
            tree: files.tree()?,
        })
    }
}

/// Also gives what kept any skill from being compared.
pub fn diff(context: &Context, arguments: &DiffRequest) -> Result<(Vec<FileDiff>, Vec<Error>)> {
    let mut project = Project::open(context, arguments.scope.global)?;
    let sources = Sources::new(&project)?;
    Ok(match (&arguments.name, &arguments.revisions[..]) {
        _ if arguments.update || arguments.latest => {
            let unlocked = project.chosen(arguments.name.as_slice())?;
            if arguments.latest {
                resolve::widen_to_latest(&sources, &mut project, &unlocked)?;
            }
            pending_update(&sources, &project, &unlocked)?
        }
        (Some(name), [first @ .., last]) => {
            let side = |typed: Option<&String>| {
                let (id, locked) = revision(&sources, &project, name, typed.map(String::as_str))?;
                let label = format!("{name}@{}", typed.map_or("locked", String::as_str));
                Side::of(label, &source::files_of(&sources, &[(&id, &locked)])?[0])
            };
            (
                compare(&side(first.first())?, &side(Some(last))?),
                Vec::new(),
            )
        }
        (name, _) => local_edits(&sources, &project, name.as_deref())?,
    })
}

/// Each skill that an update would change, against its locked revision or, if it is new, nothing.
fn pending_update(
    sources: &Sources,
    project: &Project,
    unlocked: &BTreeSet<SkillId>,
) -> Result<(Vec<FileDiff>, Vec<Error>)> {
    let Resolution {
        lock: updated,
        mut failures,
        ..
    } = resolve::after_update(sources, project, unlocked)?;
    let mut files = Vec::new();
    for (id, skill) in &updated.skills {
        let before = project.lock.as_ref().and_then(|lock| lock.skills.get(id));
        if before.is_some_and(|before| before.tree == skill.tree) {
            continue;
        }
        let side = |skill: &LockedSkill| {
            let label = format!("{id}@{}", skill.revision());
            Side::of(label, &source::files_of(sources, &[(id, skill)])?[0])
        };
        let sides = side(skill).and_then(|new| {
            let nothing = || Side {
                label: id.to_string(),
                files: new.files.clone(),
                tree: Tree::default(),
            };
            Ok((before.map(side).transpose()?.unwrap_or_else(nothing), new))
        });
        match sides {
            Ok((old, new)) => files.extend(compare(&old, &new)),
            Err(error) if error.is_of_one_source() => failures.push(error),
            Err(error) => return Err(error),
        }
    }
    Ok((files, failures))
}

fn compare(old: &Side, new: &Side) -> Vec<FileDiff> {
    let (before, after) = (&old.tree.files, &new.tree.files);
    let paths = BTreeSet::from_iter(before.keys().chain(after.keys()));
    let changed = paths
        .into_iter()
        .filter(|path| before.get(*path) != after.get(*path));
    changed.map(|path| compare_file(path, old, new)).collect()
}

fn local_edits(
    sources: &Sources,
    project: &Project,
    name: Option<&str>,
) -> Result<(Vec<FileDiff>, Vec<Error>)> {
    let inventory = Inventory::take(project)?;
    let mut copies = Vec::from_iter(inventory.skills().filter_map(|it| it.managed.as_ref()));
    if let Some(name) = name {
        copies.retain(|it| it.id.as_str() == name || it.skill.folder.as_str() == name);
        if copies.is_empty() {
            project.require(name)?;
        }
    }
    copies.retain(|it| it.is_unchecked || !it.edits.is_empty());
    let (mut files, mut failures) = (Vec::new(), Vec::new());
    for Managed {
        id, skill, found, ..
    } in copies
    {
        let (original, tree) = match as_installed(sources, &[(id, skill)]) {
            Err(error) if error.is_of_one_source() => {
                failures.push(error);
                continue;
            }
            originals => originals?.remove(0),
        };
        let closer = found.including(&tree)?;
        let (found, edits) = (closer.as_ref().unwrap_or(found), found.edits(&tree));
        let old = Side {
            label: format!("{id}@{}", skill.revision()),
            files: original.source().clone(),
            tree,
        };
        let new = Side {
            label: project.stored(&found.folder),
            files: Arc::new(Folder::unpacked(&found.folder)),
            tree: found.tree.clone(),
        };
        files.extend(
            edits
                .iter()
                .map(|edit| compare_file(&edit.path, &old, &new)),
        );
    }
    Ok((files, failures))
}

/// `name` at a version or git ref, or as locked.
fn revision(
    sources: &Sources,
    project: &Project,
    name: &str,
    revision: Option<&str>,
) -> Result<(SkillId, LockedSkill)> {
    let found = project.find(name);
    let id = found.map_or_else(|| name.parse(), |(id, _)| Ok(id.clone()))?;
    let locked = match (revision, found.and_then(|(_, skill)| skill.source())) {
        (None, _) => project.require(name)?.1.clone(),
        (Some(revision), None) => (sources
            .releases
            .release(&id, &version::parse_lenient(revision)?)?)
        .locked()?,
        (Some(revision), Some(source)) => {
            let git = source.git().ok_or_else(|| {
                Reason::Usage.error(
                    format!("`{name}` comes from {source}, which has no versions"),
                    "Leave them out to see your local edits.",
                )
            })?;
            let obtain = |reference| {
                let source = TreeSource::Git(GitSource {
                    reference,
                    ..git.clone()
                });
                sources.trees.obtain(&id, &source, None)
            };
            // `1.2.0` may be tagged `v1.2.0`.
            obtain(GitRef::Named(revision.to_owned()))
                .or_else(|error| obtain(GitRef::Tags(revision.parse().or(Err(error))?)))?
                .locked
        }
    };
    Ok((id, locked))
}

fn compare_file(path: &str, old: &Side, new: &Side) -> FileDiff {
    let text = |side: &Side| match side.tree.files.contains_key(path) {
        true => String::from_utf8(read_document(&*side.files, path).ok()?)
            .ok()
            .filter(|text| !text.contains('\0'))
            .map(|text| text.replace("\r\n", "\n")),
        false => Some(String::new()),
    };
    let (before, after) = (old.tree.files.get(path), new.tree.files.get(path));
    let change = match (before, after) {
        (None, _) => Change::Added,
        (_, None) => Change::Deleted,
        _ => Change::Modified,
    };
    let mut patch = match text(old).zip(text(new)) {
        Some((before, after)) => diff::hunks(&before, &after, Instant::now() + SEARCH_TIME),
        None => "binary or very large content differs\n".to_owned(),
    };
    if let Some((before, after)) = before
        .zip(after)
        .filter(|(before, after)| before.executable != after.executable)
    {
        patch.push_str(&format!(
            "executable: {} -> {}\n",
            before.executable, after.executable
        ));
    }
    FileDiff {
        path: path.to_owned(),
        change,
        from: old.label.clone(),
        to: new.label.clone(),
        patch,
    }
}
