//! Checks the agents' folders, and the skills in them.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::Path;

use skillpkg_formats::project::Named;
use skillpkg_formats::{Reason, Result};

use super::{Doctor, needs, writable};
use crate::base::words;
use crate::project::{Inventory, Project};
use crate::project::{Layout, SkillsFolder};

impl Doctor<'_> {
    pub(super) fn skills(&mut self, project: &Project) -> Result<()> {
        let inventory = Inventory::take(project)?;
        match &*words::list(inventory.agents.iter().map(|agent| agent.name), 20) {
            "" => self.pass("agents", "none was detected"),
            in_use => self.pass("agents", format!("in use: {in_use}")),
        }
        let layout = Layout::current(project, &inventory.record, true)?;
        let mut locked: BTreeMap<&SkillsFolder, Vec<Named>> = BTreeMap::new();
        let disabled = inventory.record.disabled();
        for named in project.locked().filter(|(id, _)| !disabled.contains(*id)) {
            layout
                .folders_of(named.0)
                .iter()
                .for_each(|root| locked.entry(root).or_default().push(named));
        }
        if locked.is_empty() {
            locked.extend(layout.shared.iter().map(|root| (root, Vec::new())));
        }
        for (root, skills) in locked {
            self.check("agents", writable(root));
            self.completeness(project, root, &skills);
        }
        let mut loading = Vec::new();
        for skill in inventory.skills() {
            let path = project.show(&skill.folder);
            match (&skill.loaded, skill.managed.as_ref().map(|it| &it.edits)) {
                (Err(_), _) if !skill.folder.exists() => {
                    let message = format!("`{path}` is a link to nothing");
                    self.fail(
                        "skills",
                        Reason::BrokenLink.error(message, "Delete the link."),
                    );
                }
                (Err(error), _) => {
                    self.fail(
                        "skills",
                        error.clone().about(format!("agents cannot load `{path}`")),
                    );
                }
                (_, Some(edits)) if !edits.is_empty() => self.warn(
                    "skills",
                    format!("`{path}` has local edits: {}", words::list(edits, 10)),
                    "`skillpkg diff` shows them, and `skillpkg update --merge` keeps them.",
                ),
                _ => {}
            }
            loading.extend(skill.loaded.is_ok().then_some(&*skill.folder));
        }
        let count = words::count(loading.len(), "skill folder");
        self.pass("skills", format!("{count} can be loaded"));
        for shadow in inventory.shadows(project) {
            let message = shadow.to_string();
            self.warn("skills", message, "Remove one of the two, or rename it.");
        }
        for names in inventory.alike() {
            let message = format!(
                "an agent may confuse {}, whose descriptions are nearly the same",
                words::list(names, 5)
            );
            self.warn(
                "skills",
                message,
                "Remove or disable all but one, or say in each when it applies.",
            );
        }
        self.runtimes(loading);
        Ok(())
    }

    fn completeness(&mut self, project: &Project, root: &Path, locked: &[Named]) {
        let missing = locked
            .iter()
            .filter(|(_, skill)| !root.join(skill.folder.as_str()).exists());
        let missing = words::list(missing.map(|(id, _)| id), 10);
        if !missing.is_empty() {
            let message = format!("`{}` lacks {missing}", project.show(root));
            let scope = project.scope_flag();
            let fix = format!("Run `skillpkg install{scope}`.");
            self.fail("skills", Reason::NotInstalled.error(message, fix));
        }
    }

    fn runtimes(&mut self, folders: Vec<&Path>) {
        let mut seen = BTreeSet::new();
        let distinct = folders
            .into_iter()
            .filter(|folder| seen.insert(folder.file_name()));
        let missing = needs::missing(distinct, &self.context.home.user);
        if missing.is_empty() {
            self.pass(
                "runtimes",
                "this machine has the interpreters and packages that the skills declare",
            );
        }
        for error in missing {
            self.fail("runtimes", error);
        }
    }
}
