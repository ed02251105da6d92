use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use skillpkg_formats::files::{FileSource, Folder, SkillFiles, read_document};
use skillpkg_formats::lock::LockedSource;
use skillpkg_formats::manifest::{GitRef, Source};
use skillpkg_formats::tree::Tree;
use skillpkg_formats::{Error, Result, version};

use super::Scope;
use crate::context::Context;
use crate::install::{self, Record, Snapshot};
use crate::project::Project;
use crate::source::Sources;
use crate::ui::Tone;

#[derive(clap::Args)]
pub struct Arguments {
    /// The skill whose local edits to show [default: every edited one]
    name: Option<String>,
    /// Compare two versions, tags or commits instead; with one, the locked revision is the first
    #[arg(value_name = "VERSION", num_args = 0..=2)]
    revisions: Vec<String>,
    #[command(flatten)]
    scope: Scope,
}

/// One side of a comparison.
struct Side<'a> {
    label: String,
    files: Arc<dyn FileSource>,
    tree: &'a Tree,
}

pub fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let project = Project::open(context, arguments.scope.global)?;
    let sources = Sources::new(context, &project)?;
    let files = match (&arguments.name, &arguments.revisions[..]) {
        (Some(name), [.., last]) => {
            let first = arguments
                .revisions
                .first()
                .filter(|_| arguments.revisions.len() == 2)
                .map(String::as_str);
            let ((old, old_tree), (new, new_tree)) = (
                revision(&sources, &project, name, first)?,
                revision(&sources, &project, name, Some(last))?,
            );
            let paths: BTreeSet<&String> =
                old_tree.files.keys().chain(new_tree.files.keys()).collect();
            let changed = paths
                .into_iter()
                .filter(|path| old_tree.files.get(*path) != new_tree.files.get(*path));
            let old = Side {
                label: format!("{name}@{}", first.unwrap_or("locked")),
                files: old.source().clone(),
                tree: &old_tree,
            };
            let new = Side {
                label: format!("{name}@{last}"),
                files: new.source().clone(),
                tree: &new_tree,
            };
            changed
                .map(|path| show(context, path, &old, &new))
                .collect()
        }
        (name, _) => local_edits(&sources, &project, name.as_deref())?,
    };
    if files.is_empty() {
        context.ui.status("No differences");
    }
    context.ui.report(json!({ "files": files }));
    Ok(())
}

fn local_edits(sources: &Sources, project: &Project, name: Option<&str>) -> Result<Vec<Value>> {
    let (context, record) = (sources.context, Record::load(project, &sources.reach)?);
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
        let old = Side {
            label: format!("{id}@{}", skill.revision()),
            files: original.source().clone(),
            tree: &tree,
        };
        let new = Side {
            label: project.show(context, &folder),
            files: Arc::new(Folder::unpacked(&folder)),
            tree: &found.tree,
        };
        files.extend(
            found
                .edits(&tree)
                .iter()
                .map(|edit| show(context, &edit.path, &old, &new)),
        );
    }
    Ok(files)
}

/// The files of `name` at a version or git ref, or as locked.
fn revision(
    sources: &Sources,
    project: &Project,
    name: &str,
    revision: Option<&str>,
) -> Result<(SkillFiles, Tree)> {
    let found = project.find(name);
    let id = found.map_or_else(|| name.parse(), |(id, _)| Ok(id.clone()))?;
    let locked = match (revision, found.map(|(_, skill)| &skill.source)) {
        (None, _) => project.require(name)?.1.clone(),
        (Some(revision), Some(LockedSource::Direct(Source::Git { url, path, .. }))) => {
            let obtain = |reference| {
                sources
                    .obtain_all(&[(
                        &id,
                        &Source::Git {
                            url: url.clone(),
                            path: path.clone(),
                            reference,
                        },
                        None,
                    )])
                    .remove(0)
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
    let files = sources.files_of(&[(&id, &locked)])?.remove(0);
    Ok((files.clone(), files.tree()?))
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
        Some((before, after)) => diffy::create_patch(&before, &after)
            .to_string()
            .splitn(3, '\n')
            .nth(2)
            .unwrap_or_default()
            .to_owned(),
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
