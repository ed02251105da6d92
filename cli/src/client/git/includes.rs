//! The user's git settings under `includeIf "gitdir:…"`. Our cache is in no such folder, so git would pass them over.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::Path;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use crate::base::real_path;
use crate::project::git;

/// The files that the user's and the system's config include only because of where `project` is.
pub fn for_project(project: &Path) -> Vec<String> {
    static KNOWN: Mutex<BTreeMap<PathBuf, Vec<String>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().expect("no thread panics");
    let find = || {
        let settings = match git::is_in_repository(&real_path(project)) {
            true => list(project, true),
            false => Vec::new(),
        };
        if !settings
            .iter()
            .any(|(_, key)| key.starts_with("includeif."))
        {
            return Vec::new();
        }
        let mut seen = BTreeSet::from_iter(list(project, false).into_iter().map(|(file, _)| file));
        let files = settings.into_iter().map(|(file, _)| file);
        files.filter(|file| seen.insert(file.clone())).collect()
    };
    known.entry(project.to_owned()).or_insert_with(find).clone()
}

/// Each setting's file and key. The project's own are left out, since they may be a stranger's.
fn list(project: &Path, is_in_repository: bool) -> Vec<(String, String)> {
    let mut git = Command::new("git");
    git.args([
        "config",
        "--list",
        "--show-scope",
        "--show-origin",
        "--name-only",
        "-z",
    ]);
    git.current_dir(project)
        .stdin(Stdio::null())
        .env_remove("GIT_DIR");
    if !is_in_repository {
        git.env("GIT_DIR", "no-such-repository");
    }
    let listing = git.output().map(|output| output.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let fields = Vec::from_iter(listing.split('\0'));
    let own = fields
        .chunks_exact(3)
        .filter(|it| matches!(it[0], "global" | "system"));
    let setting = |it: &[&str]| Some((it[1].strip_prefix("file:")?.to_owned(), it[2].to_owned()));
    own.filter_map(setting)
        .filter(|(file, _)| Path::new(file).is_absolute())
        .collect()
}
