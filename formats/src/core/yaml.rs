//! YAML as a tree that keeps each scalar's spelling and position, read within the limits.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{NonFiniteFloatPolicy, Options, Spanned};

use crate::{Reason, Result, limits};

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub value: Value,
    /// Both count from 1; the column is in characters.
    pub line: usize,
    pub column: usize,
    bytes: Option<std::ops::Range<usize>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    /// As written, so that `1.10` stays `1.10`.
    Number(String),
    String(String),
    List(Vec<Node>),
    /// Keys and values, in the file's order.
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// With every position on the first line.
    pub fn of_json(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        let entry =
            |(key, value): (String, Json)| (Self::of_json(key.into()), Self::of_json(value));
        let value = match json {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(value),
            Json::Number(number) => Value::Number(number.to_string()),
            Json::String(text) => Value::String(text),
            Json::Array(items) => Value::List(items.into_iter().map(Self::of_json).collect()),
            Json::Object(entries) => Value::Map(entries.into_iter().map(entry).collect()),
        };
        Self {
            value,
            line: 1,
            column: 1,
            bytes: None,
        }
    }
    pub fn get(&self, key: &str) -> Option<&Node> {
        let (_, value) = self.entries().iter().find(|(k, _)| k.text() == Some(key))?;
        Some(value)
    }

    /// A map's entries; empty for anything else.
    pub fn entries(&self) -> &[(Node, Node)] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A list's items; empty for anything else.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// A scalar's text.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Bool(value) => Some(if *value { "true" } else { "false" }),
            Value::Number(text) | Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// With numbers as the text that they were written in.
    pub fn to_json(&self) -> serde_json::Value {
        let entry = |(key, value): &(Node, Node)| {
            (key.text().unwrap_or_default().to_owned(), value.to_json())
        };
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Bool(value) => (*value).into(),
            Value::Number(text) | Value::String(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => entries.iter().map(entry).collect(),
        }
    }

    /// The line of a map's key, or the first line if it has no such key.
    pub fn line_of(&self, key: &str) -> usize {
        let mut keys = self.entries().iter().map(|(key, _)| key);
        keys.find(|found| found.text() == Some(key))
            .map_or(1, |found| found.line)
    }

    /// Where it starts in the file that it was read from.
    pub fn offset_in(&self, file: &str) -> Option<usize> {
        let line = crate::lines::start_of(file, self.line);
        Some(
            line + file[line..]
                .char_indices()
                .nth(self.column.checked_sub(1)?)?
                .0,
        )
    }

    /// Where a one-line scalar's text is in that file, inside any quotes.
    pub fn find_in(&self, file: &str) -> Option<std::ops::Range<usize>> {
        let (from, text) = (self.offset_in(file)?, self.text()?.trim());
        let start = from + file[from..].lines().next()?.find(text)?;
        Some(start..start + text.len())
    }

    /// The text of one more entry for this map, laid out as the others, and where in `file` it goes.
    pub fn new_entry(&self, file: &str, key: &str, value: &str) -> Option<(usize, String)> {
        let entries = self.entries();
        let at = entries.get(1).or(entries.first())?.0.offset_in(file)?;
        let before = file[..at].trim_end();
        let gap = &file[before.len()..at];
        let gap = gap
            .rfind("\r\n")
            .or(gap.rfind('\n'))
            .map_or(gap, |line_end| &gap[line_end..]);
        let is_flow = file[self.offset_in(file)?..].starts_with('{');
        Some((
            at,
            match is_flow {
                true => format!("\"{key}\": \"{value}\",{gap}"),
                false => format!("{key}: {value}{gap}"),
            },
        ))
    }

    fn restore_spelling(&mut self, source: &str) {
        match &mut self.value {
            Value::Number(text) => {
                if let Some(written) = self.bytes.clone().and_then(|bytes| source.get(bytes)) {
                    written.clone_into(text);
                }
            }
            Value::List(items) => items.iter_mut().for_each(|n| n.restore_spelling(source)),
            Value::Map(entries) => entries.iter_mut().for_each(|(key, value)| {
                key.restore_spelling(source);
                value.restore_spelling(source);
            }),
            _ => {}
        }
    }
}

/// Reads one YAML document as a tree. `file` names it in errors.
pub fn parse(source: &str, file: &str) -> Result<Node> {
    let mut node: Node = deserialize(source, file)?;
    node.restore_spelling(source);
    Ok(node)
}

/// Reads one YAML document into a type of the caller's.
pub fn deserialize<T: de::DeserializeOwned>(source: &str, file: &str) -> Result<T> {
    let mut options = Options::default();
    options.with_snippet = false;
    options.strict_booleans = true;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    options.alias_limits.max_total_replayed_events = limits::YAML_ALIAS_EVENTS;
    if let Some(budget) = &mut options.budget {
        budget.max_depth = limits::YAML_DEPTH;
        budget.max_total_scalar_bytes = limits::DOCUMENT_BYTES as usize;
    }
    serde_saphyr::from_str_with_options(source, options).map_err(|error| {
        let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let line = error.location().map(|place| place.line() as usize);
        let error = Reason::InvalidYaml
            .error(
                format!("`{file}` has invalid YAML: {cause}"),
                "Correct that line, quoting any value with special characters. \
             The limits are 32 levels of nesting and 10,000 nodes from aliases.",
            )
            .at(file, line);
        // A key whose colon is followed by one is found out only on the line after it.
        let near = source
            .lines()
            .skip(line.unwrap_or(1).saturating_sub(2))
            .take(2);
        crate::text::name_odd_space(error, &String::from_iter(near))
    })
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned {
            value,
            referenced,
            defined,
        } = Spanned::<Value>::deserialize(deserializer)?;
        let span = defined.span();
        let bytes = span.byte_offset().zip(span.byte_len());
        Ok(Self {
            value,
            line: referenced.line() as usize,
            column: referenced.column() as usize,
            bytes: bytes.map(|(start, length)| start as usize..(start + length) as usize),
        })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Number(value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Number(value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Number(value.to_string()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::String(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Value::Map)
    }
}

/// Writes a document in block style, with no line folded.
pub fn to_text(value: &impl serde::Serialize) -> String {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.folded_wrap_chars = usize::MAX;
    serde_saphyr::to_string_with_options(value, options).expect("documents are plain data")
}

/// `text` as a value on one line, quoted only if it must be.
pub fn scalar(text: &str) -> String {
    let written = to_text(&text);
    match written.trim_end() {
        line if line.contains('\n') => serde_json::Value::from(text).to_string(),
        line => line.to_owned(),
    }
}
