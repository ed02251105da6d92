//! Random sequences of upstream changes, branch switches, merges, run-time files and per-agent choices,
//! beside a model of what a project that follows a repository should then hold.

use std::collections::{BTreeMap, BTreeSet};

use skillpkg_tests::{Repository, User, files_under, skill_md};

use super::{Dice, figure, setting};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const AGENTS: [(&str, &str); 2] = [
    ("claude-code", ".claude/skills"),
    ("codex", ".agents/skills"),
];

/// What a branch has locked of one skill.
#[derive(Clone, Debug, PartialEq)]
struct Locked {
    body: usize,
    /// Positions in [`AGENTS`].
    agents: BTreeSet<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Branch {
    skills: BTreeMap<&'static str, Locked>,
    excluded: BTreeSet<&'static str>,
}

struct Model {
    repository: Repository,
    user: User,
    upstream: BTreeMap<&'static str, usize>,
    branch: Branch,
    disabled: BTreeSet<&'static str>,
    /// Each file that a skill has made, with whether it is still in a skill's folder.
    made: BTreeMap<String, Option<String>>,
    clock: usize,
}

impl Model {
    fn new(is_committed: bool) -> Self {
        let (repository, user) = (Repository::of_skills(&[]), User::new());
        user.write(
            "skillpkg.toml",
            format!("[install]\nagents = [\"claude-code\", \"codex\"]\ncommit = {is_committed}\n"),
        );
        user.write(".gitignore", ".env\n");
        let mut model = Self {
            repository,
            user,
            upstream: BTreeMap::new(),
            branch: Branch::default(),
            disabled: BTreeSet::new(),
            made: BTreeMap::new(),
            clock: 0,
        };
        // This one never changes, so that the repository is always followed.
        ["a", "b", "z"]
            .into_iter()
            .for_each(|name| model.release(name));
        model.user.commit();
        model
            .user
            .run(&["install", &model.repository.url(), "-s", "*"])
            .succeeds();
        model.follow_upstream();
        model
    }

    fn release(&mut self, name: &'static str) {
        self.clock += 1;
        self.repository
            .write(
                &format!("skills/{name}/SKILL.md"),
                skill_md(name, &self.clock.to_string()),
            )
            .commit();
        self.upstream.insert(name, self.clock);
    }

    fn follow_upstream(&mut self) {
        let is_followed =
            |name| !self.branch.excluded.contains(name) && !self.disabled.contains(name);
        for (name, body) in self.upstream.iter().filter(|(name, _)| is_followed(*name)) {
            let new = Locked {
                body: *body,
                agents: [0, 1].into(),
            };
            self.branch.skills.entry(name).or_insert(new).body = *body;
        }
    }

    fn change_upstream(&mut self, name: &'static str, dice: &mut Dice) {
        match dice.below(4) {
            0 if self.upstream.remove(name).is_some() => {
                self.repository
                    .git(&["rm", "-r", &format!("skills/{name}")]);
                self.repository.commit();
            }
            1 => drop(self.repository.git(&[
                "commit",
                "--amend",
                "--allow-empty",
                "--message=Amended",
            ])),
            _ => self.release(name),
        }
    }

    /// Changes what is locked of `name` alone.
    fn change_one(&mut self, name: &'static str, dice: &mut Dice) {
        let Some(locked) = self.branch.skills.get_mut(name) else {
            return;
        };
        let (agent, stays) = (dice.below(2), locked.body);
        let newest = if self.disabled.contains(name) {
            Some(&stays)
        } else {
            self.upstream.get(name)
        };
        match dice.below(3) {
            0 => {
                self.user
                    .run(&["update", name])
                    .exits(i32::from(newest.is_none()));
                locked.body = *newest.unwrap_or(&locked.body);
            }
            1 if locked.agents.insert(agent) => drop(
                self.user
                    .run(&["install", name, "-a", AGENTS[agent].0])
                    .succeeds(),
            ),
            _ => {
                let had_it = locked.agents.remove(&agent);
                self.user
                    .run(&["remove", name, "-a", AGENTS[agent].0])
                    .exits(i32::from(!had_it));
                if locked.agents.is_empty() {
                    self.branch.skills.remove(name);
                    self.branch.excluded.insert(name);
                    self.disabled.remove(name);
                }
            }
        }
    }

    fn switch(&mut self, arguments: &[&str], to: Branch) {
        self.user.commit();
        self.user.git(&[&["switch"], arguments].concat()).succeeds();
        self.user.run(&["install", "--locked"]).succeeds();
        self.branch = to;
        self.compare();
    }

