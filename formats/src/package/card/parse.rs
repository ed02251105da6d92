//! What a card's keys mean.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::reader::{Reader, present};
use super::{Card, Case, Execution, Expected, FORMAT, HttpTemplate, Input, Output, Type, Values};
use crate::yaml::{self, Node, Value};
use crate::{HostRule, Range, Reason, Result, check_version, path, text, version};

const KEYS: &[&str] = &[
    "format",
    "skillpkg",
    "name",
    "description",
    "version",
    "author",
    "license",
    "tags",
    "side-effects",
    "hosts",
    "env",
    "inputs",
    "outputs",
    "execution",
    "tests",
];
const INPUT_TYPES: &[Type] = &[Type::String, Type::Integer, Type::Boolean, Type::Array];
const OUTPUT_TYPES: &[Type] = &[
    Type::String,
    Type::Array,
    Type::Object,
    Type::Integer,
    Type::Boolean,
];
const MOST_FIELDS: usize = 256;

impl Card {
    /// `file` names the card in errors.
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let root = yaml::parse(text.trim_start_matches('\u{feff}'), file)?;
        let mut reader = Reader {
            file,
            unknown_keys: Vec::new(),
        };
        reader.check_release(&root)?;
        reader.expect_map(&root, "a card", KEYS)?;
        let mut card = Self {
            name: reader.required_text(&root, "name")?,
            description: reader.required_text(&root, "description")?,
            version: reader.text(&root, "version")?,
            license: reader.text(&root, "license")?,
            tags: reader.words(&root, "tags")?.unwrap_or_default(),
            side_effects: reader.words(&root, "side-effects")?,
            hosts: reader.hosts(&root)?,
            env: reader.words(&root, "env")?.unwrap_or_default(),
            inputs: reader.fields(&root, "inputs", Reader::input)?,
            outputs: reader.fields(&root, "outputs", Reader::output)?,
            execution: reader.execution(&root)?,
            tests: Vec::new(),
            unknown_keys: Vec::new(),
        };
        if let Execution::Http(template) = &card.execution {
            let node = present(&root, "execution").unwrap_or(&root);
            let host = template
                .check(&card)
                .map_err(|(fault, remedy)| reader.fault(node, fault, remedy))?;
            if !card.hosts.contains(&host) {
                card.hosts.push(host);
            }
        }
        for (index, node) in reader.list(&root, "tests")?.iter().enumerate() {
            card.tests.push(reader.case(node, index, &card)?);
        }
        card.unknown_keys = reader.unknown_keys;
        Ok(card)
    }
}

