//! Packages that scripts import, and whether the skill declares them.

use std::collections::{BTreeMap, BTreeSet};

use super::stdlib;
use crate::package::capabilities::Language;
use crate::package::{SkillFiles, needs};
use crate::path;

/// npm's limit, which is the highest.
const LONGEST_NAME: usize = 214;
const MOST_PARTS: usize = 8;

/// Python modules whose package has an unrelated name.
const PYTHON_PACKAGES: [(&str, &str); 12] = [
    ("attr", "attrs"),
    ("bio", "biopython"),
    ("bs4", "beautifulsoup4"),
    ("crypto", "pycryptodome"),
    ("cv2", "opencv"),
    ("fitz", "pymupdf"),
    ("git", "gitpython"),
    ("pil", "pillow"),
    ("pkg-resources", "setuptools"),
    ("skbio", "scikit-bio"),
    ("skimage", "scikit-image"),
    ("sklearn", "scikit-learn"),
];

/// Each module that `code` imports, as written, with its offset.
pub fn of(code: &str, language: Language) -> Vec<(usize, &str)> {
    let mut modules = Vec::new();
    let mut in_docstring = false;
    for line in code.lines().map(str::trim) {
        match language {
            Language::Python => {
                if !in_docstring {
                    modules.extend(python_imports(line));
                }
                in_docstring ^=
                    (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1;
            }
            Language::JavaScript
                if !line.starts_with(['/', '*']) && !line.starts_with("import type") =>
            {
                let starts = ["import ", "export ", "}"];
                let is_statement = starts.iter().any(|start| line.starts_with(start));
                let marks = ["require(", "import(", "from ", "import "];
                let marks = marks.iter().take(if is_statement { 4 } else { 2 });
                modules.extend(marks.filter_map(|mark| quoted(line.split_once(mark)?.1)));
            }
            Language::Ruby => modules.extend(line.strip_prefix("require").and_then(quoted)),
            _ => {}
        }
    }
    let offset = |module: &str| module.as_ptr().addr() - code.as_ptr().addr();
    let located = modules.into_iter().map(|module| (offset(module), module));
    located.collect()
}

fn python_imports(line: &str) -> Vec<&str> {
    let line = line.split(['#', ';']).next().unwrap_or_default();
    let clauses = match (line.strip_prefix("import "), line.strip_prefix("from ")) {
        (Some(list), _) => list,
        (_, Some(rest)) => rest.split_once(" import").map_or("", |(module, _)| module),
        _ => "",
    };
    let is_part = |c: char| c.is_alphanumeric() || "._".contains(c);
    let is_name = |module: &&str| !module.is_empty() && module.chars().all(is_part);
    let modules = clauses.split(',').filter_map(|c| c.split(" as ").next());
    modules.map(str::trim).filter(is_name).collect()
}

/// The string literal that `text` starts with.
fn quoted(text: &str) -> Option<&str> {
    let (text, quotes) = (text.trim_start_matches([' ', '(']), ['"', '\'']);
    Some(text.strip_prefix(quotes)?.split_once(quotes)?.0)
}

/// What a skill's manifests and own files provide.
pub struct Provided {
    /// The names of its own files and folders.
    local: BTreeSet<String>,
    /// The [`keys`] of the package names in its manifests.
    declared: BTreeMap<Language, BTreeSet<String>>,
}

impl Provided {
    pub fn by(files: &SkillFiles) -> Self {
        let segments = files.files.iter().flat_map(|file| file.path.split('/'));
        let stems = segments.filter_map(|name| name.split('.').next());
        let local = stems.map(str::to_owned).collect();
        let mut declared = BTreeMap::<_, BTreeSet<_>>::new();
        for file in &files.files {
            let language = match &*path::file_name(&file.path).to_lowercase() {
                "package.json" | "deno.json" => Language::JavaScript,
                "gemfile" => Language::Ruby,
                "pyproject.toml" | "pipfile" | "setup.py" | "setup.cfg" | "environment.yml" => {
                    Language::Python
                }
                name if name.contains("requirements") && name.ends_with(".txt") => Language::Python,
                _ => continue,
            };
            if let Ok(Some(text)) = files.read_text(&file.path) {
                let keys = keys(&names(text.lines()), language);
                declared.entry(language).or_default().extend(keys);
            }
        }
        Self { local, declared }
    }

    /// An offset and a message for each package that `code` needs and nothing provides, once.
    pub fn missing(&self, code: &str, language: Language) -> Vec<(usize, String)> {
        let inline = keys(&inline_names(code, language), language);
        let declared = || self.declared.get(&language).into_iter().chain([&inline]);
        let (mut seen, mut missing) = (BTreeSet::new(), Vec::new());
        for (offset, module) in of(code, language) {
            if let Some(package) = package(module, language)
                && seen.insert(package)
                && (language == Language::JavaScript || !self.local.contains(package))
                && !declared().any(|keys| provides(keys, package, language))
            {
                missing.push((offset, format!("nothing declares the package `{package}`")));
            }
        }
        missing
    }
}

/// The package that a module belongs to, unless it comes with the language or names its own source.
fn package(module: &str, language: Language) -> Option<&str> {
    let (separator, builtin) = match language {
        Language::Python => ('.', stdlib::PYTHON),
        Language::Ruby => ('/', stdlib::RUBY),
        _ => ('/', stdlib::NODE),
    };
    let parts = if module.starts_with('@') { 2 } else { 1 };
    let end = module.match_indices(separator).nth(parts - 1);
    let package = end.map_or(module, |(at, _)| &module[..at]);
    // `node:fs`, `npm:left-pad` and `left-pad@1` say where they come from.
    let is_self_declared = package.contains(':') || package.rfind('@').is_some_and(|at| at > 0);
    let is_path = package.is_empty()
        || package.starts_with(['.', '_', '#', '~', '$'])
        || package.starts_with("@/");
    (!is_self_declared && !is_path && !builtin.split_whitespace().any(|name| name == package))
        .then_some(package)
}

fn normal(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

/// Declared names in a form in which one look-up finds any that provides a package.
fn keys(names: &BTreeSet<String>, language: Language) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    for name in names.iter().filter(|name| name.len() <= LONGEST_NAME) {
        match language {
            // Any run of its parts counts, as in `python-docx` and `google-cloud-storage`, and so does `PyYAML`.
            Language::Python => {
                let hyphens = name.match_indices('-').take(MOST_PARTS);
                let tails = hyphens.map(|(at, _)| &name[at + 1..]);
                keys.extend(tails.chain([&**name]).map(|tail| format!("{tail}-")));
                keys.extend(name.strip_prefix("py").map(str::to_owned));
            }
            Language::Ruby => drop(keys.insert(name.replace('-', ""))),
            _ => drop(keys.insert(name.clone())),
        }
    }
    keys
}

fn provides(keys: &BTreeSet<String>, package: &str, language: Language) -> bool {
    let package = normal(package);
    let has_start = |start: String| {
        (keys.range(start.clone()..).next()).is_some_and(|key| key.starts_with(&start))
    };
    let has_part = |name: &str| keys.contains(name) || has_start(format!("{name}-"));
    let is_renamed = |(module, name): &(&str, &str)| *module == package && has_part(name);
    match language {
        Language::Python => has_part(&package) || PYTHON_PACKAGES.iter().any(is_renamed),
        Language::Ruby => has_start(package.replace('-', "")),
        _ => keys.contains(&package),
    }
}

/// Every word that could be a package's name, outside comments.
fn names<'a>(lines: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    let code = lines.filter_map(|line| line.split('#').next());
    let words =
        code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"@/._-".contains(c)));
    words.map(normal).collect()
}

/// From a PEP 723 block, or `bundler/inline`.
fn inline_names(code: &str, language: Language) -> BTreeSet<String> {
    match language {
        Language::Python => names(needs::inline_metadata(code)),
        Language::Ruby => names(code.lines().filter_map(needs::gem_arguments)),
        _ => BTreeSet::new(),
    }
}
