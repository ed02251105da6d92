//! Asks the project's own git repository, if it is in one, about the files in a folder.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};

pub fn is_in_repository(folder: &Path) -> bool {
    folder.ancestors().any(|above| above.join(".git").exists())
}

/// The committed or staged files at or below `paths`, which are relative to `folder`.
pub fn tracked(folder: &Path, paths: &[String]) -> BTreeSet<String> {
    let mut arguments = vec!["--literal-pathspecs", "ls-files", "-z", "--"];
    arguments.extend(paths.iter().map(String::as_str));
    run(folder, &arguments, &[])
}

/// Those of `paths` that `git add` would pass over.
pub fn ignored(folder: &Path, paths: &[String]) -> BTreeSet<String> {
    run(folder, &["check-ignore", "-z", "--stdin"], paths)
}

/// Has git overlook, or notice again, changes to the committed files in the subfolder `name`.
pub fn overlook_changes(folder: &Path, name: &str, overlooks: bool) {
    let flag = if overlooks {
        "--skip-worktree"
    } else {
        "--no-skip-worktree"
    };
    let files = Vec::from_iter(tracked(folder, &[name.to_owned()]));
    if !files.is_empty() {
        run(folder, &["update-index", flag, "-z", "--stdin"], &files);
    }
}

/// A conflicted file as it was before the branches parted.
pub fn merge_base(folder: &Path, name: &str) -> Option<String> {
    run(folder, &["cat-file", "blob", &format!(":1:./{name}")], &[]).pop_first()
}

/// With no repository or no git, nothing is tracked or ignored.
fn run(folder: &Path, arguments: &[&str], input: &[String]) -> BTreeSet<String> {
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
    let output = is_in_repository(folder).then(run).and_then(Result::ok);
    let listing = output.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing)
        .split_terminator('\0')
        .map(str::to_owned)
        .collect()
}
