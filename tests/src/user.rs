use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::{Outcome, binary};

/// One person's machine: an empty home, a cache and a project, all deleted on drop.
pub struct User {
    pub root: PathBuf,
    pub home: PathBuf,
    pub cache: PathBuf,
    /// Where commands run.
    pub project: PathBuf,
    pub env: BTreeMap<String, String>,
    _folder: TempDir,
}

impl Default for User {
    fn default() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [home, cache, project] = ["home", "cache", "project"].map(|name| root.join(name));
        for folder in [&home, &project] {
            fs::create_dir(folder).unwrap();
        }
        Self {
            root,
            home,
            cache,
            project,
            env: BTreeMap::new(),
            _folder: folder,
        }
    }
}

impl User {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(
            name.to_owned(),
            value.as_ref().to_string_lossy().into_owned(),
        );
        self
    }

    /// `SKILLPKG_HOME`: the config, keys and embedded registry.
    pub fn skillpkg_home(&self) -> PathBuf {
        self.home.join(".skillpkg-home")
    }

    /// Any program, in this user's project and with only this user's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.project)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", &self.home)
            .env("SKILLPKG_HOME", self.skillpkg_home())
            .env("SKILLPKG_CACHE", &self.cache)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    /// Runs `skillpkg` with no terminal.
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.command(arguments).output().unwrap().into()
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &str) -> Outcome {
        let mut command = self.command(arguments);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // The command may refuse before it reads.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        child.wait_with_output().unwrap().into()
    }

    /// Runs git in the project.
    pub fn git(&self, arguments: &[&str]) -> Outcome {
        let mut git = self.program("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        git.args(arguments).output().unwrap().into()
    }

    /// Commits all of the project, in a repository that is made if need be.
    pub fn commit(&self) {
        self.git(&["init", "--quiet", "--initial-branch=trunk"])
            .succeeds();
        self.git(&["add", "--all"]).succeeds();
        self.git(&["commit", "--allow-empty", "--message=Change"])
            .succeeds();
    }

    /// A teammate with a git clone of this user's project.
    pub fn teammate(&self) -> Self {
        let mut teammate = Self::new();
        teammate.env = self.env.clone();
        teammate
            .git(&["clone", self.project.to_str().unwrap(), "."])
            .succeeds();
        teammate
    }

    /// Writes a file in the project.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        write(&self.project.join(path), content);
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project.join(path))
            .unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }

    /// The installed `SKILL.md` of `name`, in the default skills folder.
    #[track_caller]
    pub fn installed(&self, name: &str) -> String {
        self.read(&format!(".agents/skills/{name}/SKILL.md"))
    }

    /// Runs a command that must leave the project and the trust store exactly as they are.
    #[track_caller]
    pub fn run_without_change(&self, arguments: &[&str]) -> Outcome {
        let state = || {
            let entries = walkdir::WalkDir::new(&self.project)
                .sort_by_file_name()
                .into_iter()
                .flatten();
            let paths: Vec<PathBuf> = entries.map(walkdir::DirEntry::into_path).collect();
            (
                paths,
                files_under(&self.project),
                fs::read(self.skillpkg_home().join("trust.json")).ok(),
            )
        };
        let before = state();
        let outcome = self.run(arguments);
        let after = state();
        assert_eq!(before.0, after.0, "{outcome}");
        assert!(before == after, "a file changed\n{outcome}");
        outcome
    }

    /// Gives this user the committed files of another's project.
    pub fn clone_project(self, from: &Self) -> Self {
        for file in ["skillpkg.toml", "skillpkg.lock"] {
            self.write(file, from.read(file));
        }
        self
    }

    /// Writes a skill outside the project, with a `SKILL.md` unless `files` has one, and gives its path.
    pub fn skill(&self, name: &str, files: &[(&str, &str)]) -> String {
        let folder = self.root.join("skills").join(name);
        let _ = fs::remove_dir_all(&folder);
        if !files
            .iter()
            .any(|(path, _)| path.eq_ignore_ascii_case("SKILL.md"))
        {
            write(&folder.join("SKILL.md"), skill_md(name, "Do the task."));
        }
        for (path, content) in files {
            write(&folder.join(path), content);
        }
        folder.to_string_lossy().into_owned()
    }

    /// Publishes a skill whose body is "NAME VERSION".
    #[track_caller]
    pub fn publish(&self, name: &str, version: &str, dependencies: &[(&str, &str)]) -> Outcome {
        let mut manifest =
            format!("[package]\nname = \"{name}\"\nversion = \"{version}\"\n[dependencies]\n");
        manifest.extend(
            dependencies
                .iter()
                .map(|(name, range)| format!("\"{name}\" = \"{range}\"\n")),
        );
        let base = name.rsplit('/').next().unwrap();
        let text = skill_md(base, &format!("{name} {version}"));
        let folder = self.skill(base, &[("SKILL.md", &text), ("skillpkg.toml", &manifest)]);
        self.run(&["publish", &folder])
    }
}

pub fn skill_md(name: &str, body: &str) -> String {
    format!(
        "---\nname: {name}\ndescription: Tidies sample files. Use when a test asks for it.\n---\n\n{body}\n"
    )
}

/// Writes a file and its folders. One that starts with `#!` is executable.
pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, &content).unwrap();
    #[cfg(unix)]
    if content.as_ref().starts_with(b"#!") {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
}

/// Every file's content and exec bit, by its path from `folder`, with links followed.
pub fn files_under(folder: impl AsRef<Path>) -> BTreeMap<String, (Vec<u8>, bool)> {
    let entries = walkdir::WalkDir::new(&folder)
        .follow_links(true)
        .into_iter()
        .flatten();
    let files = entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| {
            let path = entry
                .path()
                .strip_prefix(&folder)
                .unwrap()
                .to_string_lossy()
                .replace('\\', "/");
            let executable =
                skillpkg_formats::package::files::is_executable(&entry.metadata().unwrap());
            (
                path,
                (fs::read(entry.path()).unwrap(), executable.unwrap_or(false)),
            )
        });
    files.collect()
}

/// The folder of real skills, one repository per subfolder.
pub fn corpus() -> PathBuf {
    std::env::var_os("SKILLPKG_CORPUS")
        .expect("SKILLPKG_CORPUS names a folder of repositories")
        .into()
}
