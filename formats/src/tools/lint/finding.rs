//! What a rule found, where, and how to repair it.

use std::ops::Range;

use serde::Serialize;

use super::{Edit, Rule, Severity, hidden, secrets};
use crate::package::SkillFiles;
use crate::package::files::{SelectedFile, read_document};
use crate::text::abridge;
use crate::{Error, lines, path};

const BOM: &str = "\u{feff}";
const MOST_PER_RULE_AND_FILE: usize = 20;
const SNIPPET_CHARACTERS: usize = 160;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// The path in the skill's source.
    pub file: String,
    /// Both count from 1; the column is in characters.
    pub line: usize,
    pub column: usize,
    /// Like the snippet, it has secrets masked and invisible characters spelled out.
    pub message: String,
    pub snippet: Option<String>,
    pub fix: String,
    /// A repair that cannot change what the skill means; empty if there is none.
    #[serde(rename = "fixable", serialize_with = "any")]
    pub edits: Vec<Edit>,
    /// The path inside the skill.
    #[serde(skip)]
    pub(super) inside: String,
}

fn any<S: serde::Serializer>(edits: &[Edit], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(!edits.is_empty())
}

/// One text file and what has been found in it. Offsets are into `text`.
pub(super) struct Document<'a> {
    pub file: &'a SelectedFile,
    /// Without its byte order mark.
    pub text: &'a str,
    /// The length of that mark.
    pub bom: usize,
    pub findings: Vec<Finding>,
}

impl<'a> Document<'a> {
    pub fn new(file: &'a SelectedFile, whole: &'a str) -> Self {
        let text = whole.trim_start_matches(BOM);
        Self {
            file,
            text,
            bom: whole.len() - text.len(),
            findings: Vec::new(),
        }
    }

    pub fn report(&mut self, rule: Rule, offset: usize, message: impl AsRef<str>) {
        self.report_with(rule, offset, message, Vec::new());
    }

    pub fn report_line(&mut self, rule: Rule, line: usize, message: impl AsRef<str>) {
        if !self.has_enough(rule) {
            self.report(rule, lines::start_of(self.text, line), message);
        }
    }

    pub fn report_with(
        &mut self,
        rule: Rule,
        offset: usize,
        message: impl AsRef<str>,
        edits: Vec<Edit>,
    ) {
        if self.has_enough(rule) {
            return;
        }
        let before = &self.text[..offset];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        self.findings.push(Finding {
            line: memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1,
            column: before[line_start..].chars().count() + 1,
            snippet: snippet(self.text, offset),
            edits,
            ..Finding::new(rule, &self.file.origin, &self.file.path, message.as_ref())
        });
    }

    /// Whether more findings of this rule would only bury the others.
    pub fn has_enough(&self, rule: Rule) -> bool {
        let same = self.findings.iter().filter(|found| found.rule == rule);
        same.count() >= MOST_PER_RULE_AND_FILE
    }

    pub fn edit(&self, range: Range<usize>, text: impl Into<String>) -> Edit {
        Edit::after_bom(self.bom, range, text)
    }

    /// Removes the byte order mark and the first `length` bytes after it.
    pub fn drop_start(&self, length: usize) -> Vec<Edit> {
        vec![Edit::after_bom(0, 0..self.bom + length, "")]
    }

    pub fn to_lf(&self) -> Vec<Edit> {
        let ends = self.text.match_indices("\r\n");
        ends.map(|(at, _)| self.edit(at..at + 1, "")).collect()
    }
}

impl Finding {
    pub(super) fn new(rule: Rule, file: &str, inside: &str, message: &str) -> Self {
        Self {
            rule,
            severity: rule.severity(),
            file: file.to_owned(),
            line: 1,
            column: 1,
            message: hidden::spell_out(&abridge(&secrets::mask(message), 400)),
            snippet: None,
            fix: rule.fix().to_owned(),
            edits: Vec::new(),
            inside: inside.to_owned(),
        }
    }

    /// A failure to load or select `file`, a path in the source.
    pub(super) fn of_error(rule: Rule, files: &SkillFiles, file: &str, error: &Error) -> Self {
        let line = error.location.as_ref().and_then(|location| location.line);
        let bytes = match rule {
            Rule::UnsafeLink | Rule::UnsafePath | Rule::LimitExceeded => Vec::new(),
            _ => read_document(&**files.source(), file).unwrap_or_default(),
        };
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches(BOM);
        // A manifest's line may hold a URL with a password.
        let may_be_secret = |line: &String| rule == Rule::InvalidManifest && line.contains("://");
        let shown = snippet(text, lines::start_of(text, line.unwrap_or(1)))
            .filter(|line| !may_be_secret(line) && !text.contains('\0'));
        Self {
            line: line.unwrap_or(1).max(1),
            snippet: shown,
            fix: hidden::spell_out(&error.suggestion),
            ..Self::new(rule, file, path::file_name(file), &error.message)
        }
    }
}

/// The part of the line around `offset`, made safe to show.
fn snippet(text: &str, offset: usize) -> Option<String> {
    let range = lines::around(text, offset);
    let line = secrets::mask(&text[range.clone()]);
    let column = text[range.start..offset].chars().count();
    let column = column.min(line.chars().count());
    let shown = match column.saturating_sub(SNIPPET_CHARACTERS / 2) {
        0 => line,
        skipped => format!("…{}", String::from_iter(line.chars().skip(skipped))),
    };
    (!shown.is_empty()).then(|| hidden::spell_out(&abridge(&shown, SNIPPET_CHARACTERS)))
}
