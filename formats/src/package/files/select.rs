//! Decides which of a folder's files belong to the skill.

use std::io::{self, Read};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{FileKind, FileSource, LeftOut, SelectedFile, SkillFiles, read_document};
use crate::package::card::{Card, is_card_file};
use crate::package::{SKILL_MD, manifest};
use crate::path::{self, PathSet};
use crate::{Error, IoContext, Reason, Result, limits};

const GITIGNORE: &str = ".gitignore";
const SKILLIGNORE: &str = ".skillignore";
/// The comment, and so the last bytes, of a zip from `export`.
pub const EXPORT_MARK: &str = "Exported by skillpkg";

/// Files that systems and interpreters scatter, and that nobody misses.
pub fn is_litter(name: &str) -> bool {
    matches!(name, "__pycache__" | ".DS_Store" | "Thumbs.db" | "__MACOSX")
}

/// Names that never ship, whatever the ignore files say.
pub fn is_always_left_out(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let is_sample = |kind| matches!(kind, "example" | "sample" | "template" | "dist");
    is_litter(name)
        || matches!(
            &*lower,
            ".git" | "node_modules" | ".venv" | ".env" | ".skillpkg"
        )
        || (lower.starts_with(".env.") && !lower.split('.').any(is_sample))
}

/// Whether a path in a skill is an agent's hidden skills folder, which is left out if skillpkg wrote it.
pub fn is_installed_skills_folder(path: &str) -> bool {
    path.starts_with('.') && path.ends_with("skills")
}

impl SkillFiles {
    /// Selects the files of the skill at `place`: a folder, or a card, which brings only its script.
    pub fn select(source: Arc<dyn FileSource>, place: &str) -> Result<Self> {
        let is_card = is_card_file(path::file_name(place))
            && source
                .follow(place)
                .is_some_and(|(_, kind)| kind != FileKind::Folder);
        let folder = if is_card { path::parent(place) } else { place };
        let mut selector = Selector {
            skill: Self {
                source,
                folder: folder.to_owned(),
                files: Vec::new(),
                left_out: Vec::new(),
                faults: Vec::new(),
            },
            rules: Vec::new(),
            paths: PathSet::default(),
            open_folders: Vec::new(),
            folders_seen: 0,
        };
        if is_card {
            selector.add_card(path::file_name(place))?;
        } else {
            selector.inherit_rules();
            selector.walk("", folder)?;
        }
        let mut skill = selector.skill;
        skill.files.sort_by(|a, b| a.path.cmp(&b.path));
        skill.left_out.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(skill)
    }
}

struct Selector {
    skill: SkillFiles,
    /// The ignore files in force, outermost first, each with its name.
    rules: Vec<(&'static str, Gitignore)>,
    paths: PathSet,
    /// The folders being walked, so that a link back into one is seen.
    open_folders: Vec<String>,
    folders_seen: usize,
}

impl Selector {
    fn add_card(&mut self, name: &str) -> Result<()> {
        let folder = self.skill.folder.clone();
        // Adding a file as a link finds its kind, and holds it to the same rules.
        self.add(name.to_owned(), path::join(&folder, name), FileKind::Link)?;
        let card = self
            .skill
            .read_text(name)
            .ok()
            .flatten()
            .and_then(|text| Card::parse(&text, name).ok());
        let script = card
            .and_then(|card| card.script_path())
            .map(|script| (path::join(&folder, &script), script));
        match script.filter(|(origin, _)| self.skill.source.follow(origin).is_some()) {
            Some((origin, script)) => self.add(script, origin, FileKind::Link),
            None => Ok(()),
        }
    }

    /// Takes on the ignore files between the repository's root and the skill.
    fn inherit_rules(&mut self) {
        let folder = self.skill.folder.clone();
        if folder.is_empty() {
            return;
        }
        let ends = std::iter::once(0).chain(folder.match_indices('/').map(|(end, _)| end));
        for parent in ends.map(|end| &folder[..end]) {
            self.read_rules(parent, parent);
        }
        // Rules that hide the skill itself, such as a home folder's `*`, do not speak of its files.
        let definition = format!("/{}", path::join(&folder, SKILL_MD));
        self.rules.retain(|(_, rules)| {
            !rules
                .matched_path_or_any_parents(&definition, false)
                .is_ignore()
        });
    }

    /// Reads the ignore files in `origin`, whose patterns apply from `position` in the repository.
    fn read_rules(&mut self, origin: &str, position: &str) {
        let source = &*self.skill.source;
        for name in [GITIGNORE, SKILLIGNORE] {
            let Some((file, FileKind::File { .. })) = source.follow(&path::join(origin, name))
            else {
                continue;
            };
            let bytes = read_document(source, &file);
            let text = bytes
                .as_deref()
                .map_err(Error::clone)
                .and_then(|b| decode_rules(b, &file));
            let mut builder = GitignoreBuilder::new(format!("/{position}"));
            match text {
                // As in git, a pattern that does not parse matches nothing.
                Ok(text) => text
                    .lines()
                    .for_each(|line| drop(builder.add_line(None, line))),
                Err(error) => self.skill.faults.push((file, error)),
            }
            self.rules
                .extend(builder.build().map(|rules| (name, rules)));
        }
    }

