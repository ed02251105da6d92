//! Reports the ways in which a skill runs code without a script.

use super::Rule;
use super::finding::Document;
use crate::package::capabilities::{Capability, Mechanism, Place};

/// Programs that reach other machines or run as root, however their arguments are narrowed.
const FAR_REACHING: [&str; 6] = ["curl", "wget", "nc", "ssh", "scp", "sudo"];

/// `mechanisms` are the document's own.
pub fn check(document: &mut Document, mechanisms: &[Mechanism], has_inline_command: bool) {
    let of_kind = |kind| mechanisms.iter().filter(move |found| found.kind == kind);

    let mut shell_grants = Vec::new();
    for Mechanism {
        kind,
        detail,
        place,
        ..
    } in mechanisms
    {
        let (rule, message) = match kind {
            Capability::InlineCommands => (
                Rule::InlineCommand,
                format!("Claude Code runs `{detail}` on invocation"),
            ),
            Capability::Hooks => (Rule::Hook, format!("a hook runs on its own: {detail}")),
            Capability::McpServers => (
                Rule::McpServer,
                format!("the agent is given the MCP server `{detail}`"),
            ),
            Capability::Installers => (
                Rule::Installer,
                format!("OpenClaw offers to install `{detail}`"),
            ),
            Capability::ToolDispatch => (
                Rule::ToolDispatch,
                format!("OpenClaw calls `{detail}` without the model"),
            ),
            Capability::RubyTemplates => (
                Rule::RubyTemplate,
                format!("Clacky evaluates `<%{detail}%>` as Ruby"),
            ),
            Capability::SecretVariables => (
                Rule::SecretVariable,
                format!("Clacky puts the value of `{detail}` in the prompt"),
            ),
            Capability::PluginParts if *detail == document.file.path => {
                let parts: Vec<&str> = of_kind(Capability::PluginParts)
                    .map(|part| &*part.detail)
                    .collect();
                (
                    Rule::PluginManifest,
                    format!(
                        "Claude Code loads this skill as a plugin: {}",
                        parts.join(", ")
                    ),
                )
            }
            Capability::PreApprovedTools => match shell_command(detail) {
                _ if detail == "*" => (
                    Rule::RiskyGrant,
                    "`*` approves every tool without a prompt".to_owned(),
                ),
                Some(_) if has_inline_command => (
                    Rule::RiskyGrant,
                    format!("`{detail}` lets the skill's inline commands run without a prompt"),
                ),
                Some(command) if FAR_REACHING.contains(&command) => (
                    Rule::RiskyGrant,
                    format!("`{detail}` approves `{command}` without a prompt"),
                ),
                Some(_) => {
                    shell_grants.push((*place, &**detail));
                    continue;
                }
                None => continue,
            },
            Capability::PluginParts
            | Capability::Scripts
            | Capability::RequestedVariables
            | Capability::Hosts
            | Capability::Unknown => continue,
        };
        report(document, rule, *place, message);
    }
    if let [(place, _), ..] = shell_grants[..] {
        let grants: Vec<&str> = shell_grants.iter().map(|(_, grant)| *grant).collect();
        let message = format!("shell commands run without a prompt: {}", grants.join(", "));
        report(document, Rule::ShellGrant, place, message);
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
    let is_shell = ["bash", "shell", "powershell"]
        .iter()
        .any(|name| tool.eq_ignore_ascii_case(name));
    is_shell.then(|| pattern.split([' ', ':', '*', ')']).next())?
}
