//! `skillpkg diff`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skillpkg_formats::files::{FileSource, Folder, SkillFiles, read_document};
use skillpkg_formats::lock::{LockedSkill, LockedSource};
use skillpkg_formats::manifest::{GitRef, Source};
use skillpkg_formats::tree::Tree;
use skillpkg_formats::{Error, Result, SkillId, diff, version};

use super::Scope;
use crate::context::Context;
use crate::install::{self, Record, Snapshot};
use crate::project::Project;
use crate::resolve;
use crate::source::Sources;
use crate::ui::Tone;

/// How long one file's shortest diff is looked for.
const SEARCH_TIME: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    /// The skill whose local edits to show [default: every edited one]
    name: Option<String>,
    /// Compare two versions, tags or commits instead; with one, the locked revision is the first
    #[arg(value_name = "VERSION", num_args = 0..=2)]
    revisions: Vec<String>,
    /// Show what `update` would change instead
    #[arg(long, conflicts_with = "revisions")]
    update: bool,
    /// Show what `update --latest` would change instead
    #[arg(long, conflicts_with = "revisions")]
    latest: bool,
    #[command(flatten)]
    scope: Scope,
}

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

pub fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let mut project = Project::open(context, arguments.scope.global)?;
    let sources = Sources::new(context, &project)?;
    let files = match (&arguments.name, &arguments.revisions[..]) {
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
                Side::of(label, &sources.files_of(&[(&id, &locked)])?[0])
            };
            compare(context, &side(first.first())?, &side(Some(last))?)
        }
        (name, _) => local_edits(&sources, &project, name.as_deref())?,
    };
    if files.is_empty() {
        context.ui.status("No differences");
        if arguments.update && !arguments.latest {
            context
                .ui
                .note("`--latest` also looks beyond the manifest's ranges");
        }
    }
    context.ui.report(json!({ "files": files }));
    Ok(())
}

/// Each skill that an update would change, against its locked revision or, if it is new, nothing.
fn pending_update(
    sources: &Sources,
    project: &Project,
    unlocked: &BTreeSet<SkillId>,
) -> Result<Vec<Value>> {
    let updated = resolve::after_update(sources, project, unlocked)?;
    let mut files = Vec::new();
    for (id, skill) in &updated.skills {
        let before = project.lock.as_ref().and_then(|lock| lock.skills.get(id));
        if before.is_some_and(|before| before.tree == skill.tree) {
            continue;
        }
        let side = |skill: &LockedSkill| {
            let label = format!("{id}@{}", skill.revision());
            Side::of(label, &sources.files_of(&[(id, skill)])?[0])
        };
        let new = side(skill)?;
        let nothing = || Side {
            label: id.to_string(),
            files: new.files.clone(),
            tree: Tree::default(),
        };
        let old = before.map(side).transpose()?.unwrap_or_else(nothing);
        files.extend(compare(sources.context, &old, &new));
    }
    Ok(files)
}

fn compare(context: &Context, old: &Side, new: &Side) -> Vec<Value> {
    let (before, after) = (&old.tree.files, &new.tree.files);
    let paths = BTreeSet::from_iter(before.keys().chain(after.keys()));
    let changed = paths
        .into_iter()
        .filter(|path| before.get(*path) != after.get(*path));
    changed.map(|path| show(context, path, old, new)).collect()
}

fn local_edits(sources: &Sources, project: &Project, name: Option<&str>) -> Result<Vec<Value>> {
    let (context, record) = (
        sources.context,
        Record::load(sources.context, project, &sources.reach)?,
    );
    let mut copies: Vec<_> = record
        .copies()
        .map(|(folder, installed)| {
            (
                folder,
                (&installed.id, &installed.skill),
                Some((&installed.files, record.written)),
            )
        })
        .collect();
    if copies.is_empty() {
        // A fresh clone has committed folders and no record.
        for root in install::roots::choose(context, project, &sources.reach, true)? {
            copies.extend(
                project
                    .lock
                    .iter()
                    .flat_map(|lock| &lock.skills)
                    .map(|named| (root.join(named.1.folder.as_str()), named, None)),
            );
        }
    }
    if let Some(name) = name {
        copies.retain(|(_, (id, skill), _)| id.as_str() == name || skill.folder.as_str() == name);
        if copies.is_empty() {
            project.require(name)?;
        }
    }
    let mut files = Vec::new();
    for (folder, (id, skill), known) in copies {
        let Some(found) =
            Snapshot::take(&folder, known)?.filter(|found| !found.is_exactly(skill.tree))
        else {
            continue;
        };
        let (original, tree) = install::as_installed(sources, &[(id, skill)])?.remove(0);
        let edits = found.edits(&tree);
        let old = Side {
            label: format!("{id}@{}", skill.revision()),
            files: original.source().clone(),
            tree,
        };
        let new = Side {
            label: project.show(context, &folder),
            files: Arc::new(Folder::unpacked(&folder)),
            tree: found.tree,
        };
        files.extend(
            edits
                .iter()
                .map(|edit| show(context, &edit.path, &old, &new)),
        );
    }
    Ok(files)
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
    let locked = match (revision, found.map(|(_, skill)| &skill.source)) {
        (None, _) => project.require(name)?.1.clone(),
        (Some(revision), Some(LockedSource::Direct(Source::Git { url, path, .. }))) => {
            let obtain = |reference| {
                let (url, path) = (url.clone(), path.clone());
                let source = Source::Git {
                    url,
                    path,
                    reference,
                };
                sources.obtain_all(&[(&id, &source, None)]).remove(0)
            };
            // `1.2.0` may be tagged `v1.2.0`.
            obtain(GitRef::Named(revision.to_owned()))
                .or_else(|error| obtain(GitRef::Tags(revision.parse().or(Err(error))?)))?
                .locked
        }
        (Some(_), Some(LockedSource::Direct(source))) => {
            return Err(Error::usage(
                format!("`{name}` comes from {source}, which has no versions"),
                "Leave them out to see your local edits.",
            ));
        }
        (Some(revision), _) => sources
            .index
            .releases(&[(id.package()?, version::parse_lenient(revision)?)])?[0]
            .locked()?,
    };
    Ok((id, locked))
}

/// Prints one file's unified diff, and gives its JSON object.
fn show(context: &Context, path: &str, old: &Side, new: &Side) -> Value {
    let text = |side: &Side| match side.tree.files.contains_key(path) {
        true => String::from_utf8(read_document(&*side.files, path).ok()?)
            .ok()
            .filter(|text| !text.contains('\0'))
            .map(|text| text.replace("\r\n", "\n")),
        false => Some(String::new()),
    };
    let (before, after) = (old.tree.files.get(path), new.tree.files.get(path));
    let (change, header) = match (before, after) {
        (None, _) => ("added", format!("--- /dev/null\n+++ {}/{path}", new.label)),
        (_, None) => (
            "deleted",
            format!("--- {}/{path}\n+++ /dev/null", old.label),
        ),
        _ => (
            "modified",
            format!("--- {}/{path}\n+++ {}/{path}", old.label, new.label),
        ),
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
    context.ui.result_in(&[(Tone::Strong, &header)]);
    for line in patch.lines() {
        let tone = match line.chars().next() {
            Some('+') => Tone::Good,
            Some('-') => Tone::Bad,
            Some('@') => Tone::Dim,
            _ => Tone::Plain,
        };
        context.ui.result_in(&[(tone, &line)]);
    }
    json!({ "path": path, "change": change, "from": old.label, "to": new.label, "patch": patch })
}