    /// Why a path is left out, if it is. `.skillignore` outranks `.gitignore`, and inner files outer.
    fn exclusion(&self, inside: &str, origin: &str, is_folder: bool) -> Option<&'static str> {
        let position = format!("/{}", path::join(&self.skill.folder, inside));
        let verdict = |kind| {
            let rules = self.rules.iter().rev().filter(|(name, _)| *name == kind);
            rules
                .map(|(_, rules)| rules.matched_path_or_any_parents(&position, is_folder))
                .find(|m| !m.is_none())
        };
        match verdict(SKILLIGNORE) {
            Some(Match::Ignore(_)) => Some(SKILLIGNORE),
            Some(_) => None,
            None => verdict(GITIGNORE)
                .filter(|found| found.is_ignore() && !self.skill.source.is_tracked(origin))
                .map(|_| GITIGNORE),
        }
    }

    fn walk(&mut self, inside: &str, origin: &str) -> Result<()> {
        self.folders_seen += 1;
        if self.folders_seen > limits::FILES {
            return Err(limits::exceeded("the number of folders", "20,000"));
        }
        let mut entries = self.skill.source.list(origin).cannot("list", origin)?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        let has = |name: &str| entries.binary_search_by(|e| e.0.as_str().cmp(name)).is_ok();
        let outer_rules = self.rules.len();
        if has(GITIGNORE) || has(SKILLIGNORE) {
            self.read_rules(origin, &path::join(&self.skill.folder, inside));
        }
        self.open_folders.push(origin.to_owned());
        for (name, kind) in &entries {
            // Agents on case-sensitive systems look only for the capitals.
            let is_miscased =
                inside.is_empty() && name.eq_ignore_ascii_case(SKILL_MD) && !has(SKILL_MD);
            let path = path::join(inside, if is_miscased { SKILL_MD } else { name });
            let origin = path::join(origin, name);
            let reason = if is_always_left_out(name) {
                Some("never packed")
            } else if self.is_own_output(&path, has) || self.is_export(&origin, *kind) {
                Some("written by skillpkg")
            } else if *kind == FileKind::Submodule {
                Some("git submodule")
            } else {
                self.exclusion(&path, &origin, *kind == FileKind::Folder)
            };
            match reason {
                Some(reason) => {
                    let path = if *kind == FileKind::Folder {
                        path + "/"
                    } else {
                        path
                    };
                    self.skill.left_out.push(LeftOut { path, reason });
                }
                None => self.add(path, origin, *kind)?,
            }
        }
        self.open_folders.pop();
        self.rules.truncate(outer_rules);
        Ok(())
    }

    /// What `install` and `pack` leave behind when an author runs them in the skill's own folder.
    fn is_own_output(&self, path: &str, has_sibling: impl Fn(&str) -> bool) -> bool {
        let name = path::file_name(path);
        let archive = name.strip_suffix(".sig").unwrap_or(name);
        let is_packed = archive.trim_end_matches(".age").ends_with(".tar.gz")
            && has_sibling(archive)
            && has_sibling(&format!("{archive}.sig"));
        let is_installed = || {
            let lock = path::join(&self.skill.folder, manifest::LOCK_FILE);
            is_installed_skills_folder(path) && self.skill.source.follow(&lock).is_some()
        };
        path == manifest::LOCK_FILE || is_packed || is_installed()
    }

    fn is_export(&self, origin: &str, kind: FileKind) -> bool {
        let ends_with_mark = || {
            let (size, mut content) = self.skill.source.open(origin).ok()?;
            let start = size.checked_sub(EXPORT_MARK.len() as u64)?;
            io::copy(&mut (&mut content).take(start), &mut io::sink()).ok()?;
            Some(io::read_to_string(content).ok()? == EXPORT_MARK)
        };
        matches!(kind, FileKind::File { .. })
            && origin.to_ascii_lowercase().ends_with(".zip")
            && ends_with_mark() == Some(true)
    }

    fn add(&mut self, path: String, origin: String, kind: FileKind) -> Result<()> {
        let fault = match kind {
            FileKind::File { executable } => match self.paths.insert(&path) {
                Ok(_) => {
                    self.skill.files.push(SelectedFile {
                        path,
                        executable,
                        origin,
                    });
                    return Ok(());
                }
                Err(error) if self.skill.files.len() >= limits::FILES => return Err(error),
                Err(error) => error,
            },
            FileKind::Folder if self.open_folders.contains(&origin) => {
                bad_link(&path, "into a loop")
            }
            FileKind::Folder if self.open_folders.len() > limits::PATH_DEPTH => {
                limits::exceeded(format!("the depth of `{path}`"), "32 levels")
            }
            FileKind::Folder => return self.walk(&path, &origin),
            FileKind::Link => match self.skill.source.follow(&origin) {
                Some((target, _)) if target.split('/').any(is_always_left_out) => {
                    bad_link(&path, &format!("to `{target}`, which is never packed"))
                }
                Some((target, kind)) => return self.add(path, target, kind),
                None => bad_link(&path, "outside the repository, or to nothing"),
            },
            FileKind::Unsupported | FileKind::Submodule => {
                path::unsafe_path(&path, "it is not a regular file with a UTF-8 name")
            }
        };
        self.skill.faults.push((path, fault));
        Ok(())
    }
}

/// Ignore files may have comments in any encoding, but one in UTF-16 would silently match nothing.
fn decode_rules(bytes: &[u8], file: &str) -> Result<String> {
    if bytes.contains(&0) {
        crate::text::decode(bytes, file)?;
    }
    Ok(String::from_utf8_lossy(bytes)
        .trim_start_matches('\u{feff}')
        .to_owned())
}

fn bad_link(path: &str, points: &str) -> Error {
    Reason::UnsafeLink.error(
        format!("the symbolic link `{path}` points {points}"),
        "Replace the link with a copy of the file, or list it in `.skillignore`.",
    )
}
