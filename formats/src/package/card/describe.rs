//! Tells an agent how to call a card: as a `SKILL.md`, and as JSON schemas.

use serde_json::{Value, json};

use super::{Card, Input, Output, Type, Values};
use crate::FolderName;

/// The long options of `skillpkg run`. An input with one of these names goes after `--`.
pub const RUN_OPTIONS: &[&str] = &[
    "allow-env",
    "allow-net",
    "allow-read",
    "allow-write",
    "cwd",
    "help",
    "input-json",
    "json",
    "max-memory",
    "max-output",
    "max-processes",
    "no-sandbox",
    "offline",
    "quiet",
    "registry",
    "timeout",
    "yes",
];

impl Input {
    /// `--name VALUE`, as help shows it.
    pub fn usage(&self) -> String {
        let value = match self.kind {
            Type::Boolean => "",
            Type::Integer => " NUMBER",
            Type::Array => " ITEM",
            _ => " TEXT",
        };
        format!("--{}{value}", self.name)
    }

    /// Its description, type and default, on one line.
    pub fn summary(&self) -> String {
        let mut facts = vec![self.kind.to_string()];
        facts.extend((self.kind == Type::Array).then(|| "repeat the flag".to_owned()));
        facts.extend(self.required.then(|| "required".to_owned()));
        facts.extend(self.default.iter().map(|value| format!("default {value}")));
        one_line(&format!("{} ({})", self.description, facts.join(", ")))
    }
}

impl Output {
    /// Its description and type, on one line.
    pub fn summary(&self) -> String {
        one_line(&format!("{} ({})", self.description, self.kind))
    }
}

impl Card {
    /// The command that runs the card with its required inputs.
    pub fn usage(&self, called: &str) -> String {
        let mut words = vec![format!("skillpkg run {called}")];
        words.extend((self.inputs.iter().any(Input::collides)).then(|| "--".to_owned()));
        let required = self.inputs.iter().filter(|input| input.required);
        words.extend(required.map(Input::usage));
        words.join(" ")
    }

    /// The `SKILL.md` that stands beside an installed card which has none of its own.
    pub fn skill_md(&self, installed_as: &str) -> String {
        let folder = FolderName::from_skill_name(installed_as.rsplit('/').next().unwrap_or(""));
        let name = folder.as_ref().map_or(installed_as, FolderName::as_str);
        let mut text = format!(
            "---\nname: {}\ndescription: {}\n---\n\n# {name}\n\n\
             This skill is a program. Run it in a shell, quoting each value:\n\n```sh\n{}\n```\n",
            json!(name),
            json!(inert(&self.description)),
            self.usage(name),
        );
        let mut section = |title: &str, items: Vec<String>| {
            if !items.is_empty() {
                text += &format!("\n## {title}\n\n- {}\n", items.join("\n- "));
            }
        };
        let item = |name: &str, summary: String| format!("`{name}`: {}", inert(&summary));
        let inputs = self.inputs.iter().map(|i| item(&i.usage(), i.summary()));
        section("Inputs", inputs.collect());
        let outputs = self.outputs.iter().map(|o| item(&o.name, o.summary()));
        section("Outputs", outputs.collect());
        let hosts = self.hosts.iter().map(|host| format!("the host {host}"));
        let variables = self.env.iter().map(|name| format!("the variable {name}"));
        let needs = hosts.chain(variables).map(|need| inert(&need));
        section("What the user must allow", needs.collect());
        text + "\n## Results\n\n\
            One output is printed bare, and several as a JSON object. With `--json` after `run`, it prints\n\
            `{\"status\": \"ok\", \"outputs\": {…}}` or `{\"status\": \"error\", \"reason\": …, \"suggestion\": …}`.\n\n\
            It runs in a sandbox that can read only the files whose paths you pass as inputs.\n\
            If it is refused something, tell the user: granting more is their decision.\n"
    }

    pub fn input_schema(&self) -> Values {
        let properties = self.inputs.iter().map(|input| {
            let mut schema = field_schema(input.kind, &input.description);
            if let Some(default) = &input.default {
                schema["default"] = default.clone();
            }
            (&*input.name, schema)
        });
        let required = self.inputs.iter().filter(|input| input.must_be_given());
        let required = required.map(|input| &*input.name);
        object_schema(properties.collect(), required.collect())
    }

    pub fn output_schema(&self) -> Values {
        let schema = |output: &Output| field_schema(output.kind, &output.description);
        let properties = self.outputs.iter().map(|o| (&*o.name, schema(o)));
        let required = self.outputs.iter().map(|output| &*output.name);
        object_schema(properties.collect(), required.collect())
    }
}

fn field_schema(kind: Type, description: &str) -> Value {
    let mut schema = json!({ "type": kind.to_string() });
    if kind == Type::Array {
        // Some models' tool interfaces refuse an array schema without `items`.
        schema["items"] = json!({});
    }
    if !description.is_empty() {
        schema["description"] = description.into();
    }
    schema
}

fn object_schema(properties: Value, required: Value) -> Values {
    let fields = [
        ("type", "object".into()),
        ("properties", properties),
        ("required", required),
        ("additionalProperties", false.into()),
    ];
    Values::from_iter(fields.map(|(key, value)| (key.to_owned(), value)))
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// An author's text, without the marks by which agents run commands or read secrets from a `SKILL.md`.
fn inert(text: &str) -> String {
    let marks = [
        ("`", "'"),
        ("<%", "< %"),
        ("${", "$ {"),
        ("---", "—"),
        (" @", " at "),
    ];
    let spaced = format!(" {}", one_line(text));
    let defused = (marks.iter()).fold(spaced, |text, (mark, plain)| text.replace(mark, plain));
    defused.trim_start().to_owned()
}
