//! `install --list`.

use serde_json::json;
use skillpkg_formats::spec::{Spec, Target};
use skillpkg_formats::{Result, SkillId};

use super::Arguments;
use crate::context::Context;
use crate::project::Project;
use crate::source::Sources;

pub fn show(context: &Context, arguments: &Arguments, specs: &[Spec]) -> Result<()> {
    let sources = Sources::new(context, &Project::open(context, arguments.scope.global)?)?;
    let (mut rows, mut skills) = (
        vec![["SKILL", "PATH", "DESCRIPTION"].map(str::to_owned).to_vec()],
        Vec::new(),
    );
    let mut add = |id: &SkillId, path: &str, description: &str, only_by_name: bool| {
        let note = if only_by_name { "(only by name) " } else { "" };
        rows.push(vec![
            id.to_string(),
            path.to_owned(),
            format!("{note}{}", console::truncate_str(description, 80, "…")),
        ]);
        skills.push(json!({ "name": id, "path": path, "description": description, "onlyByName": only_by_name }));
    };
    for spec in specs {
        if let Target::Registry { name, range } = &spec.target {
            let listed = crate::resolve::best_release(&sources.index, name, range.as_ref())?;
            add(
                &name.into(),
                "",
                &listed.verified()?.claims().description,
                false,
            );
            continue;
        }
        let offers = sources.offers(&spec.target)?;
        if offers.skills.is_empty() {
            return Err(offers.none());
        }
        offers.skills.iter().for_each(|offer| {
            add(
                &offer.id,
                &offer.path,
                &offer.description,
                offer.only_by_name,
            )
        });
        offers
            .broken
            .iter()
            .filter(|(_, counts, _)| *counts)
            .for_each(|(.., error)| context.ui.warn(error));
    }
    context.ui.table(&rows);
    context.ui.report(json!({ "skills": skills }));
    Ok(())
}
