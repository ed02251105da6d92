use clap::Args;
use serde_json::{Value, json};
use skillpkg_formats::card::{self, Card, RUN_OPTIONS};
use skillpkg_formats::{Error, Result};

use super::inputs::Inputs;
use crate::context::Context;
use crate::executor::catalog::{self, Runnable};
use crate::executor::job::{Caller, Options, Runner, Transcript};
use crate::interrupt::{self, Cancel};
use crate::ui::{Tone, Ui, words};

#[derive(Args)]
#[command(
    override_usage = "skillpkg run [OPTIONS] SKILL [--INPUT VALUE]...\n       \
                            skillpkg run [OPTIONS] SKILL SCRIPT [-- ARGUMENTS...]"
)]
pub struct Run {
    /// A skill's name, path or source (NAME@RANGE, or git), then its inputs or one of its scripts.
    /// `skillpkg run SKILL --help` lists the inputs
    #[arg(value_name = "SKILL", required = true, trailing_var_arg = true)]
    pub(super) words: Vec<String>,
    /// Take the inputs from a JSON object in this file, or with `-` on standard input
    #[arg(long, value_name = "FILE")]
    input_json: Option<String>,
    #[command(flatten)]
    options: Options,
    /// The long names of our own options that followed the skill's name.
    #[arg(skip)]
    pub(super) options_after_name: Vec<String>,
}

/// What is to run, with all that it needs from the caller.
enum Call<'a> {
    Card(&'a Card, Inputs),
    Script(&'a str, &'a [String]),
}

impl Run {
    pub fn run(self, context: &Context) -> Result<()> {
        let (word, rest) = self.words.split_first().expect("clap requires one");
        let runner = Runner::new(context, &self.options)?;
        let skills = catalog::find(context, word)?;
        let call = match (rest, &skills[..]) {
            ([script, after @ ..], [skill, ..])
                if !script.starts_with('-') && (skill.card.is_none() || skill.has(script)) =>
            {
                if self.wants_help() || self.input_json.is_some() {
                    return Err(misplaced_arguments(word, script));
                }
                Call::Script(script, script_arguments(word, script, after)?)
            }
            (
                _,
                [
                    Runnable {
                        card: Some(card), ..
                    },
                ],
            ) => {
                if self.wants_help() {
                    describe(context.ui, word, card);
                    return Ok(());
                }
                self.check_collisions(word, card)?;
                Call::Card(
                    card,
                    Inputs::gather(card, rest, self.input_json.as_deref())?,
                )
            }
            (_, [skill]) => return Err(no_card(word, skill)),
            _ => return Err(several(word, &skills)),
        };
        // A temporary copy of the skill must be gone before Ctrl-C takes effect.
        let _deferral = interrupt::defer();
        let result = execute(context.ui, &runner, &skills[0], call);
        drop(skills);
        result
    }

    fn wants_help(&self) -> bool {
        self.options_after_name.iter().any(|name| name == "help")
    }

    fn check_collisions(&self, word: &str, card: &Card) -> Result<()> {
        let mut names = self.options_after_name.iter();
        match names.find(|name| card.input(name).is_some()) {
            None => Ok(()),
            Some(name) => Err(Error::usage(
                format!("`--{name}` is both an option of skillpkg and an input of `{word}`"),
                format!("Put skillpkg's before `{word}`, and the card's after `--`."),
            )),
        }
    }
}

fn execute(ui: &Ui, runner: &Runner, skill: &Runnable, call: Call) -> Result<()> {
    let cancel = Cancel::default();
    let (result, transcript) = match call {
        Call::Card(card, inputs) => {
            let mut job = runner.job(skill, Caller::User(&inputs.typed), &cancel);
            let outputs = job.run_card(card, inputs.values);
            (
                outputs.map(|o| Some(o).filter(|o| !o.is_empty())),
                job.transcript,
            )
        }
        Call::Script(script, arguments) => {
            let value_of = |argument: &String| match argument.split_once('=') {
                Some((flag, value)) if flag.starts_with('-') => value.to_owned(),
                _ => argument.clone(),
            };
            let typed: Vec<String> = arguments.iter().map(value_of).collect();
            let mut job = runner.job(skill, Caller::User(&typed), &cancel);
            let result = job.run_script(script, arguments);
            // What a script printed counts even if it then failed, as a linter's findings do.
            if result.is_err() && !ui.is_json() {
                ui.raw(&std::mem::take(&mut job.transcript.stdout));
            }
            (result.map(|()| None), job.transcript)
        }
    };
    report(ui, skill, &result, &transcript);
    result.map(drop)
}

