//! Brings the skills folders in line with the manifest: resolve, plan, review, apply.

mod add;
mod apply;
mod contents;
pub mod inventory;
mod merge;
mod migrate;
mod plan;
mod record;
mod review;
pub mod roots;
mod snapshot;
mod stage;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

pub use add::{Addition, add};
pub use contents::{as_installed, trees_as_installed};
pub use migrate::{Migration, migrate};
pub use record::Record;
pub use review::Described;
use serde_json::json;

use skillpkg_formats::lock::{self, Lock, LockedSkill};
use skillpkg_formats::manifest::{Dependency, Source};

use skillpkg_formats::{Error, Result, SkillId};
pub use snapshot::{Edit, Snapshot};

use self::plan::{Action, Planner, Slot};
use self::review::{Outcome, Review, Verb};
use self::stage::Stage;
use crate::project::Project;
use crate::resolve::{self, Request};
use crate::source::Sources;
use crate::ui::words;

#[derive(clap::Args, Clone, Default)]
pub struct Options {
    /// Show what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Replace edited or unmanaged folders, keeping a backup
    #[arg(long)]
    pub force: bool,
    /// Carry local edits over to the new version, by a three-way merge
    #[arg(long, conflicts_with = "force")]
    pub merge: bool,
}

/// What a command wants beyond what the manifest says.
#[derive(Default)]
pub struct Intent {
    pub options: Options,
    pub kind: Kind,
    /// The skills that take the newest revision allowed.
    pub unlocked: BTreeSet<SkillId>,
    /// The user named the skills folders, so no agent is detected.
    pub has_places: bool,

    /// Skills that another installer wrote. They count as locked, and their folders become ours, edits and all.
    pub inherited: BTreeMap<SkillId, LockedSkill>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    /// The manifest was changed; all of that applies, or none.
    #[default]
    Change,
    Restore,
    /// A restore that may not change the lock.
    Locked,
    /// A skill with edits is held back, and the others go on.
    Update,
    /// Also empties the skills folders that no agent in use needs.
    Prune,
}

impl Intent {
    /// Whether `--force` is meant for this skill even if its version stays.
    fn resets(&self, id: &SkillId) -> bool {
        self.options.force
            && (matches!(self.kind, Kind::Restore | Kind::Locked) || self.unlocked.contains(id))
    }
}

