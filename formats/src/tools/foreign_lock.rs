//! The lockfiles of the `skills` CLI and of `apm`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};

use serde::Deserialize;

use crate::digest::Hashing;
use crate::package::SkillFiles;
use crate::{IoContext, Reason, Result, path, text, yaml};

/// A source that another installer took skills from.
#[derive(Debug, Default)]
pub struct ForeignEntry {
    /// As it would be typed after `skillpkg install`.
    pub spec: String,
    /// The skill's folder in the source, where the lock says.
    pub path: Option<String>,
    pub reference: Option<String>,
    /// A range over the repository's tags, and the tag that it chose.
    pub range: Option<(String, String)>,
    pub commit: Option<String>,
    /// The folder's git tree id or hash, for [`has_hash`], when it was installed.
    pub content: Option<String>,
    /// The folders that were installed.
    pub skills: BTreeSet<String>,
    /// Why it cannot be carried over.
    pub unsupported: Option<String>,
}

#[derive(Deserialize)]
struct SkillsLock {
    skills: BTreeMap<String, SkillsEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SkillsEntry {
    source: String,
    source_type: String,
    source_url: Option<String>,
    source_base_url: Option<String>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    pinned_ref: Option<String>,
    skill_path: Option<String>,
    computed_hash: Option<String>,
    skill_folder_hash: Option<String>,
}

/// Reads `skills-lock.json` or `.skill-lock.json`.
pub fn parse_skills(bytes: &[u8], file: &str) -> Result<Vec<ForeignEntry>> {
    let lock: SkillsLock = serde_json::from_str(text::decode(bytes, file)?).map_err(|cause| {
        Reason::InvalidLock.error(
            format!("`{file}` is not valid: {cause}"),
            "Resolve any merge conflict in it, or restore it from version control.",
        )
    })?;
    let entries = lock.skills.into_iter().map(|(name, entry)| {
        let spec = match (
            entry.source_type.as_str(),
            entry.source_base_url.or(entry.source_url),
        ) {
            ("local" | "node_modules", _) => local(&entry.source),
            (_, Some(url)) => url,
            ("well-known", None) => format!("https://{}", entry.source),
            ("gitlab", None) if !entry.source.contains(':') => format!("gitlab:{}", entry.source),
            (_, None) => entry.source,
        };
        let is_git = !matches!(&*entry.source_type, "local" | "node_modules" | "well-known");
        ForeignEntry {
            spec,
            path: entry
                .skill_path
                .filter(|_| is_git)
                .map(|file| path::parent(&file).to_owned()),
            reference: entry.pinned_ref.or(entry.reference),
            content: entry
                .computed_hash
                .or(entry.skill_folder_hash)
                .filter(|hash| !hash.is_empty()),
            skills: [name].into(),
            unsupported: (entry.source_type == "node_modules")
                .then(|| "it comes from an npm package".to_owned()),
            ..ForeignEntry::default()
        }
    });
    Ok(entries.collect())
}

#[derive(Deserialize)]
struct ApmLock {
    #[serde(default)]
    dependencies: Vec<ApmEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ApmEntry {
    repo_url: String,
    host: Option<String>,
    port: Option<u16>,
    is_insecure: bool,
    virtual_path: Option<String>,
    source: Option<String>,
    local_path: Option<String>,
    resolved_commit: Option<String>,
    resolved_ref: Option<String>,
    constraint: Option<String>,
    resolved_tag: Option<String>,
    deployed_files: Vec<String>,
}

/// Reads `apm.lock.yaml`, leaving out the packages that deployed no skill.
pub fn parse_apm(bytes: &[u8], file: &str) -> Result<Vec<ForeignEntry>> {
    let lock: ApmLock = yaml::deserialize(text::decode(bytes, file)?, file)?;
    let entries = lock.dependencies.into_iter().map(|entry| {
        let (scheme, host) = (
            if entry.is_insecure { "http" } else { "https" },
            entry.host.as_deref().unwrap_or("github.com"),
        );
        let port = entry
            .port
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let spec = match entry.local_path {
            Some(path) => local(&path),
            None if entry.repo_url.contains(':') => entry.repo_url,
            None => format!("git+{scheme}://{host}{port}/{}", entry.repo_url),
        };
        let deployed = entry
            .deployed_files
            .iter()
            .filter_map(|file| file.split_once("skills/")?.1.split('/').next());
        ForeignEntry {
            spec,
            path: entry.virtual_path,
            reference: entry.resolved_ref,
            range: entry.constraint.zip(entry.resolved_tag),
            commit: entry.resolved_commit,
            content: None,
            skills: deployed
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
            unsupported: (entry.source.as_deref() == Some("registry"))
                .then(|| "it comes from an apm registry".to_owned()),
        }
    });
    Ok(entries.filter(|entry| !entry.skills.is_empty()).collect())
}

fn local(path: &str) -> String {
    if path.starts_with(['.', '/', '~']) || path.contains(':') {
        path.to_owned()
    } else {
        format!("./{path}")
    }
}

/// Whether this is the `skills` CLI's hash of the folder, by either version of its lock.
pub fn has_hash(skill: &SkillFiles, hash: &str) -> bool {
    [second_hash, first_hash]
        .iter()
        .any(|of| of(skill).is_ok_and(|own| own == hash))
}

/// Each path, its length and its bytes, with LF for CRLF in text, in byte order. What that CLI does not copy is left out.
fn second_hash(skill: &SkillFiles) -> Result<String> {
    let is_copied = |path: &str| {
        !path
            .split('/')
            .any(|name| matches!(name, "metadata.json" | "__pypackages__"))
    };
    let mut hasher = Hashing::new(io::sink());
    for file in skill.files.iter().filter(|file| is_copied(&file.path)) {
        let mut bytes = Vec::new();
        skill
            .open(file)?
            .1
            .read_to_end(&mut bytes)
            .cannot("read", &file.origin)?;
        if !bytes.contains(&0) {
            let is_in_crlf = |at: &usize| bytes[*at..].starts_with(b"\r\n");
            bytes = (0..bytes.len())
                .filter(|at| !is_in_crlf(at))
                .map(|at| bytes[at])
                .collect();
        }
        let head = format!("{}\0{}\0", file.path, bytes.len());
        io::copy(&mut head.as_bytes().chain(&*bytes), &mut hasher).cannot("read", &file.origin)?;
    }
    Ok(hasher.finish().0.hex())
}

/// Each path and then its bytes, in JavaScript's `localeCompare` order.
fn first_hash(skill: &SkillFiles) -> Result<String> {
    const PUNCTUATION: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";
    let rank = |c: char| {
        PUNCTUATION
            .find(c)
            .unwrap_or(PUNCTUATION.len() + c as usize)
    };
    let mut files: Vec<_> = skill.files.iter().collect();
    files.sort_by_cached_key(|file| {
        file.path
            .to_lowercase()
            .chars()
            .map(rank)
            .collect::<Vec<_>>()
    });
    let mut hasher = Hashing::new(io::sink());
    for file in files {
        let mut content = file.path.as_bytes().chain(skill.open(file)?.1);
        io::copy(&mut content, &mut hasher).cannot("read", &file.origin)?;
    }
    Ok(hasher.finish().0.hex())
}
