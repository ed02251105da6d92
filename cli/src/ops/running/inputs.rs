//! Gathers a card's inputs from the command line, standard input and a JSON file.

use std::fs::File;
use std::io::{self, Read};

use serde_json::Value;
use skillpkg_formats::package::card::{self, Card, Input, Type, Values};
use skillpkg_formats::{Error, IoContext, Reason, Result, limits, text};

const STDIN: &str = "standard input";

#[derive(Default)]
pub struct Inputs {
    pub values: Values,
    /// The values that were typed on the command line, which alone can open a file.
    pub typed: Vec<String>,
    has_read_stdin: bool,
}

impl Inputs {
    /// `words` are the card's flags. They override the values of `json_file`.
    pub fn gather(card: &Card, words: &[String], json_file: Option<&str>) -> Result<Self> {
        let mut inputs = Self::default();
        inputs.read_flags(card, words)?;
        let from_json = match json_file {
            None => Values::new(),
            Some("-") => json_values(&inputs.read_stdin()?, STDIN)?,
            Some(file) => {
                let text = read_text(File::open(file).cannot("open", file)?, file)?;
                json_values(&text, file)?
            }
        };
        inputs.add_missing(from_json);
        inputs.complete_from_pipe(card)?;
        Ok(inputs)
    }

    fn add_missing(&mut self, values: Values) {
        for (name, value) in values {
            self.values.entry(name).or_insert(value);
        }
    }

    fn read_flags(&mut self, card: &Card, words: &[String]) -> Result<()> {
        let usage = card.usage(&card.name);
        let help = format!("Usage: {usage}; `--help` lists its inputs.");
        let is_flag =
            |word: &str| split_flag(word).is_some_and(|(name, _)| card.input(name).is_some());
        let mut words = words.iter().filter(|word| *word != "--").peekable();
        while let Some(word) = words.next() {
            let (name, attached) = split_flag(word)
                .ok_or_else(|| Reason::Usage.error(format!("`{word}` follows no flag"), &help))?;
            let Some(input) = card.input(name) else {
                // The card's own check names this, with the inputs that there are.
                self.values.insert(name.to_owned(), Value::Null);
                words.next_if(|next| attached.is_none() && !next.starts_with("--"));
                continue;
            };
            let value = attached.or_else(|| words.next_if(|w| !is_flag(w)).map(String::as_str));
            let value = match (value, input.kind) {
                (Some("-"), _) if attached.is_none() => piped_value(input, &self.read_stdin()?)?,
                (Some(text), kind) => {
                    let may_be_path = matches!(kind, Type::String | Type::Array);
                    self.typed.extend(may_be_path.then(|| text.to_owned()));
                    match kind {
                        Type::Array => [text].into(),
                        _ => text.into(),
                    }
                }
                (None, Type::Boolean) => true.into(),
                (None, _) => {
                    let remedy = format!("For one that looks like a flag, write `--{name}=VALUE`.");
                    return Err(Reason::Usage.error(format!("`--{name}` needs a value"), remedy));
                }
            };
            match (self.values.get_mut(name), value) {
                (None, value) => drop(self.values.insert(name.to_owned(), value)),
                (Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
                _ => return Err(Reason::Usage.error(format!("`--{name}` is given twice"), help)),
            }
        }
        Ok(())
    }

    /// A pipe supplies what is required and not given: several inputs as a JSON object, or one bare.
    fn complete_from_pipe(&mut self, card: &Card) -> Result<()> {
        let is_missing =
            |input: &&Input| input.must_be_given() && !self.values.contains_key(&input.name);
        let missing: Vec<&Input> = card.inputs.iter().filter(is_missing).collect();
        let has_mistake = self.values.keys().any(|name| card.input(name).is_none());
        if missing.is_empty() || has_mistake || self.has_read_stdin || !stdin_is_redirected() {
            return Ok(());
        }
        let text = self.read_stdin()?;
        let names_inputs = |values: &Values| {
            values.contains_key(&missing[0].name) && values.keys().all(|n| card.input(n).is_some())
        };
        match (json_values(&text, STDIN), &missing[..]) {
            (Ok(values), _) if names_inputs(&values) || missing.len() > 1 => {
                self.add_missing(values)
            }
            (_, [only]) if !text.is_empty() => {
                (self.values).insert(only.name.clone(), piped_value(only, &text)?);
            }
            _ => {}
        }
        Ok(())
    }

    fn read_stdin(&mut self) -> Result<String> {
        if std::mem::replace(&mut self.has_read_stdin, true) {
            let remedy = "Pipe one JSON object to `--input-json -`.";
            return Err(Reason::Usage.error("only one value can be `-`", remedy));
        }
        read_text(io::stdin(), STDIN)
    }
}

/// The name in `--name` or `--name=VALUE`, and that value.
fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    let mut parts = word.strip_prefix("--")?.splitn(2, '=');
    Some((parts.next()?, parts.next()))
}

/// A terminal, or the socket of a program that started us, may never end.
fn stdin_is_redirected() -> bool {
    cfg_select! {
        unix => {{
            use rustix::fs::{FileType, fstat};
            let kind = fstat(io::stdin()).map(|status| FileType::from_raw_mode(status.st_mode));
            matches!(kind, Ok(FileType::Fifo | FileType::RegularFile))
        }}
        _ => { !io::IsTerminal::is_terminal(&io::stdin()) }
    }
}

fn read_text(source: impl Read, name: &str) -> Result<String> {
    let (mut source, mut bytes) = (source.take(limits::DOCUMENT_BYTES + 1), Vec::new());
    source.read_to_end(&mut bytes).cannot("read", name)?;
    if bytes.len() as u64 > limits::DOCUMENT_BYTES {
        let remedy = "Pass large data as the path of a file, if the card takes one.";
        return Err(limits::exceeded(name, "16 MiB").suggest(remedy));
    }
    text::decode(&bytes, name).map(str::to_owned)
}

/// Loses its last line break, as in `$(…)`. An array is JSON, or else one item for each line.
fn piped_value(input: &Input, text: &str) -> Result<Value> {
    check_earlier_run(text)?;
    if input.kind == Type::Array {
        return Ok(serde_json::from_str(text).map_or_else(|_| text.lines().collect(), Value::Array));
    }
    let line = text.strip_suffix("\r\n").or(text.strip_suffix('\n'));
    Ok(line.unwrap_or(text).into())
}

/// An object of values, or the `--json` result of another run, which stands for its outputs.
fn json_values(text: &str, name: &str) -> Result<Values> {
    check_earlier_run(text)?;
    let mut values: Values = serde_json::from_str(text).map_err(|cause| {
        let message = format!("{name} is not a JSON object: {cause}");
        Reason::Usage.error(message, "Give the inputs as {\"name\": value}.")
    })?;
    let is_result = values.get("status").is_some_and(|status| status == "ok");
    Ok(match values.get_mut("outputs") {
        Some(Value::Object(outputs)) if is_result => std::mem::take(outputs),
        _ => values,
    })
}

/// A failed `run --json` earlier in the pipe is no value.
fn check_earlier_run(text: &str) -> Result<()> {
    let failure = serde_json::from_str::<Error>(text).ok();
    match failure.and_then(|_| card::reported_failure(text)) {
        Some(error) => Err(error.about("an earlier command in the pipe failed")),
        None => Ok(()),
    }
}
