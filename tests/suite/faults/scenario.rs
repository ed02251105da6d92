//! A command on a prepared machine, and what must hold however it is interrupted.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use skillpkg_tests::{Outcome, Repository, Server, User, files_under, skill_md};
use tempfile::TempDir;

const SKILLS_FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
const EDIT: &str = "The user's own words.\n";
/// What `a` made as it ran.
const SECRET: (&str, &str) = (".agents/skills/a/.env", "KEY=1\n");
const EDITED: &str = ".agents/skills/a/notes/mine.md";

type Files = BTreeMap<String, (Vec<u8>, bool)>;
/// Each skill's folder, and each other file of the project, by path.
type State = BTreeMap<String, Files>;

pub struct Scenario {
    pub user: User,
    pub arguments: Vec<String>,
    saved: TempDir,
    /// What changes, if the machine as it was saved is the lower layer of a container.
    upper_layer: Option<TempDir>,
    before: State,
    after: State,
    _server: Option<Server>,
    _repository: Option<Repository>,
}

impl Scenario {
    /// Into an empty project, from an empty cache.
    pub fn install(user: User) -> Self {
        let (server, user) = with_registry(user, |_| {});
        Self::new(
            user,
            &["install", "a", "b", "-a", "codex,claude-code", "-y"],
            Some(server),
            None,
        )
    }

    /// In a fresh clone, from an empty cache.
    pub fn restore(user: User) -> Self {
        let (server, user) = with_registry(user, |user| {
            let mut teammate = User::new();
            teammate.env = user.env.clone();
            teammate
                .run(&["install", "a", "b", "-a", "codex,claude-code", "-y"])
                .succeeds();
            for file in ["skillpkg.toml", "skillpkg.lock"] {
                user.write(file, teammate.read(file));
            }
        });
        Self::new(user, &["install", "--locked"], Some(server), None)
    }

    pub fn install_from_git(user: User) -> Self {
        let repository = Repository::of_skills(&["a", "b"]);
        Self::new(
            user,
            &["install", &repository.url(), "-s", "*", "-y"],
            None,
            Some(repository),
        )
    }

    /// On a project with the older versions of `a` and `b`. With `--merge` or `--force`, `a` has an edit.
    pub fn change(user: User, arguments: &[&str]) -> Self {
        let (server, user) = with_registry(user, |user| {
            user.run(&["install", "a", "b", "-a", "codex,claude-code", "-y"])
                .succeeds();
        });
        user.write(SECRET.0, SECRET.1);
        if arguments.contains(&"--merge") || arguments.contains(&"--force") {
            user.write(EDITED, EDIT);
        }
        Self::new(user, arguments, Some(server), None)
    }

    /// A first publish, which also makes the key and the embedded registry.
    pub fn publish(user: User) -> Self {
        let folders = ["a", "b"].map(|name| user.skill(name, &[("notes/one.md", "One.\n")]));
        Self::new(user, &["publish", &folders[0], &folders[1]], None, None)
    }

    fn new(
        user: User,
        arguments: &[&str],
        server: Option<Server>,
        repository: Option<Repository>,
    ) -> Self {
        let saved = TempDir::new().unwrap();
        copy(&user.root, saved.path());
        let before = state(&user);
        user.run(arguments).succeeds();
        Self {
            after: state(&user),
            user,
            arguments: arguments.iter().map(|word| word.to_string()).collect(),
            saved,
            upper_layer: None,
            before,
            _server: server,
            _repository: repository,
        }
    }

    /// No folder that exists before the command can then be renamed.
    pub fn in_a_container(mut self) -> Self {
        self.upper_layer = Some(TempDir::new().unwrap());
        self
    }

    pub fn name(&self) -> String {
        let words = self
            .arguments
            .iter()
            .map(|word| word.rsplit('/').next().unwrap());
        Vec::from_iter(words).join(" ")
    }

    /// Puts the machine back as it was before the command.
    pub fn reset(&self) {
        if let Some(layer) = &self.upper_layer {
            return mount_overlay(self.saved.path(), layer.path(), &self.user.root);
        }
        let mut find = Command::new("find");
        // Mount points stay, which `find` complains of.
        find.arg(&self.user.root)
            .args(["-mindepth", "1", "-delete"])
            .output()
            .unwrap();
        assert_eq!(files_under(&self.user.root), Files::new());
        copy(self.saved.path(), &self.user.root);
    }

    pub fn run(&self) -> Outcome {
        self.user
            .run(&Vec::from_iter(self.arguments.iter().map(String::as_str)))
    }

