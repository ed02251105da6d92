//! `run`.

use skillpkg_formats::package::card;
use skillpkg_formats::package::card::Card;
use skillpkg_formats::{Error, Reason, Result};

use super::inputs::Inputs;
use crate::base::interrupt::Cancel;
use crate::base::{Context, interrupt, words};
use crate::executor::catalog;
use crate::executor::catalog::Runnable;
use crate::executor::job::{Caller, Options, Runner, Transcript};

#[derive(clap::Args)]
#[command(
    override_usage = "skillpkg run [OPTIONS] SKILL [--INPUT VALUE]...\n       \
                            skillpkg run [OPTIONS] SKILL SCRIPT [-- ARGUMENTS...]"
)]
pub struct Run {
    /// A skill's name, path or source (NAME@RANGE, or git), then its inputs or one of its scripts.
    /// `skillpkg run SKILL --help` lists the inputs
    #[arg(value_name = "SKILL", required = true, trailing_var_arg = true)]
    pub words: Vec<String>,
    /// Take the inputs from a JSON object in this file, or with `-` on standard input
    #[arg(long, value_name = "FILE")]
    input_json: Option<String>,
    #[command(flatten)]
    options: Options,
    /// The long names of our own options that followed the skill's name.
    #[arg(skip)]
    pub options_after_name: Vec<String>,
}

/// What is to run, with all that it needs from the caller.
enum Call<'a> {
    Card(&'a Card, Inputs),
    Script(&'a str, &'a [String]),
}

pub enum Ran {
    /// `--help` followed the card's name.
    Help(Box<Card>),
    Job(Box<Finished>),
}

pub struct Finished {
    pub skill: String,
    pub is_script: bool,
    /// A card's outputs, if it declares any.
    pub result: Result<Option<card::Values>>,
    pub transcript: Transcript,
}

impl Run {
    pub fn run(&self, context: &Context) -> Result<Ran> {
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
                    return Ok(Ran::Help(card.clone().into()));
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
        let finished = execute(&runner, &skills[0], call);
        drop(skills);
        Ok(Ran::Job(finished.into()))
    }

    fn wants_help(&self) -> bool {
        self.options_after_name.iter().any(|name| name == "help")
    }

    fn check_collisions(&self, word: &str, card: &Card) -> Result<()> {
        let mut names = self.options_after_name.iter();
        match names.find(|name| card.input(name).is_some()) {
            None => Ok(()),
            Some(name) => Err(Reason::Usage.error(
                format!("`--{name}` is both an option of skillpkg and an input of `{word}`"),
                format!("Put skillpkg's before `{word}`, and the card's after `--`."),
            )),
        }
    }
}

fn execute(runner: &Runner, skill: &Runnable, call: Call) -> Finished {
    let (cancel, is_script) = (Cancel::default(), matches!(call, Call::Script(..)));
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
            (result.map(|()| None), job.transcript)
        }
    };
    Finished {
        skill: skill.name.clone(),
        is_script,
        result,
        transcript,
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
    Reason::Usage.error(
        "a script's arguments go after `--`, so that none is taken for skillpkg's",
        format!("Write `skillpkg run {word} {script} -- ARGUMENTS`."),
    )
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
    Reason::Usage.error(
        format!("`{word}` has no card, so it takes no inputs"),
        remedy,
    )
}

fn several(word: &str, skills: &[Runnable]) -> Error {
    let names = skills
        .iter()
        .map(|s| s.card_file.as_ref().unwrap_or(&s.name));
    Reason::Usage.error(
        format!("`{word}` holds several cards: {}", words::list(names, 10)),
        "Name the file of one.",
    )
}
