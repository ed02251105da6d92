//! `install --dev`. The working copies are noted in the user's home, so that no project file changes.

use skillpkg_formats::SkillId;
use skillpkg_formats::project::Target;
use skillpkg_formats::{Error, Reason, Result, TreeDigest};

use super::InstallRequest;
use crate::base::Context;
use crate::install;
use crate::install::Verb;
use crate::install::{Intent, Report};
use crate::source::{Offer, Sources};

/// Installs the working copies unless their trees are those `installed`. Gives the report and their trees.
pub fn develop(
    context: &Context,
    arguments: &InstallRequest,
    installed: Option<&Vec<TreeDigest>>,
) -> Result<Option<(Report, Vec<TreeDigest>)>> {
    let specs = arguments.specs()?;
    if specs
        .iter()
        .any(|spec| !matches!(spec.target, Target::Path(_)))
    {
        return Err(Reason::Usage.error(
            "`--dev` takes a folder",
            "Write it as a path, such as `./my-skill`.",
        ));
    }
    let mut project = arguments.open(context)?;
    let (sources, mut copies, mut trees) = (Sources::new(&project)?, Vec::new(), Vec::new());
    for spec in specs {
        let offers = sources.trees.offers(&spec.target)?;
        let (offers, skipped) = offers.select_or_all(&arguments.skills)?;
        Error::unless_empty(skipped)?;
        for Offer { id, source, .. } in offers {
            let id = project.find(id.as_str()).map_or(&id, |(locked, _)| locked);
            let locked = sources.trees.obtain(id, &source, None)?.locked;
            trees.push(locked.tree);
            copies.extend(project.source_path(&locked).map(|path| (id.clone(), path)));
        }
    }
    if installed == Some(&trees) {
        return Ok(None);
    }
    project.working_copies.extend(copies.clone());
    if let Some(places) = arguments.places(&mut project)? {
        for (id, _) in &copies {
            project.working_places.insert(id.clone(), places.clone());
        }
        project
            .working_places
            .retain(|_, places| !places.is_empty());
    }
    project.is_read_only = true;
    let intent = Intent {
        options: arguments.options.clone(),
        has_places: arguments.has_places(),
        ..Intent::default()
    };
    let report = install::synchronize(&sources, &mut project, intent)?;
    let has_failed = |id: &SkillId| {
        report
            .skills
            .iter()
            .any(|it| it.skill.name == *id && it.action == Verb::Skipped)
    };
    copies.retain(|(id, _)| !has_failed(id));
    if !project.is_dry_run && !copies.is_empty() {
        project.grants.update(|choices| {
            choices.dev.extend(copies);
            choices.dev_places.clone_from(&project.working_places);
        })?;
    }
    Ok(Some((report, trees)))
}
