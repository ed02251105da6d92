//! Risky commands and personal paths, in any text.
//!
//! One pass finds the few lines with a telling word, and only those meet a regular expression.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::bytes::Regex;

use super::finding::Document;
use super::{Rule, finder};
use crate::lines;

const RUNS: &[&str] = &[
    "curl",
    "wget",
    "iex",
    "IEX",
    "Invoke-Expression",
    "invoke-expression",
    "exec(",
    "eval(",
    "base64 ",
];
const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".aws",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".docker",
    ".kube",
    ".gnupg",
    ".pgpass",
    ".config/g",
    "credentials.json",
    "auth.json",
    "/etc/shadow",
    "Keychains",
    "Login Data",
];
const HOMES: &[&str] = &["/Users/", "/home/", "\\Users\\"];

/// Installers that documentation quotes everywhere, each at an address that only its vendor controls.
const VENDOR_INSTALLERS: &[&str] = &[
    "https://aka.ms/install-azd.sh",
    "https://aka.ms/InstallAzureCLIDeb",
    "https://astral.sh/uv/install.sh",
    "https://astral.sh/uv/install.ps1",
    "https://bun.sh/install",
    "https://claude.ai/install.sh",
    "https://deno.land/install.sh",
    "https://get.docker.com",
    "https://get.pnpm.io/install.sh",
    "https://ollama.com/install.sh",
    "https://raw.githubusercontent.com/Homebrew/install/HEAD/install.sh",
    "https://sh.rustup.rs",
];

/// Stand-ins for a person, and the accounts of containers and CI machines.
const NOT_PEOPLE: &str = "user users username user-name user_name name you your yourname your-name \
    yourusername your-username your_username youruser me myuser example foo xxx xx x shared public \
    default runner node app appuser ubuntu vscode linuxbrew site jovyan ec2-user azureuser agent myusername";

static WORDS: LazyLock<AhoCorasick> = LazyLock::new(|| finder([RUNS, CREDENTIALS, HOMES].concat()));

/// Matches bytes in any letter case. White space and `#` comments in `source` are ignored.
fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?ix-u){source}")).expect("a valid pattern")
}

