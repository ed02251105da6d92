//! Commits of git repositories.

use std::sync::Arc;

use skillpkg_formats::package::{FileKind, GitRef, GitSource, SkillFiles};
use skillpkg_formats::{Remote, Result, SkillId, Version, path};

use super::{Opened, TreeReader};
use crate::base::Ui;
use crate::source::Trees;

impl TreeReader for GitSource {
    fn open(&self, trees: &Trees, commit: Option<&str>) -> Result<(Opened, String)> {
        let reference = commit.map_or(self.reference.clone(), |id| GitRef::Named(id.to_owned()));
        let key = |reference: &GitRef| format!("{} {reference:?}", self.url);
        let opened = trees.opened.get(&key(&reference), || {
            let (commit, version) = trees.repository(&self.url)?.open(&reference)?;
            let (id, files) = (commit.id.clone(), Arc::new(commit));
            let at = |version| Opened::Files {
                files: files.clone(),
                commit: Some(id.clone()),
                version,
            };
            // Asking for the same commit by its id then needs no fetch.
            trees
                .opened
                .get(&key(&GitRef::Named(id.clone())), || Ok(at(None)))?;
            Ok(at(version))
        })?;
        Ok((opened, self.path.clone()))
    }

    fn versions(&self, trees: &Trees) -> Result<Vec<(String, Version)>> {
        trees.repository(&self.url)?.versions()
    }
}

/// Splits `feature/x/skills/a` after the longest ref that the remote has.
pub fn split_tree_url<'t>(
    trees: &Trees,
    url: &Remote,
    rest: &'t str,
) -> Result<(&'t str, &'t str)> {
    let Some((first, after)) = rest.split_once('/') else {
        return Ok((rest, ""));
    };
    let refs = trees.repository(url)?.refs(&["--heads", "--tags"])?;
    let leads = |name: &&String| {
        rest.strip_prefix(name.as_str())
            .is_some_and(|tail| tail.is_empty() || tail.starts_with('/'))
    };
    Ok(match refs.iter().filter(leads).map(String::len).max() {
        Some(length) => (&rest[..length], rest[length..].trim_start_matches('/')),
        None => (first, after),
    })
}

pub fn name_submodules(ui: &Ui, id: &SkillId, files: &SkillFiles) {
    for left in &files.left_out {
        let place = path::join(&files.folder, &left.path);
        if let Some((_, FileKind::Submodule)) = files.source().follow(&place) {
            ui.warn(format!(
                    "`{id}` comes without its git submodule `{}`; to have it, install from a clone made with `--recurse-submodules`",
                    left.path
                ));
        }
    }
}
