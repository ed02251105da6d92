//! Findings for other programs: SARIF 2.1.0, and GitHub Actions' workflow commands.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Finding, Rule, Severity};
use crate::Digest;

const IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub fn sarif(findings: &[Finding]) -> Value {
    let rules = Rule::ALL.iter().map(|rule| {
        json!({
            "id": rule,
            "shortDescription": { "text": rule.summary() },
            "fullDescription": { "text": rule.summary() },
            "help": { "text": rule.fix() },
            "defaultConfiguration": { "level": rule.severity() },
            "properties": { "tags": [rule.group()] },
        })
    });
    let driver = json!({
        "name": "skillpkg",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": Value::from_iter(rules),
    });
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": driver },
            "columnKind": "unicodeCodePoints",
            "results": Value::from_iter(findings.iter().map(result)),
        }],
    })
}

fn result(finding: &Finding) -> Value {
    let (rule, file, message) = (finding.rule, &finding.file, &finding.message);
    let mut location = json!({
        "artifactLocation": { "uri": utf8_percent_encode(file, IN_PATHS).to_string() },
        "region": { "startLine": finding.line, "startColumn": finding.column },
    });
    if let Some(snippet) = &finding.snippet {
        location["region"]["snippet"] = json!({ "text": snippet });
    }
    // Without the line's number, so that an alert survives edits above it.
    let fingerprint = Digest::of(json!([rule, file, message, finding.snippet]).to_string());
    json!({
        "ruleId": rule,
        "ruleIndex": rule as usize,
        "level": finding.severity,
        "message": { "text": format!("{message}. {}", finding.fix) },
        "locations": [{ "physicalLocation": location }],
        "partialFingerprints": { "skillpkg/v1": fingerprint.hex() },
    })
}

/// One line that GitHub shows as an annotation.
pub fn github_command(finding: &Finding) -> String {
    let data = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let file = data(&finding.file).replace(':', "%3A").replace(',', "%2C");
    let command = match finding.severity {
        Severity::Note => "notice",
        Severity::Warning => "warning",
        Severity::Error => "error",
    };
    let (line, column, rule) = (finding.line, finding.column, finding.rule);
    let text = data(&format!("{}\n{}", finding.message, finding.fix));
    format!("::{command} file={file},line={line},col={column},title={rule}::{text}")
}
