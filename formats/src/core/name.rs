//! Names of packages, namespaces and installed folders.

use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::{Error, Reason, Result, path};

const NAME_BYTES: usize = 128;

checked_string! {
    /// `name` or `@scope/name`, each part being runs of `a-z0-9` joined by single `-`.
    PackageName
}

checked_string! {
    /// What one owner chain governs: a `@scope`, or an unscoped package's name.
    Namespace
}

checked_string! {
    /// The folder that a skill is installed as. It is safe on every platform.
    FolderName
}

checked_string! {
    /// A key of `[dependencies]` and of the lock: a package's name, or any other skill's folder.
    SkillId
}

/// Lower-cases `text`, with each run of characters that `keep` refuses as one `-`.
fn slug(text: &str, keep: impl Fn(char) -> bool) -> String {
    let lower = text.to_lowercase();
    let words: Vec<&str> = lower
        .split(|c| !keep(c))
        .filter(|w| !w.is_empty())
        .collect();
    words.join("-")
}

fn is_part(text: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric());
    text.len() <= NAME_BYTES && text.split('-').all(is_word)
}

fn invalid(text: &str, what: &str) -> Error {
    Reason::InvalidName.error(
        format!("`{text}` is not a valid {what}"),
        "Use at most 128 of a-z, 0-9 and single hyphens, as in `pdf-tools` or `@acme/pdf-tools`.",
    )
}

impl PackageName {
    /// Derives a name from a skill's own, if it has any of `a-z0-9`.
    pub fn from_skill_name(name: &str) -> Option<Self> {
        slug(name, |c| c.is_ascii_alphanumeric()).parse().ok()
    }

    pub fn namespace(&self) -> Namespace {
        Namespace(self.0.split('/').next().unwrap_or_default().to_owned())
    }

    /// The name without its scope.
    pub fn base(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }
}

impl FromStr for PackageName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let valid = match text.strip_prefix('@').and_then(|rest| rest.split_once('/')) {
            Some((scope, base)) => is_part(scope) && is_part(base),
            None => is_part(text),
        };
        valid
            .then(|| Self(text.to_ascii_lowercase()))
            .ok_or_else(|| invalid(text, "package name"))
    }
}

impl Namespace {
    pub fn is_scope(&self) -> bool {
        self.0.starts_with('@')
    }

    /// Reads `@scope`, or takes the namespace of a package name.
    pub fn of_target(text: &str) -> Result<Self> {
        text.parse()
            .or_else(|_| text.parse().map(|name: PackageName| name.namespace()))
    }
}

impl FromStr for Namespace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        is_part(text.strip_prefix('@').unwrap_or(text))
            .then(|| Self(text.to_ascii_lowercase()))
            .ok_or_else(|| invalid(text, "scope or name"))
    }
}

impl FolderName {
    /// Makes a skill's own name folder-safe, keeping letters of any script.
    pub fn from_skill_name(name: &str) -> Option<Self> {
        let keep = |c: char| {
            c.is_alphanumeric() || c == '_' || c == '.' || (!c.is_ascii() && is_combining_mark(c))
        };
        let slug = if name.is_ascii() {
            slug(name, keep)
        } else {
            slug(&name.nfc().collect::<String>(), keep)
        };
        let folder = slug[..slug.floor_char_boundary(NAME_BYTES)].trim_matches(['.', '-']);
        match folder {
            "" => None,
            // Claude Code keeps `synced` for itself.
            _ if folder == "synced" || path::is_windows_device(folder) => {
                Some(Self(format!("skill-{folder}")))
            }
            _ => Some(Self(folder.to_owned())),
        }
    }
}

impl FromStr for FolderName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_skill_name(text)
            .filter(|folder| folder.0 == text.to_lowercase())
            .ok_or_else(|| {
                invalid(text, "folder name").suggest("Use letters, digits and single hyphens.")
            })
    }
}

impl SkillId {
    /// The package of this name, which only a registry skill is sure to have.
    pub fn package(&self) -> Result<PackageName> {
        self.0.parse()
    }

    /// The folder of this name, without any scope.
    pub fn folder(&self) -> FolderName {
        let base = self.0.rsplit('/').next().unwrap_or_default();
        FolderName::from_skill_name(base).expect("an id has letters or digits")
    }
}

impl FromStr for SkillId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse::<PackageName>() {
            Ok(name) => Ok(Self(name.0)),
            Err(error) => text.parse::<FolderName>().map(|f| Self(f.0)).or(Err(error)),
        }
    }
}

impl From<&PackageName> for SkillId {
    fn from(name: &PackageName) -> Self {
        Self(name.0.clone())
    }
}

impl From<&FolderName> for SkillId {
    fn from(folder: &FolderName) -> Self {
        Self(folder.0.clone())
    }
}

checked_string! {
    /// `lic-` and 20 hexadecimal digits. It is not secret, but cannot be guessed.
    LicenseId
}

impl FromStr for LicenseId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_id = text.strip_prefix("lic-").is_some_and(|digits| {
            digits.len() == 20 && digits.bytes().all(|b| b.is_ascii_hexdigit())
        });
        is_id.then(|| Self(text.to_lowercase())).ok_or_else(|| {
            Reason::InvalidName.error(
                "that is not a licence's id",
                "`skillpkg license list NAME` shows the ids, which start with `lic-`.",
            )
        })
    }
}
