//! Flash cards: executable skills in one YAML or JSON file.
//!
//! ```
//! use skillpkg_formats::package::card::Card;
//!
//! let text = r##"
//! name: greet
//! description: Greet someone
//! inputs: [{name: who, type: string, default: world}]
//! outputs: [{name: greeting, type: string}]
//! execution: {script: "#!/bin/sh\necho hello $INPUT_who"}
//! "##;
//! let card = Card::parse(text, "skill.yaml")?;
//! assert_eq!(card.check_inputs(Default::default())?["who"], "world");
//! assert_eq!(card.read_outputs("hello world\n")?["greeting"], "hello world");
//! # Ok::<(), skillpkg_formats::Error>(())
//! ```

mod describe;
mod http;
mod parse;
mod reader;
mod values;

pub use describe::RUN_OPTIONS;
pub use http::{HttpRequest, HttpTemplate};
use serde_json::{Map, Value};
pub use values::{as_text, reported_failure};

/// The newest `format` that this release reads.
pub const FORMAT: u32 = 1;

/// Inputs or outputs by name.
pub type Values = Map<String, Value>;

#[derive(Clone, Debug)]
pub struct Card {
    pub name: String,
    pub description: String,
    /// As written, so that `1.10` stays `1.10`.
    pub version: Option<String>,
    pub license: Option<String>,
    pub tags: Vec<String>,
    /// `None` if the card does not say; empty if it says that it has none.
    pub side_effects: Option<Vec<String>>,
    /// The hosts that it asks for, that of an `http` card's URL included. Asking grants nothing.
    pub hosts: Vec<String>,
    /// The environment variables that it asks for. Asking grants nothing.
    pub env: Vec<String>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub execution: Execution,
    pub tests: Vec<Case>,
    /// Keys that mean nothing to this release, each with its line.
    pub unknown_keys: Vec<(String, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    String,
    Integer,
    Boolean,
    Array,
    Object,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub kind: Type,
    pub description: String,
    pub required: bool,
    pub default: Option<Value>,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub kind: Type,
    pub description: String,
}

#[derive(Clone, Debug)]
pub enum Execution {
    /// The program's text, which starts with a shebang.
    Script(String),
    /// Normalised, and inside the card's folder.
    ScriptPath(String),
    Http(HttpTemplate),
}

#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub inputs: Values,
    pub expected: Expected,
}

#[derive(Clone, Debug)]
pub enum Expected {
    /// Success, with these values for the outputs named.
    Outputs(Values),
    /// Failure, with this reason.
    Error(String),
}

/// Whether a file's name is `skill.yaml` or `NAME.skill.yaml`, or their `.yml` or `.json` form.
pub fn is_card_file(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.rsplit_once('.').is_some_and(|(stem, extension)| {
        matches!(extension, "yaml" | "yml" | "json")
            && (stem == "skill" || (stem.ends_with(".skill") && !stem.starts_with('.')))
    })
}

impl Card {
    /// The file that the card runs, from the card's folder.
    pub fn script_path(&self) -> Option<String> {
        match &self.execution {
            Execution::ScriptPath(path) => Some(path.clone()),
            _ => None,
        }
    }

    pub fn input(&self, name: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.name == name)
    }
}

impl Input {
    pub fn must_be_given(&self) -> bool {
        self.required && self.default.is_none()
    }

    /// Whether `skillpkg run` has an option of its name, so that it must go after `--`.
    pub fn collides(&self) -> bool {
        RUN_OPTIONS.contains(&&*self.name)
    }
}

/// Tells a card from another tool's file of the same name, such as `skill.json`.
pub fn may_be_card(text: &str) -> bool {
    text.contains("execution")
}
