//! The only place that prints. Results go to stdout; progress and messages go to stderr.
//!
//! Every text is escaped on its way out, so a skill cannot send control codes to the terminal.

mod progress;
mod prompt;
pub mod words;

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::{Mutex, OnceLock};

use console::{Style, measure_text_width};
pub use progress::Progress;
use serde::Serialize;
use serde_json::{Map, Value};
use skillpkg_formats::{Error, Reason, Result};

use super::Flags;

pub struct Ui {
    json: bool,
    quiet: bool,
    yes: bool,
    /// Under `--json`, the fields of the one object that [`Self::finish`] prints.
    report: Mutex<Option<Map<String, Value>>>,
    /// Why a result could not be written.
    lost_output: OnceLock<Error>,
}

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Dim,
    Strong,
    Good,
    Warning,
    Bad,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Dim => Style::new().dim(),
            Self::Strong => Style::new().bold(),
            Self::Good => Style::new().green(),
            Self::Warning => Style::new().yellow(),
            Self::Bad => Style::new().red(),
        }
    }
}

impl Ui {
    pub fn new(flags: &Flags) -> Self {
        let report = Mutex::new(flags.json.then(Map::new));
        Self {
            json: flags.json,
            quiet: flags.quiet,
            yes: flags.yes,
            report,
            lost_output: OnceLock::new(),
        }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Adds the fields of `report` to the JSON object. It is printed last, with any error.
    pub fn report(&self, report: impl Serialize) {
        if let Some(fields) = &mut *self.report.lock().expect("no thread panics")
            && let Ok(Value::Object(more)) = serde_json::to_value(report)
        {
            fields.extend(more);
        }
    }

    /// A line of the result, for people. Under `--json` it is not printed.
    pub fn result(&self, line: impl Display) {
        self.result_in(&[(Tone::Plain, &line)]);
    }

    pub fn result_in(&self, parts: &[(Tone, &dyn Display)]) {
        if !self.json {
            self.write(paint(parts, false).as_bytes());
        }
    }

    fn write(&self, bytes: &[u8]) {
        let mut stdout = io::stdout().lock();
        self.note_failure(stdout.write_all(bytes).and_then(|()| stdout.flush()));
    }

    fn note_failure(&self, written: io::Result<()>) {
        // A closed pipe, as with `| head`, is not our failure.
        if let Err(cause) = written
            && cause.kind() != io::ErrorKind::BrokenPipe
        {
            self.lost_output
                .get_or_init(|| Error::io("write to", "standard output".as_ref(), cause));
        }
    }

    /// Rows in aligned columns.
    pub fn table<const N: usize>(
        &self,
        heading: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let cell = |text: String| escape(&text.replace(['\n', '\t'], " ")).into_owned();
        let heading = [heading.map(str::to_uppercase)].into_iter();
        let rows = Vec::from_iter(heading.chain(rows).map(|row| row.map(cell)));
        let width = |column: usize| {
            rows.iter()
                .map(|row| measure_text_width(&row[column]))
                .max()
        };
        let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or_default());
        let padded = |(text, width): (&String, usize)| {
            console::pad_str(text, width + 2, console::Alignment::Left, None).into_owned()
        };
        let line = |row: &[String; N]| {
            String::from_iter(row.iter().zip(widths).map(padded))
                .trim_end()
                .to_owned()
        };
        self.result_in(&[(Tone::Strong, &line(&rows[0]))]);
        if rows.len() > 1 {
            self.result(Vec::from_iter(rows[1..].iter().map(line)).join("\n"));
        }
    }

    /// Bytes for another program, such as a script or a document. They take the JSON object's place.
    pub fn raw(&self, bytes: &[u8]) {
        *self.report.lock().expect("no thread panics") = None;
        match io::stdout().is_terminal() {
            true => self.write(escape(&String::from_utf8_lossy(bytes)).as_bytes()),
            false => self.write(bytes),
        }
    }

    /// What was done, in the past tense.
    pub fn status(&self, line: impl Display) {
        self.status_in(&[(Tone::Plain, &line)]);
    }

    pub fn status_in(&self, parts: &[(Tone, &dyn Display)]) {
        if !self.quiet {
            self.message(parts);
        }
    }

