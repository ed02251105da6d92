//! `install --dev`. The working copies are noted in the user's home, so that no project file changes.

use std::time::Duration;

use skillpkg_formats::manifest::Source;
use skillpkg_formats::spec::{Spec, Target};
use skillpkg_formats::{Error, Result, TreeDigest};

use super::Arguments;
use crate::context::Context;
use crate::install::{self, Intent, roots};
use crate::project::Project;
use crate::source::Sources;

const WATCH_INTERVAL: Duration = Duration::from_millis(300);

pub fn run(context: &Context, arguments: &Arguments, specs: &[Spec]) -> Result<()> {
    if specs
        .iter()
        .any(|spec| !matches!(spec.target, Target::Path(_)))
    {
        return Err(Error::usage(
            "`--dev` takes a folder",
            "Write it as a path, such as `./my-skill`.",
        ));
    }
    let mut installed = None;
    loop {
        let outcome = install_once(context, arguments, specs, &mut installed);
        match outcome {
            Ok(true) if arguments.watch => context
                .ui
                .status("Watching for changes; press Ctrl-C to stop"),
            // A half-saved file is normal while an author works, and is reported once.
            Err(error) if arguments.watch && installed.is_some() => {
                if installed.replace(Err(error.clone())) != Some(Err(error.clone())) {
                    context.ui.warn(error);
                }
            }
            _ if arguments.watch && outcome.is_ok() => {}
            _ => return outcome.map(drop),
        }
        std::thread::sleep(WATCH_INTERVAL);
    }
}

/// Installs the working copies unless they are as in `installed`, and returns whether it did.
fn install_once(
    context: &Context,
    arguments: &Arguments,
    specs: &[Spec],
    installed: &mut Option<Result<Vec<TreeDigest>>>,
) -> Result<bool> {
    let mut project = Project::open_exclusively(context, arguments.scope.global)?;
    let mut sources = Sources::new(context, &project)?;
    let names = if arguments.skills.is_empty() {
        &["*".to_owned()]
    } else {
        &arguments.skills[..]
    };
    let (mut copies, mut trees) = (Vec::new(), Vec::new());
    for spec in specs {
        let (offers, skipped) = sources.offers(&spec.target)?.select(names)?;
        Error::combine(skipped).map_or(Ok(()), Err)?;
        for offer in offers {
            let Source::Path { path, .. } = &offer.source else {
                unreachable!("only paths are taken")
            };
            let id = project
                .find(offer.id.as_str())
                .map_or(offer.id.clone(), |(locked, _)| locked.clone());
            trees.push(
                sources
                    .obtain_all(&[(&id, &offer.source, None)])
                    .remove(0)?
                    .locked
                    .tree,
            );
            copies.push((id, crate::disk::real_path(&project.root.join(path))));
        }
    }
    if installed.as_ref() == Some(&Ok(trees.clone())) {
        return Ok(false);
    }
    sources.reach.choices.dev.extend(copies.clone());
    if !arguments.places.is_empty() {
        roots::record(
            context,
            &mut project,
            Some(&sources.reach),
            &arguments.places,
        )?;
    }
    project.is_read_only = true;
    let intent = Intent {
        options: arguments.options.clone(),
        has_places: !arguments.places.is_empty(),
        ..Intent::default()
    };
    install::synchronize(&sources, &mut project, intent)?;
    if !arguments.options.dry_run {
        sources.reach.update(|choices| choices.dev.extend(copies))?;
    }
    *installed = Some(Ok(trees));
    Ok(true)
}
