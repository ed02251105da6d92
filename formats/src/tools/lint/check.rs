//! Takes each of a skill's files through the rules that apply to it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Read;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::finding::Document;
use super::imports::Provided;
use super::secrets::Leak;
use super::settings::Settings;
use super::{
    Finding, Profile, Rule, commands, definition, grants, hidden, links, publishable, scripts,
    secrets,
};
use crate::package::capabilities::{Capability, Language, Mechanism, mechanisms};
use crate::package::card::is_card_file;
use crate::package::files::SelectedFile;
use crate::package::{SKILL_MD, Skill, SkillFiles, manifest};
use crate::{Error, IoContext, Result, limits, path, text};

/// Every finding that the skill's settings do not allow. `profile` outranks theirs.
pub fn check(files: &SkillFiles, profile: Option<Profile>) -> Vec<Finding> {
    let failure = |rule, file: &str, error: &Error| Finding::of_error(rule, files, file, error);
    let mut findings = Vec::new();
    let skill = publishable::load(files)
        .map_err(|error| findings.push(load_failure(files, &error)))
        .ok();
    let settings = Settings::of(files).unwrap_or_else(|error| {
        let file = &error.location.as_ref().expect("it names the file").file;
        findings.retain(|found| found.file != *file);
        findings.push(failure(Rule::InvalidManifest, file, &error));
        Settings::default()
    });
    for (inside, error) in &files.faults {
        let file = path::join(&files.folder, inside);
        findings.push(failure(Rule::of_error(error), &file, error));
    }
    let mut found = Vec::from_iter(skill.iter().flat_map(|skill| mechanisms(skill, files)));
    found.sort_by(|a, b| a.file.cmp(&b.file));
    let is_inline_command = |found: &Mechanism| found.kind == Capability::InlineCommands;
    let checker = Checker {
        files,
        profile: profile.or(settings.profile).unwrap_or_default(),
        has_inline_command: found.iter().any(is_inline_command),
        mechanisms: found,
        skill,
        provided: OnceLock::new(),
        imported: OnceLock::new(),
    };
    let checked: Vec<_> = files.files.par_iter().map(|f| checker.file(f)).collect();
    let mut total = 0;
    for (file, outcome) in files.files.iter().zip(checked) {
        match outcome {
            Ok((size, found)) => {
                total += size;
                findings.extend(found);
            }
            Err(error) => findings.push(failure(Rule::Unreadable, &file.origin, &error)),
        }
    }
    if total > limits::UNPACKED_BYTES {
        findings.push(load_failure(files, &limits::too_large()));
    }
    findings.retain(|found| !settings.allows(found.rule, files, &found.inside));
    for found in &mut findings {
        found.severity = checker.profile.severity(found.rule);
    }
    findings
}

/// Places an error at the file that it is about, else at the skill's definition.
fn load_failure(files: &SkillFiles, error: &Error) -> Finding {
    let named = error.location.as_ref().and_then(|at| files.get(&at.file));
    let file = named.or(files.get(SKILL_MD)).or(files.files.first());
    let rule = match Rule::of_error(error) {
        Rule::InvalidFrontmatter if file.is_some_and(|file| file.path != SKILL_MD) => {
            Rule::InvalidCard
        }
        Rule::UnusableName if named.is_some_and(|file| file.path == manifest::FILE) => {
            Rule::InvalidManifest
        }
        rule => rule,
    };
    let file = match rule {
        Rule::InvalidManifest => files.get(manifest::FILE),
        _ => file,
    };
    let usual = path::join(&files.folder, SKILL_MD);
    Finding::of_error(rule, files, file.map_or(&usual, |file| &file.origin), error)
}

struct Checker<'a> {
    files: &'a SkillFiles,
    profile: Profile,
    /// `None` if it does not load.
    skill: Option<Skill>,
    /// In order of their files.
    mechanisms: Vec<Mechanism>,
    has_inline_command: bool,
    provided: OnceLock<Provided>,
    imported: OnceLock<BTreeSet<String>>,
}

