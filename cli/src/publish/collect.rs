//! Finds, lints and names the skills under the paths that the user gave.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use skillpkg_formats::package::{
    FileSource, Folder, Skill, SkillFiles, Source, TreeSource, distinct_packages,
};
use skillpkg_formats::tools::lint;
use skillpkg_formats::{Error, Namespace, PackageName, Range, Reason, Result};

use crate::base::Context;
use crate::license::is_licensed_copy;
use crate::source::{folder_of, no_skill};

#[derive(clap::Args, Clone, Default)]
pub struct Naming {
    /// The package's name [default: from skillpkg.toml, else the skill's own]
    #[arg(long, value_name = "NAME")]
    pub name: Option<PackageName>,
    /// Put every unscoped name under this scope
    #[arg(long, value_name = "@SCOPE", value_parser = scope)]
    pub scope: Option<Namespace>,
}

fn scope(text: &str) -> Result<Namespace> {
    format!("@{}", text.trim_start_matches('@')).parse()
}

/// A skill that passed lint.
pub struct Draft {
    /// Where it is, starting from what the user typed.
    pub path: PathBuf,
    pub files: SkillFiles,
    pub skill: Skill,
    pub name: PackageName,
    /// A sibling that is named only by its path has no range yet.
    pub dependencies: BTreeMap<PackageName, Option<Range>>,
}

impl Draft {
    pub fn label(&self) -> String {
        format!("`{}`", self.path.display())
    }
}

/// The skills that can be released, and why each other one cannot. With none to release, it fails.
pub fn collect(
    context: &Context,
    paths: &[PathBuf],
    naming: &Naming,
) -> Result<(Vec<Draft>, Vec<Error>)> {
    let found = paths.par_iter().map(|path| skills_under(path));
    let found = found.collect::<Result<Vec<_>>>()?.concat();
    if naming.name.is_some() && found.len() > 1 {
        return Err(Reason::Usage.error(
            "`--name` names one package, and several skills were found",
            "Name one skill's folder.",
        ));
    }
    let is_alone = found.len() == 1;
    let lint = |(path, loaded): (PathBuf, Result<SkillFiles>)| {
        let draft = loaded.and_then(|files| {
            let skill = lint::load_publishable(&files)?;
            let name = match naming.name.clone().map_or_else(|| skill.package_name(), Ok) {
                Err(_) if is_alone && context.ui.is_interactive() => {
                    let question = format!("Package name for `{}`", skill.name);
                    context.ui.ask(&question)?.trim().parse()
                }
                other => other,
            }?;
            Ok(Draft {
                path: path.clone(),
                files,
                skill,
                name,
                dependencies: BTreeMap::new(),
            })
        });
        draft.map_err(|error| error.about(format!("`{}`", path.display())))
    };
    let (drafts, mut failures) = super::split(found.into_par_iter().map(lint).collect());

    let own_names: BTreeSet<PackageName> = drafts.iter().map(|draft| draft.name.clone()).collect();
    let scoped = |name: PackageName| match &naming.scope {
        Some(scope) if own_names.contains(&name) && !name.namespace().is_scope() => {
            format!("{scope}/{name}").parse()
        }
        _ => Ok(name),
    };
    let mut by_name: BTreeMap<PackageName, Vec<Draft>> = BTreeMap::new();
    for mut draft in drafts {
        draft.name = scoped(draft.name)?;
        match dependencies(&draft.skill, scoped) {
            Ok(dependencies) => by_name.entry(draft.name.clone()).or_default().push(Draft {
                dependencies,
                ..draft
            }),
            Err(error) => failures.push(error.about(draft.label())),
        }
    }
    let (drafts, clashes) = super::split(by_name.into_values().map(only).collect());
    failures.extend(clashes);
    if drafts.is_empty() {
        return Err(Error::combine(failures).expect("a path has a skill or is refused"));
    }
    Ok((drafts, failures))
}

fn skills_under(typed: &Path) -> Result<Vec<(PathBuf, Result<SkillFiles>)>> {
    let typed = &folder_of(typed);
    let (folder, start) = Folder::around(typed)?;
    let source: Arc<dyn FileSource> = Arc::new(folder);
    let mut found = Vec::new();
    for entry in distinct_packages(&source, &start)? {
        if entry.only_by_name {
            continue;
        }
        let place = typed.join(entry.path[start.len()..].trim_start_matches('/'));
        let files = match is_licensed_copy(&*source, &entry.path) {
            true => Err(someone_elses()),
            false => entry.loaded.map(|(files, _)| files),
        };
        found.push((place.components().collect(), files));
    }
    if found.is_empty() {
        return Err(no_skill(typed));
    }
    Ok(found)
}

pub(super) fn someone_elses() -> Error {
    Reason::LicensedCopy.error(
        "it is a licensed skill that was installed here, and a licence does not cover publishing it",
        "Depend on it instead, under `[dependencies]`.",
    )
}

fn dependencies(
    skill: &Skill,
    scoped: impl Fn(PackageName) -> Result<PackageName>,
) -> Result<BTreeMap<PackageName, Option<Range>>> {
    let entries = skill.manifest.dependencies.iter().map(|(id, dependency)| {
        let range = match &dependency.source {
            Source::Registry(range) => Some(range.clone()),
            Source::Tree(TreeSource::Folder(folder)) => folder.published.clone(),
            Source::Tree(other) => {
                let rule = "a release can depend only on releases";
                return Err(Reason::UnsignedDependency.error(
                    format!("its dependency `{id}` comes from {other}, and {rule}"),
                    "Publish that skill too, and depend on it by a version range.",
                ));
            }
        };
        Ok((scoped(id.package()?)?, range))
    });
    entries.collect()
}

/// The one skill of a name. The same files given twice are one skill.
fn only(mut namesakes: Vec<Draft>) -> Result<Draft> {
    namesakes.dedup_by(|a, b| a.files.tree().ok() == b.files.tree().ok());
    if let [first, second, ..] = &namesakes[..] {
        let (name, first, second) = (&first.name, first.label(), second.label());
        return Err(Reason::NameConflict.error(
            format!("{first} and {second} are both called `{name}`"),
            "Give one of them another `name` under `[package]` in its `skillpkg.toml`.",
        ));
    }
    Ok(namesakes.remove(0))
}
