//! Paths as a user types them, as a manifest stores them, and as one skill names another.

use std::path::{Component, Path, PathBuf};

use skillpkg_formats::manifest::{Location, Source};
use skillpkg_formats::{Error, IoContext, Result, path};

use crate::source::Sources;

impl Sources<'_> {
    /// A skill's paths are relative to itself, and only a local skill may name this machine's files.
    pub(super) fn seen_from_project(&self, parent: &Source, dependency: Source) -> Result<Source> {
        let is_local = |source: &Source| match source {
            Source::Git { url, .. } => url.is_file(),
            Source::Path { .. }
            | Source::Archive {
                location: Location::File(_),
                ..
            } => true,
            _ => false,
        };
        let seen = match (&dependency, parent) {
            (Source::Path { path, .. }, _) => rebase(parent, path),
            (
                Source::Archive {
                    location: Location::File(file),
                    path,
                },
                Source::Path { path: base, .. },
            ) => Some(Source::Archive {
                location: Location::File(join_paths(base, file)),
                path: path.clone(),
            }),
            _ => (is_local(parent) || !is_local(&dependency)).then(|| dependency.clone()),
        };
        seen.ok_or_else(|| {
            let message = format!("it depends on `{dependency}`, which is outside its own source");
            Error::new(
                "unsafe_dependency",
                message,
                "Its author must depend on a package, a URL or a folder of the same repository.",
            )
        })
    }

    /// A path that the manifest or lock names, once the user allows it to be read.
    pub(in crate::source) fn local_path(&self, path: &str) -> Result<PathBuf> {
        let resolved = self
            .root
            .join(self.context.home.expand(path))
            .canonicalize()
            .cannot("open", path)?;
        self.index.gate.check_source(&resolved.to_string_lossy())?;
        self.reach.require_reading(&resolved)?;
        Ok(resolved)
    }

    /// A path that the user typed, as the manifest stores it: relative to the project, with `/`.
    pub fn typed_path(&self, typed: &str) -> Result<String> {
        let path = self
            .context
            .home
            .expand(typed)
            .canonicalize()
            .cannot("open", typed)?;
        let is_skill_md = path.is_file()
            && path
                .file_name()
                .is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
        let path = if is_skill_md {
            path.parent().unwrap_or(&path)
        } else {
            &path
        };
        if !self.reach.may_read(path) {
            self.reach.grant_reading(path);
        }
        Ok(self.stored_path(path))
    }

    pub fn stored_path(&self, path: &Path) -> String {
        let shared = self
            .root
            .ancestors()
            .enumerate()
            .find_map(|(up, base)| Some((up, path.strip_prefix(base).ok()?)));
        let stored = match shared.filter(|_| !self.global) {
            Some((up, rest)) => std::iter::repeat_n("..", up)
                .collect::<PathBuf>()
                .join(rest),
            None => path.to_owned(),
        };
        join_paths("", &stored.to_string_lossy())
    }
}

/// The source of what lies at `relative` from the skill in `source`, if that is in the same source.
pub fn rebase(source: &Source, relative: &str) -> Option<Source> {
    let mut rebased = source.clone();
    match &mut rebased {
        Source::Path { path, published } => {
            (*path, *published) = (join_paths(path, relative), None)
        }
        Source::Git { path, .. } | Source::Archive { path, .. } => {
            *path = path::resolve(path, relative)?
        }
        Source::Registry { .. } | Source::Site { .. } => return None,
    }
    Some(rebased)
}

/// Joins local paths without touching the disk, so that one place has one spelling.
fn join_paths(base: &str, relative: &str) -> String {
    let mut joined = PathBuf::new();
    for component in Path::new(base).join(relative).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if joined.file_name().is_some() => drop(joined.pop()),
            other => joined.push(other),
        }
    }
    match joined.to_string_lossy() {
        text if text.is_empty() => ".".to_owned(),
        text => text.replace(std::path::MAIN_SEPARATOR, "/"),
    }
}