pub fn synchronize(sources: &Sources, project: &mut Project, mut intent: Intent) -> Result<()> {
    let (context, started) = (sources.context, Instant::now());
    let record = Record::load(project, &sources.reach)?;
    let mut roots = roots::choose(context, project, &sources.reach, !intent.has_places)?;
    // An agent that one shell does not detect may still be in use, so only `prune` gives up a folder.
    roots.extend(
        record
            .roots
            .keys()
            .filter(|root| intent.kind != Kind::Prune && root.exists())
            .cloned(),
    );
    let mut previous = project.lock.clone().unwrap_or_default();
    previous.skills.extend(intent.inherited.clone());
    let mut stage = Stage::new(context.ui, project.state(), &roots);
    let (mut held_back, mut reported) = (Vec::new(), BTreeSet::new());
    loop {
        let request = Request {
            dependencies: &project.manifest.dependencies,
            previous: &previous,
            unlocked: &intent.unlocked,
            is_update: intent.kind == Kind::Update,
        };
        let lock = resolve::resolve(sources, &request)?;
        if intent.kind == Kind::Locked
            && (lock.skills != previous.skills
                || !lock
                    .namespaces
                    .keys()
                    .all(|pinned| previous.namespaces.contains_key(pinned)))
        {
            return Err(stale_lock(&previous, &lock));
        }
        let lock = if intent.kind == Kind::Locked {
            previous.clone()
        } else {
            lock
        };
        let review = Review {
            sources,
            project,
            previous: &previous,
            lock: &lock,
        };
        review.check_origins()?;
        let wanted = with_working_copies(sources, &lock)?;
        let planner = Planner {
            sources,
            project,
            intent: &intent,
            record: &record,
            roots: &roots,
        };
        let slots = planner.plan(&wanted, &previous.skills, &mut stage)?;

        // The lock never moves ahead of a folder that cannot follow it.
        let moves = |id: &SkillId| {
            lock.skills.get(id).map(|skill| (skill.tree, &skill.folder))
                != previous
                    .skills
                    .get(id)
                    .map(|skill| (skill.tree, &skill.folder))
        };
        let blocked = slots
            .iter()
            .filter(|slot| moves(slot.id()))
            .filter_map(|slot| match &slot.action {
                Action::Blocked(error) => Some((slot.id().clone(), error.clone())),
                _ => None,
            });
        let (blocked, errors): (BTreeSet<SkillId>, Vec<Error>) = blocked.unzip();
        if !blocked.is_empty() {
            if intent.kind != Kind::Update || !blocked.is_subset(&intent.unlocked) {
                return Err(Error::combine(errors).expect("one is blocked"));
            }
            held_back.extend(errors);
            drop(slots);
            for id in &blocked {
                intent.unlocked.remove(id);
                project.revert_dependency(id);
            }
            reported.extend(blocked);
            continue;
        }

        let outcomes = review.outcomes(&slots)?;
        review::show(context.ui, &outcomes);
        if context.ui.is_json() {
            context
                .ui
                .report(json!({ "dryRun": intent.options.dry_run, "skills": outcomes }));
        }
        let unreported = slots.iter().filter(|slot| !reported.contains(slot.id()));
        held_back.extend(kept_edits(sources, project, unreported, &intent));
        if intent.options.dry_run {
            context.ui.status("Dry run: nothing was changed");
            held_back.extend(slots.into_iter().filter_map(|slot| {
                if let Action::Blocked(error) = slot.action {
                    Some(error)
                } else {
                    None
                }
            }));
            return Error::combine(held_back).map_or(Ok(()), Err);
        }
        review::ask_consent(context.ui, &outcomes)?;

        apply::prepare(&slots)?;
        let (pinned, written) = rayon::join(|| sources.commit(), || project.save(&lock));
        let written = pinned.and(written)?;
        let applied = apply::apply(&slots, project, &mut stage);
        if applied.record.roots != record.roots
            || slots
                .iter()
                .any(|slot| slot.found.as_ref().is_some_and(|found| found.was_hashed))
        {
            applied.record.save(project)?;
            sources.cache.add_project(&project.root)?;
        }
        let backups: Vec<String> = applied
            .backups
            .iter()
            .map(|backup| project.show(context, backup))
            .collect();
        for backup in &backups {
            context
                .ui
                .warn(format!("your files were backed up to `{backup}`"));
        }
        context.ui.report(json!({ "backups": backups }));
        held_back.extend(applied.failures);
        let roots: Vec<String> = roots
            .iter()
            .map(|root| format!("`{}`", project.show(context, root)))
            .collect();
        summarize(sources, &outcomes, &roots, started, held_back.is_empty());
        if !written.is_empty() && !project.global {
            context
                .ui
                .status(format!("Updated `{}`", written.join("` and `")));
        }
        return Error::combine(held_back).map_or(Ok(()), Err);
    }
}

