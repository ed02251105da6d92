//! Tells the files that a skill makes as it runs from a user's edits.

use std::path::Path;
use std::path::PathBuf;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use skillpkg_formats::package::SKILL_MD;
use skillpkg_formats::package::files::is_always_left_out;
use skillpkg_formats::path;

const IGNORE_FILES: [&str; 2] = [".gitignore", ".skillignore"];
/// Ends the `.gitignore` of a licensed skill. It is ours, and says nothing of what the skill writes.
pub const LICENSED_RULES: &str =
    "# A licensed skill, installed by skillpkg. It is not yours to commit or publish.\n*\n";

/// The ignore files at the top of an installed skill. A change to one of them is always an edit.
pub struct RunTimeRules {
    folder: PathBuf,
    listed: Gitignore,
}

impl RunTimeRules {
    pub fn of(folder: &Path) -> Self {
        let mut rules = GitignoreBuilder::new("");
        let files = IGNORE_FILES.map(|name| folder.join(name));
        let is_small = |file: &std::fs::Metadata| file.is_file() && file.len() < 1 << 20;
        for file in files
            .iter()
            .filter(|file| file.symlink_metadata().is_ok_and(|it| is_small(&it)))
        {
            let bytes = std::fs::read(file).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let own = text
                .trim_start_matches('\u{feff}')
                .trim_end_matches(LICENSED_RULES);
            own.lines()
                .for_each(|line| drop(rules.add_line(None, line)));
        }
        Self {
            folder: folder.to_owned(),
            listed: rules.build().unwrap_or_else(|_| Gitignore::empty()),
        }
    }

    pub fn cover(&self, path: &str, is_folder: bool) -> bool {
        let is_listed = || {
            self.listed
                .matched_path_or_any_parents(path, is_folder)
                .is_ignore()
        };
        let is_of_a_tool = is_folder
            && (can_be_regenerated(&self.folder.join(path)) || path::file_name(path) == ".cache");
        is_always_left_out(path::file_name(path))
            || is_of_a_tool
            || (path != SKILL_MD && !IGNORE_FILES.contains(&path) && is_listed())
    }
}

/// Whether a package manager or a tool makes it again, so that it needs no backup.
pub fn can_be_regenerated(path: &Path) -> bool {
    let names = [
        "node_modules",
        ".venv",
        ".pytest_cache",
        ".mypy_cache",
        ".ruff_cache",
    ];
    names.iter().any(|name| path.ends_with(name))
        || (path.ends_with("venv") && path.join("pyvenv.cfg").exists())
}
