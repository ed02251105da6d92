use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;
use serde_json::json;
use skillpkg_formats::lock::{LockedSkill, LockedSource};
use skillpkg_formats::manifest::{Dependency, Source};
use skillpkg_formats::{Result, SkillId};

use super::Scope;
use crate::context::Context;
use crate::executor::catalog;
use crate::install::inventory::{Inventory, Present};
use crate::install::roots::{self, Places};
use crate::install::{Described, Edit, Snapshot};
use crate::project::Project;
use crate::source::Sources;
use crate::trust::Reach;
use crate::ui::words;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show why each skill is there
    #[arg(long)]
    tree: bool,
    #[command(flatten)]
    scope: Scope,
    /// Only what this agent reads
    #[arg(short, long = "agent", value_name = "ID", value_delimiter = ',')]
    agents: Vec<String>,
    /// Only what is in this skills folder
    #[arg(long = "dir", value_name = "PATH")]
    dirs: Vec<String>,
}

/// One skill, across the folders that hold it.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    name: String,
    /// Its version, source, digests and signer, if skillpkg manages it.
    #[serde(flatten)]
    locked: Option<Described>,
    managed: bool,
    dev: bool,
    description: String,
    paths: Vec<String>,
    agents: BTreeSet<&'static str>,
    edits: Vec<Edit>,
    tokens: usize,
    required_by: Vec<SkillId>,
    /// Why agents cannot load it.
    problem: Option<String>,
    #[serde(skip)]
    skill: Option<(&'a SkillId, &'a LockedSkill)>,
    /// Its copies that the record does not vouch for.
    #[serde(skip)]
    unvouched: Vec<&'a Path>,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let (ui, project) = (context.ui, Project::open(context, arguments.scope.global)?);
    let reach = Reach::new(context, &project)?;
    let inventory = Inventory::take(context, &project, &reach)?;
    let only = roots::named(
        context,
        &project,
        &Places {
            agents: arguments.agents,
            dirs: arguments.dirs,
        },
    )?;
    let mut rows = rows(context, &project, &reach, &inventory, &only);
    hide_unverified(context, &project, &mut rows)?;
    let (shadows, registered) = (inventory.shadows(), catalog::registered(context)?);
    let tokens: usize = rows.iter().map(|row| row.tokens).sum();
    let show = |path: &std::path::PathBuf| project.show(context, path);
    if ui.is_json() {
        let shadows = shadows.iter().map(|s| json!({ "name": s.name, "agents": s.agents, "used": show(&s.first), "shadowed": show(&s.second), "settled": s.is_settled }));
        let registered = registered
            .iter()
            .map(|card| json!({ "name": card.name, "path": card.path.to_string_lossy() }));
        ui.report(json!({ "skills": rows, "shadows": shadows.collect::<Vec<_>>(), "registered": registered.collect::<Vec<_>>(), "tokens": tokens }));
        return Ok(());
    }
    if arguments.tree {
        let skills = project.lock.as_ref().map(|lock| &lock.skills);
        tree(
            context,
            skills.unwrap_or(&BTreeMap::new()),
            &project.manifest.dependencies,
            None,
            &mut BTreeSet::new(),
        );
        return Ok(());
    }
    if rows.is_empty() && registered.is_empty() {
        ui.status("No skills are installed here. Add one with `skillpkg install NAME` or `skillpkg install owner/repo`.");
        return Ok(());
    }
    let mut table = vec![
        [
            "NAME", "VERSION", "SOURCE", "SIGNER", "AGENTS", "TOKENS", "STATE",
        ]
        .map(str::to_owned)
        .to_vec(),
    ];
    for row in &rows {
        let folders = row
            .paths
            .iter()
            .map(|path| path.rsplit_once('/').map_or(&**path, |(root, _)| root));
        let agents = if row.agents.is_empty() {
            words::list(folders, 2)
        } else {
            words::list(&row.agents, 3)
        };
        table.push(
            [
                std::slice::from_ref(&row.name),
                &row.origin()[..],
                &[agents, row.tokens.to_string(), row.state()],
            ]
            .concat(),
        );
    }
    table.extend(registered.iter().map(|card| {
        [
            &*card.name,
            "-",
            &show(&card.path),
            "-",
            "-",
            "-",
            "registered",
        ]
        .map(str::to_owned)
        .to_vec()
    }));
    ui.table(&table);
    for shadow in &shadows {
        ui.result(format!("note: {}", shadow.describe(show)));
    }
    ui.result(format!(
        "{}; their descriptions cost about {tokens} tokens of context in each conversation",
        words::count(rows.len(), "skill")
    ));
    Ok(())
}

impl<'a> Row<'a> {
    fn managed(id: &'a SkillId, skill: &'a LockedSkill) -> Self {
        Self {
            name: id.to_string(),
            locked: Some(Described::of(id, skill)),
            managed: true,
            skill: Some((id, skill)),
            ..Self::default()
        }
    }

    /// Its version, source and signer, in short.
    fn origin(&self) -> [String; 3] {
        let (Some((_, skill)), Some(described)) = (self.skill, &self.locked) else {
            return ["-"; 3].map(str::to_owned);
        };
        let source = match &skill.source {
            LockedSource::Direct(Source::Git { url, .. }) => url
                .as_str()
                .trim_start_matches("https://")
                .trim_start_matches("github.com/")
                .to_owned(),
            other => other.to_string(),
        };
        let without = if described.unverified {
            "unverified"
        } else {
            "unsigned"
        };
        let signer = described
            .signer
            .as_deref()
            .map_or(without, words::short_key);
        [skill.revision(), source, signer.to_owned()]
    }

