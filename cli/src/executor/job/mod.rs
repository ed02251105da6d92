//! Turns a skill, its inputs and the user's grants into a request, and the outcome into a result.

mod grants;
pub mod interpreter;
mod toolchain;
mod workspace;

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use serde_json::Value;
use skillpkg_formats::package::card::{self, Card, Execution, Values};
use skillpkg_formats::protocol::execution::{Action, Outcome, PROTOCOL, Process, Request};
use skillpkg_formats::{Error, ErrorKind, Reason, Result};

use self::grants::Grants;
pub use self::grants::Options;
use self::toolchain::Toolchain;
use self::workspace::Workspace;
use super::Executor;
use super::catalog::Runnable;
use crate::base::interrupt::Cancel;
use crate::base::{Context, interrupt};

/// Linux's limit for one variable, with its name.
const VARIABLE_BYTES: usize = 128 * 1024;
const LOCALE: &str = match cfg!(target_os = "macos") {
    true => "en_US.UTF-8",
    false => "C.UTF-8",
};

pub struct Runner {
    executor: Executor,
    grants: Grants,
}

/// Who chose the values of a run, which decides what they open.
#[derive(Clone, Copy)]
pub enum Caller<'a> {
    /// With the words that they typed on the command line. Each that is a path can be read.
    User(&'a [String]),
    /// A test case, whose relative paths lead into the skill's own folder.
    Case,
    /// A model. It opens nothing, and a granted variable goes only to a card that asks for it.
    Model,
}

/// One run of one skill.
pub struct Job<'a> {
    runner: &'a Runner,
    skill: &'a Runnable,
    caller: Caller<'a>,
    cancel: &'a Cancel,
    /// What it printed, whether or not it succeeded.
    pub outcome: Outcome,
    pub warnings: Vec<String>,
}

impl Runner {
    pub fn new(context: &Context, options: &Options) -> Result<Self> {
        Ok(Self {
            executor: Executor::configured(context)?,
            grants: Grants::new(context, options)?,
        })
    }

    pub fn job<'a>(
        &'a self,
        skill: &'a Runnable,
        caller: Caller<'a>,
        cancel: &'a Cancel,
    ) -> Job<'a> {
        Job {
            runner: self,
            skill,
            caller,
            cancel,
            outcome: Outcome::default(),
            warnings: Vec::new(),
        }
    }
}

