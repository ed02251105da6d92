//! Every rule, once. `docs/lint-rules.md` is checked against this table.

use std::str::FromStr;

use serde::Serialize;

use crate::text::one_of;
use crate::{Error, Reason, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// Worth a reviewer's glance, and common in sound skills. Never fails a run.
    Note,
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Group {
    /// The skill cannot be loaded or packed. These cannot be allowed.
    Fatal,
    /// The specification's rules, which the `spec` profile makes errors.
    Spec,
    Portability,
    Quality,
    Safety,
    Review,
}

macro_rules! rules {
    ($($group:ident { $($name:ident $id:literal $severity:ident $summary:literal $fix:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
        pub enum Rule { $($(#[strum(to_string = $id)] $name,)*)* }

        impl Rule {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn group(self) -> Group {
                match self { $($(Self::$name => Group::$group,)*)* }
            }

            /// Unless a profile raises it.
            pub fn severity(self) -> Severity {
                match self { $($(Self::$name => Severity::$severity,)*)* }
            }

            pub fn summary(self) -> &'static str {
                match self { $($(Self::$name => $summary,)*)* }
            }

            pub fn fix(self) -> &'static str {
                match self { $($(Self::$name => $fix,)*)* }
            }
        }
    };
}

rules! {
    Fatal {
        InvalidFrontmatter "invalid-frontmatter" Error
            "`SKILL.md` has no frontmatter, or its YAML cannot be read."
            "Start the file with `---`, `name:` and `description:` lines and another `---`.";
        MissingDescription "missing-description" Error
            "There is no description, so agents skip the skill."
            "Add a `description:` that says what the skill does and when to use it.";
        InvalidCard "invalid-card" Error
            "A flash card cannot be read, or its script is missing or has no shebang."
            "Correct the line that the message names.";
        InvalidManifest "invalid-manifest" Error
            "`skillpkg.toml` cannot be read."
            "Correct the line that the message names.";
        Unreadable "unreadable" Error
            "A file that defines the skill is missing, unreadable or not UTF-8."
            "Restore the file, and save it as UTF-8.";
        UnusableName "unusable-name" Error
            "The name has no letter or digit, so no folder can be named after it."
            "Use a name such as `pdf-tools`.";
        UnsafePath "unsafe-path" Error
            "A file's name is unsafe, or some platform cannot store it."
            "Rename the file, or list it in `.skillignore`.";
        UnsafeLink "unsafe-link" Error
            "A symbolic link leaves the repository, loops or is broken."
            "Replace the link with a copy of the file.";
        PathCollision "path-collision" Error
            "Two paths are the same on Windows and macOS."
            "Rename one of them.";
        LimitExceeded "limit-exceeded" Error
            "The skill is over a limit on size, files, depth or dependencies."
            "Make it smaller; files listed in `.skillignore` are left out.";
    }
    Spec {
        NameMissing "name-missing" Warning
            "There is no `name`, which Gemini CLI and the specification require."
            "Add a `name:` equal to the folder's name.";
        NameFormat "name-format" Warning
            "The name is not 1 to 64 lower-case letters, digits and single hyphens."
            "Use a name such as `pdf-tools`, for the folder too.";
        NameFolder "name-folder" Warning
            "The name differs from the folder's, so agents disagree on what the skill is called."
            "Rename the folder or the skill so that they match.";
        DescriptionLength "description-length" Warning
            "The description is over 1,024 characters."
            "Keep what the skill does and when to use it, and move the rest into the body.";
        CompatibilityLength "compatibility-length" Warning
            "`compatibility` is over 500 characters."
            "Move the details into the body.";
        NotText "not-text" Warning
            "`name`, `description` or `compatibility` is a list or a map."
            "Put the value in quotes.";
        UnknownKey "unknown-key" Warning
            "A top-level key that the profile's agents do not know; claude.ai refuses such a skill."
            "Correct its spelling, or move it under `metadata:`.";
        UnquotedValue "unquoted-value" Warning
            "A value needs quotes, as one with `: ` in it does; strict parsers skip the skill."
            "Put the value in quotes.";
        FrontmatterStart "frontmatter-start" Warning
            "A byte order mark or blank line precedes `---`, which hides the frontmatter from some agents."
            "Make `---` the file's first bytes.";
        StrictYaml "strict-yaml" Warning
            "Under `spec`: flow style, an anchor, a tag or `---` in a value, which the reference validator refuses."
            "Write lists and maps in block style, without anchors, tags or `---`.";
    }
    Portability {
        FileNameCase "file-name-case" Warning
            "`SKILL.md` is in another letter case, which agents on Linux do not find."
            "Rename it to `SKILL.md`.";
        InvalidVersion "invalid-version" Warning
            "The declared version is not a version, so `publish` cannot use it."
            "Write MAJOR.MINOR.PATCH, such as `1.2.0`.";
        NumericVersion "numeric-version" Warning
            "YAML reads a version such as `1.10` as the number 1.1."
            "Put the version in quotes.";
        NestedSkill "nested-skill" Warning
            "A second `SKILL.md` shows up as another skill in Codex, Cursor and OpenCode."
            "Rename it, move it out, or list it in `.skillignore`.";
        AgentLimit "agent-limit" Warning
            "Under an agent's profile: a name, description or value that this agent cuts, refuses or ignores."
            "Change it as the message says.";
        ExpectedKey "expected-key" Warning
            "Under `clacky`: `disable-model-invocation` or `user-invocable` is missing."
            "Add the key.";
        FrontmatterCrlf "frontmatter-crlf" Warning
            "Under `clacky`: CRLF line ends hide the frontmatter."
            "Save the file with LF line ends.";
        TextEncoding "text-encoding" Warning
            "A document or script is binary or not UTF-8."
            "Save the file as UTF-8.";
    }
    Quality {
        DescriptionVague "description-vague" Warning
            "The description is too short or too general for an agent to choose the skill by."
            "Name the task, and the files, tools or terms that it involves.";
        DescriptionWhen "description-when" Warning
            "The description does not say when to use the skill."
            "Add a sentence such as \"Use when …\" or \"当用户……时使用\".";
        BodyLength "body-length" Warning
            "The body is over 500 lines, all of which are loaded on each use."
            "Move details into files under `references/`, and link to them.";
        BrokenLink "broken-link" Warning
            "A Markdown link names a file that the skill does not ship."
            "Add the file, or correct the link.";
        OutsideLink "outside-link" Warning
            "A Markdown link leaves the skill's folder, so it breaks once the skill is installed alone."
            "Copy the file into the skill, or link to its URL.";
        HomePath "home-path" Warning
            "A path into one person's home folder."
            "Use `~`, `$HOME` or a path relative to the skill.";
        UndeclaredImport "undeclared-import" Warning
            "A script imports a package that nothing declares."
            "List it in `requirements.txt`, `package.json`, a `Gemfile` or the script's inline metadata.";
        ScriptShebang "script-shebang" Warning
            "A script has no shebang, so it cannot be run directly."
            "Start it with a line such as `#!/usr/bin/env python3`.";
        ScriptCrlf "script-crlf" Warning
            "A script has CRLF line ends, which break its shebang on Linux and macOS."
            "Save the file with LF line ends.";
        IgnoredCard "ignored-card" Warning
            "A card beside `SKILL.md` cannot be read, so the skill ships without being runnable."
            "Correct the line that the message names.";
        CardDescription "card-description" Warning
            "A card's description is over 80 characters, so lists cut it."
            "Shorten it, and describe the details with each input.";
        CardInputName "card-input-name" Warning
            "A card's input has the name of an option of `run`, so callers must pass it after `--`."
            "Rename the input.";
        NoLicense "no-license" Warning
            "No licence ships with the skill, so all rights are reserved."
            "Add a `license:` key, or a `LICENSE` file in the skill's folder.";
    }
    Safety {
        Secret "secret" Error
            "A private key or a live-looking token would be published."
            "Remove and revoke it. If it is only an example, write `EXAMPLE` in it or allow `secret` for the file in `skillpkg.toml`.";
        HiddenCharacter "hidden-character" Warning
            "Bidirectional, tag, zero-width or escape characters make a model read what a reviewer does not see."
            "Remove them.";
        DownloadExecute "download-execute" Warning
            "Code is downloaded or decoded and then run, so no review or signature covers it."
            "Ship the code in the skill, or install a pinned version with a package manager.";
        CredentialRead "credential-read" Warning
            "A file of the user's credentials is read."
            "Let the tool that owns the credentials use them, or take one named environment variable.";
        InlineCommand "inline-command" Warning
            "Claude Code runs an inline command on invocation, before the model reads the skill."
            "Ask the agent to run the command, so that the user's permissions apply.";
        Hook "hook" Warning
            "A hook runs on its own for the rest of the conversation."
            "Remove it, or allow this rule once it has been reviewed.";
        RiskyGrant "risky-grant" Warning
            "`allowed-tools` approves every tool, a network or root command, or a shell beside an inline command."
            "Approve only the commands that the skill needs, as in `Bash(git status *)`.";
        PluginManifest "plugin-manifest" Warning
            "Claude Code loads the folder as a plugin, with its hooks, servers and programs."
            "List `.claude-plugin/` in `.skillignore`, or allow this rule once it has been reviewed.";
        McpServer "mcp-server" Warning
            "The skill declares an MCP server for the agent to start or contact."
            "Remove it, or allow this rule once it has been reviewed.";
        Installer "installer" Warning
            "OpenClaw offers to install software for the skill."
            "Remove it, or allow this rule once it has been reviewed.";
        ToolDispatch "tool-dispatch" Warning
            "OpenClaw sends the slash command straight to a tool, without the model."
            "Remove it, or allow this rule once it has been reviewed.";
        RubyTemplate "ruby-template" Warning
            "Clacky evaluates `<% … %>` as unrestricted Ruby, even in a code fence."
            "Write `<%%` for the literal text, or move the sample into `references/`.";
    }
    Review {
        ShellGrant "shell-grant" Note
            "`allowed-tools` approves shell commands without a prompt."
            "Approve only the commands that the skill needs, as in `Bash(git status *)`.";
        SecretVariable "secret-variable" Note
            "Clacky replaces `${NAME}` from the environment, which puts a secret in the prompt. A warning under `clacky`."
            "Write `$NAME`, without braces.";
        RiskyMention "risky-mention" Note
            "Markdown quotes a well-known vendor's installer, or warns against a risky command."
            "Check that the agent is not told to run it unasked.";
    }
}

impl Rule {
    /// The rule for a failure to load or select, by its reason.
    pub(super) fn of_error(error: &Error) -> Self {
        match error.reason {
            Reason::InvalidFrontmatter | Reason::InvalidYaml => Self::InvalidFrontmatter,
            Reason::MissingDescription => Self::MissingDescription,
            Reason::InvalidCard | Reason::NewerFormat => Self::InvalidCard,
            Reason::InvalidToml | Reason::MergeConflict => Self::InvalidManifest,
            Reason::InvalidName => Self::UnusableName,
            Reason::UnsafePath => Self::UnsafePath,
            Reason::UnsafeLink => Self::UnsafeLink,
            Reason::PathCollision => Self::PathCollision,
            Reason::LimitExceeded => Self::LimitExceeded,
            _ => Self::Unreadable,
        }
    }
}

impl FromStr for Rule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        one_of(Self::ALL, text, "lint rule").map_err(|_| {
            let message = format!("there is no lint rule `{text}`");
            Reason::Usage.error(message, "`skillpkg lint --rules` lists them.")
        })
    }
}

serde_as_text!(Rule);
