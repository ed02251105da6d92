//! Reports the ways in which a skill runs code without a script.

use super::finding::Document;
use super::{Rule, is_one_of};
use crate::package::capabilities::{Capability, Mechanism, Place};

/// Programs that reach other machines or run as root, however their arguments are narrowed.
const FAR_REACHING: [&str; 6] = ["curl", "wget", "nc", "ssh", "scp", "sudo"];

/// `mechanisms` are the document's own.
pub fn check(document: &mut Document, mechanisms: &[Mechanism], has_inline_command: bool) {
    let mut shell_grants = Vec::new();
    for found in mechanisms {
        let detail = &found.detail;
        let mut flag = |rule, message| report(document, rule, found.place, message);
        match found.kind {
            Capability::InlineCommands => {
                let message = format!("Claude Code runs `{detail}` on invocation");
                flag(Rule::InlineCommand, message);
            }
            Capability::Hooks => flag(Rule::Hook, format!("a hook runs on its own: {detail}")),
            Capability::McpServers => {
                let message = format!("the agent is given the MCP server `{detail}`");
                flag(Rule::McpServer, message);
            }
            Capability::Installers => {
                let message = format!("OpenClaw offers to install `{detail}`");
                flag(Rule::Installer, message);
            }
            Capability::ToolDispatch => {
                let message = format!("OpenClaw calls `{detail}` without the model");
                flag(Rule::ToolDispatch, message);
            }
            Capability::RubyTemplates => {
                let message = format!("Clacky evaluates `<%{detail}%>` as Ruby");
                flag(Rule::RubyTemplate, message);
            }
            Capability::SecretVariables => {
                let message = format!("Clacky puts the value of `{detail}` in the prompt");
                flag(Rule::SecretVariable, message);
            }
            Capability::PluginParts if *detail == found.file => {
                let parts = mechanisms.iter().filter(|part| part.kind == found.kind);
                let parts = Vec::from_iter(parts.map(|part| &*part.detail)).join(", ");
                let message = format!("Claude Code loads this skill as a plugin: {parts}");
                flag(Rule::PluginManifest, message);
            }
            Capability::PreApprovedTools => match risk(detail, has_inline_command) {
                Some(risk) => flag(
                    Rule::RiskyGrant,
                    format!("`{detail}` {risk} without a prompt"),
                ),
                None => shell_grants.extend(shell_command(detail).map(|_| found)),
            },
            Capability::PluginParts
            | Capability::Scripts
            | Capability::RequestedVariables
            | Capability::Hosts
            | Capability::Unknown => {}
        }
    }
    if let Some(first) = shell_grants.first() {
        let grants = Vec::from_iter(shell_grants.iter().map(|grant| &*grant.detail));
        let message = format!("shell commands run without a prompt: {}", grants.join(", "));
        report(document, Rule::ShellGrant, first.place, message);
    }
}

/// What a grant does that deserves a warning, if anything.
fn risk(grant: &str, has_inline_command: bool) -> Option<String> {
    match shell_command(grant) {
        _ if grant == "*" => Some("approves every tool".to_owned()),
        Some(_) if has_inline_command => Some("lets the skill's inline commands run".to_owned()),
        Some(command) if FAR_REACHING.contains(&command) => Some(format!("approves `{command}`")),
        _ => None,
    }
}

fn report(document: &mut Document, rule: Rule, place: Place, message: String) {
    match place {
        Place::Line(line) => document.report_line(rule, line, message),
        Place::Offset(offset) => document.report(rule, offset, message),
    }
}

/// The program that a shell grant names, which is empty if it approves any.
fn shell_command(grant: &str) -> Option<&str> {
    let (tool, pattern) = grant.split_once('(').unwrap_or((grant, ""));
    let is_shell = is_one_of(tool, &["bash", "shell", "powershell"]);
    is_shell.then(|| pattern.split([' ', ':', '*', ')']).next())?
}