    fn state(&self) -> String {
        let states = [
            self.paths.is_empty().then(|| "not installed".to_owned()),
            self.dev.then(|| "dev".to_owned()),
            (!self.managed).then(|| "unmanaged".to_owned()),
            (!self.edits.is_empty()).then(|| {
                format!(
                    "edited: {}",
                    words::list(self.edits.iter().map(|edit| &edit.path), 3)
                )
            }),
            self.problem
                .as_ref()
                .map(|problem| format!("broken: {problem}")),
        ];
        Some(words::list(states.into_iter().flatten(), 5))
            .filter(|state| !state.is_empty())
            .unwrap_or("ok".to_owned())
    }
}

fn rows<'a>(
    context: &Context,
    project: &'a Project,
    reach: &Reach,
    inventory: &'a Inventory,
    only: &BTreeSet<std::path::PathBuf>,
) -> Vec<Row<'a>> {
    let locked = project.lock.iter().flat_map(|lock| &lock.skills);
    let mut dependents: BTreeMap<&SkillId, Vec<SkillId>> = BTreeMap::new();
    for (id, skill) in locked.clone() {
        skill
            .dependencies
            .keys()
            .for_each(|needed| dependents.entry(needed).or_default().push(id.clone()));
    }
    // What is installed counts over what is locked, which a pull may have changed.
    let installed = inventory
        .record
        .roots
        .values()
        .flat_map(|skills| skills.values())
        .map(|installed| (&installed.id, &installed.skill));
    let managed: BTreeMap<&str, _> = locked
        .chain(installed)
        .map(|named| (named.1.folder.as_str(), named))
        .collect();
    let mut rows: BTreeMap<(bool, String), Row> = managed
        .iter()
        .map(|(folder, (id, skill))| {
            (
                (false, folder.to_string()),
                Row {
                    dev: reach.choices.dev.contains_key(id),
                    required_by: dependents.get(id).cloned().unwrap_or_default(),
                    ..Row::managed(id, skill)
                },
            )
        })
        .collect();
    let readers = inventory.readers();
    for (root, skills) in inventory
        .roots
        .iter()
        .filter(|(root, _)| only.is_empty() || only.contains(*root))
    {
        for Present {
            folder,
            loaded,
            edits,
        } in skills
        {
            let name = folder
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            // In a fresh clone, committed folders are the lock's although no record says so yet.
            let is_unmanaged = edits.is_none()
                && !(inventory.record.roots.is_empty() && managed.contains_key(&*name));
            let row = rows
                .entry((is_unmanaged, name.clone()))
                .or_insert_with(|| Row {
                    name,

                    ..Row::default()
                });
            let entry = row
                .skill
                .and_then(|(_, skill)| inventory.record.roots.get(root)?.get(&skill.folder));
            if !entry
                .is_some_and(|entry| entry.verified && row.skill == Some((&entry.id, &entry.skill)))
            {
                row.unvouched.push(folder);
            }
            row.paths.push(project.show(context, folder));
            row.agents.extend(readers.get(root).into_iter().flatten());
            let new_edits: Vec<Edit> = edits
                .iter()
                .flatten()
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
fn hide_unverified(context: &Context, project: &Project, rows: &mut [Row]) -> Result<()> {
    let is_claim = |row: &&mut Row| {
        row.skill.is_some_and(|(_, skill)| skill.signer.is_some())
            && (row.paths.is_empty() || !row.unvouched.is_empty())
    };
    let rows = Vec::from_iter(rows.iter_mut().filter(is_claim));
    if rows.is_empty() {
        return Ok(());
    }
    let skills = Vec::from_iter(rows.iter().filter_map(|row| row.skill));
    let confirmed = Sources::new(context, project)?.confirmed_offline(&skills);
    for (row, (id, skill)) in rows.into_iter().zip(skills) {
        let is_as_signed = |folder: &&Path| {
            Snapshot::take(folder, None)
                .is_ok_and(|found| found.is_some_and(|found| found.is_exactly(skill.tree)))
        };
        let is_verified = confirmed.contains(id) && row.unvouched.iter().all(is_as_signed);
        row.locked = row
            .locked
            .take()
            .map(|described| described.unless_verified(is_verified));
    }
    Ok(())
}

/// `indent` is `None` for the project's own dependencies.
fn tree<'l>(
    context: &Context,
    skills: &'l BTreeMap<SkillId, LockedSkill>,
    wanted: &'l BTreeMap<SkillId, Dependency>,
    indent: Option<&str>,
    expanded: &mut BTreeSet<&'l SkillId>,
) {
    for (index, (id, dependency)) in wanted.iter().enumerate() {
        let (branch, below) = match (indent, index + 1 == wanted.len()) {
            (None, _) => ("", ""),
            (_, true) => ("└── ", "    "),
            (_, false) => ("├── ", "│   "),
        };
        let (indent, skill) = (indent.unwrap_or_default(), skills.get(id));
        let revision = skill.map_or("(not locked)".to_owned(), LockedSkill::revision);
        let is_repeat =
            !expanded.insert(id) && skill.is_some_and(|skill| !skill.dependencies.is_empty());
        context.ui.result(format!(
            "{indent}{branch}{id} {revision} (wanted as {}){}",
            dependency.source,
            if is_repeat { ", as above" } else { "" }
        ));
        if let Some(skill) = skill.filter(|_| !is_repeat) {
            tree(
                context,
                skills,
                &skill.dependencies,
                Some(&format!("{indent}{below}")),
                expanded,
            );
        }
    }
}
