//! Whether a script will run on another machine.

use std::collections::BTreeSet;

use super::Rule;
use super::finding::Document;
use super::imports::{self, Provided};
use crate::package::SkillFiles;
use crate::package::capabilities::Language;
use crate::path;

/// `imported` says whether another script imports a module of that name.
pub fn check(
    document: &mut Document,
    language: Language,
    provided: &Provided,
    imported: impl FnOnce(&str) -> bool,
) {
    let (file, text) = (document.file, document.text);
    // Code elsewhere is a sample or a template, for the user's own project.
    let is_tool = file.executable || text.starts_with("#!") || !is_sample(&file.path);
    if language == Language::Windows || !is_tool {
        return;
    }
    let name = path::file_name(&file.path);
    let is_entry_point = || {
        let stem = name.split('.').next().unwrap_or_default();
        let is_at_top = matches!(path::parent(&file.path), "" | "scripts" | "bin");
        file.executable
            || (is_at_top
                && !name.starts_with(['_', '.'])
                && !name.contains(".config.")
                && !imported(stem))
    };
    let has_shebang = text.starts_with("#!");
    if has_shebang && document.bom > 0 {
        let edits = document.drop_start(0);
        document.report_with(
            Rule::ScriptShebang,
            0,
            "a byte order mark hides the shebang",
            edits,
        );
    } else if !has_shebang && !text.trim().is_empty() && is_entry_point() {
        document.report(Rule::ScriptShebang, 0, format!("`{name}` has no shebang"));
    }
    if (has_shebang || language == Language::Shell || path::parent(&file.path) == "scripts")
        && let Some(at) = text.find("\r\n")
    {
        let edits = document.to_lf();
        document.report_with(
            Rule::ScriptCrlf,
            at,
            format!("`{name}` has CRLF line ends"),
            edits,
        );
    }
    for (offset, package) in provided.missing(text, language) {
        document.report(
            Rule::UndeclaredImport,
            offset,
            format!("nothing declares the package `{package}`"),
        );
    }
}

fn is_sample(file: &str) -> bool {
    let is_for_samples =
        |folder| matches!(folder, "assets" | "examples" | "templates" | "references");
    path::parent(file).split('/').any(is_for_samples)
}

/// The names in the imports of the skill's scripts: a file that is imported is a library.
pub fn imported_names(files: &SkillFiles) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for file in &files.files {
        if let Some(language) = Language::by_extension(&file.path)
            && let Ok(Some(code)) = files.read_text(&file.path)
        {
            let modules = imports::of(&code, language);
            names.extend(
                modules
                    .iter()
                    .flat_map(|(_, module)| module.split(['.', '/']))
                    .map(str::to_owned),
            );
        }
    }
    names
}
