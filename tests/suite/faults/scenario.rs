//! A command on a prepared machine, and what must hold however it is interrupted.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use skillpkg_tests::{Outcome, Repository, Server, User, files_under, skill_md};
use tempfile::TempDir;

const SKILLS_FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
const EDIT: &str = "The user's own words.\n";
const EDITED: &str = ".agents/skills/a/notes/mine.md";

type Files = BTreeMap<String, (Vec<u8>, bool)>;
/// Each skill's folder, and each other file of the project, by path.
type State = BTreeMap<String, Files>;

pub struct Scenario {
    pub user: User,
    pub arguments: Vec<String>,
    saved: TempDir,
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
            before,
            _server: server,
            _repository: repository,
        }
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
            let is_whole = is_partial
                || found == self.after.get(path)
                || (outcome.code != Some(0) && found == self.before.get(path));
            require(
                is_whole || is_temporary,
                format!("`{path}` is neither old nor new\n{outcome}"),
            )?;
        }
        self.check_edit()?;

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
        self.check_edit()?;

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

    fn check_edit(&self) -> Result<(), String> {
        let has_edit = |files: &Files| {
            files
                .values()
                .any(|(content, _)| content == EDIT.as_bytes())
        };
        let is_kept = self.user.has(EDITED)
            || has_edit(&files_under(self.user.project.join(".skillpkg/backups")));
        require(
            is_kept || !self.before.values().any(has_edit),
            "the edit is lost".to_owned(),
        )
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
        if !path.starts_with(".skillpkg/") {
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