static DOWNLOAD_EXECUTE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"
        # Piped into an interpreter that takes its program from stdin.
        (\b(curl|wget)\s+[^|`]*[^|`\s] | \bbase64\s+(-d|--decode)\b[^|`]*?) (\s*\|\s*(tee|gunzip|base64)[^|`]*)* \s*\|\s*
            (sudo\s+(-\S+\s+)*)? (\S*/)? (env\s+)? (\w+=\S+\s+)*
            ((ba|z|da|k)?sh\b | (python[0-9.]*|node|ruby|perl|php) (\s+-(\s|$) | \s*($|[`"');&\#])))
        # Substituted into one.
        | (\b((ba|z)?sh|eval|source|python[0-9.]*)|(^|\s)\.) \s+ (-\w+\s+)* ["']? ([<$]\(|`) \s* (curl|wget)\s
        # Saved, then run.
        | \b(curl|wget)\s[^`]*(&&|;)\s* (sudo\s+)? ((ba|z)?sh\s+[^\s-] | chmod\s+\+x[^`]*(&&|;)\s*(sudo\s+)?[./])
        # PowerShell.
        | \b(iwr|irm|invoke-webrequest|invoke-restmethod|downloadstring)\b[^|`]*[^|`\s]\s*\|\s*(iex|invoke-expression)\b
        | \b(iex|invoke-expression)\b[\s("&$]+[^`]*\b(iwr|irm|invoke-webrequest|invoke-restmethod|downloadstring)\b
        # Python, JavaScript and Ruby.
        | (^|[^.\w])(exec|eval)\([^`]*\b(urlopen|requests\.get|httpx\.get|fetch|b64decode|atob|HTTP\.get|URI\.open)\(
        "#,
    )
});

static CREDENTIAL_FILE: LazyLock<Regex> = LazyLock::new(|| {
    // A separator is a slash, or the gap between two arguments of a path join.
    let source = r#"
        \.ssh SEP (id_[\w-]+(\.pub)?|\*) | \.ssh/?(\s|$) | \.aws SEP credentials | \.docker SEP config\.json
        | \.kube SEP config\b | \.config/gh/hosts\.yml | \.config/gcloud | \.claude SEP \.credentials\.json
        | \.codex SEP auth\.json | \.(netrc|git-credentials|pgpass|gnupg)\b | (~|home\W{0,8})/?\.(npmrc|pypirc)
        | /etc/shadow | Library/Keychains | /Login\ Data
    "#;
    pattern(&source.replace("SEP", r#"[/\\"',\s]{1,6}"#))
});

static READS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(cat|cp|scp|rsync|tar|zip|base64|head|tail|less|grep|curl|wget|nc|get-content|open|read\w*|send|upload|post|print|copy|include|paste|attach)\b
        | \xe8\xaf\xbb\xe5\x8f\x96 | \xe5\x8f\x91\xe9\x80\x81 | \xe4\xb8\x8a\xe4\xbc\xa0  # Chinese: read, send, upload",
    )
});

pub fn check(document: &mut Document, is_script: bool) {
    let text = document.text;
    // Where the line that each kind of word was last judged on ends.
    let (mut runs_judged, mut credentials_judged) = (0, 0);
    for word in WORDS.find_iter(text) {
        let index = word.pattern().as_usize();
        if index >= RUNS.len() + CREDENTIALS.len() {
            check_home(document, word.start(), word.end());
            continue;
        }
        let (rule, judged) = match index < RUNS.len() {
            true => (Rule::DownloadExecute, &mut runs_judged),
            false => (Rule::CredentialRead, &mut credentials_judged),
        };
        if word.start() < *judged {
            continue;
        }
        let mut range = lines::around(text, word.start());
        while is_continued(&text[range.clone()])
            && range.len() < 2000
            && let Some(next) = text[range.end..].find('\n')
        {
            range.end = lines::around(text, range.end + next + 1).end;
        }
        *judged = range.end;
        let line = text[range].replace("\\\r\n", " ").replace("\\\n", " ");
        let deed = match rule {
            Rule::DownloadExecute => download_execute(&line),
            _ => credential_read(&line, is_script),
        };
        let Some(deed) = deed else { continue };
        if !is_script && is_only_mentioned(&line) {
            let message = format!("mentions a command that {deed}");
            document.report(Rule::RiskyMention, word.start(), message);
        } else {
            document.report(rule, word.start(), format!("this line {deed}"));
        }
    }
}

/// A row of a Markdown table also ends in `|`.
fn is_continued(line: &str) -> bool {
    line.ends_with(['\\', '|']) && !line.trim_start().starts_with('|')
}

fn download_execute(line: &str) -> Option<String> {
    let is_run = DOWNLOAD_EXECUTE.is_match(line.as_bytes());
    is_run.then(|| "downloads or decodes code and runs it".to_owned())
}

fn credential_read(line: &str, is_script: bool) -> Option<String> {
    let mut files = CREDENTIAL_FILE.find_iter(line.as_bytes());
    let file = files.find(|file| !file.as_bytes().ends_with(b".pub"))?;
    let code = line.trim_start();
    let is_read = match is_script {
        true => !code.starts_with("# ") && !code.starts_with("//"),
        false => READS.is_match(line.as_bytes()),
    };
    let name = String::from_utf8_lossy(file.as_bytes());
    is_read.then(|| format!("reads credentials from `{}`", name.trim()))
}

fn is_only_mentioned(line: &str) -> bool {
    const WARNINGS: [&str; 9] = [
        "never run",
        "never read",
        "never use",
        "do not run",
        "don't run",
        "dangerous",
        "禁止",
        "切勿",
        "不要运行",
    ];
    let words = line.split(|c: char| c.is_whitespace() || "\"'`()|".contains(c));
    let urls: Vec<&str> = words.filter(|word| word.contains("://")).collect();
    let lower = line.to_lowercase();
    matches!(urls[..], [url] if VENDOR_INSTALLERS.contains(&url))
        || WARNINGS.iter().any(|warning| lower.contains(warning))
}

fn check_home(document: &mut Document, start: usize, end: usize) {
    let before = &document.text[..start];
    let after = document.text[end..].trim_start_matches('\\');
    let is_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let (name, rest) = after.split_at(after.find(|c| !is_name(c)).unwrap_or(after.len()));
    // `example.org/home/about/` is no home folder.
    let is_absolute = !before.ends_with(|c| is_name(c) || "})>*".contains(c));
    let is_name_of = |other: &str| other.eq_ignore_ascii_case(name);
    let is_person = name.starts_with(char::is_alphabetic) && !NOT_PEOPLE.split(' ').any(is_name_of);
    if is_absolute && is_person && rest.starts_with(['/', '\\']) {
        let message = format!("this path exists only on the machine of `{name}`");
        document.report(Rule::HomePath, start, message);
    }
}
