//! Finds the programs and packages that skills declare and this machine lacks. No skill's code is run.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use skillpkg_formats::package::needs::{Need, declared_needs, normalize};
use skillpkg_formats::package::{Folder, SkillFiles};
use skillpkg_formats::{Error, Reason};

use crate::base::words;
use crate::executor::job::interpreter;

const LIST_PYTHON_PACKAGES: &str =
    "import importlib.metadata as m\nfor d in m.distributions(): print(d.metadata['Name'])";

pub fn missing<'a>(folders: impl Iterator<Item = &'a Path>, home: &Path) -> Vec<Error> {
    // They run outside the project, whose files they would otherwise import.
    let listed_by = |program: &str, arguments: &[&str]| -> BTreeSet<String> {
        let output = Command::new(program)
            .args(arguments)
            .current_dir(home)
            .output();
        String::from_utf8_lossy(&output.map(|output| output.stdout).unwrap_or_default())
            .lines()
            .map(normalize)
            .collect()
    };
    let python = LazyLock::new(|| listed_by("python3", &["-c", LIST_PYTHON_PACKAGES]));
    let gems = LazyLock::new(|| listed_by("gem", &["list", "--no-versions"]));
    let mut errors = Vec::new();
    for folder in folders {
        let Ok(files) = SkillFiles::select(Arc::new(Folder::unpacked(folder)), "") else {
            continue;
        };
        let scripts = files
            .files
            .iter()
            .filter_map(|file| interpreter::for_any_file(&folder.join(&file.path)).ok());
        let mut needs: BTreeSet<Need> = scripts
            .filter(|words| words.len() > 1)
            .map(|words| Need::Program(program_of(&words)))
            .collect();
        needs.extend(declared_needs(&files));
        let is_missing = |need: &Need| match need {
            Need::Program(name) => which::which(name).is_err(),
            Need::Python { name, is_inline } => {
                !(python.contains(name) || (*is_inline && which::which("uv").is_ok()))
            }
            Need::Npm {
                name,
                folder: inside,
            } => !folder
                .join(inside)
                .ancestors()
                .any(|above| above.join("node_modules").join(name).exists()),
            Need::Gem(name) => !gems.contains(name),
        };
        let needs: Vec<Need> = needs.into_iter().filter(is_missing).collect();
        for group in needs.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b)) {
            let names: Vec<&str> = group.iter().map(Need::name).collect();
            let run = |command: &str, place: &str| {
                format!(
                    "Review the names, then run `{command} {}`{place}.",
                    names.join(" ")
                )
            };
            let (what, fix) = match group[0] {
                Need::Program(_) => (
                    "program",
                    "Install what is missing, and put it on PATH.".to_owned(),
                ),
                Need::Python { .. } => ("Python package", run("python3 -m pip install", "")),
                Need::Npm { .. } => ("npm package", run("npm install", " in the project")),
                Need::Gem(_) => ("gem", run("gem install", "")),
            };
            let message = format!(
                "`{}` needs {} that this machine lacks: {}",
                files.folder_name(),
                words::count(names.len(), what),
                names.join(", ")
            );
            errors.push(Reason::MissingRuntime.error(message, fix));
        }
    }
    errors
}

/// The program behind any `env -S …`.
fn program_of(command: &[String]) -> String {
    let through_env = command[1]
        .split_whitespace()
        .find(|word| !word.starts_with('-') && !word.contains('='));
    through_env
        .filter(|_| command[0].ends_with("/env"))
        .unwrap_or(&command[0])
        .to_owned()
}
