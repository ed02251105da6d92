//! Checks what goes into a card and what comes out of it.

use std::borrow::Cow;

use serde_json::Value;

use super::{Card, Output, Type, Values};
use crate::text::abridge;
use crate::{Error, ErrorKind, Reason, Result};

/// A value as a script or a terminal gets it: a string bare, anything else as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// The failure that a card reports by printing `{"status": "error", …}`.
pub fn reported_failure(stdout: &str) -> Option<Error> {
    let object: Values = serde_json::from_str(stdout).ok()?;
    if object.get("status")? != "error" {
        return None;
    }
    let field = |key| object.get(key).map(|value| as_text(value).into_owned());
    let reason = field("reason").unwrap_or_else(|| "card_failed".to_owned());
    let message = field("message").unwrap_or_else(|| reason.clone());
    let suggestion = field("suggestion")
        .unwrap_or_else(|| "Check the inputs, or ask the card's author.".to_owned());
    let error = Reason::from(&*reason).error(message, suggestion);
    Some(error.of_kind(ErrorKind::Failure))
}

impl Type {
    fn holds(self, value: &Value) -> bool {
        match self {
            Self::String => value.is_string(),
            Self::Integer => value.is_i64(),
            Self::Boolean => value.is_boolean(),
            Self::Array => value.is_array(),
            Self::Object => value.is_object(),
        }
    }

    /// Takes a value of this type, or its spelling, so that one card's `"3"` is another's 3.
    pub(super) fn convert(self, value: Value) -> Option<Value> {
        let converted = match (self, &value) {
            (Self::String, Value::Number(_) | Value::Bool(_)) => value.to_string().into(),
            (Self::Integer, Value::String(text)) => text.trim().parse::<i64>().ok()?.into(),
            (Self::Boolean, Value::String(text)) => {
                text.trim().to_lowercase().parse::<bool>().ok()?.into()
            }
            (Self::Array | Self::Object, Value::String(text)) => serde_json::from_str(text).ok()?,
            _ => value,
        };
        self.holds(&converted).then_some(converted)
    }

    pub(super) fn example(self) -> &'static str {
        match self {
            Self::String => "Give it as text.",
            Self::Integer => "Give a whole number, such as 3.",
            Self::Boolean => "Give `true` or `false`.",
            Self::Array => "Give a list, such as [\"a\", \"b\"].",
            Self::Object => "Give a JSON object.",
        }
    }
}

impl Card {
    /// The inputs of a run, typed and with their defaults. Every fault is reported at once.
    pub fn check_inputs(&self, mut given: Values) -> Result<Values> {
        let (mut checked, mut faults) = (Values::new(), Vec::new());
        for name in given.keys().filter(|name| self.input(name).is_none()) {
            let names: Vec<_> = self.inputs.iter().map(|input| &*input.name).collect();
            let remedy = match names.is_empty() {
                true => "It takes no inputs.".to_owned(),
                false => format!("Its inputs are: {}.", names.join(", ")),
            };
            let message = format!("`{}` has no input called `{name}`", self.name);
            faults.push(Reason::UnknownInput.error(message, remedy));
        }
        for input in &self.inputs {
            let name = &input.name;
            let value = given.remove(name).filter(|value| !value.is_null());
            let value = value.or_else(|| input.default.clone());
            let is_empty = |value: &Value| value == "" || *value == Value::Array(Vec::new());
            match value.map(|value| (input.kind.convert(value.clone()), value)) {
                Some((None, value)) => {
                    let (kind, found) = (input.kind, excerpt(&as_text(&value)));
                    let message = format!("the input `{name}` must be of type {kind}, not {found}");
                    faults.push(Reason::InvalidInput.error(message, kind.example()));
                }
                Some((Some(Value::String(text)), _)) if text.contains('\0') => {
                    let message = format!("the input `{name}` has a NUL byte");
                    let remedy = "Pass binary data as the path of a file.";
                    faults.push(Reason::InvalidInput.error(message, remedy));
                }
                Some((Some(value), _)) if !(input.required && is_empty(&value)) => {
                    checked.insert(name.clone(), value);
                }
                _ if input.required => {
                    let message = format!("the required input `{name}` is missing or empty");
                    let remedy = format!("Pass `--{name} VALUE`.");
                    faults.push(Reason::MissingInput.error(message, remedy));
                }
                _ => {}
            }
        }
        Error::combine(faults).map_or(Ok(checked), Err)
    }

    /// Reads a run's stdout: an object keyed by output name or, with one output, its bare value.
    pub fn read_outputs(&self, stdout: &str) -> Result<Values> {
        let mismatch = |fault: String| {
            let field = |output: &Output| format!("\"{}\": {}", output.name, output.kind);
            let fields = Vec::from_iter(self.outputs.iter().map(field)).join(", ");
            Reason::InvalidOutput.error(
                format!("the output of `{}` {fault}: {}", self.name, excerpt(stdout)),
                format!("The card must print {{{fields}}}, and anything else on stderr."),
            )
        };
        let object = serde_json::from_str::<Values>(stdout).ok();
        if let [only] = &self.outputs[..] {
            let is_keyed = object.as_ref().is_some_and(|object| {
                // An object's own fields may include one that is called as the output is.
                let is_wrapper = |value: &Value| object.len() == 1 && value.is_object();
                (object.get(&only.name)).is_some_and(|v| only.kind != Type::Object || is_wrapper(v))
            });
            if !is_keyed {
                let bare = stdout.strip_suffix('\n').unwrap_or(stdout);
                let value = (only.kind.convert(bare.into()))
                    .ok_or_else(|| mismatch(format!("is not of type {}", only.kind)))?;
                return Ok(Values::from_iter([(only.name.clone(), value)]));
            }
        }
        let mut object = object.ok_or_else(|| mismatch("is not a JSON object".to_owned()))?;
        let mut outputs = Values::new();
        for output in &self.outputs {
            let (name, kind) = (&output.name, output.kind);
            let value = (object.remove(name)).ok_or_else(|| mismatch(format!("lacks `{name}`")))?;
            if !kind.holds(&value) {
                let fault = format!("has a `{name}` that is not of type {kind}");
                return Err(mismatch(fault));
            }
            outputs.insert(name.clone(), value);
        }
        match object.keys().next() {
            Some(name) => Err(mismatch(format!("has the undeclared key `{name}`"))),
            None => Ok(outputs),
        }
    }
}

fn excerpt(text: &str) -> String {
    format!("`{}`", abridge(text.trim_end(), 200))
}
