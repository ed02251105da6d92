//! The request of an `http` card. Each value is escaped for the place where it lands.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::{Card, Values, as_text};
use crate::{Error, HostRule, Reason, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const METHODS: &[&str] = &["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

/// Its URL, header values and body may hold `{{INPUT_name}}` and `{{ENV_NAME}}`.
#[derive(Clone, Debug)]
pub struct HttpTemplate {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

enum Part<'a> {
    Text(&'a str),
    /// With its `INPUT_` or `ENV_`.
    Placeholder(&'a str),
}

fn parts(mut rest: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some((before, after)) = rest.split_once("}}") {
        let opened = before.rsplit_once("{{");
        match opened.map(|(text, name)| (text, name.trim())) {
            Some((text, name)) if name.starts_with("INPUT_") || name.starts_with("ENV_") => {
                parts.extend([Part::Text(text), Part::Placeholder(name)]);
            }
            _ => parts.extend([Part::Text(before), Part::Text("}}")]),
        }
        rest = after;
    }
    parts.push(Part::Text(rest));
    parts
}

impl HttpTemplate {
    /// Gives the one host that the request can go to, or a fault and its remedy.
    pub(super) fn check(&self, card: &Card) -> Result<String, (String, &'static str)> {
        if !METHODS.contains(&&*self.method) {
            let fault = format!("`{}` is not an HTTP method", self.method);
            return Err((fault, "Use GET, POST, PUT, PATCH, DELETE, HEAD or OPTIONS."));
        }
        let values = self.headers.iter().map(|(_, value)| value);
        for template in values.chain(&self.body).chain([&self.url]) {
            for part in parts(template) {
                let Part::Placeholder(name) = part else {
                    continue;
                };
                let is_declared = match name.split_once('_') {
                    Some(("INPUT", input)) => card.input(input).is_some(),
                    other => other.is_some_and(|(_, name)| card.env.iter().any(|n| n == name)),
                };
                if !is_declared {
                    let fault = format!("`{{{{{name}}}}}` names nothing that the card declares");
                    return Err((fault, "List it under `inputs` or `env`; case matters."));
                }
            }
        }
        for (name, _) in &self.headers {
            let is_token = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            if name.is_empty() || !name.chars().all(is_token) || name.eq_ignore_ascii_case("host") {
                let fault = format!("a card cannot set the header `{name}`");
                return Err((fault, "Correct its name, or remove it."));
            }
        }
        let (fixed, has_values) = match parts(&self.url)[..] {
            [Part::Text(text), Part::Placeholder(_), ..] => (text, true),
            _ => (&*self.url, false),
        };
        let after_scheme = fixed.split_once("://").unwrap_or_default().1;
        if has_values && !after_scheme.trim_start_matches('/').contains(['/', '?']) {
            let fault = "a value would change the URL's host".to_owned();
            return Err((fault, "Write the host out, followed by `/`."));
        }
        let url = Url::parse(fixed).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let host = url.as_ref().and_then(HostRule::of_url).ok_or_else(|| {
            let fault = format!("`{}` is not an HTTP URL", self.url);
            (fault, "Write one such as `https://example.com/path`.")
        })?;
        Ok(host.to_string())
    }

    /// `env` holds the variables that the user has granted.
    pub fn fill(&self, inputs: &Values, env: &BTreeMap<String, String>) -> Result<HttpRequest> {
        let value_of = |name: &str| match name.split_once('_') {
            Some(("INPUT", input)) => inputs.get(input).cloned(),
            other => other.and_then(|(_, name)| Some(env.get(name)?.as_str().into())),
        };
        let text_of = |name: &str| value_of(name).map_or_else(String::new, |v| as_text(&v).into());
        let substitute = |template: &str, escape: fn(&str) -> String| -> String {
            let filled = parts(template).into_iter().map(|part| match part {
                Part::Text(text) => text.to_owned(),
                Part::Placeholder(name) => escape(&text_of(name)),
            });
            filled.collect()
        };

        let url = substitute(&self.url, escape_url);
        if dot_segments(&url) > dot_segments(&self.url) {
            return Err(unfit("a value of `.` or `..` would change the URL's path"));
        }
        let mut headers = Vec::new();
        for (name, template) in &self.headers {
            let value = substitute(template, str::to_owned);
            if value.contains(|c: char| c.is_control() && c != '\t') {
                let fault = "cannot carry a line break or control character";
                return Err(unfit(&format!("the header `{name}` {fault}")));
            }
            headers.push((name.to_ascii_lowercase(), value));
        }
        let body = self.body.as_deref().map(|template| {
            let declared = headers.iter().find(|(name, _)| name == "content-type");
            let declared = declared.map(|(_, kind)| kind.to_ascii_lowercase());
            let kind = declared.unwrap_or_else(|| {
                let kind = match parts(template.trim_start())[0] {
                    Part::Text(text) if text.starts_with(['{', '[']) => "application/json",
                    _ => "text/plain; charset=utf-8",
                };
                headers.push(("content-type".to_owned(), kind.to_owned()));
                kind.to_owned()
            });
            match kind {
                _ if kind.contains("json") => fill_json(template, value_of),
                _ if kind.contains("urlencoded") => substitute(template, escape_url),
                _ if kind.contains("xml") || kind.contains("html") => {
                    substitute(template, escape_markup)
                }
                _ => substitute(template, str::to_owned),
            }
        });
        Ok(HttpRequest {
            method: self.method.clone(),
            url: Url::parse(&url).map_err(|cause| unfit(&format!("the URL is wrong: {cause}")))?,
            headers,
            body,
        })
    }
}

/// Inside quotes a value is escaped text; outside them it is a whole JSON value.
fn fill_json(template: &str, value_of: impl Fn(&str) -> Option<Value>) -> String {
    let (mut json, mut quoted, mut escaped) = (String::new(), false, false);
    for part in parts(template) {
        match part {
            Part::Text(text) => {
                for c in text.chars() {
                    quoted ^= c == '"' && !escaped;
                    escaped = c == '\\' && !escaped;
                }
                json.push_str(text);
            }
            Part::Placeholder(name) if quoted => {
                // A backslash before the value would undo the value's first escape.
                json.extend(std::mem::take(&mut escaped).then_some('\\'));
                let value = value_of(name).unwrap_or_else(|| "".into());
                let string = Value::from(as_text(&value)).to_string();
                json.push_str(&string[1..string.len() - 1]);
            }
            Part::Placeholder(name) => json += &value_of(name).unwrap_or_default().to_string(),
        }
    }
    json
}

fn escape_url(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn escape_markup(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '"' | '\'' => format!("&#{};", u32::from(c)),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

fn dot_segments(url: &str) -> usize {
    let path = url.split(['?', '#']).next().unwrap_or_default();
    path.split('/').filter(|s| matches!(*s, "." | "..")).count()
}

fn unfit(message: &str) -> Error {
    Reason::InvalidInput.error(message, "Pass another value.")
}

#[derive(Clone, Debug, Serialize)]
pub struct HttpRequest {
    pub method: String,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}
