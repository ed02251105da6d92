use std::collections::BTreeSet;

use rayon::prelude::*;
use serde_json::json;

use skillpkg_formats::lock::{self, LockedSkill};
use skillpkg_formats::tree::Tree;
use skillpkg_formats::{Error, Result, SkillId};

use super::Scope;
use crate::context::Context;
use crate::install::{self, Described, Record, Snapshot, roots};
use crate::project::Project;
use crate::source::Sources;
use crate::ui::words;

#[derive(clap::Args)]
pub struct Arguments {
    /// The skills to check [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    scope: Scope,
}

/// Takes nothing on trust: each archive is verified again, and each installed file is hashed.
pub fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    // A change that is half applied would look like damage.
    let project = Project::open_exclusively(context, arguments.scope.global)?;
    let Some(lock) = &project.lock else {
        return Err(Error::new(
            "no_lock",
            format!("there is no `{}` here to verify against", lock::FILE),
            "Run `skillpkg install` first, or add `-g` for your own skills.",
        ));
    };
    let sources = Sources::new(context, &project)?;
    let chosen = project.chosen(&arguments.names)?;
    let skills: Vec<_> = lock
        .skills
        .iter()
        .filter(|(id, _)| chosen.contains(*id))
        .collect();
    let recorded = Record::load(context, &project, &sources.reach)?.roots;
    // A record from a clone must not steer the check away from the manifest's folders.
    let is_proven = recorded
        .values()
        .flat_map(|skills| skills.values())
        .any(|entry| !entry.unproven);
    let mut roots: BTreeSet<_> = recorded.into_keys().collect();
    let named = roots::choose(context, &project, &sources.reach, false)?;
    roots.extend(named.into_iter().filter(|root| !is_proven || root.exists()));

    let originals = install::trees_as_installed(&sources, &skills)?;
    let check = |((id, skill), tree): (&(&SkillId, &LockedSkill), &Tree)| {
        let described = Described::of(id, skill);
        let mut problems = Vec::new();
        for folder in roots.iter().map(|root| root.join(skill.folder.as_str())) {
            let path = project.show(context, &folder);
            let found = match install::source_path(&sources, &project, skill).as_ref()
                == Some(&folder)
                && folder.exists()
            {
                true => Some(Snapshot::of_source(&folder)?),
                false => Snapshot::take(&folder, None)?,
            };
            match found.map(|found| found.edits(tree)) {
                None => problems.push((
                    format!("`{id}` is missing from `{path}`"),
                    json!({ "path": path, "missing": true, "edits": [] }),
                )),
                Some(edits) if edits.is_empty() => {}
                Some(edits) => problems.push((
                    format!(
                        "`{id}` in `{path}` differs from the lock: {}",
                        words::list(&edits, 20)
                    ),
                    json!({ "path": path, "missing": false, "edits": edits }),
                )),
            }
        }
        let (messages, problems): (Vec<String>, Vec<_>) = problems.into_iter().unzip();
        let mut report = json!(described);
        report["problems"] = problems.into();
        Ok((messages, report))
    };
    let (messages, reports): (Vec<_>, Vec<_>) = skills
        .par_iter()
        .zip(&originals)
        .map(check)
        .collect::<Result<_>>()?;
    context.ui.report(json!({ "skills": reports }));
    let messages = messages.concat();
    if !messages.is_empty() {
        let suggestion = "`skillpkg diff NAME` shows the changes. `skillpkg install` restores what is missing, and with `--force` what differs.";
        return Err(Error::integrity(
            "verification_failed",
            messages.join("\n"),
            suggestion,
        ));
    }
    let files = originals.iter().map(|tree| tree.files.len()).sum::<usize>() * roots.len();
    let signed = skills
        .iter()
        .filter(|(_, skill)| skill.signer.is_some())
        .count();
    context.ui.status(format!(
        "Verified {}: {} and {}",
        words::count(skills.len(), "skill"),
        words::count(files, "file"),
        words::count(signed, "signature")
    ));
    Ok(())
}
