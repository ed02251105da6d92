//! The agents, and where each reads skills.

mod cover;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use cover::cover;
use skillpkg_formats::text::did_you_mean;
use skillpkg_formats::{Reason, Result};

use super::words;
use crate::base::disk::real_path;
use crate::base::variable;

/// The folder that most agents read.
pub const SHARED_FOLDER: &str = ".agents/skills";

/// An agent, a variable, and the folder that the agent no longer reads while that is set.
const SWITCHES: [(&str, &str, &str); 5] = [
    ("openclaw", "OPENCLAW_STATE_DIR", "~/.agents/skills"),
    ("opencode", "OPENCODE_DISABLE_CLAUDE_CODE", ".claude/skills"),
    (
        "opencode",
        "OPENCODE_DISABLE_CLAUDE_CODE_SKILLS",
        ".claude/skills",
    ),
    (
        "opencode",
        "OPENCODE_DISABLE_EXTERNAL_SKILLS",
        ".claude/skills",
    ),
    (
        "opencode",
        "OPENCODE_DISABLE_EXTERNAL_SKILLS",
        SHARED_FOLDER,
    ),
];

pub struct Agent {
    pub id: &'static str,
    pub name: &'static str,
    /// The agent's own folder comes first in both lists.
    project: Vec<&'static str>,
    user: Vec<&'static str>,
    /// A variable, and the prefix of paths that its value replaces.
    relocation: Option<(&'static str, &'static str)>,
    hints: Vec<&'static str>,
}

/// The two places that skills are installed for.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub home: &'a Path,
    /// `None` for the user's own skills.
    pub project: Option<&'a Path>,
}

/// What an agent does with two skills of one name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precedence {
    ProjectFirst,
    UserFirst,
    /// It loads both, or its choice is not fixed or not documented.
    Unsettled,
}

pub static AGENTS: LazyLock<Vec<Agent>> = LazyLock::new(|| {
    let list = |cell: &'static str| cell.split(',').filter(|item| *item != "-");
    let rows = include_str!("agents.tsv")
        .lines()
        .filter(|line| !line.starts_with('#'));
    let agents = rows.map(|row| {
        let cells: Vec<&str> = row.split('\t').collect();
        Agent {
            id: cells[0],
            name: cells[1],
            project: list(cells[2]).chain(list(cells[6])).collect(),
            user: list(cells[3]).chain(list(cells[7])).collect(),
            relocation: cells[4].split_once('='),
            hints: list(cells[5]).collect(),
        }
    });
    agents.collect()
});

/// Finds an agent by its id, or by a start that only one id has, such as `claude`.
pub fn find(text: &str) -> Result<&'static Agent> {
    let text = text.trim().to_lowercase();
    let similar: Vec<&Agent> = AGENTS
        .iter()
        .filter(|agent| agent.id.split('-').any(|word| word == text))
        .collect();
    match (AGENTS.iter().find(|agent| agent.id == text), &similar[..]) {
        (Some(agent), _) | (None, &[agent]) => Ok(agent),
        _ => Err(Reason::Usage.error(
            format!("`{text}` is not a known agent"),
            format!(
                "{}Use `--dir PATH` for any skills folder, or one of: {}.",
                did_you_mean(&text, AGENTS.iter().map(|agent| agent.id)),
                words::list(AGENTS.iter().map(|agent| agent.id), usize::MAX)
            ),
        )),
    }
}

/// The agents that are in use on this machine and read skills in `scope`.
pub fn detect(scope: Scope) -> Vec<&'static Agent> {
    AGENTS
        .iter()
        .filter(|agent| agent.is_detected(scope) && !agent.folders(scope).is_empty())
        .collect()
}

impl Agent {
    /// Every folder that it reads in `scope`, its own first.
    pub fn folders(&self, scope: Scope) -> Vec<PathBuf> {
        let is_read = |folder: &&&str| !self.is_switched_off(folder);
        match scope.project {
            Some(project) => (self.project.iter().filter(is_read))
                .map(|folder| project.join(folder))
                .collect(),
            None => (self.user.iter().filter(is_read))
                .filter_map(|folder| self.expand(folder, scope))
                .collect(),
        }
    }

    /// `root` has its links resolved.
    pub fn reads(&self, root: &Path, scope: Scope) -> bool {
        self.folders(scope)
            .iter()
            .any(|folder| real_path(folder) == root)
    }

    fn is_switched_off(&self, folder: &str) -> bool {
        let is_on = |value: String| !matches!(&*value.to_lowercase(), "0" | "false");
        SWITCHES.iter().any(|(id, name, end)| {
            *id == self.id && folder.ends_with(end) && variable(name).is_some_and(is_on)
        })
    }

    /// The folders that it reads in `scope`, in the order in which it prefers a name.
    pub fn folders_by_precedence(&self, scope: Scope) -> Vec<PathBuf> {
        let mut folders = self.folders(scope);
        match self.id {
            "gemini-cli" => folders.sort_by_key(|folder| !folder.ends_with(SHARED_FOLDER)),
            "github-copilot" => folders.sort_by_key(|folder| !folder.ends_with(".github/skills")),
            "openclaw" if scope.project.is_none() => folders.reverse(),
            // A person's own overrides, kept out of version control.
            "dot-skills" => folders.insert(0, folders[0].join("local")),
            _ => {}
        }
        folders
    }

    pub fn precedence(&self) -> Precedence {
        match self.id {
            "claude-code" | "cline" => Precedence::UserFirst,
            "gemini-cli" | "github-copilot" | "clacky" | "openclaw" | "dot-skills" => {
                Precedence::ProjectFirst
            }
            _ => Precedence::Unsettled,
        }
    }

    /// Whether it is not in use, and making its skills folder would make it look so.
    pub fn is_detected_only_once_written(&self, scope: Scope) -> bool {
        let (folders, mut hints) = (
            self.folders(scope),
            self.hints
                .iter()
                .filter_map(|hint| self.expand(hint, scope)),
        );
        let is_own = |hint: &Path| {
            scope
                .project
                .is_none_or(|project| hint.starts_with(project))
        };
        !self.is_detected(scope)
            && hints.any(|hint| is_own(&hint) && folders.iter().any(|it| it.starts_with(&hint)))
    }

    fn is_detected(&self, scope: Scope) -> bool {
        // An agent on the machine is no reason to write a visible folder, such as `skills`, in every project.
        let may_follow_home = scope.project.is_none() || self.project[0].starts_with('.');
        let mut hints = self
            .hints
            .iter()
            .filter(|hint| may_follow_home || hint.starts_with("./"));
        hints.any(|hint| self.expand(hint, scope).is_some_and(|path| path.exists()))
    }

    fn expand(&self, path: &str, scope: Scope) -> Option<PathBuf> {
        let below = |prefix| Path::new(path).strip_prefix(prefix).ok();
        if let Some((name, prefix)) = self.relocation
            && let Some(rest) = below(prefix)
            && let Some(value) = variable(name)
        {
            let base = value
                .strip_prefix("~/")
                .map_or_else(|| PathBuf::from(&value), |inside| scope.home.join(inside));
            return std::path::absolute(base.join(rest)).ok();
        }
        match path.split_once('/')? {
            ("~", rest) => Some(scope.home.join(rest)),
            (".", rest) => Some(scope.project?.join(rest)),
            (first, rest) if first.starts_with('$') => {
                Some(Path::new(&variable(&first[1..])?).join(rest))
            }
            _ => Some(path.into()),
        }
    }
}