/// The lock's skills, with the working copies of `install --dev`, and what they need, in front.
fn with_working_copies(sources: &Sources, lock: &Lock) -> Result<BTreeMap<SkillId, LockedSkill>> {
    let mut wanted = lock.skills.clone();
    let working = |(id, path): (&SkillId, &std::path::PathBuf)| {
        (
            id.clone(),
            Dependency::from(Source::Path {
                path: path.to_string_lossy().into_owned(),
                published: None,
            }),
        )
    };
    let dependencies: BTreeMap<SkillId, Dependency> =
        sources.reach.choices.dev.iter().map(working).collect();
    if dependencies.is_empty() {
        return Ok(wanted);
    }
    let request = Request {
        dependencies: &dependencies,
        previous: lock,
        unlocked: &BTreeSet::new(),
        is_update: false,
    };
    let resolved = resolve::resolve(sources, &request).map_err(|error| {
        error.about("a working copy from `install --dev`, which `skillpkg remove --dev` drops")
    })?;
    for (id, mut skill) in resolved.skills {
        sources
            .index
            .gate
            .check_signer(&id, skill.signer.as_deref())?;
        if dependencies.contains_key(&id) {
            skill.folder = wanted
                .get(&id)
                .map_or(skill.folder, |locked| locked.folder.clone());
            wanted.insert(id, skill);
        } else if wanted.values().all(|other| other.folder != skill.folder) {
            wanted.entry(id).or_insert(skill);
        }
    }
    Ok(wanted)
}

/// Edits that stay are a warning, except under `--locked`, which promises the locked bytes.
fn kept_edits<'s>(
    sources: &Sources,
    project: &Project,
    slots: impl Iterator<Item = &'s Slot<'s>>,
    intent: &Intent,
) -> Vec<Error> {
    let mut errors = Vec::new();
    for slot in slots {
        if let Action::Keep(edits) | Action::SwapMerged(edits) = &slot.action
            && !edits.is_empty()
        {
            let (id, path) = (slot.id(), project.show(sources.context, &slot.path()));
            let message = format!(
                "`{id}` has local edits in `{path}`, which were kept: {}",
                words::list(edits, 20)
            );
            match intent.kind == Kind::Locked && !intent.options.merge {
                true => errors.push(Error::new("local_edits", message, "Pass `--force` to back them up and restore the locked files, or `--merge` to accept them.")),
                false => sources.context.ui.warn(message),
            }
        }
    }
    errors
}

fn summarize(
    sources: &Sources,
    outcomes: &[Outcome],
    roots: &[String],
    started: Instant,
    is_complete: bool,
) {
    let count = |verb| {
        outcomes
            .iter()
            .filter(|outcome| outcome.action == verb)
            .count()
    };
    let (ui, elapsed) = (sources.context.ui, words::elapsed(started));
    let placed = outcomes
        .iter()
        .filter(|outcome| matches!(outcome.action, Verb::Installed | Verb::Updated));
    let signed = placed
        .filter(|outcome| outcome.skill.signer.is_some())
        .count();
    if signed > 0 {
        ui.status(format!("Verified {}", words::count(signed, "signature")));
    }
    let phrases = [
        (Verb::Installed, "Installed", "into"),
        (Verb::Updated, "Updated", "in"),
        (Verb::Removed, "Removed", "from"),
    ];
    for (verb, past, preposition) in phrases.into_iter().filter(|(verb, ..)| count(*verb) > 0) {
        ui.status(format!(
            "{past} {} {preposition} {} in {elapsed}",
            words::count(count(verb), "skill"),
            roots.join(", ")
        ));
    }
    if is_complete && count(Verb::Unchanged) == outcomes.len() {
        ui.status(format!(
            "Checked {} in {elapsed}: all up to date",
            words::count(outcomes.len(), "skill")
        ));
    }
}

fn stale_lock(previous: &Lock, needed: &Lock) -> Error {
    let ids: BTreeSet<&SkillId> = previous.skills.keys().chain(needed.skills.keys()).collect();
    let changed = ids
        .into_iter()
        .filter(|id| previous.skills.get(*id) != needed.skills.get(*id))
        .map(ToString::to_string);
    let unpinned = needed
        .namespaces
        .keys()
        .filter(|namespace| !previous.namespaces.contains_key(*namespace));
    let changed: BTreeSet<String> = changed.chain(unpinned.map(ToString::to_string)).collect();
    Error::new(
        "lock_out_of_date",
        format!(
            "`{}` would change, which `--locked` forbids; it is out of date for: {}",
            lock::FILE,
            words::list(changed, 20)
        ),
        "Run `skillpkg install` without `--locked`, and commit the lock.",
    )
}