impl Checker<'_> {
    /// The file's size and findings.
    fn file(&self, file: &SelectedFile) -> Result<(u64, Vec<Finding>)> {
        let (size, mut reader) = self.files.open(file)?;
        if size > limits::UNPACKED_BYTES {
            return Ok((size, Vec::new()));
        }
        let is_whole = size <= limits::DOCUMENT_BYTES;
        let held = if is_whole { size } else { 0 };
        let mut bytes = Vec::with_capacity(held as usize);
        let read = reader.by_ref().take(held).read_to_end(&mut bytes);
        read.cannot("read", &file.origin)?;
        let lower = file.path.to_lowercase();
        let is_markdown = lower.ends_with(".md") || lower.ends_with(".mdx");
        let is_code = Language::by_extension(&file.path)
            .is_some_and(|language| language != Language::Windows);
        let whole = std::str::from_utf8(&bytes)
            .map_or_else(|_| String::from_utf8_lossy(&bytes), Cow::Borrowed);
        let has_nul = memchr::memchr(0, &bytes).is_some();
        let is_meant_as_text =
            is_markdown || is_code || lower.ends_with(".txt") || bytes.starts_with(b"#!");

        let mut document = Document::new(file, &whole);
        let is_damaged = has_nul || matches!(whole, Cow::Owned(_));
        if !is_whole || (has_nul && !is_meant_as_text) {
            let leaks = secrets::scan(bytes.as_slice().chain(reader), size);
            for Leak { line, message } in leaks.cannot("read", &file.origin)? {
                let finding = Finding::new(Rule::Secret, &file.origin, &file.path, &message);
                document.findings.push(Finding { line, ..finding });
            }
        } else {
            self.text(&mut document, is_markdown);
        }
        if is_damaged {
            // Offsets into repaired text are not those of the file.
            for found in &mut document.findings {
                found.edits.clear();
            }
            if is_meant_as_text
                && file.path != SKILL_MD
                && let Err(error) = text::decode(&bytes, &file.path)
            {
                let finding =
                    Finding::of_error(Rule::TextEncoding, self.files, &file.origin, &error);
                let inside = file.path.clone();
                document.findings.push(Finding { inside, ..finding });
            }
        }
        Ok((size, document.findings))
    }

    fn text(&self, document: &mut Document, is_markdown: bool) {
        let (file, text) = (document.file, document.text);
        for secret in secrets::find(text.as_bytes()) {
            document.report(Rule::Secret, secret.start, secret.describe(text.as_bytes()));
        }
        hidden::check(document);
        let language = Language::of(&file.path, text);
        let is_card = is_card_file(&file.path) && !file.path.contains('/');
        commands::check(document, language.is_some() || is_card);
        let all = &self.mechanisms;
        let rest = &all[all.partition_point(|found| found.file < file.path)..];
        let own = &rest[..rest.partition_point(|found| found.file == file.path)];
        grants::check(document, own, self.has_inline_command);
        if let Some(language) = language {
            let find_names = || scripts::imported_names(self.files);
            let is_imported = |stem: &str| self.imported.get_or_init(find_names).contains(stem);
            scripts::check(document, language, self.provided(), is_imported);
        }
        match &self.skill {
            Some(skill) if file.path == SKILL_MD && skill.text == text => {
                definition::skill_md(document, skill, self.files, self.profile)
            }
            Some(skill) if is_card => {
                definition::card(document, skill, self.files, self.provided())
            }
            Some(skill) if file.path == manifest::FILE => definition::manifest(document, skill),
            _ if is_markdown => links::check(document, self.files, 0),
            _ => {}
        }
        if file.path != SKILL_MD && path::file_name(&file.path) == SKILL_MD {
            let message = format!("`{}` is a skill inside a skill", file.path);
            document.report(Rule::NestedSkill, 0, message);
        }
    }

    fn provided(&self) -> &Provided {
        self.provided.get_or_init(|| Provided::by(self.files))
    }
}
