//! The YAML at the top of a `SKILL.md`, read as leniently as agents read it.

use crate::yaml::{self, Node, Value};
use crate::{Error, Reason, Result, limits};

#[derive(Clone, Debug)]
pub struct Frontmatter {
    /// Every key, known or not. Lines are those of the whole file.
    pub root: Node,
    /// Where the Markdown starts, as a byte offset into the text.
    pub body_start: usize,
    /// The lines whose values were only readable once quoted.
    pub repaired_lines: Vec<usize>,
}

impl Frontmatter {
    /// How many bytes [`Self::parse`] would read as YAML.
    pub fn length(text: &str) -> usize {
        find_fences(text, "").map_or(0, |(end, _)| end)
    }

    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let (yaml_end, body_start) = find_fences(text, file)?;
        // The opening `---` also starts a YAML document, so keeping it keeps the line numbers.
        let source = text[..yaml_end].replace("\r\n", "\n").replace('\r', "\n");
        let (root, repaired_lines) = match yaml::parse(&source, file) {
            Ok(root) => (root, Vec::new()),
            Err(error) => {
                let (repaired, lines) = quote_slips(&source);
                if lines.is_empty() {
                    return Err(error);
                }
                (yaml::parse(&repaired, file)?, lines)
            }
        };
        if !matches!(root.value, Value::Map(_) | Value::Null) {
            let error = invalid(file, "has frontmatter that is not `key: value` lines");
            return Err(crate::text::name_odd_space(error, &source));
        }
        Ok(Self {
            root,
            body_start,
            repaired_lines,
        })
    }
}

fn invalid(file: &str, what: &str) -> Error {
    Reason::InvalidFrontmatter
        .error(
            format!("`{file}` {what}"),
            "Start the file with `---`, a `name:` line, a `description:` line and another `---`.",
        )
        .at(file, None)
}

/// Where the YAML ends, and where the body starts.
fn find_fences(text: &str, file: &str) -> Result<(usize, usize)> {
    let mut opened_at = None;
    let mut end = 0;
    for line in text.split_inclusive(['\n', '\r']) {
        let start = end;
        end += line.len();
        match (opened_at, line.trim_end()) {
            (None, "") => {}
            (None, "---") => opened_at = Some(end),
            (None, _) => break,
            (Some(opened), _) if start - opened > limits::FRONTMATTER_BYTES => {
                return Err(
                    limits::exceeded(format!("the frontmatter of `{file}`"), "1 MiB")
                        .suggest("Close it with a `---` line, and move long text into the body."),
                );
            }
            (Some(_), "---") => {
                let is_crlf = line.ends_with('\r') && text[end..].starts_with('\n');
                return Ok((start, end + usize::from(is_crlf)));
            }
            (Some(_), _) => {}
        }
    }
    Err(match opened_at {
        Some(_) => invalid(file, "has frontmatter with no closing `---` line"),
        None => invalid(file, "has no frontmatter"),
    })
}

/// Quotes top-level values that authors meant as text but YAML does not take as such.
fn quote_slips(source: &str) -> (String, Vec<usize>) {
    let lines: Vec<&str> = source.lines().collect();
    let (mut repaired, mut repaired_lines) = (String::new(), Vec::new());
    let mut number = 1;
    for entry in lines.chunk_by(|_, next| next.is_empty() || next.starts_with([' ', '\t'])) {
        let text = entry.join("\n");
        match entry[0]
            .split_once(": ")
            .map(|(key, first)| (key, first.trim(), &text[key.len() + 2..]))
        {
            Some((key, first, value)) if !key.starts_with('#') && is_slip(key, first, value) => {
                let quoted = value.trim().replace('\'', "''");
                let blank_lines = "\n".repeat(entry.len() - quoted.lines().count());
                repaired.extend([key, ": '", &quoted, "'", &blank_lines]);
                repaired_lines.push(number);
            }
            _ => repaired.push_str(&text),
        }
        repaired.push('\n');
        number += entry.len();
    }
    (repaired, repaired_lines)
}

fn is_slip(key: &str, first_line: &str, value: &str) -> bool {
    let is_plain = !first_line.is_empty()
        && !first_line.starts_with(['"', '\'', '|', '>', '[', '{', '&', '#']);
    let has_colon = value.contains(": ") || value.contains(":\n") || value.ends_with(':');
    (is_plain && (has_colon || first_line.starts_with(['`', '@'])))
        // Claude Code documents hints such as `[file] [format]`.
        || (key == "argument-hint" && first_line.starts_with('['))
}
