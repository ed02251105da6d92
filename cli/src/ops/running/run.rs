//! `run`.

use skillpkg_formats::package::card::{Card, Values};
use skillpkg_formats::protocol::execution::Outcome;
use skillpkg_formats::{Error, Reason, Result};

use super::inputs::Inputs;
use crate::base::interrupt::{self, Cancel, Deferral};
use crate::base::{Context, words};
use crate::executor::catalog::{self, Runnable};
use crate::executor::job::{Caller, Options, Runner, split_argument};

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
    Card(&'a Card, Values),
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
    /// A card's outputs. Empty if it declares none, and for a script.
    pub result: Result<Values>,
    pub outcome: Outcome,
    pub warnings: Vec<String>,
    /// Ctrl-C takes effect only once any copy of the skill is gone, and its output has been shown.
    _deferral: Deferral,
}

impl Run {
    pub fn run(&self, context: &Context) -> Result<Ran> {
        let (word, rest) = self.words.split_first().expect("clap requires one");
        let runner = Runner::new(context, &self.options)?;
        let skills = catalog::find(context, word)?;
        let skill = &skills[0];
        let is_script =
            |word: &str| !word.starts_with('-') && (skill.card.is_none() || skill.has(word));
        let (call, typed) = match (rest, &skill.card) {
            ([script, after @ ..], _) if is_script(script) => {
                let arguments = self.script_arguments(word, script, after)?;
                let values = arguments.iter().map(|a| split_argument(a).1.to_owned());
                (Call::Script(script, arguments), values.collect())
            }
            _ if skills.len() > 1 => return Err(several(word, &skills)),
            (_, None) => return Err(no_card(word, skill)),
            (_, Some(card)) if self.wants_help() => return Ok(Ran::Help(card.clone().into())),
            (_, Some(card)) => {
                self.check_collisions(word, card)?;
                let inputs = Inputs::gather(card, rest, self.input_json.as_deref())?;
                (Call::Card(card, inputs.values), inputs.typed)
            }
        };
        let (cancel, deferral) = (Cancel::default(), interrupt::defer());
        let mut job = runner.job(skill, Caller::User(&typed), &cancel);
        Ok(Ran::Job(Box::new(Finished {
            skill: skill.name.clone(),
            is_script: matches!(call, Call::Script(..)),
            result: match call {
                Call::Card(card, values) => job.run_card(card, values),
                Call::Script(path, words) => job.run_script(path, words).map(|()| Values::new()),
            },
            outcome: job.outcome,
            warnings: job.warnings,
            _deferral: deferral,
        })))
    }

    fn script_arguments<'a>(
        &self,
        word: &str,
        script: &str,
        after: &'a [String],
    ) -> Result<&'a [String]> {
        let is_separated = after.first().is_none_or(|first| first == "--");
        if !is_separated || self.wants_help() || self.input_json.is_some() {
            return Err(Reason::Usage.error(
                "a script's arguments go after `--`, so that none is taken for skillpkg's",
                format!("Write `skillpkg run {word} {script} -- ARGUMENTS`."),
            ));
        }
        Ok(after.get(1..).unwrap_or_default())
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

fn no_card(word: &str, skill: &Runnable) -> Error {
    let entries = skill.folder.join("scripts").read_dir().into_iter();
    let files = entries.flatten().flatten().filter(|e| e.path().is_file());
    let mut scripts = Vec::from_iter(files.map(|e| format!("scripts/{}", e.file_name().display())));
    scripts.sort();
    let mut remedy = format!("Run one of its scripts: `skillpkg run {word} SCRIPT -- ARGUMENTS`.");
    if !scripts.is_empty() {
        remedy += &format!(" It has {}.", words::list(scripts, 10));
    }
    let message = format!("`{word}` has no card, so it takes no inputs");
    Reason::Usage.error(message, remedy)
}

fn several(word: &str, skills: &[Runnable]) -> Error {
    let files = skills.iter().flat_map(|skill| &skill.card_file);
    let message = format!("`{word}` holds several cards: {}", words::list(files, 10));
    Reason::Usage.error(message, "Name the file of one.")
}