    /// After `outcome`, all is old or new and no edit is lost; the same command then finishes the job.
    pub fn check(&self, outcome: &Outcome) -> Result<(), String> {
        let now = state(&self.user);
        let is_stray =
            |path: &str| !self.before.contains_key(path) && !self.after.contains_key(path);
        for path in self.before.keys().chain(now.keys()) {
            let found = now.get(path);
            // A temporary file may lie about until the next command, but no folder that an agent would read.
            let is_temporary = is_stray(path)
                && path.contains(".skillpkg-")
                && !now[path].contains_key("SKILL.md");
            // An update holds back only the skill that failed. The next command shows that the lock is sound.
            let is_partial =
                path == "skillpkg.lock" && self.arguments[0] == "update" && outcome.code == Some(1);
            // Where a folder cannot be renamed, it is hidden from agents before it is taken apart.
            let is_hidden = self.upper_layer.is_some()
                && outcome.code != Some(0)
                && found.is_none_or(|files| !files.contains_key("SKILL.md"));
            let is_whole = is_partial
                || (is_hidden && path.contains("/skills/"))
                || found == self.after.get(path)
                || (outcome.code != Some(0) && found == self.before.get(path));
            require(
                is_whole || is_temporary,
                format!("`{path}` is neither old nor new\n{outcome}"),
            )?;
        }
        self.check_edit(".skillpkg")?;

        let mut again = self.run();
        // The named skill is gone; whatever only it needed is left for `install` to remove.
        if self.arguments[0] == "remove" && again.stderr.contains("is not installed") {
            let copies = SKILLS_FOLDERS.map(|folder| format!("{folder}/{}", self.arguments[1]));
            require(
                !copies.iter().any(|copy| self.user.has(copy)),
                format!("it is still there\n{again}"),
            )?;
            again = self.user.run(&["install"]);
        }
        require(
            again.code == Some(0),
            format!("the next command failed\n{again}"),
        )?;
        let now = state(&self.user);
        let wrong = Vec::from_iter(
            now.keys()
                .chain(self.after.keys())
                .filter(|path| now.get(*path) != self.after.get(*path)),
        );
        require(
            wrong.is_empty(),
            format!("the next command left {wrong:?} wrong\n{again}"),
        )?;
        self.check_edit(".skillpkg/backups")?;

        let proof = match &*self.arguments[0] {
            "publish" => self.user.run(&["install", "a", "b"]),
            _ => self.user.run(&["verify"]),
        };
        let names_only_the_edit =
            self.user.has(EDITED) && proof.code == Some(3) && proof.to_string().contains("mine.md");
        require(
            proof.code == Some(0) || names_only_the_edit,
            format!("the result does not verify\n{proof}"),
        )
    }

    /// What the user and the skill wrote is in its place, or else somewhere in `aside`.
    fn check_edit(&self, aside: &str) -> Result<(), String> {
        let saved = self.saved.path().join("project");
        for (path, text) in [(EDITED, EDIT), SECRET]
            .into_iter()
            .filter(|(path, _)| saved.join(path).exists())
        {
            let areas =
                [aside, ".agents"].map(|folder| files_under(self.user.project.join(folder)));
            let mut copies = areas[0].iter().chain(
                areas[1]
                    .iter()
                    .filter(|(path, _)| aside == ".skillpkg" && path.contains(".skillpkg-")),
            );
            require(
                self.user.has(path) || copies.any(|(_, (content, _))| content == text.as_bytes()),
                format!("`{path}` is lost"),
            )?;
        }
        Ok(())
    }
}

pub fn require(holds: bool, complaint: String) -> Result<(), String> {
    holds.then_some(()).ok_or(complaint)
}

/// A registry where `a` and `b`, which needs `c`, get a second version after `between`.
fn with_registry(mut user: User, between: impl FnOnce(&User)) -> (Server, User) {
    let server = Server::start(&[]);
    let author = server.user("alice");
    user.env = author.env.clone();
    let publish = |version: &str| {
        let (text, note) = (skill_md("a", version), format!("notes/{version}.md"));
        let manifest = format!("[package]\nversion = \"{version}\"\n");
        let files = [
            ("SKILL.md", &*text),
            (&note, "A note.\n"),
            ("run.sh", "#!/bin/sh\n"),
            ("skillpkg.toml", &manifest),
        ];
        author
            .run(&["publish", &author.skill("a", &files)])
            .succeeds();
        author.publish("c", version, &[]).succeeds();
        author.publish("b", version, &[("c", "^1")]).succeeds();
    };
    publish("1.0.0");
    between(&user);
    publish("1.1.0");
    (server, user)
}

fn state(user: &User) -> State {
    let mut state = State::new();
    for (path, file) in files_under(&user.project) {
        let depth = if SKILLS_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
            3
        } else {
            usize::MAX
        };
        let owner = Vec::from_iter(path.split('/').take(depth)).join("/");
        if !path.starts_with(".skillpkg/") && path != SECRET.0 {
            let inner = path[owner.len()..].trim_start_matches('/').to_owned();
            state.entry(owner).or_default().insert(inner, file);
        }
    }
    state
}

fn copy(from: &Path, to: &Path) {
    let copied = Command::new("cp").arg("-aT").args([from, to]).output();
    Outcome::from(copied.unwrap()).succeeds();
}

fn mount_overlay(lower: &Path, layer: &Path, target: &Path) {
    assert!(
        std::env::var_os("SKILLPKG_TEST_MOUNTS").is_some(),
        "`.ci/suites/faults` gives this test a mount namespace"
    );
    let script = r#"umount -l "$3" "$2"; mount -t tmpfs tmpfs "$2" && mkdir "$2/upper" "$2/work" &&
        mount -t overlay -o "userxattr,lowerdir=$1,upperdir=$2/upper,workdir=$2/work" overlay "$3""#;
    let mounted = Command::new("sh")
        .args(["-c", script, "sh"])
        .args([lower, layer, target])
        .output();
    Outcome::from(mounted.unwrap()).succeeds();
}

impl Drop for Scenario {
    fn drop(&mut self) {
        if let Some(layer) = &self.upper_layer {
            let _ = Command::new("umount")
                .arg("-l")
                .args([&self.user.root, layer.path()])
                .status();
        }
    }
}
