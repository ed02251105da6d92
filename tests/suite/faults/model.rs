//! Random sequences of install, edit, update and remove, beside a model of what they should do.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};
use skillpkg_tests::{Server, User, files_under, skill_md};

use super::{Dice, figure, setting};

const NAMES: [&str; 2] = ["a", "b"];
const NEWEST: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flag {
    None,
    Merge,
    Force,
}

#[derive(Clone, Copy, Debug)]
enum Action {
    /// The release `1.MINOR.0`, exactly.
    Install(u8, Flag),
    Update(Flag),
    Remove(Flag),
    /// In a file that no release changes, which merges.
    EditNotes,
    /// On the line that each release changes, which conflicts.
    EditBody,
    /// Deletes the cache, and installs again.
    Restore,
}

#[derive(Default)]
struct Skill {
    minor: u8,
    notes: Option<String>,
    body: Option<String>,
}

#[derive(Default)]
struct Model {
    skills: BTreeMap<&'static str, Skill>,
    backed_up: Vec<String>,
}

impl Model {
    /// Moves a skill to a release, or with `None` removes it, and says whether that is allowed.
    fn change(&mut self, name: &'static str, minor: Option<u8>, flag: Flag) -> bool {
        let skill = self.skills.entry(name).or_default();
        if flag == Flag::Force {
            self.backed_up
                .extend(skill.notes.take().into_iter().chain(skill.body.take()));
        }
        let is_in_the_way = skill.body.is_some() || (skill.notes.is_some() && flag != Flag::Merge);
        if is_in_the_way && minor != Some(skill.minor) {
            return false;
        }
        match minor {
            Some(minor) => skill.minor = minor,
            None => drop(self.skills.remove(name)),
        }
        true
    }

    fn step(&mut self, user: &User, name: &'static str, action: Action, edit: String) {
        let run = |words: &[&str], flag, is_allowed: bool| {
            let flag = match flag {
                Flag::None => "--yes",
                Flag::Merge => "--merge",
                Flag::Force => "--force",
            };
            user.run(&[words, &[flag]].concat())
                .exits(i32::from(!is_allowed));
        };
        match (action, self.skills.get_mut(name)) {
            (Action::Install(minor, flag), _) => run(
                &["install", &format!("{name}@1.{minor}.0")],
                flag,
                self.change(name, Some(minor), flag),
            ),
            (_, None) => {}
            (Action::Update(flag), _) => run(
                &["update", name, "--latest"],
                flag,
                self.change(name, Some(NEWEST), flag),
            ),
            (Action::Remove(flag), _) => {
                run(&["remove", name], flag, self.change(name, None, flag))
            }
            (Action::EditNotes, Some(skill)) => user.write(
                &format!(".agents/skills/{name}/notes.md"),
                skill.notes.insert(edit),
            ),
            (Action::EditBody, Some(skill)) => user.write(
                &format!(".agents/skills/{name}/SKILL.md"),
                skill_md(name, skill.body.insert(edit)),
            ),
            (Action::Restore, _) => {
                let _ = std::fs::remove_dir_all(&user.cache);
                run(&["install"], Flag::None, true);
            }
        }
    }

    fn compare(&self, user: &User) {
        let texts = |folder: &str| {
            let files = files_under(user.project.join(folder)).into_iter();
            BTreeMap::from_iter(
                files.map(|(path, file)| (path, String::from_utf8(file.0).unwrap())),
            )
        };
        let mut expected = BTreeMap::new();
        for (name, skill) in &self.skills {
            let version = format!("1.{}.0", skill.minor);
            expected.insert(
                format!("{name}/SKILL.md"),
                skill_md(name, skill.body.as_ref().unwrap_or(&version)),
            );
            expected.insert(
                format!("{name}/notes.md"),
                skill.notes.clone().unwrap_or("Notes.".into()),
            );
            expected.insert(format!("{name}/{version}.md"), String::new());
            let lock: toml::Table = user.read("skillpkg.lock").parse().unwrap();
            assert_eq!(lock["skills"][*name]["version"].as_str(), Some(&*version));
            assert_eq!(lock["skills"].as_table().unwrap().len(), self.skills.len());
        }
        assert_eq!(texts(".agents/skills"), expected);
        let backups = String::from_iter(texts(".skillpkg/backups").into_values());
        assert!(
            self.backed_up.iter().all(|edit| backups.contains(edit)),
            "an edit is lost"
        );
    }
}

fn actions() -> impl Strategy<Value = Action> {
    let flags = || prop::sample::select(&[Flag::None, Flag::Merge, Flag::Force]);
    prop_oneof![
        4 => (0..=NEWEST, flags()).prop_map(|(minor, flag)| Action::Install(minor, flag)),
        2 => flags().prop_map(Action::Update),
        1 => prop::sample::select(&[Flag::None, Flag::Force]).prop_map(Action::Remove),
        2 => Just(Action::EditNotes),
        1 => Just(Action::EditBody),
        1 => Just(Action::Restore),
    ]
}

#[test]
fn any_sequence_of_commands_and_edits_ends_as_the_model_says() {
    let server = Server::start(&["--public"]);
    let author = server.user("alice");
    for version in (0..=NEWEST).map(|minor| format!("1.{minor}.0")) {
        for name in NAMES {
            let files = [
                ("SKILL.md", &*skill_md(name, &version)),
                ("notes.md", "Notes."),
                (&format!("{version}.md"), ""),
            ];
            author
                .run(&[
                    "publish",
                    &author.skill(name, &files),
                    "--version",
                    &version,
                ])
                .succeeds();
        }
    }
    let cases = setting("SKILLPKG_TEST_SEQUENCES", 6);
    let config = Config {
        cases: cases as u32,
        failure_persistence: None,
        max_shrink_iters: 40,
        ..Config::default()
    };
    let sequences = prop::collection::vec((prop::sample::select(&NAMES), actions()), 1..=30);
    let outcome = TestRunner::new_with_rng(config, Dice::new().0).run(&sequences, |sequence| {
        let (user, mut model) = (
            User::new().with_env("SKILLPKG_REGISTRY", &server.url),
            Model::default(),
        );
        for (n, (name, action)) in sequence.into_iter().enumerate() {
            model.step(&user, name, action, format!("Edit {n}."));
            model.compare(&user);
        }
        Ok(())
    });
    outcome.unwrap();
    figure(format!("{cases} sequences"));
}
