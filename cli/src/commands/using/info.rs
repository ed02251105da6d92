//! `info`.

use std::fmt::Display;

use serde_json::json;
use skillpkg_formats::Result;

use self::using::{Info, Published};
use crate::base::{Context, Tone, words};
use crate::commands::Ui;
use crate::ops::using;

const FILES_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// An installed skill's name, or anything that `install` takes
    spec: String,
    /// Only this skill of a repository
    #[arg(short, long = "skill", value_name = "NAME")]
    skills: Vec<String>,
    /// List every file, and describe each skill of a repository in full
    #[arg(long)]
    all: bool,
}

/// Shows one skill in full, and several as a table unless `--all` is given.
pub fn run(context: &Context, Arguments { spec, skills, all }: Arguments) -> Result<()> {
    let (ui, skills) = (context.ui, using::info(context, &spec, &skills)?);
    ui.report(json!({ "skills": skills }));
    if skills.len() != 1 && !all {
        let heading = ["Skill", "Version", "License", "Files", "Tokens", "Can do"];
        ui.table(heading, skills.iter().map(row));
        ui.note("add `-s NAME` for one skill in full, or `--all` for each");
        return Ok(());
    }
    for (index, info) in skills.iter().enumerate() {
        if index > 0 {
            ui.result("");
        }
        in_full(ui, info, if all { usize::MAX } else { FILES_SHOWN });
    }
    Ok(())
}

fn row(info: &Info) -> [String; 6] {
    let license = info.license.as_deref().unwrap_or("none");
    let abilities = info.capabilities.kinds().map(|kind| kind.label());
    [
        info.identity.name.to_string(),
        or_blank(info.identity.version.as_ref()),
        license.chars().take(20).collect(),
        info.files.len().to_string(),
        or_blank(info.tokens.as_ref().map(|tokens| tokens.on_use)),
        words::list(abilities, usize::MAX),
    ]
}

fn in_full(ui: &Ui, info: &Info, most_files: usize) {
    let identity = &info.identity;
    let title = format!("{} {}", identity.name, or_blank(identity.version.as_ref()));
    ui.result_in(&[(Tone::Strong, &title.trim_end())]);
    ui.result(format!("{}\n", one_line(&info.description)));

    let commit = identity.commit.as_ref().map(|id| format!(", commit {id}"));
    field(
        ui,
        "source",
        [format!("{}{}", identity.source, or_blank(commit))],
    );
    field(
        ui,
        "versions",
        listed(info.versions.iter().rev().map(label), 20),
    );
    let is_this = |other: &&Published| Some(&other.version) == identity.version.as_ref();
    if let Some(this) = info.versions.iter().find(is_this) {
        field(ui, "deprecated", &this.deprecated);
        field(ui, "advisory", &this.advisory);
    }
    field(
        ui,
        "signer",
        [identity.signer.as_deref().unwrap_or("none (unsigned)")],
    );
    let approved = or_blank(info.approved.then_some(" (you approved it)"));
    field(ui, "tree", [format!("{}{approved}", identity.tree)]);
    field(
        ui,
        "license",
        [info
            .license
            .as_deref()
            .unwrap_or("none in the skill's own files")],
    );
    let dependencies = info
        .dependencies
        .iter()
        .map(|(id, wanted)| format!("{id} {wanted}"));
    field(ui, "dependencies", [all_or_none(dependencies)]);
    let tokens = info.tokens.as_ref().map(|cost| {
        format!(
            "about {} always, {} on use, {} more on demand",
            cost.always, cost.on_use, cost.on_demand
        )
    });
    field(ui, "tokens", tokens);
    field(
        ui,
        "side effects",
        [all_or_none(&info.declared.side_effects)],
    );
    field(
        ui,
        "asks to reach",
        listed(&info.declared.hosts, usize::MAX),
    );
    match info.capabilities.is_empty() {
        true => field(
            ui,
            "can do",
            ["only what its instructions lead the agent to do"],
        ),
        false => field(ui, "can do", info.capabilities.lines()),
    }
    field(ui, "files", files(info, most_files));
    field(ui, "install", [&info.install]);
    field(ui, "run", &info.usage);
    field(
        ui,
        "readme",
        info.readme.iter().flat_map(|text| text.lines()),
    );
}

fn files(info: &Info, most: usize) -> Vec<String> {
    if info.files.is_empty() {
        return vec!["encrypted; what it can do is as its publisher signed it".to_owned()];
    }
    let (count, total) = (
        info.files.len(),
        info.files.iter().map(|file| file.size).sum(),
    );
    let mut lines = vec![format!(
        "{}, {}",
        words::count(count, "file"),
        words::size(total)
    )];
    let shown = info.files.iter().take(most);
    lines.extend(shown.map(|file| words::file(&file.path, file.size, file.executable)));
    lines.extend((count > most).then(|| "… `--all` lists the rest".to_owned()));
    lines
}

fn label(release: &Published) -> String {
    let marks = [
        release.yanked.then_some(" (yanked)"),
        release.deprecated.as_ref().map(|_| " (deprecated)"),
        release.advisory.as_ref().map(|_| " (advisory)"),
    ];
    format!("{}{}", release.version, marks.map(or_blank).concat())
}

/// Prints nothing if there are no lines.
fn field(ui: &Ui, mut label: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) {
    for line in lines {
        let margin = format!("{:<14}", std::mem::take(&mut label));
        ui.result_in(&[
            (Tone::Dim, &margin),
            (Tone::Plain, &one_line(line.as_ref())),
        ]);
    }
}

/// Keeps a skill's text from posing as another field.
fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

fn listed(items: impl IntoIterator<Item = impl Display>, most: usize) -> Option<String> {
    Some(words::list(items, most)).filter(|text| !text.is_empty())
}

fn all_or_none(items: impl IntoIterator<Item = impl Display>) -> String {
    listed(items, usize::MAX).unwrap_or_else(|| "none".to_owned())
}

fn or_blank(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
