//! `list`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;
use std::path::PathBuf;

use serde::Serialize;
use skillpkg_formats::package::Places;
use skillpkg_formats::project::{LockedSkill, Named};
use skillpkg_formats::{Result, SkillId};

use crate::executor::catalog;
use crate::executor::catalog::NamedSkill;
use crate::install::Described;
use crate::project::Managed;
use crate::project::{Edit, Inventory, Present, Project, Shadow, Snapshot, roots};
use crate::source::{Sources, confirmed_offline};

#[derive(Serialize)]
pub struct InstalledSkills {
    pub skills: Vec<Row>,
    pub shadows: Vec<Shadow>,
    /// Groups of skills whose descriptions an agent may confuse.
    pub alike: BTreeSet<Vec<String>>,
    pub registered: Vec<RegisteredCard>,
    /// What all their descriptions cost in each conversation.
    pub tokens: usize,
}

#[derive(Serialize)]
pub struct RegisteredCard {
    pub name: String,
    pub path: String,
}

/// One skill, across the folders that hold it.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub name: String,
    /// Its version, source, digests and signer, if skillpkg manages it.
    #[serde(flatten)]
    pub locked: Option<Described>,
    pub managed: bool,
    pub dev: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub disabled: bool,
    /// It is licensed and came with the project, so only an install can check it.
    #[serde(skip_serializing_if = "Not::not")]
    pub unchecked: bool,
    /// What the lock has in place of the installed revision: another, or `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_lock: Option<String>,
    pub description: String,
    pub paths: Vec<String>,
    pub agents: BTreeSet<&'static str>,
    pub edits: Vec<Edit>,
    pub tokens: usize,
    pub required_by: Vec<SkillId>,
    /// Why agents cannot load it.
    pub problem: Option<String>,
    #[serde(skip)]
    pub skill: Option<(SkillId, LockedSkill)>,
    /// Its copies that the record does not vouch for.
    #[serde(skip)]
    unvouched: Vec<PathBuf>,
}

/// With `places`, only the skills in those folders.
pub fn list(project: &Project, places: &Places) -> Result<InstalledSkills> {
    let inventory = Inventory::take(project)?;
    let mut skills = rows(project, &inventory, &roots::named(project, places)?);
    hide_unverified(project, &mut skills)?;
    let card = |card: NamedSkill| RegisteredCard {
        name: card.name,
        path: card.path.to_string_lossy().into_owned(),
    };
    Ok(InstalledSkills {
        tokens: skills.iter().map(|row| row.tokens).sum(),
        skills,
        shadows: inventory.shadows(project),
        alike: inventory.alike(),
        registered: (catalog::registered(&project.context)?.into_iter().map(card)).collect(),
    })
}

fn rows(project: &Project, inventory: &Inventory, only: &BTreeSet<PathBuf>) -> Vec<Row> {
    let locked = project.locked();
    let mut dependents: BTreeMap<&SkillId, Vec<SkillId>> = BTreeMap::new();
    for (id, skill) in locked.clone() {
        skill
            .dependencies
            .keys()
            .for_each(|needed| dependents.entry(needed).or_default().push(id.clone()));
    }
    let disabled = inventory.record.disabled();
    let row_of = |(id, skill): Named| Row {
        dev: project.working_copies.contains_key(id),
        disabled: disabled.contains(id),
        required_by: dependents.get(id).cloned().unwrap_or_default(),
        name: id.to_string(),
        locked: Some(Described::of(id, skill)),
        managed: true,
        skill: Some((id.clone(), skill.clone())),
        ..Row::default()
    };
    let locked = BTreeMap::from_iter(locked.map(|named| (named.1.folder.as_str(), named)));
    let mut rows = BTreeMap::from_iter(
        (locked.iter()).map(|(folder, named)| ((false, folder.to_string()), row_of(*named))),
    );
    let readers = inventory.readers();
    for (root, skills) in inventory
        .roots
        .iter()
        .filter(|(root, _)| only.is_empty() || only.contains(*root))
    {
        for Present {
            folder,
            loaded,
            managed,
        } in skills
        {
            let name = folder
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let in_lock = locked.get(&*name).map(|(_, skill)| *skill);
            let row = (rows.entry((managed.is_none(), name.clone()))).or_insert_with(|| Row {
                name,
                ..Row::default()
            });
            // The row is of what agents load, which an install has yet to bring in line with the lock.
            if let Some(Managed { id, skill, .. }) = managed
                .as_ref()
                .filter(|it| in_lock != Some(&it.skill) && row.paths.is_empty())
            {
                *row = row_of((id, skill));
                row.in_lock = (!row.dev).then(|| {
                    in_lock.map_or("none".to_owned(), |locked| skill.revisions_to(locked).1)
                });
            }
            row.unchecked |= managed.as_ref().is_some_and(|it| it.is_unchecked);
            let entry = row
                .skill
                .as_ref()
                .and_then(|(_, skill)| inventory.record.roots.get(&**root)?.get(&skill.folder));
            if !entry.is_some_and(|entry| {
                entry.verified && row.named() == Some((&entry.id, &entry.skill))
            }) {
                row.unvouched.push(folder.clone());
            }
            row.paths.push(project.stored(folder));
            row.agents.extend(readers.get(root).into_iter().flatten());
            let new_edits: Vec<Edit> = managed
                .iter()
                .flat_map(|it| &it.edits)
                .filter(|edit| row.edits.iter().all(|known| known.path != edit.path))
                .cloned()
                .collect();
            row.edits.extend(new_edits);
            match loaded {
                Ok(summary) => {
                    (row.description, row.tokens) = (summary.description.clone(), summary.tokens)
                }
                Err(error) => row.problem = Some(error.message.clone()),
            }
        }
    }
    rows.into_values()
        .filter(|row| only.is_empty() || !row.paths.is_empty())
        .collect()
}

/// A signer is shown if the record vouches for each copy, or a cached signature and the files agree with the lock.
fn hide_unverified(project: &Project, rows: &mut [Row]) -> Result<()> {
    let is_claim = |row: &&mut Row| {
        row.named()
            .is_some_and(|(_, skill)| skill.signer().is_some())
            && (row.paths.is_empty() || !row.unvouched.is_empty())
    };
    let rows = Vec::from_iter(rows.iter_mut().filter(is_claim));
    if rows.is_empty() {
        return Ok(());
    }
    let skills = Vec::from_iter(rows.iter().filter_map(|row| row.named()));
    let confirmed = confirmed_offline(&Sources::new(project)?, &skills);
    let confirmed = BTreeSet::from_iter(confirmed.into_iter().cloned());
    for row in rows {
        let is_verified = row.named().is_some_and(|(id, skill)| {
            let is_as_signed = |folder: &PathBuf| {
                Snapshot::take(folder, None)
                    .is_ok_and(|found| found.is_some_and(|found| found.is_exactly(skill.tree)))
            };
            confirmed.contains(id) && row.unvouched.iter().all(is_as_signed)
        });
        row.locked = (row.locked.take()).map(|described| described.unless_verified(is_verified));
    }
    Ok(())
}

impl Row {
    pub fn named(&self) -> Option<Named<'_>> {
        self.skill.as_ref().map(|(id, skill)| (id, skill))
    }
}
