//! The source keeps to the layers in `docs/architecture.md`.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;
use skillpkg_tests::files_under;

/// Each crate's top-level modules, lowest first. Those on one line do not import each other.
const LAYERS: [(&str, &[&str]); 4] = [
    (
        "formats",
        &["core", "package", "project", "protocol", "tools"],
    ),
    (
        "keys",
        &[
            "secret",
            "encryption",
            "key",
            "dsse member",
            "chain",
            "release license",
        ],
    ),
    (
        "registry-server",
        &[
            "base",
            "db",
            "blobs",
            "model",
            "auth",
            "operations",
            "routes",
            "web",
            "serve admin",
        ],
    ),
    (
        "cli",
        &[
            "base",
            "project",
            "trust",
            "client",
            "license",
            "source",
            "resolve",
            "executor install publish",
            "ops",
            "commands",
        ],
    ),
];

struct SourceFile {
    /// Below the crate's `src`.
    path: String,
    /// Without comments and unit tests.
    code: String,
}

impl SourceFile {
    fn module(&self) -> &str {
        self.path.split(['/', '.']).next().unwrap()
    }

    /// The first name of each path that starts at the crate's root.
    fn names_from_root(&self) -> BTreeSet<&str> {
        let depth = self.path.trim_end_matches("/mod.rs").split('/').count();
        let path = Regex::new(&format!(
            r"\b(?:crate::|(?:super::){{{depth}}})(\w+|\{{[^;]*)"
        ))
        .unwrap();
        let inner = Regex::new(r"::\{[^}]*\}|::\w+| as \w+").unwrap();
        let word = Regex::new(r"\w+").unwrap();
        let mut names = BTreeSet::new();
        for found in path.captures_iter(&self.code) {
            for part in inner.split(found.get(1).unwrap().as_str()) {
                names.extend(word.find_iter(part).map(|name| name.as_str()));
            }
        }
        names
    }
}

fn source_of(name: &str) -> Vec<SourceFile> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(name)
        .join("src");
    let comment = Regex::new(r"(?m)^\s*//.*").unwrap();
    let files = files_under(&folder).into_iter();
    let sources = files.filter(|(path, _)| path.ends_with(".rs") && !path.ends_with("tests.rs"));
    let read = |(path, (bytes, _)): (String, (Vec<u8>, bool))| {
        let text = String::from_utf8(bytes).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code = comment.replace_all(code, "").into_owned();
        SourceFile { path, code }
    };
    sources.map(read).collect()
}

#[test]
fn a_module_imports_only_from_the_layers_below_it() {
    let mut upward = Vec::new();
    for (name, layers) in LAYERS {
        let files = source_of(name);
        let layer = |module: &str| {
            layers
                .iter()
                .position(|layer| layer.split(' ').any(|it| it == module))
        };
        let root = &files
            .iter()
            .find(|file| file.path == "lib.rs")
            .unwrap()
            .code;
        // A name that the root passes on belongs to the module that it comes from.
        let exported_by = |item: &str| {
            let export = Regex::new(&format!(
                r"pub use (?:self::)?(\w+)::[^;]*(?:\b{item}\b|\*)"
            ))
            .unwrap();
            layer(&export.captures(root)?[1])
        };
        for file in files
            .iter()
            .filter(|file| !["lib", "main"].contains(&file.module()))
        {
            let own = layer(file.module())
                .unwrap_or_else(|| panic!("{name}/{} is in no layer", file.path));
            for used in file.names_from_root() {
                let is_below = layer(used)
                    .or_else(|| exported_by(used))
                    .is_some_and(|used| used < own);
                let is_own = used == file.module()
                    || (layer(used).is_none()
                        && exported_by(used) == Some(own)
                        && !layers[own].contains(' '));
                if !is_below && !is_own {
                    upward.push(format!("{name}/src/{} imports `{used}`", file.path));
                }
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn only_commands_print_results() {
    let result = Regex::new(r"\bui\)?\s*\.(result|result_in|report|table|raw)\(").unwrap();
    let files = source_of("cli");
    let printing = files.iter().filter(|file| result.is_match(&file.code));
    assert_eq!(
        BTreeSet::from_iter(printing.map(SourceFile::module)),
        ["commands"].into()
    );
}