impl Job<'_> {
    /// Gives the checked outputs. If the card declares none, its stdout is left as it is.
    pub fn run_card(&mut self, card: &Card, given: Values) -> Result<Values> {
        let grants = &self.runner.grants;
        let inputs = card.check_inputs(given)?;
        grants.require_hosts(card)?;
        let mut variables = grants.variables_for(card)?;
        if let Caller::Model = self.caller {
            variables.retain(|name, _| card.env.contains(name));
        }
        let _deferral = interrupt::defer();
        match &card.execution {
            Execution::Http(call) => self.execute(Action::Http(call.fill(&inputs, &variables)?)),
            Execution::Script(text) => {
                let workspace = Workspace::new()?;
                let script = workspace.write_script(text)?;
                self.run_card_script(card, &script, inputs, variables, workspace)
            }
            Execution::ScriptPath(path) => {
                let script = self.skill.file(path)?;
                self.run_card_script(card, &script, inputs, variables, Workspace::new()?)
            }
        }?;
        let stdout = std::str::from_utf8(&self.outcome.stdout);
        self.judge(stdout.ok().and_then(card::reported_failure))?;
        if card.outputs.is_empty() {
            return Ok(Values::new());
        }
        let stdout = str::from_utf8(&self.outcome.stdout).map_err(|_| {
            let message = format!("the output of `{}` is not UTF-8 text", card.name);
            Reason::InvalidOutput.error(message, "The card must encode it.")
        });
        card.read_outputs(stdout?)
    }

    /// Runs one of the skill's files with arguments, and with our own standard input if that is piped.
    pub fn run_script(&mut self, path: &str, arguments: &[String]) -> Result<()> {
        let script = self.skill.file(path)?;
        let command = interpreter::for_any_file(&script)?;
        let _deferral = interrupt::defer();
        let mut workspace = Workspace::new()?;
        let renamed = self.open_paths(&mut workspace, &[])?;
        let arguments = arguments.iter().map(|argument| {
            let (flag, value) = split_argument(argument);
            flag.to_owned() + renamed.get(value).map_or(value, String::as_str)
        });
        let variables = self.runner.grants.variables.clone();
        let mut process = self.process(command, &script, variables, &workspace)?;
        process.command.extend(arguments);
        process.stdin = !std::io::stdin().is_terminal();
        self.execute_in(&workspace, process)?;
        self.judge(None)
    }

    fn run_card_script(
        &mut self,
        card: &Card,
        script: &Path,
        mut inputs: Values,
        mut variables: BTreeMap<String, String>,
        mut workspace: Workspace,
    ) -> Result<()> {
        let command = interpreter::by_shebang(script)?;
        let mut texts: Vec<&mut String> = inputs.values_mut().flat_map(texts_in).collect();
        let values: Vec<&str> = texts.iter().map(|text| text.as_str()).collect();
        let renamed = self.open_paths(&mut workspace, &values)?;
        for text in &mut texts {
            if let Some(path) = renamed.get(*text) {
                path.clone_into(text);
            }
        }
        for (name, value) in &inputs {
            let (variable, text) = (format!("INPUT_{name}"), card::as_text(value).into_owned());
            if variable.len() + text.len() + 2 > VARIABLE_BYTES {
                let message = format!("the input `{name}` is over the limit of 128 KiB");
                let remedy = "Pass large data as the path of a file, if the card takes one.";
                let error = Reason::LimitExceeded.error(message, remedy);
                return Err(error.of_kind(ErrorKind::Usage));
            }
            // A shell cannot read a variable with `-` in its name.
            variables.insert(variable.replace('-', "_"), text.clone());
            variables.insert(variable, text);
        }
        let mut process = self.process(command, script, variables, &workspace)?;
        process.needs_hosts |= !card.hosts.is_empty();
        self.execute_in(&workspace, process)
    }

    /// Gives the values that the script must get as absolute paths, with those paths.
    fn open_paths(
        &mut self,
        workspace: &mut Workspace,
        values: &[&str],
    ) -> Result<BTreeMap<String, String>> {
        let grants = &self.runner.grants;
        let renamed = match self.caller {
            Caller::User(typed) => workspace.open(typed, &grants.here, grants),
            Caller::Case if self.skill.owns_folder => {
                let is_inside = |value: &&&str| self.skill.has(value);
                let fixtures: Vec<_> = values.iter().filter(is_inside).collect();
                workspace.open(&fixtures, &self.skill.folder, grants)
            }
            Caller::Case | Caller::Model => Ok(BTreeMap::new()),
        };
        workspace.reach_granted(grants)?;
        self.warnings.append(&mut workspace.warnings);
        renamed
    }

    fn process(
        &self,
        mut command: Vec<String>,
        script: &Path,
        variables: BTreeMap<String, String>,
        workspace: &Workspace,
    ) -> Result<Process> {
        let grants = &self.runner.grants;
        let toolchain = Toolchain::find(&mut command, grants)?;
        let scratch = workspace.scratch.to_string_lossy();
        let fixed = [
            ("HOME", &*scratch),
            ("TMPDIR", &*scratch),
            ("LANG", LOCALE),
            ("SKILL_DIR", &*self.skill.folder.to_string_lossy()),
            ("PYTHONDONTWRITEBYTECODE", "1"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));

        let mut write = vec![workspace.scratch.clone()];
        write.extend(grants.write.iter().cloned());
        let is_writable = |path: &PathBuf| write.iter().any(|folder| path.starts_with(folder));
        let mut read = [&grants.read[..], &workspace.read, &toolchain.read].concat();
        read.retain(|path| !is_writable(path));
        // The skill stays read-only even inside a folder that may be written.
        read.extend(self.skill.owns_folder.then(|| self.skill.folder.clone()));
        if !self.skill.owns_folder || !script.starts_with(&self.skill.folder) {
            read.push(script.to_owned());
        }
        read.sort();
        read.dedup();
        let cwd = grants.cwd.as_ref().or(workspace.cwd.as_ref());
        let environment = fixed.into_iter().chain(toolchain.variables);
        Ok(Process {
            command,
            environment: environment.chain(variables).collect(),
            cwd: cwd.unwrap_or(&workspace.scratch).clone(),
            read,
            write,
            closed: grants.closed.clone(),
            stdin: false,
            needs_hosts: grants.has_typed_hosts,
        })
    }

    fn execute_in(&mut self, workspace: &Workspace, process: Process) -> Result<()> {
        let executed = self.execute(Action::Process(process));
        if let Caller::User(typed) = self.caller {
            self.warnings.extend(workspace.check_for_lost(typed));
        }
        executed
    }

    fn execute(&mut self, action: Action) -> Result<()> {
        let grants = &self.runner.grants;
        let request = Request {
            version: PROTOCOL,
            skill: self.skill.name.clone(),
            action,
            hosts: grants.hosts.clone(),
            limits: grants.limits,
            sandbox: grants.sandbox,
        };
        self.outcome = self.runner.executor.execute(&request, self.cancel)?;
        Ok(())
    }

    /// `reported` is the failure that the card printed, if any.
    fn judge(&mut self, reported: Option<Error>) -> Result<()> {
        let (name, outcome) = (&self.skill.name, &mut self.outcome);
        Error::unless_empty(outcome.error.take())?;
        if !outcome.denied_hosts.is_empty() {
            let refusal = self.runner.grants.refuse(name, &outcome.denied_hosts);
            if outcome.exit_code != Some(0) && reported.is_none() {
                return Err(refusal);
            }
            let warning = format!("{}\n{}", refusal.message, refusal.suggestion);
            self.warnings.push(warning);
        }
        match (reported, outcome.exit_code) {
            (Some(error), _) => Err(error),
            (None, Some(0)) => Ok(()),
            (None, code) => Err(self.failure(code.unwrap_or(1))),
        }
    }

    fn failure(&self, code: i32) -> Error {
        let name = &self.skill.name;
        if let Some(Execution::Http(_)) = self.skill.card.as_ref().map(|card| &card.execution) {
            let message = format!("the request of `{name}` got HTTP status {code}");
            return Reason::HttpError.error(message, "Check the inputs, and the server.");
        }
        let stderr = String::from_utf8_lossy(&self.outcome.stderr);
        let says = |signs: &[&str]| signs.iter().any(|sign| stderr.contains(sign));
        let remedy = if says(&["ermission denied", "ead-only file system", "not permitted"]) {
            "The sandbox may have refused it something: see `--allow-read`, `--allow-write`, \
             `--cwd` and `--allow-net`."
        } else if says(&["MemoryError", "annot allocate", "ut of memory"]) {
            "It may need more memory than its limit: see `--max-memory`."
        } else if says(&["No such file", "ENOENT"]) {
            "It runs in a temporary folder, with only the paths typed as inputs: see `--cwd`."
        } else {
            "Check what it printed, and its inputs."
        };
        let message = format!("`{name}` failed with exit code {code}");
        Reason::ScriptFailed.error(message, remedy)
    }
}

/// Parts a script's argument into any `--flag=`, and the value that may be a path.
pub fn split_argument(argument: &str) -> (&str, &str) {
    let equals = argument.find('=').filter(|_| argument.starts_with('-'));
    argument.split_at(equals.map_or(0, |at| at + 1))
}

/// A string input, or the strings of an array.
fn texts_in(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}
