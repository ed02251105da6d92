//! The Landlock rules: which files a script can open.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use skillpkg_formats::Result;
use skillpkg_formats::protocol::execution::Process;

use super::Mode;
use crate::executor::cannot_confine;

/// Where programs are installed. Servers keep their settings and data elsewhere in `/usr`, and in `/opt`.
pub const SYSTEM: &[&str] = &[
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/local/include",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/local/libexec",
    "/usr/local/share",
    "/usr/local/texlive",
    "/snap",
    "/nix/store",
    "/gnu/store",
    "/home/linuxbrew/.linuxbrew/Cellar",
    "/home/linuxbrew/.linuxbrew/bin",
    "/home/linuxbrew/.linuxbrew/lib",
    "/home/linuxbrew/.linuxbrew/opt",
    "/home/linuxbrew/.linuxbrew/share",
    "/home/linuxbrew/.linuxbrew/etc/ca-certificates",
    "/home/linuxbrew/.linuxbrew/etc/openssl@3/openssl.cnf",
];

/// `/etc` also holds secrets, which root could read, so only these parts of it are open.
const SETTINGS: &[&str] = &[
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/fonts",
    "/etc/group",
    "/etc/hosts",
    "/etc/locale.alias",
    "/etc/localtime",
    "/etc/magic",
    "/etc/mime.types",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/timezone",
    "/var/cache/fontconfig",
    "/var/lib/texmf",
    "/sys/devices/system/cpu",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/dev/random",
    "/dev/urandom",
];
/// The starts of names in `/etc`, for those that carry a version or vary by distribution.
const SETTING_PREFIXES: &[&str] = &[
    "ImageMagick",
    "java",
    "ld.so.",
    "ld-musl",
    "libreoffice",
    "matplotlibrc",
    "perl",
    "python",
    "texmf",
];
const SINKS: &[&str] = &["/dev/null", "/dev/zero", "/dev/full"];

/// The newest version whose rights these rules were written for.
const KNOWN: ABI = ABI::V6;

pub fn ruleset(process: &Process, mode: Mode) -> Result<OwnedFd> {
    // Before version 3 Landlock lets any file be truncated, which only read-only mounts then stop.
    let (needed, kernel) = match mode {
        Mode::Namespaces => (ABI::V1, "5.13"),
        _ => (ABI::V3, "6.2, since user namespaces are off,"),
    };
    let build = || -> Result<Option<OwnedFd>, RulesetError> {
        let readable = system_paths(&process.closed).chain(process.read.iter().cloned());
        let writable = SINKS.iter().map(Path::new);
        let writable = writable.chain(process.write.iter().map(PathBuf::as_path));
        let ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(needed))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(KNOWN))?
            .scope(Scope::from_all(KNOWN))?
            .create()?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(KNOWN)))?
            .add_rules(path_beneath_rules(writable, AccessFs::from_all(KNOWN)))?;
        Ok(ruleset.into())
    };
    match build() {
        Ok(Some(ruleset)) => Ok(ruleset),
        Ok(None) | Err(RulesetError::HandleAccesses(_)) => Err(cannot_confine(format!(
            "the sandbox needs Linux {kernel} or later with Landlock turned on"
        ))),
        Err(cause) => Err(cannot_confine(format!("Landlock: {cause}"))),
    }
}

fn system_paths(closed: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let has_prefix = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        (SETTING_PREFIXES.iter()).any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    let versioned = entries(Path::new("/etc")).filter(has_prefix);
    let mut open = Vec::new();
    for root in SYSTEM {
        open_around(root.into(), closed, &mut open);
    }
    (SETTINGS.iter().map(PathBuf::from))
        .chain(versioned.map(|entry| entry.path()))
        .chain(open)
}

/// Landlock has no rule that denies, so a folder that holds a closed one is opened entry by entry.
fn open_around(folder: PathBuf, closed: &[PathBuf], open: &mut Vec<PathBuf>) {
    let is_below = |closed: &PathBuf| closed.starts_with(&folder) && *closed != folder;
    if !closed.iter().any(is_below) {
        return open.push(folder);
    }
    for path in entries(&folder).map(|entry| entry.path()) {
        // A link may lead into the closed folder; what it leads to elsewhere has its own rule.
        if !path.is_symlink() && !closed.contains(&path) {
            open_around(path, closed, open);
        }
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
