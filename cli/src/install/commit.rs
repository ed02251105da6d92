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

/// What skills make as they run, and no skill ships.
const RUN_TIME: &str = ".env\n.env.local\n.env.*.local\nnode_modules/\n.venv/\n__pycache__/\n";

/// Has git ignore run-time files, the working copies and, with `commit = false`, every installed folder.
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
        // `git clean` takes the record, and leaves git's marks.
        let (mut before, now) = (working(old), working(new));
        let has_changed = before != now;
        before.extend(
            project
                .working_folders_as_saved()
                .filter(|folder| !now.contains(folder)),
        );
        for folder in before.symmetric_difference(&now) {
            git::overlook_changes(root, folder.as_str(), now.contains(folder));
        }
        if has_changed || before != now {
            git::overlook_changes(root, ".gitignore", !now.is_empty() && !ignores_all);
        }
        let entries = new.roots.get(root).into_iter().flatten();
        let hidden = entries.filter(|(_, entry)| {
            !entry.in_place && (ignores_all || (entry.dev && git::is_in_repository(root)))
        });
        let rules = String::from_iter(hidden.map(|(folder, _)| format!("/{folder}/\n")));
        let is_in_git = new.roots.contains_key(root)
            && !project.global
            && root.starts_with(&project.root)
            && git::is_in_repository(root);
        let written = write_rules(
            &root.join(".gitignore"),
            &rules,
            if is_in_git { RUN_TIME } else { "" },
        );
        // A read-only project has no run-time files to keep out.
        if !rules.is_empty() {
            written?;
        }
    }
    Ok(())
}

/// A file that has only our lines ignores itself, so that each machine has its own.
/// One of the user's own gets the `optional` rules only if it had them.
fn write_rules(file: &Path, rules: &str, optional: &str) -> Result<()> {
    let bytes = match file.is_symlink() {
        true if rules.is_empty() => return Ok(()),
        true => None,
        false => disk::read_if_present(file)?,
    };
    let old = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
    let (before, after) = match old.split_once(START) {
        Some((before, rest)) => (before, rest.split_once(END).map_or("", |(_, after)| after)),
        None if rules.is_empty() && (optional.is_empty() || bytes.is_some()) => return Ok(()),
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
    let optional = if own.is_empty() && !old.contains(RUN_TIME) {
        ""
    } else {
        optional
    };
    match &*format!("{optional}{rules}") {
        "" if !own.is_empty() => fs::remove_file(file).cannot("remove", file),
        "" => disk::replace(file, format!("{before}{after}"), disk::WriteMode::Durable),
        rules => match format!("{before}{gap}{START}{own}{rules}{END}{after}") {
            new if new == old => Ok(()),
            new if own.is_empty() => disk::replace(file, new, disk::WriteMode::Durable),
            new => disk::replace(file, new, disk::WriteMode::NoSync),
        },
    }
}

/// Says on a first install whether the folders will be committed, and at any install which files git would drop.
pub fn explain(project: &Project, record: &Record, slots: &[Slot], report: &mut Report) {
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
    let mut to_commit = Vec::new();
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
            (true, _) if project.lock.is_none() => report.notes.push(format!("git ignores the skills in `{shown}`, so each clone runs `skillpkg install --locked`")),
            // Also where a teammate's agent has needed another folder.
            (false, None) if slots.iter().all(|slot| slot.found.is_none()) && !record.roots.contains_key(root) && !git::is_committed(root, ".") => to_commit.push(format!("`{shown}`")),
            _ => {}
        }
    }
    if !to_commit.is_empty() {
        let folders = to_commit.join(" and ");
        report.notes.push(format!("commit {folders}, and clones work without skillpkg; or have git ignore the skills, with `commit = false` under `[install]`"));
    }
}
