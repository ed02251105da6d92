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
        let is_helper = name.starts_with(['_', '.']) || name.contains(".config.");
        file.executable || (is_at_top && !is_helper && !imported(stem))
    };
    let has_shebang = text.starts_with("#!");
    if has_shebang && document.bom > 0 {
        let message = "a byte order mark hides the shebang";
        document.report_with(Rule::ScriptShebang, 0, message, document.drop_start(0));
    } else if !has_shebang && !text.trim().is_empty() && is_entry_point() {
        document.report(Rule::ScriptShebang, 0, format!("`{name}` has no shebang"));
    }
    if (has_shebang || language == Language::Shell || path::parent(&file.path) == "scripts")
        && let Some(at) = text.find("\r\n")
    {
        let message = format!("`{name}` has CRLF line ends");
        document.report_with(Rule::ScriptCrlf, at, message, document.to_lf());
    }
    for (offset, message) in provided.missing(text, language) {
        document.report(Rule::UndeclaredImport, offset, message);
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
            for (_, module) in imports::of(&code, language) {
                names.extend(module.split(['.', '/']).map(str::to_owned));
            }
        }
    }
    names
}
