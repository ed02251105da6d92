//! The interpreters outside the system's folders, as pyenv, nvm, uv, conda and virtual environments
//! install them. Only their programs and libraries are opened, never what lies around them.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use skillpkg_formats::package::files::is_executable;
use skillpkg_formats::{Reason, Result};

use super::grants::Grants;
use crate::executor::platform::SYSTEM;

const INTERPRETERS: &[&str] = &[
    "python3", "python", "node", "ruby", "perl", "uv", "bun", "deno",
];
/// The parts of an installation, beside its `bin`.
const PARTS: &[&str] = &[
    "bin",
    "lib",
    "lib64",
    "libexec",
    "ssl/cacert.pem",
    "ssl/cert.pem",
    "ssl/openssl.cnf",
    "pyvenv.cfg",
];
const UV_PYTHONS: &str = ".local/share/uv/python";
const USUAL_PATH: &[&str] = &["/usr/local/bin", "/usr/bin", "/bin"];
/// Settings that choose a version or a time zone, and what Windows programs need to start.
const PASSED: &[&str] = &["PYENV_VERSION", "RBENV_VERSION", "TZ", "SYSTEMROOT"];

pub struct Toolchain {
    pub read: Vec<PathBuf>,
    pub variables: BTreeMap<String, String>,
}

impl Toolchain {
    /// Also makes the command's program an absolute path.
    pub fn find(command: &mut [String], grants: &Grants) -> Result<Self> {
        let passed = |name: &&str| Some(((*name).to_owned(), env::var(name).ok()?));
        let mut toolchain = Self {
            read: Vec::new(),
            variables: PASSED.iter().filter_map(passed).collect(),
        };
        let inherited = env::var_os("PATH").unwrap_or_default();
        let mut path: Vec<PathBuf> = Vec::new();
        for folder in env::split_paths(&inherited).chain(USUAL_PATH.iter().map(PathBuf::from)) {
            // A folder that the script cannot use would only hide the programs after it.
            if folder.is_absolute()
                && !path.contains(&folder)
                && (toolchain.open_programs(&folder, &command[0], grants) || grants.opens(&folder))
            {
                path.push(folder);
            }
        }
        let path = env::join_paths(path).unwrap_or_default();

        let program = match Path::new(&command[0]) {
            program if program.is_absolute() => Some(program.to_owned()),
            name if name.components().count() == 1 => which::which_in(name, Some(&path), "").ok(),
            _ => None,
        };
        let program = program.filter(|program| program.exists()).ok_or_else(|| {
            let message = format!("the script needs `{}`, which is not installed", command[0]);
            Reason::CannotStart.error(message, "Install it, and put it on PATH.")
        })?;
        // A skill writes its own shebang, so that alone must not open just any file.
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        if INTERPRETERS.contains(&name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit())) {
            toolchain.open_interpreter(&program, grants);
        }
        command[0] = program.to_string_lossy().into_owned();

        toolchain.set("PATH", Path::new(&path));
        let uv_pythons = grants.home.join(UV_PYTHONS);
        if toolchain.open(&uv_pythons) {
            toolchain.set("UV_PYTHON_INSTALL_DIR", &uv_pythons);
        }
        toolchain.open_user_packages(&grants.home.join(".local"));
        Ok(toolchain)
    }

    /// Says whether the script can use anything in this folder of PATH.
    fn open_programs(&mut self, folder: &Path, wanted: &str, grants: &Grants) -> bool {
        let wanted = Some(wanted).filter(|name| !name.contains(['/', '\\']));
        let names = INTERPRETERS.iter().copied().chain(wanted);
        if is_system(folder, grants) {
            // A link there may lead to an installation elsewhere, as in `/opt`.
            let programs = names.map(|name| folder.join(name));
            for link in programs.filter(|program| program.is_symlink()) {
                self.open_interpreter(&link, grants);
            }
            return true;
        }
        // A version manager's shims run its own scripts, which read its settings.
        if let Some(manager) = folder.parent().filter(|_| folder.ends_with("shims"))
            && (manager.join("versions").is_dir() || manager.join("installs").is_dir())
            && let Ok(manager) = manager.canonicalize()
            && !grants.would_expose(&manager)
        {
            return self.open(&manager);
        }
        let opened = names.filter(|name| self.open_interpreter(&folder.join(name), grants));
        opened.count() > 0 || self.read.iter().any(|open| folder.starts_with(open))
    }

    fn open_interpreter(&mut self, program: &Path, grants: &Grants) -> bool {
        let runs = |file: std::fs::Metadata| file.is_file() && is_executable(&file) != Some(false);
        if !program.metadata().is_ok_and(runs) {
            return false;
        }
        // A virtual environment's `python` is a link to another installation, and needs both.
        let beside_link = program.parent().and_then(|bin| bin.canonicalize().ok());
        let Ok(real) = program.canonicalize() else {
            return false;
        };
        for bin in beside_link.as_deref().into_iter().chain(real.parent()) {
            let Some(prefix) = bin.parent().filter(|_| bin.ends_with("bin")) else {
                continue;
            };
            let is_shared = prefix.ends_with(".local")
                || prefix == Path::new("/opt")
                || grants.would_expose(prefix);
            if !is_shared && !is_system(bin, grants) && !self.read.iter().any(|open| open == bin) {
                for part in PARTS {
                    self.open(&prefix.join(part));
                }
            }
        }
        is_system(&real, grants) || self.open(&real)
    }

    /// What `pip install --user` installed.
    fn open_user_packages(&mut self, base: &Path) {
        for entry in base.join("lib").read_dir().into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with("python") && self.open(&entry.path())
            {
                self.set("PYTHONUSERBASE", base);
            }
        }
    }

    /// A link could lead anywhere, so it opens nothing.
    fn open(&mut self, path: &Path) -> bool {
        let is_real = path.symlink_metadata().is_ok_and(|file| !file.is_symlink());
        if is_real && !self.read.iter().any(|open| path.starts_with(open)) {
            self.read.push(path.to_owned());
        }
        is_real
    }

    fn set(&mut self, name: &str, path: &Path) {
        (self.variables).insert(name.to_owned(), path.to_string_lossy().into_owned());
    }
}

fn is_system(path: &Path, grants: &Grants) -> bool {
    SYSTEM.iter().any(|root| {
        let closes = |closed: &PathBuf| {
            path.starts_with(closed) && closed.parent().is_some_and(|above| above.starts_with(root))
        };
        path.starts_with(root) && !grants.closed.iter().any(closes)
    })
}
