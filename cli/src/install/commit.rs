//! Keeps out of git what must not be committed, and says what a clone will get.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use skillpkg_formats::package::SKILL_MD;
use skillpkg_formats::{IoContext, Result};

use super::Report;
use super::slot::Slot;
use crate::base::{disk, words};
use crate::project::{Project, Record, git};

const START: &str = "# Installed by skillpkg, which writes these lines:\n";
const END: &str = "# End of skillpkg's lines.\n";

/// Has git ignore the working copies and, with `commit = false`, every installed folder.
pub fn hide_from_git(project: &Project, old: &Record, new: &Record) -> Result<()> {
    let ignores_all = project.manifest.install.commit == Some(false);
    for root in BTreeSet::from_iter(old.roots.keys().chain(new.roots.keys())) {
        let working = |record: &'_ Record| {
            let entries = record.roots.get(root).into_iter().flatten();
            BTreeSet::from_iter(
                entries
                    .filter(|(_, entry)| entry.dev)
                    .map(|(folder, _)| folder.clone()),
            )
        };
        let (before, now) = (working(old), working(new));
        for folder in before.symmetric_difference(&now) {
            git::overlook_changes(root, folder.as_str(), now.contains(folder));
        }
        let entries = new.roots.get(root).into_iter().flatten();
        let hidden = entries.filter(|(_, entry)| {
            !entry.in_place && (ignores_all || (entry.dev && git::is_in_repository(root)))
        });
        write_rules(
            &root.join(".gitignore"),
            &String::from_iter(hidden.map(|(folder, _)| format!("/{folder}/\n"))),
        )?;
    }
    Ok(())
}

/// A file that has only our lines ignores itself, so that each machine has its own.
fn write_rules(file: &Path, rules: &str) -> Result<()> {
    let bytes = match file.is_symlink() {
        true if rules.is_empty() => return Ok(()),
        true => None,
        false => disk::read_if_present(file)?,
    };
    let old = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
    let (before, after) = match old.split_once(START) {
        Some((before, rest)) => (before, rest.split_once(END).map_or("", |(_, after)| after)),
        None if rules.is_empty() => return Ok(()),
        None => (&*old, ""),
    };
    let own = if before.is_empty() && after.is_empty() {
        "/.gitignore\n"
    } else {
        ""
    };
    let gap = if before.is_empty() || before.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    match rules {
        "" if !own.is_empty() => fs::remove_file(file).cannot("remove", file),
        "" => disk::replace(file, format!("{before}{after}"), disk::WriteMode::Durable),
        _ => match format!("{before}{gap}{START}{own}{rules}{END}{after}") {
            new if new == old => Ok(()),
            new => disk::replace(file, new, disk::WriteMode::Durable),
        },
    }
}

/// Says on a project's first install whether the folders will be committed, and at any install which files git would drop.
pub fn explain(project: &Project, slots: &[Slot], report: &mut Report) {
    let commit = project.manifest.install.commit;
    let is_new = |slot: &&Slot| {
        slot.swaps()
            && !slot.is_dev
            && slot.root.starts_with(&project.root)
            && slot
                .wanted
                .is_some_and(|(_, skill)| skill.delivery().is_plain())
    };
    let placed = Vec::from_iter(slots.iter().filter(is_new));
    if project.global || !git::is_in_repository(&project.root) {
        return;
    }
    for slots in placed.chunk_by(|a, b| a.root == b.root) {
        let (root, shown) = (&slots[0].root, project.show(&slots[0].root));
        let files = slots.iter().flat_map(|slot| {
            slot.tree
                .files
                .keys()
                .map(|path| format!("{}/{path}", slot.folder))
        });
        let ignored = git::ignored(root, &Vec::from_iter(files));
        let is_ignored = |folder: &str| ignored.contains(&format!("{folder}/{SKILL_MD}"));
        let dropped = ignored
            .iter()
            .filter(|path| !is_ignored(path.split('/').next().unwrap_or_default()));
        let dropped = words::list(dropped, 5);
        if !dropped.is_empty() {
            report.warnings.push(format!("git ignores {dropped} in `{shown}`, so a clone lacks that until it runs `skillpkg install`; `git add --force` commits it"));
        }
        match (slots.iter().all(|slot| is_ignored(slot.folder.as_str())), commit) {
            (true, Some(true)) => report.warnings.push(format!("the manifest says `commit = true`, and git ignores `{shown}`; `git check-ignore -v` shows the rule")),
            _ if project.lock.is_some() => {}
            (true, _) => report.notes.push(format!("git ignores the skills in `{shown}`, so each clone runs `skillpkg install --locked`")),
            (false, None) => report.notes.push(format!("commit `{shown}`, and clones work without skillpkg; or have git ignore it, with `commit = false` under `[install]`")),
            (false, _) => {}
        }
    }
}
