//! Asks the project's own git repository, if it is in one, about the files in a folder.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Output;
use std::process::{Command, Stdio};

pub fn is_in_repository(folder: &Path) -> bool {
    folder.ancestors().any(|above| above.join(".git").exists())
}

/// The committed or staged files at or below `name` in `folder`. `None` if git fails.
pub fn tracked(folder: &Path, name: &str) -> Option<BTreeSet<String>> {
    run(
        folder,
        &["--literal-pathspecs", "ls-files", "-z", "--", name],
        &[],
    )
}

pub fn is_committed(folder: &Path, name: &str) -> bool {
    tracked(folder, name).is_some_and(|files| !files.is_empty())
}

/// Those of `paths` that `git add` would pass over.
pub fn ignored(folder: &Path, paths: &[String]) -> BTreeSet<String> {
    run(folder, &["check-ignore", "-z", "--stdin"], paths).unwrap_or_default()
}

/// Has git overlook, or notice again, changes to the committed files at or below `name`.
pub fn overlook_changes(folder: &Path, name: &str, overlooks: bool) {
    let flag = if overlooks {
        "--skip-worktree"
    } else {
        "--no-skip-worktree"
    };
    let files = Vec::from_iter(tracked(folder, name).unwrap_or_default());
    if !files.is_empty() {
        run(folder, &["update-index", flag, "-z", "--stdin"], &files);
    }
}

/// A conflicted file as it was before the branches parted (stage 1), as ours (2) or as theirs (3).
pub fn unmerged(folder: &Path, name: &str, stage: u8) -> Option<String> {
    run(
        folder,
        &["cat-file", "blob", &format!(":{stage}:./{name}")],
        &[],
    )?
    .pop_first()
}

/// With no repository, nothing is tracked or ignored.
fn run(folder: &Path, arguments: &[&str], input: &[String]) -> Option<BTreeSet<String>> {
    if !is_in_repository(folder) {
        return Some(BTreeSet::new());
    }
    let run = || {
        let mut git = Command::new("git");
        // A repository's own config must not make us run a program.
        git.args([
            "-c",
            "core.fsmonitor=false",
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "safe.bareRepository=explicit",
        ]);
        git.args(arguments).current_dir(folder).stdin(Stdio::null());
        for name in [
            "GIT_DIR",
            "GIT_WORK_TREE",
            "GIT_INDEX_FILE",
            "GIT_LITERAL_PATHSPECS",
        ] {
            git.env_remove(name);
        }
        if !input.is_empty() {
            let mut file = tempfile::tempfile()?;
            file.write_all((input.join("\0") + "\0").as_bytes())?;
            file.rewind()?;
            git.stdin(file);
        }
        git.output()
    };
    let output: Output = run().ok().filter(|output| output.status.success())?;
    let listing = String::from_utf8_lossy(&output.stdout);
    Some(listing.split_terminator('\0').map(str::to_owned).collect())
}
