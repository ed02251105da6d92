//! Which of a skill's files are programs.

use std::io::Read;

use crate::package::SkillFiles;
use crate::package::files::SelectedFile;
use crate::{IoContext, Result, limits, path};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    Shell,
    Python,
    JavaScript,
    Ruby,
    /// One whose files run by a shebang, such as Perl.
    Other,
    /// PowerShell and batch files, which need no shebang and take CRLF.
    Windows,
}

impl Language {
    pub fn by_extension(file: &str) -> Option<Self> {
        Some(match &*extension(file)?.to_ascii_lowercase() {
            "sh" | "bash" | "zsh" | "fish" | "command" => Self::Shell,
            "py" => Self::Python,
            "js" | "mjs" | "cjs" | "ts" | "mts" => Self::JavaScript,
            "rb" => Self::Ruby,
            "pl" | "php" | "lua" | "r" | "applescript" => Self::Other,
            "ps1" | "psm1" | "bat" | "cmd" | "vbs" | "exe" => Self::Windows,
            _ => return None,
        })
    }

    /// By the file's extension, else by its shebang.
    pub fn of(file: &str, text: &str) -> Option<Self> {
        Self::by_extension(file).or_else(|| {
            let shebang = text.strip_prefix("#!")?.lines().next()?;
            let known = [
                ("python", Self::Python),
                ("node", Self::JavaScript),
                ("ruby", Self::Ruby),
                ("pwsh", Self::Windows),
                ("sh", Self::Shell),
            ];
            let found = known.iter().find(|(name, _)| shebang.contains(name));
            Some(found.map_or(Self::Other, |(_, language)| *language))
        })
    }
}

fn extension(file: &str) -> Option<&str> {
    Some(path::file_name(file).rsplit_once('.')?.1)
}

/// The code in `file`, if it is a program.
pub(super) fn read(files: &SkillFiles, file: &SelectedFile) -> Result<Option<String>> {
    let by_name = Language::by_extension(&file.path).is_some();
    if !by_name && !file.executable && extension(&file.path).is_some() {
        return Ok(None);
    }
    let (size, reader) = files.open(file)?;
    let size = size.min(limits::DOCUMENT_BYTES);
    let mut bytes = Vec::with_capacity(size as usize);
    reader
        .take(size)
        .read_to_end(&mut bytes)
        .cannot("read", &file.origin)?;
    // Some file systems mark every document executable, so the bit alone says little.
    let is_program = by_name
        || bytes.starts_with(b"#!")
        || bytes.starts_with(b"\x7fELF")
        || (file.executable && extension(&file.path).is_none());
    Ok(is_program.then(|| {
        String::from_utf8(bytes)
            .unwrap_or_else(|e| String::from_utf8_lossy(e.as_bytes()).into_owned())
    }))
}
