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
                let is_statement = ["import ", "export ", "}"]
                    .iter()
                    .any(|start| line.starts_with(start));
                let marks = ["require(", "import(", "from ", "import "];
                let marks = marks.iter().take(if is_statement { 4 } else { 2 });
                modules.extend(marks.filter_map(|mark| quoted(line.split_once(mark)?.1)));
            }
            Language::Ruby => modules.extend(line.strip_prefix("require").and_then(quoted)),
            _ => {}
        }
    }
    let offset = |module: &str| module.as_ptr().addr() - code.as_ptr().addr();
    modules
        .into_iter()
        .map(|module| (offset(module), module))
        .collect()
}

fn python_imports(line: &str) -> Vec<&str> {
    let line = line.split(['#', ';']).next().unwrap_or_default();
    let clauses = match (line.strip_prefix("import "), line.strip_prefix("from ")) {
        (Some(list), _) => list,
        (_, Some(rest)) => rest.split_once(" import").map_or("", |(module, _)| module),
        _ => "",
    };
    let modules = clauses
        .split(',')
        .filter_map(|clause| clause.split(" as ").next())
        .map(str::trim);
    let is_name = |module: &&str| {
        module
            .chars()
            .all(|c| c.is_alphanumeric() || "._".contains(c))
    };
    modules
        .filter(|module| !module.is_empty())
        .filter(is_name)
        .collect()
}

/// The string literal that `text` starts with.
fn quoted(text: &str) -> Option<&str> {
    let text = text
        .trim_start_matches([' ', '('])
        .strip_prefix(['"', '\''])?;
    Some(text.split_once(['"', '\''])?.0)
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
        let manifests = files.files.iter().filter_map(|file| {
            let language = match &*path::file_name(&file.path).to_lowercase() {
                "package.json" | "deno.json" => Language::JavaScript,
                "gemfile" => Language::Ruby,
                "pyproject.toml" | "pipfile" | "setup.py" | "setup.cfg" | "environment.yml" => {
                    Language::Python
                }
                name if name.contains("requirements") && name.ends_with(".txt") => Language::Python,
                _ => return None,
            };
            let text = files.read_text(&file.path).ok()??;
            Some((language, names(text.lines())))
        });
        let mut declared = BTreeMap::<_, BTreeSet<_>>::new();
        for (language, names) in manifests {
            declared
                .entry(language)
                .or_default()
                .extend(keys(&names, language));
        }
        Self {
            local: segments
                .filter_map(|name| name.split('.').next())
                .map(str::to_owned)
                .collect(),
            declared,
        }
    }

    /// The packages that `code` needs and nothing provides, each once, with its offset.
    pub fn missing<'a>(&self, code: &'a str, language: Language) -> Vec<(usize, &'a str)> {
        let inline = keys(&inline_names(code, language), language);
        let declared = || self.declared.get(&language).into_iter().chain([&inline]);
        let mut seen = BTreeSet::new();
        let packages = of(code, language)
            .into_iter()
            .filter_map(|(at, module)| Some((at, package(module, language)?)));
        let is_missing = |package: &&str| {
            let is_local = language != Language::JavaScript && self.local.contains(*package);
            !is_local && !declared().any(|keys| provides(keys, package, language))
        };
        packages
            .filter(|(_, package)| seen.insert(*package) && is_missing(package))
            .collect()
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
    let end = module
        .match_indices(separator)
        .nth(parts - 1)
        .map_or(module.len(), |(at, _)| at);
    let package = &module[..end];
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
                let tails = name
                    .match_indices('-')
                    .map(|(at, _)| &name[at + 1..])
                    .take(MOST_PARTS);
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
    let renamed = PYTHON_PACKAGES
        .iter()
        .find(|(module, _)| *module == package);
    let mut names = renamed
        .map(|(_, name)| *name)
        .into_iter()
        .chain([&*package]);
    match language {
        Language::Python => names.any(|name| keys.contains(name) || has_start(format!("{name}-"))),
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
        Language::Ruby => names(
            code.lines()
                .filter_map(|line| line.trim().strip_prefix("gem ")),
        ),
        _ => BTreeSet::new(),
    }
}
