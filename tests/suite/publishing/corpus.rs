//! Real skills, from the folder that `SKILLPKG_CORPUS` names.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use skillpkg_tests::{Repository, User, corpus, files_under, write};

/// Publishes one skill unchanged and installs it, or gives the refusal.
fn round_trip(folder: &Path) -> Result<(), String> {
    let user = User::new();
    let published = user.run(&["publish", folder.to_str().unwrap(), "--json"]);
    let report = published.json();
    if published.code != Some(0) {
        return Err(report["message"].as_str().unwrap().to_owned());
    }
    let package = &report["packages"][0];
    let installed = user
        .run(&["install", package["name"].as_str().unwrap(), "--json"])
        .succeeds()
        .json();
    let mut original = files_under(folder);
    for omitted in package["leftOut"].as_array().unwrap() {
        original.retain(|path, _| !path.starts_with(omitted["path"].as_str().unwrap()));
    }
    let copy = files_under(
        user.project
            .join(installed["skills"][0]["paths"][0].as_str().unwrap()),
    );
    assert!(
        copy == original,
        "{} differs after the round trip",
        folder.display()
    );
    Ok(())
}

#[test]
#[ignore = "needs the corpus"]
fn each_skill_publishes_and_installs_unchanged() {
    let files = walkdir::WalkDir::new(corpus())
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_name() == "SKILL.md");
    let folders: Vec<PathBuf> = files
        .map(|entry| entry.path().parent().unwrap().to_owned())
        .collect();
    assert!(!folders.is_empty());
    let refusals: Vec<(&PathBuf, String)> = folders
        .par_iter()
        .filter_map(|folder| Some((folder, round_trip(folder).err()?)))
        .collect();
    assert!(refusals.len() * 100 <= folders.len(), "{refusals:#?}");
    for (folder, message) in refusals {
        let has_frontmatter = std::fs::read(folder.join("SKILL.md"))
            .unwrap()
            .starts_with(b"---");
        assert!(
            !has_frontmatter && message.contains("no frontmatter"),
            "{message}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn each_repository_installs_restores_updates_and_removes_through_git() {
    let folders: Vec<PathBuf> = std::fs::read_dir(corpus())
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect();
    assert!(!folders.is_empty());
    folders.par_iter().for_each(|folder| {
        let (repository, user) = (Repository::default(), User::new());
        let copied = user
            .program("cp")
            .arg("-a")
            .arg(folder.join("."))
            .arg(&repository.path)
            .status();
        assert!(copied.unwrap().success());
        repository.commit();
        let host = repository.serve(|_| true);
        let skills = user
            .run(&[
                "install",
                &format!("{}/acme/skills.git", host.url),
                "-s",
                "*",
                "--json",
            ])
            .succeeds()
            .json()["skills"]
            .take();
        let installed = files_under(user.project.join(".agents/skills"));

        let lock: toml::Table = user.read("skillpkg.lock").parse().unwrap();
        let name = skills[0]["name"].as_str().unwrap();
        let path = lock["skills"][name]["source"]
            .get("path")
            .map_or("", |path| path.as_str().unwrap());
        write(&repository.path.join(path).join("news.md"), "news");
        repository.commit();

        let teammate = User::new().clone_project(&user);
        teammate.run(&["install", "--locked"]).succeeds();
        assert!(
            files_under(teammate.project.join(".agents/skills")) == installed,
            "{}",
            folder.display()
        );
        teammate.run(&["update"]).succeeds().says("Updated 1 skill");
        assert_eq!(
            teammate.read(&format!(".agents/skills/{name}/news.md")),
            "news"
        );
        teammate.run(&["verify"]).succeeds();
        teammate.run(&["remove", "--all"]).succeeds();
        assert_eq!(
            std::fs::read_dir(teammate.project.join(".agents/skills"))
                .unwrap()
                .count(),
            0
        );
    });
}