fn report(ui: &Ui, skill: &Runnable, result: &Result<Option<card::Values>>, run: &Transcript) {
    let [stdout, stderr] = [&run.stdout, &run.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let is_unexplained = |error: &Error| matches!(&*error.reason, "script_failed" | "http_error");
    let failed_stdout = result.as_ref().is_err_and(is_unexplained) && !ui.is_json();
    for text in failed_stdout
        .then_some(&stdout)
        .into_iter()
        .chain([&stderr])
    {
        if !text.trim_end().is_empty() {
            ui.message(&[(Tone::Plain, &text.trim_end())]);
        }
    }
    run.warnings.iter().for_each(|warning| ui.warn(warning));
    if ui.is_json() {
        let outputs = result.as_ref().ok().map(|o| o.clone().unwrap_or_default());
        let has_stdout = result.as_ref().map_or_else(is_unexplained, Option::is_none);
        ui.report(json!({ "skill": skill.name }));
        ui.report(outputs.map(|outputs| json!({ "outputs": outputs })));
        ui.report(
            run.exit_code
                .map(|code| json!({ "exit_code": code, "stderr": stderr })),
        );
        ui.report(has_stdout.then(|| json!({ "stdout": stdout })));
        return;
    }
    match result {
        Ok(Some(outputs)) => {
            let printed = match outputs.values().next().filter(|_| outputs.len() == 1) {
                Some(only) => card::as_text(only).into_owned(),
                None => Value::Object(outputs.clone()).to_string(),
            };
            ui.raw((printed + "\n").as_bytes());
        }
        Ok(None) => ui.raw(&run.stdout),
        Err(_) => {}
    }
}

fn script_arguments<'a>(word: &str, script: &str, after: &'a [String]) -> Result<&'a [String]> {
    match after.split_first() {
        None => Ok(after),
        Some((separator, arguments)) if separator == "--" => Ok(arguments),
        Some(_) => Err(misplaced_arguments(word, script)),
    }
}

fn misplaced_arguments(word: &str, script: &str) -> Error {
    Error::usage(
        "a script's arguments go after `--`, so that none is taken for skillpkg's",
        format!("Write `skillpkg run {word} {script} -- ARGUMENTS`."),
    )
}

fn describe(ui: &Ui, word: &str, card: &Card) {
    ui.report(json!({
        "skill": card.name,
        "description": card.description,
        "input_schema": card.input_schema(),
        "output_schema": card.output_schema(),
        "hosts": card.hosts,
        "env": card.env,
    }));
    ui.result(format!(
        "{}\n\nUsage: {}",
        card.description,
        card.usage(word)
    ));
    let section = |title: &str, rows: Vec<(String, String)>| {
        let widest = rows.iter().map(|(name, _)| name.chars().count()).max();
        if let Some(width) = widest {
            ui.result_in(&[(Tone::Strong, &format!("\n{title}:"))]);
            for (name, text) in rows {
                ui.result(format!("  {name:width$}  {}", text.trim()));
            }
        }
    };
    let inputs = card.inputs.iter().map(|input| {
        let collides = RUN_OPTIONS.contains(&&*input.name);
        let note = if collides { "; goes after `--`" } else { "" };
        (input.usage(), input.summary() + note)
    });
    section("Inputs", inputs.collect());
    let outputs = card.outputs.iter().map(|o| (o.name.clone(), o.summary()));
    section("Outputs", outputs.collect());
    let hosts = card.hosts.iter().map(|host| ("--allow-net", host));
    let grants = hosts.chain(card.env.iter().map(|name| ("--allow-env", name)));
    section(
        "Asks for",
        grants
            .map(|(flag, what)| (flag.to_owned(), what.clone()))
            .collect(),
    );
}

fn no_card(word: &str, skill: &Runnable) -> Error {
    let entries = skill
        .folder
        .join("scripts")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    let mut scripts: Vec<_> = files
        .map(|e| format!("scripts/{}", e.file_name().display()))
        .collect();
    scripts.sort();
    let mut remedy = format!("Run one of its scripts: `skillpkg run {word} SCRIPT -- ARGUMENTS`.");
    if !scripts.is_empty() {
        remedy += &format!(" It has {}.", words::list(scripts, 10));
    }
    Error::usage(
        format!("`{word}` has no card, so it takes no inputs"),
        remedy,
    )
}

fn several(word: &str, skills: &[Runnable]) -> Error {
    let names = skills
        .iter()
        .map(|s| s.card_file.as_ref().unwrap_or(&s.name));
    Error::usage(
        format!("`{word}` holds several cards: {}", words::list(names, 10)),
        "Name the file of one.",
    )
}