    /// Two branches change a skill each, and are merged or one is abandoned.
    fn branch_off(&mut self, dice: &mut Dice) {
        for name in std::mem::take(&mut self.disabled) {
            self.user.run(&["enable", name]).succeeds();
        }
        self.clock += 1;
        let (base, side, first) = (
            self.branch.clone(),
            format!("side-{}", self.clock),
            dice.below(NAMES.len()),
        );
        let (name, other) = (
            NAMES[first],
            NAMES[(first + 1 + dice.below(3)) % NAMES.len()],
        );
        self.switch(&["--create", &side], base.clone());
        self.change_one(name, dice);
        self.compare();
        let theirs = self.branch.clone();
        self.switch(&["trunk"], base);
        self.change_one(other, dice);
        self.compare();
        if dice.below(3) > 0 {
            self.user.commit();
            self.user.git(&["merge", &side]);
            self.branch.skills.remove(name);
            self.branch
                .skills
                .extend(theirs.skills.get(name).map(|locked| (name, locked.clone())));
            self.branch.excluded.extend(theirs.excluded);
            self.user.run(&["install"]).succeeds();
            self.user.commit();
        }
    }

    fn step(&mut self, dice: &mut Dice) {
        let name = NAMES[dice.below(NAMES.len())];
        let locked = self.branch.skills.get(name);
        match dice.below(10) {
            0 | 1 => self.change_upstream(name, dice),
            2 => {
                let is_lost =
                    |name| !self.upstream.contains_key(name) && !self.disabled.contains(name);
                let has_lost = self.branch.skills.keys().any(is_lost);
                self.user.run(&["update", "-y"]).exits(i32::from(has_lost));
                self.follow_upstream();
            }
            3 | 4 => self.change_one(name, dice),
            5 | 6 => self.branch_off(dice),
            7 if locked.is_some() => {
                let is_off = self.disabled.insert(name) || !self.disabled.remove(name);
                self.user
                    .run(&[if is_off { "disable" } else { "enable" }, name])
                    .succeeds();
            }
            _ if let Some(locked) = locked.filter(|_| !self.disabled.contains(name)) => {
                let path = format!("{}/{name}/.env", AGENTS[*locked.agents.first().unwrap()].1);
                if !self.user.has(&path) {
                    self.clock += 1;
                    self.user.write(&path, format!("KEY={}", self.clock));
                    self.made.insert(format!("KEY={}", self.clock), Some(path));
                }
            }
            _ => {}
        }
    }

    fn compare(&mut self) {
        let mut expected = BTreeMap::new();
        for (name, locked) in self
            .branch
            .skills
            .iter()
            .filter(|(name, _)| !self.disabled.contains(*name))
        {
            for agent in &locked.agents {
                expected.insert(
                    format!("{}/{name}/SKILL.md", AGENTS[*agent].1),
                    skill_md(name, &locked.body.to_string()),
                );
            }
        }
        let files = files_under(&self.user.project)
            .into_iter()
            .filter(|(path, _)| !path.starts_with(".git/"));
        let files = BTreeMap::from_iter(
            files.map(|(path, (bytes, _))| (path, String::from_utf8(bytes).unwrap())),
        );
        let mut skills = files.clone();
        skills.retain(|path, _| path.ends_with("SKILL.md") && !path.starts_with(".skillpkg"));
        assert_eq!(skills, expected);
        for (text, path) in &mut self.made {
            let found = Vec::from_iter(
                files
                    .iter()
                    .filter(|(_, own)| *own == text)
                    .map(|(path, _)| path),
            );
            // It stays in its skill's folder for as long as the skill does, and is backed up after that.
            path.take_if(|path| {
                let parts = Vec::from_iter(path.split('/'));
                let agent = AGENTS
                    .iter()
                    .position(|(_, root)| path.starts_with(root))
                    .unwrap();
                !self
                    .branch
                    .skills
                    .get(parts[2])
                    .is_some_and(|it| it.agents.contains(&agent))
            });
            let is_right = match (&found[..], &*path) {
                ([found], Some(path)) => *found == path || found.starts_with(".skillpkg/disabled"),
                ([found], None) => found.starts_with(".skillpkg/"),
                _ => false,
            };
            assert!(is_right, "{text} of {path:?} is in {found:?}");
        }
        if self.disabled.is_empty() {
            self.user.run(&["verify", "--strict"]).succeeds();
        }
        self.user
            .run(&["list"])
            .succeeds()
            .never_says("edited")
            .never_says("the lock has");
    }
}

#[test]
fn any_month_of_a_teams_work_ends_as_the_model_says() {
    let (mut dice, cases) = (Dice::new(), setting("SKILLPKG_TEST_SEQUENCES", 4));
    for case in 0..cases {
        let mut model = Model::new(case % 2 == 0);
        for _ in 0..25 {
            model.step(&mut dice);
            model.compare();
        }
    }
    figure(format!("{cases} sequences of a team's work"));
}
