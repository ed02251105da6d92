//! The rules for paths inside a skill, shared by packing, upload and unpacking.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use unicode_normalization::UnicodeNormalization;

use crate::{Error, Reason, Result, limits};

/// Joins `/`-separated paths, where the empty path is the root.
pub fn join(parent: &str, child: &str) -> String {
    match (parent, child) {
        ("", path) | (path, "") => path.to_owned(),
        _ => format!("{parent}/{child}"),
    }
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Follows `relative` from the folder `base`, or gives `None` if it leaves the root.
pub fn resolve(base: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut segments = Vec::new();
    for segment in base.split('/').chain(relative.split('/')) {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()?),
            _ => segments.push(segment),
        }
    }
    Some(segments.join("/"))
}

/// Whether Windows takes this file name for a device, as it does `aux.md`.
pub fn is_windows_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().trim_end();
    let is = |text: &str, names: &[&str]| names.iter().any(|n| text.eq_ignore_ascii_case(n));
    is(stem, &["con", "prn", "aux", "nul", "conin$", "conout$"])
        || stem.split_at_checked(3).is_some_and(|(port, number)| {
            is(port, &["com", "lpt"])
                && number.chars().count() == 1
                && "123456789¹²³".contains(number)
        })
}

pub fn unsafe_path(path: &str, why: &str) -> Error {
    Reason::UnsafePath.error(
        format!("the path `{path}` is unsafe: {why}"),
        "The skill's author must rename or remove that file, or list it in `.skillignore`.",
    )
}

/// Refuses a path that could escape its folder, or that some platform cannot store.
pub fn check(path: &str) -> Result<()> {
    if path.len() > limits::PATH_BYTES {
        return Err(limits::exceeded(format!("the path `{path}`"), "512 bytes"));
    }
    if path.split('/').count() > limits::PATH_DEPTH {
        return Err(limits::exceeded(
            format!("the depth of `{path}`"),
            "32 levels",
        ));
    }
    if path.starts_with('/') {
        return Err(unsafe_path(path, "it is absolute"));
    }
    for segment in path.split('/') {
        let why = if segment == ".." {
            "`..` leaves the skill's folder"
        } else if segment.is_empty() || segment == "." {
            "it has an empty or `.` part"
        } else if segment.len() > limits::FILE_NAME_BYTES {
            return Err(limits::exceeded(
                format!("the name `{segment}`"),
                "255 bytes",
            ));
        } else if segment.chars().any(|c| c.is_control() || is_invisible(c)) {
            "it has a control or invisible character"
        } else if segment.contains(['\\', ':', '<', '>', '"', '|', '?', '*']) {
            "Windows forbids \\ : < > \" | ? and * in names"
        } else if segment.ends_with(['.', ' ']) {
            "Windows drops a trailing dot or space"
        } else if is_windows_device(segment) {
            "it is a reserved device name on Windows"
        } else if segment.eq_ignore_ascii_case(".git") || segment.eq_ignore_ascii_case("git~1") {
            "git would take it for a repository"
        } else {
            continue;
        };
        return Err(unsafe_path(path, why));
    }
    Ok(())
}

/// Characters that reorder a name on screen, or that HFS+ ignores when it compares names.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{206f}' | '\u{feff}')
}

/// The paths of one skill, none of which is unsafe or collides with another.
#[derive(Default)]
pub struct PathSet {
    /// Each file and folder by its case-folded NFC form, with its spelling and whether it is a file.
    seen: HashMap<String, (String, bool)>,
    files: usize,
}

impl PathSet {
    /// Adds a file and returns the folders that it is the first to need, outermost first.
    pub fn insert<'a>(&mut self, path: &'a str) -> Result<Vec<&'a str>> {
        check(path)?;
        self.files += 1;
        if self.files > limits::FILES {
            return Err(limits::too_many_files());
        }
        let mut new_folders = Vec::new();
        let folders = path
            .match_indices('/')
            .map(|(end, _)| (&path[..end], false));
        for (spelling, is_file) in folders.chain([(path, true)]) {
            match self.seen.entry(fold(spelling)) {
                Entry::Vacant(entry) => {
                    entry.insert((spelling.to_owned(), is_file));
                    new_folders.extend((!is_file).then_some(spelling));
                }
                Entry::Occupied(entry) => {
                    let (other, other_is_file) = entry.get();
                    let message = if other != spelling {
                        format!("`{other}` and `{spelling}` collide on Windows and macOS")
                    } else if is_file != *other_is_file {
                        format!("`{other}` is both a file and a folder")
                    } else if is_file {
                        format!("`{other}` has a duplicate entry")
                    } else {
                        continue;
                    };
                    let suggestion = "The skill's author must rename or remove one of them.";
                    return Err(Reason::PathCollision.error(message, suggestion));
                }
            }
        }
        Ok(new_folders)
    }
}

fn fold(path: &str) -> String {
    if path.is_ascii() {
        return path.to_ascii_lowercase();
    }
    path.to_uppercase().to_lowercase().nfc().collect()
}
