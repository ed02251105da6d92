use std::collections::{BTreeMap, BTreeSet};

use skillpkg_formats::package::Dependency;
use skillpkg_formats::package::Places;
use skillpkg_formats::project::LockedSkill;
use skillpkg_formats::{Result, SkillId};

use self::using::Row;
use crate::base::{Ui, words};
use crate::commands::Context;
use crate::ops::{WhichProject, using};
use crate::project::Project;

#[derive(clap::Args)]
pub struct List {
    /// Show why each skill is there
    #[arg(long)]
    tree: bool,
    #[command(flatten)]
    scope: WhichProject,
    /// Only what this agent reads
    #[arg(short, long = "agent", value_name = "ID", value_delimiter = ',')]
    agents: Vec<String>,
    /// Only what is in this skills folder
    #[arg(long = "dir", value_name = "PATH")]
    dirs: Vec<String>,
}

pub fn run(context: &Context, arguments: List) -> Result<()> {
    let (ui, project) = (context.ui, Project::open(context, arguments.scope.global)?);
    let List { agents, dirs, .. } = arguments;
    let report = using::list(&project, &Places { agents, dirs })?;
    if ui.is_json() {
        ui.report(report);
    } else if arguments.tree {
        let lock = project.lock.clone().unwrap_or_default();
        let keys = project
            .manifest
            .dependencies
            .iter()
            .filter(|(_, entry)| entry.follows.is_none());
        let ids = keys.map(|(id, _)| id).chain(lock.followed.keys());
        let direct = ids
            .filter_map(|id| Some((id.clone(), project.entry_for(id)?)))
            .collect();
        tree(ui, &lock.skills, &direct, None, &mut BTreeSet::new());
    } else if report.skills.is_empty() && report.registered.is_empty() {
        ui.status("No skills are installed here. Add one with `skillpkg install NAME` or `skillpkg install owner/repo`.");
    } else {
        let cards = report.registered.iter().map(|card| {
            let path = project.show(card.path.as_ref());
            [&card.name, "-", &path, "-", "-", "-", "registered"].map(str::to_owned)
        });
        let heading = [
            "Name", "Version", "Source", "Signer", "Agents", "Tokens", "State",
        ];
        ui.table(heading, report.skills.iter().map(cells).chain(cards));
        for shadow in &report.shadows {
            ui.result(format!("note: {shadow}"));
        }
        for names in &report.alike {
            let names = words::list(names, 5);
            ui.result(format!(
                "note: an agent may confuse {names}, whose descriptions are nearly the same"
            ));
        }
        let (count, tokens) = (words::count(report.skills.len(), "skill"), report.tokens);
        ui.result(format!(
            "{count}; their descriptions cost about {tokens} tokens of context in each conversation"
        ));
    }
    Ok(())
}

fn cells(row: &Row) -> [String; 7] {
    let folders =
        (row.paths.iter()).map(|path| path.rsplit_once('/').map_or(&**path, |(root, _)| root));
    let agents = match row.agents.is_empty() {
        true => words::list(folders, 2),
        false => words::list(&row.agents, 3),
    };
    let ([version, source, signer], tokens) = (origin(row), row.tokens.to_string());
    [
        row.name.clone(),
        version,
        source,
        signer,
        agents,
        tokens,
        state(row),
    ]
}

/// Its version, source and signer, in short.
fn origin(row: &Row) -> [String; 3] {
    let (Some((_, skill)), Some(described)) = (&row.skill, &row.locked) else {
        return ["-"; 3].map(str::to_owned);
    };
    let source = match skill.git() {
        Some(git) => git
            .url
            .as_str()
            .trim_start_matches("https://")
            .trim_start_matches("github.com/")
            .to_owned(),
        None => skill.origin.to_string(),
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

fn state(row: &Row) -> String {
    let states = [
        row.paths.is_empty().then(|| {
            if row.disabled {
                "disabled"
            } else {
                "not installed"
            }
            .to_owned()
        }),
        (row.disabled && !row.paths.is_empty())
            .then(|| "disabled, but git has brought it back".to_owned()),
        row.unchecked.then(|| "not checked".to_owned()),
        row.in_lock
            .as_ref()
            .map(|locked| format!("the lock has {locked}")),
        row.dev.then(|| "dev".to_owned()),
        (!row.managed).then(|| "unmanaged".to_owned()),
        match words::list(row.edits.iter().map(|edit| &edit.path), 3) {
            files if files == "." => Some("edited: differs from the lock".to_owned()),
            files => (!files.is_empty()).then(|| format!("edited: {files}")),
        },
        row.problem
            .as_ref()
            .map(|problem| format!("broken: {problem}")),
    ];
    Some(words::list(states.into_iter().flatten(), 5))
        .filter(|state| !state.is_empty())
        .unwrap_or("ok".to_owned())
}

/// `indent` is `None` for the project's own dependencies.
fn tree<'l>(
    ui: &Ui,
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
        ui.result(format!(
            "{indent}{branch}{id} {revision} (wanted as {}){}",
            dependency.source,
            if is_repeat { ", as above" } else { "" }
        ));
        if let Some(skill) = skill.filter(|_| !is_repeat) {
            tree(
                ui,
                skills,
                &skill.dependencies,
                Some(&format!("{indent}{below}")),
                expanded,
            );
        }
    }
}
