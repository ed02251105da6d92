//! The skills to measure with.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use skillpkg_formats::Digest;
use skillpkg_formats::package::{SKILL_MD, Skill};
use skillpkg_tests::{files_under, skill_md, write};
use walkdir::{DirEntry, WalkDir};

type Files = BTreeMap<String, (Vec<u8>, bool)>;

/// Each skill's files, by its name, which is also its folder's.
pub struct Skills(pub BTreeMap<String, Files>);

impl Skills {
    /// The skills that the lines of `list` name, or else all below `folder` that every tool can take:
    /// those that load, have their folder's name and hold no other skill.
    pub fn read(folder: &Path, list: Option<&Path>) -> Self {
        let folders: Vec<PathBuf> = match list {
            Some(list) => fs::read_to_string(list)
                .unwrap()
                .lines()
                .map(|line| folder.join(line))
                .collect(),
            None => WalkDir::new(folder)
                .sort_by_file_name()
                .into_iter()
                .flatten()
                .map(DirEntry::into_path)
                .collect(),
        };
        let skill = |folder: PathBuf| {
            let (name, text) = (
                folder.file_name()?.to_str()?,
                fs::read_to_string(folder.join(SKILL_MD)).ok()?,
            );
            let is_named = Skill::parse(text, "").ok()?.package_name().ok()?.as_str() == name;
            let files = files_under(&folder);
            let is_alone = files.keys().all(|path| !path.ends_with("/SKILL.md"));
            (list.is_some() || (is_named && is_alone)).then(|| (name.to_owned(), files))
        };
        Self(folders.into_iter().filter_map(skill).collect())
    }

    /// Mostly small skills, with a few large ones, as in public repositories.
    pub fn generate(count: usize) -> Self {
        let skill = |number: usize| {
            let name = format!("skill-{number}");
            let extra = if number.is_multiple_of(10) {
                30
            } else {
                number % 7
            };
            let mut files: Files = (0..extra)
                .map(|file| {
                    (
                        format!("references/part-{file}.md"),
                        (prose(number * 100 + file, 8_000).into(), false),
                    )
                })
                .collect();
            files.insert(
                "SKILL.md".to_owned(),
                (skill_md(&name, &prose(number, 8_000)).into(), false),
            );
            (name, files)
        };
        Self((0..count).map(skill).collect())
    }

    pub fn describe(&self) -> String {
        let files = || self.0.values().flat_map(Files::values);
        format!(
            "{} skills, {} files, {:.2} MB",
            self.0.len(),
            files().count(),
            files().map(|file| file.0.len()).sum::<usize>() as f64 / 1e6
        )
    }

    pub fn write_to(&self, folder: &Path) {
        for (name, files) in &self.0 {
            for (path, (content, executable)) in files {
                let file = folder.join(name).join(path);
                write(&file, content);
                let mode = std::os::unix::fs::PermissionsExt::from_mode(if *executable {
                    0o755
                } else {
                    0o644
                });
                fs::set_permissions(file, mode).unwrap();
            }
        }
    }

    /// Panics unless each skill's Markdown is in `folder`, under its name and then `suffix`.
    /// Tools differ in which other files they leave out.
    pub fn check(&self, folder: &Path, suffix: &str) {
        for (name, files) in &self.0 {
            for (path, (content, _)) in files.iter().filter(|(path, _)| path.ends_with(".md")) {
                let file = folder.join(format!("{name}{suffix}")).join(path);
                assert!(
                    fs::read(&file).is_ok_and(|found| found == *content),
                    "{} is wrong",
                    file.display()
                );
            }
        }
    }
}

/// Repeatable text that compresses about as well as real prose.
pub fn prose(seed: usize, bytes: usize) -> String {
    const WORDS: &str = "the a file skill agent reads writes table review when before after each report data run check list value name \
                         user project folder version change test build error result input output step format document section example";
    let words: Vec<&str> = WORDS.split_whitespace().collect();
    let mut text = String::new();
    while text.len() < bytes {
        let choices = Digest::of(format!("{seed} {}", text.len())).hex();
        let line = choices.as_bytes().chunks(4).map(|four| {
            words[four
                .iter()
                .fold(0, |sum, digit| sum * 17 + usize::from(*digit))
                % words.len()]
        });
        text.extend([
            &line.collect::<Vec<_>>().join(" "),
            " ",
            &choices[..6],
            ".\n",
        ]);
    }
    text
}
