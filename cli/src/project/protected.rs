//! The folders that no consent opens to a project.

use std::path::Path;

use skillpkg_formats::{Reason, Result};

use crate::base::Home;

/// Holds a project's install record and backups, and keeps itself out of git.
pub const STATE: &str = ".skillpkg";

/// Refuses a path in git's own folder or in skillpkg's. Both paths have their links resolved.
pub fn check_unprotected(path: &Path, project: &Path, home: &Home) -> Result<()> {
    let is_own = |folder: &Path| {
        let mut own = [&home.data, &home.cache].into_iter();
        has_name(folder, &[STATE])
            || (own.any(|own| own == folder) && !home.user.starts_with(folder))
    };
    // A project may itself lie in one, as a worktree does in a bare repository.
    let is_above_project = |folder: &Path| path.starts_with(project) && project.starts_with(folder);
    for folder in path
        .ancestors()
        .take_while(|folder| !is_above_project(folder))
    {
        let whose = match (is_git_folder(folder), is_own(folder)) {
            (true, _) => "a git repository's",
            (_, true) => "skillpkg's",
            _ => continue,
        };
        let message = format!("`{}` is inside {whose} own folder", path.display());
        return Err(Reason::UnsafePath.error(message, "Choose another folder."));
    }
    Ok(())
}

fn is_git_folder(folder: &Path) -> bool {
    // The second is its short name on Windows.
    has_name(folder, &[".git", "git~1"])
        || ["HEAD", "objects", "refs"]
            .iter()
            .all(|part| folder.join(part).exists())
}

/// As Windows compares names.
fn has_name(folder: &Path, names: &[&str]) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    (names.iter()).any(|known| {
        name.trim_end_matches(['.', ' '])
            .eq_ignore_ascii_case(known)
    })
}