    pub fn note(&self, text: impl Display) {
        self.status_in(&[
            (Tone::Strong, &"note: "),
            (Tone::Plain, &indent(&text.to_string(), 6)),
        ]);
    }

    pub fn warn(&self, text: impl Display) {
        self.message(&[
            (Tone::Warning, &"warning: "),
            (Tone::Plain, &indent(&text.to_string(), 9)),
        ]);
    }

    /// A line on stderr that `--quiet` does not hide.
    pub fn message(&self, parts: &[(Tone, &dyn Display)]) {
        progress::suspend(|| drop(io::stderr().write_all(paint(parts, true).as_bytes())));
    }

    /// The JSON object so far, as [`Self::finish`] would print it. The next one starts empty.
    pub fn take_report(&self, outcome: &Result<()>) -> Value {
        self.report(outcome.as_ref().err().and_then(Error::details));
        let mut object = outcome.as_ref().map_or_else(
            |error| serde_json::json!(error),
            |()| serde_json::json!({ "status": "ok" }),
        );
        let mut report = self.report.lock().expect("no thread panics");
        for (key, value) in report.iter_mut().flat_map(std::mem::take) {
            object
                .as_object_mut()
                .expect("an object")
                .entry(key)
                .or_insert(value);
        }
        object
    }

    /// Prints the command's JSON object or its error, and gives the exit code.
    pub fn finish(&self, outcome: Result<()>) -> ExitCode {
        let has_report = self.report.lock().expect("no thread panics").is_some();
        match &outcome {
            Ok(()) if !has_report => {}
            Err(error) if !self.json => self.print_error(error),
            _ => self.print_json(&self.take_report(&outcome)),
        }
        let lost = self
            .lost_output
            .get()
            .inspect(|error| self.print_error(error));
        let error = outcome.as_ref().err().or(lost);
        error.map_or(ExitCode::SUCCESS, |error| ExitCode::from(error.kind as u8))
    }

    fn print_error(&self, error: &Error) {
        self.message(&[
            (Tone::Bad, &"error: "),
            (Tone::Plain, &indent(&error.message, 7)),
        ]);
        self.message(&[
            (Tone::Strong, &"hint: "),
            (Tone::Plain, &indent(&error.suggestion, 6)),
        ]);
    }

    fn print_json(&self, object: &Value) {
        // JSON itself escapes only the control characters below a space.
        let mut text = String::new();
        for c in format!("{object:#}\n").chars() {
            match is_unprintable(c) {
                true => text.extend(
                    c.encode_utf16(&mut [0; 2])
                        .iter()
                        .map(|unit| format!("\\u{unit:04x}")),
                ),
                false => text.push(c),
            }
        }
        self.raw(text.as_bytes());
    }
}

/// Shows help, the version or a mistake in the arguments.
pub fn report_usage(error: &clap::Error) -> ExitCode {
    // A value that one of our own parsers refused comes with a next step, which clap would drop.
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<Error>());
    let json = std::env::args_os().any(|argument| argument == "--json");
    if !error.use_stderr() {
        let ui = Ui::new(&Flags::default());
        ui.note_failure(error.print().and_then(|()| io::stdout().flush()));
        return ui.finish(Ok(()));
    }
    if cause.is_none() && !json {
        let _ = error.print();
        return ExitCode::from(error.exit_code() as u8);
    }
    let text = error.to_string();
    let message = text.split("\n\n").next().unwrap_or_default();
    let suggestion = cause.map_or("Run the command with `--help`.", |cause| &cause.suggestion);
    let flags = Flags {
        json,
        ..Flags::default()
    };
    Ui::new(&flags).finish(Err(
        Reason::Usage.error(message.trim_start_matches("error: "), suggestion)
    ))
}

fn paint(parts: &[(Tone, &dyn Display)], for_stderr: bool) -> String {
    let painted = parts.iter().map(|(tone, text)| {
        let style = if for_stderr {
            tone.style().for_stderr()
        } else {
            tone.style()
        };
        style.apply_to(escape(&text.to_string())).to_string()
    });
    painted.chain(["\n".to_owned()]).collect()
}

fn indent(text: &str, columns: usize) -> String {
    text.replace('\n', &format!("\n{:columns$}", ""))
}

/// Control, bidirectional and tag characters.
fn is_unprintable(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let shown = |c: char| {
        if is_unprintable(c) {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}
