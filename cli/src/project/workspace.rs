//! Finds the project that a command means, and those around and inside it.

use std::path::{Path, PathBuf};

use skillpkg_formats::package::{Manifest, SKILL_MD, manifest};
use skillpkg_formats::project::lock;
use skillpkg_formats::{IoContext, Reason, Result, text};

use crate::base::{Context, disk, words};

/// The folder of `--project`. Else the nearest with a manifest, up to the git repository's root; else that root; else here.
pub fn locate(context: &Context, global: bool) -> Result<PathBuf> {
    match (global, &context.flags.project) {
        (true, _) => Ok(context.home.data.join("global")),
        (false, Some(folder)) => folder.canonicalize().cannot("open", folder),
        (false, None) => {
            let here = std::env::current_dir()
                .and_then(|here| here.canonicalize())
                .cannot("open", ".")?;
            let is_root = |folder: &&Path| has_manifest(folder) || is_repository(context, folder);
            Ok(here.ancestors().find(is_root).unwrap_or(&here).to_owned())
        }
    }
}

/// An installed skill, as in `.agents/skills/x`, may bring a manifest of its own, but never a lock.
fn has_manifest(folder: &Path) -> bool {
    let mut above = folder
        .iter()
        .rev()
        .skip(1)
        .map(|name| name.to_string_lossy());
    let (parent, grandparent) = (
        above.next().unwrap_or_default(),
        above.next().unwrap_or_default(),
    );
    let is_installed = parent == ".skills" || (parent == "skills" && grandparent.starts_with('.'));
    folder.join(manifest::FILE).exists() && (!is_installed || folder.join(lock::FILE).exists())
}

/// A repository of dotfiles does not make the whole home folder one project.
fn is_repository(context: &Context, folder: &Path) -> bool {
    folder.join(".git").exists() && folder != context.home.user
}

/// The root of the git repository around a project, or else the project itself.
fn top<'p>(context: &Context, project: &'p Path) -> &'p Path {
    let mut folders = project.ancestors();
    folders
        .find(|folder| is_repository(context, folder))
        .unwrap_or(project)
}

/// The policy of each project from the repository's root down to this one, with its file.
pub(super) fn policies_above(
    context: &Context,
    project: &Path,
) -> Result<Vec<(String, toml::Table)>> {
    let top = top(context, project);
    let here = disk::real_path(".".as_ref());
    let above = project
        .ancestors()
        .skip(1)
        .take_while(|folder| folder.starts_with(top));
    let policy = |folder: &Path| {
        let (path, file) = (
            folder.join(manifest::FILE),
            words::relative(&folder.join(manifest::FILE), &here),
        );
        let bytes = disk::read_if_present(&path)?.unwrap_or_default();
        let manifest: Manifest = text::parse_toml(text::decode(&bytes, &file)?, &file)?;
        Ok((file, manifest.policy))
    };
    above
        .filter(|folder| has_manifest(folder))
        .map(policy)
        .collect()
}

/// Every project of the repository, outermost first. Hidden and ignored folders, other repositories
/// and skills are not looked into.
pub fn workspace(context: &Context) -> Result<Vec<PathBuf>> {
    let here = locate(context, false)?;
    let is_foreign =
        |folder: &Path| folder.join(".git").exists() || folder.ends_with("node_modules");
    let is_skill =
        |folder: &Path| folder.join(SKILL_MD).exists() && !folder.join(lock::FILE).exists();
    let mut walk = ignore::WalkBuilder::new(top(context, &here));
    walk.filter_entry(move |entry| {
        entry.file_type().is_some_and(|kind| kind.is_dir())
            && !is_foreign(entry.path())
            && !is_skill(entry.path())
    });
    // A root may have only a policy, and a package only its details.
    let has_skills = |folder: &Path| {
        let is_bare = || {
            std::fs::read_to_string(folder.join(manifest::FILE))
                .is_ok_and(|text| Manifest::parse(&text).is_ok_and(|it| it.dependencies.is_empty()))
        };
        has_manifest(folder) && (folder.join(lock::FILE).exists() || !is_bare())
    };
    let mut projects = Vec::new();
    for entry in walk.sort_by_file_path(Path::cmp).build() {
        match entry {
            Ok(entry) => projects.extend(has_skills(entry.path()).then(|| entry.into_path())),
            Err(error) => context
                .ui
                .warn(format!("a folder was not searched for projects: {error}")),
        }
    }
    if projects.is_empty() {
        let message = format!(
            "no `{}` in this repository asks for a skill",
            manifest::FILE
        );
        return Err(Reason::NoManifest.error(
            message,
            "Start a project with `skillpkg install SPEC --project DIR`.",
        ));
    }
    Ok(projects)
}