impl Reader<'_> {
    /// Comes first, since a later release's card may be wrong by every other rule here.
    fn check_release(&self, root: &Node) -> Result<()> {
        if let Some(node) = present(root, "format") {
            match node.text().and_then(|text| text.parse::<i64>().ok()) {
                Some(found @ 1..) => {
                    check_version(format!("`{}`", self.file), found, 1..=FORMAT)
                        .map_err(|error| error.at(self.file, None))?;
                }
                _ => return Err(self.fault(node, "`format` is no version", "Write `format: 1`.")),
            }
        }
        let Some(needed) = self.text(root, "skillpkg")? else {
            return Ok(());
        };
        let this = version::parse_lenient(env!("CARGO_PKG_VERSION"))?;
        let fits = match version::parse_lenient(&needed) {
            Ok(oldest) => this >= oldest,
            Err(_) => needed.parse::<Range>()?.matches(&this),
        };
        if !fits {
            let message = format!("`{}` needs skillpkg {needed}; this is {this}", self.file);
            let error = Reason::NewerFormat.error(message, "Upgrade skillpkg.");
            return Err(error.at(self.file, None));
        }
        Ok(())
    }

    fn hosts(&self, root: &Node) -> Result<Vec<String>> {
        let node = root.get("hosts").unwrap_or(root);
        let check = |host: String| match host.parse::<HostRule>() {
            Ok(rule) => Ok(rule.to_string()),
            Err(error) => Err(self.fault(node, error.message, error.suggestion)),
        };
        let hosts = self.words(root, "hosts")?.unwrap_or_default();
        hosts.into_iter().map(check).collect()
    }

    fn fields<T>(
        &mut self,
        root: &Node,
        key: &str,
        read: impl Fn(&mut Self, &Node) -> Result<T>,
    ) -> Result<Vec<T>> {
        let nodes = self.list(root, key)?;
        if let Some(node) = nodes.get(MOST_FIELDS) {
            let fault = format!("the number of {key} is over the limit of {MOST_FIELDS}");
            return Err(self.fault(node, fault, "Use an array, or split the card."));
        }
        let mut seen = HashSet::new();
        let read_one = |node| {
            let field = read(self, node)?;
            let name = self.required_text(node, "name")?;
            let is_plain = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
            if name.starts_with('-') || !name.chars().all(is_plain) {
                let remedy = "Use letters, digits, `_` and, after the first character, `-`.";
                return Err(self.fault(node, format!("`{name}` cannot be a name"), remedy));
            }
            if !seen.insert(name.replace('-', "_")) {
                let fault = format!("two {key} are called `{name}`");
                return Err(self.fault(node, fault, "Rename one of them."));
            }
            Ok(field)
        };
        nodes.iter().map(read_one).collect()
    }

    fn kind(&self, field: &Node, allowed: &[Type]) -> Result<Type> {
        let Some(name) = self.text(field, "type")? else {
            return Ok(Type::String);
        };
        // The error lists the types that are allowed.
        text::one_of(allowed, &name, "type here")
            .map_err(|error| self.fault(field, error.message, error.suggestion))
    }

    fn input(&mut self, node: &Node) -> Result<Input> {
        let keys = ["name", "type", "description", "required", "default"];
        self.expect_map(node, "an input", &keys)?;
        let kind = self.kind(node, INPUT_TYPES)?;
        let typed = |key: &str, kind: Type| {
            let convert = |value: &Node| {
                kind.convert(json_for(value, Some(kind))).ok_or_else(|| {
                    let fault = format!("`{key}` must be of type {kind}");
                    self.fault(value, fault, kind.example())
                })
            };
            present(node, key).map(convert).transpose()
        };
        Ok(Input {
            name: self.required_text(node, "name")?,
            kind,
            description: self.text(node, "description")?.unwrap_or_default(),
            required: typed("required", Type::Boolean)? == Some(Json::Bool(true)),
            default: typed("default", kind)?,
        })
    }

    fn output(&mut self, node: &Node) -> Result<Output> {
        self.expect_map(node, "an output", &["name", "type", "description"])?;
        Ok(Output {
            name: self.required_text(node, "name")?,
            kind: self.kind(node, OUTPUT_TYPES)?,
            description: self.text(node, "description")?.unwrap_or_default(),
        })
    }

    fn execution(&mut self, root: &Node) -> Result<Execution> {
        let remedy = "Give `execution` exactly one of `script`, `script_path` and `http`.";
        let node = present(root, "execution")
            .ok_or_else(|| self.fault(root, "`execution` is missing", remedy))?;
        let keys = ["script", "script_path", "http"];
        self.expect_only(node, "`execution`", &keys)?;
        match keys.map(|key| present(node, key)) {
            [Some(script), None, None] => {
                let text = self.scalar(script, "script")?.trim_start();
                if !text.starts_with("#!") {
                    let remedy = "Start it with a line such as `#!/bin/bash`.";
                    return Err(self.fault(script, "the script has no shebang", remedy));
                }
                Ok(Execution::Script(text.replace("\r\n", "\n")))
            }
            [None, Some(file), None] => {
                let written = self.scalar(file, "script_path")?;
                let inside = path::resolve("", written).filter(|path| path::check(path).is_ok());
                inside.map(Execution::ScriptPath).ok_or_else(|| {
                    let fault = format!("`{written}` is not a file inside the card's folder");
                    self.fault(file, fault, "Use a path such as `./scripts/run.py`.")
                })
            }
            [None, None, Some(http)] => self.http(http).map(Execution::Http),
            [None, None, None] => Err(self.fault(node, "`execution` is empty", remedy)),
            _ => Err(self.fault(node, "`execution` has more than one form", remedy)),
        }
    }

    fn http(&mut self, node: &Node) -> Result<HttpTemplate> {
        self.expect_only(node, "`http`", &["method", "url", "headers", "body"])?;
        let mut headers = Vec::new();
        for (name, value) in self.entries(node, "headers")? {
            let name = self.scalar(name, "headers")?;
            headers.push((name.to_owned(), self.scalar(value, name)?.to_owned()));
        }
        let body = present(node, "body").map(|body| match body.text() {
            Some(text) => text.to_owned(),
            None => json_for(body, None).to_string(),
        });
        let usual_method = if body.is_some() { "POST" } else { "GET" };
        let method = self.text(node, "method")?;
        Ok(HttpTemplate {
            method: method.as_deref().unwrap_or(usual_method).to_uppercase(),
            url: self.required_text(node, "url")?,
            headers,
            body,
        })
    }

    fn case(&mut self, node: &Node, index: usize, card: &Card) -> Result<Case> {
        self.expect_only(node, "a test", &["name", "inputs", "outputs", "error"])?;
        let values = |key: &str, kind_of: &dyn Fn(&str) -> Option<Type>| {
            let read = |(name, value): &(Node, Node)| {
                let name = self.scalar(name, key)?;
                let kind = kind_of(name).ok_or_else(|| {
                    let fault = format!("`{name}` is not one of the card's {key}");
                    self.fault(value, fault, "Correct the name in the test.")
                })?;
                Ok((name.to_owned(), json_for(value, Some(kind))))
            };
            let entries = self.entries(node, key)?;
            entries.iter().map(read).collect::<Result<Values>>()
        };
        let outputs = values("outputs", &|name| {
            let output = card.outputs.iter().find(|output| output.name == name);
            output.map(|output| output.kind)
        })?;
        let expected = match self.text(node, "error")? {
            None => Expected::Outputs(outputs),
            Some(reason) if outputs.is_empty() => Expected::Error(reason),
            Some(_) => {
                let fault = "a test expects both `outputs` and an `error`";
                return Err(self.fault(node, fault, "Keep one of them."));
            }
        };
        let name = self.text(node, "name")?;
        Ok(Case {
            name: name.unwrap_or_else(|| format!("case {}", index + 1)),
            inputs: values("inputs", &|name| card.input(name).map(|input| input.kind))?,
            expected,
        })
    }
}

/// Where a string is wanted, a scalar keeps its spelling: `007` is not 7.
fn json_for(node: &Node, kind: Option<Type>) -> Json {
    if let (Some(Type::String), Some(text)) = (kind, node.text()) {
        return text.into();
    }
    match &node.value {
        Value::Null => Json::Null,
        Value::Bool(value) => Json::Bool(*value),
        Value::Number(text) => text.parse().map_or_else(|_| (**text).into(), Json::Number),
        Value::String(text) => (**text).into(),
        Value::List(items) => items.iter().map(|item| json_for(item, None)).collect(),
        Value::Map(entries) => entries
            .iter()
            .map(|(key, value)| (key.text().unwrap_or_default(), json_for(value, None)))
            .collect(),
    }
}
