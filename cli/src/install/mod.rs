//! Brings the skills folders in line with the manifest: resolve, plan, review, apply.

mod add;
mod apply;
mod contents;
pub mod inventory;
mod merge;
mod migrate;
mod plan;
mod record;
mod report;
mod review;
pub mod roots;
mod slot;
mod snapshot;
mod stage;
mod unlicensed;
mod wanted;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Instant;

pub use add::{Addition, add};
pub use contents::{as_installed, trees_as_installed};
pub use migrate::{Migration, migrate};
pub use record::Record;
pub use review::Described;

use skillpkg_formats::lock::{Lock, LockedSkill};

use skillpkg_formats::{Error, Result, SkillId};
pub use snapshot::{Edit, Snapshot};

use self::plan::Planner;
use self::review::Review;
use self::slot::Slot;
use self::stage::Stage;
use crate::project::Project;

use crate::source::Sources;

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
    let is_kept = |root: &&PathBuf| intent.kind != Kind::Prune && root.exists();
    roots.extend(record.roots.keys().filter(is_kept).cloned());
    let mut previous = project.lock.clone().unwrap_or_default();
    previous.skills.extend(intent.inherited.clone());
    let mut stage = Stage::new(context.ui, project.state(), &roots);
    let (mut held_back, mut errors) = (BTreeSet::new(), Vec::new());
    let (mut lock, mut wanted);
    let slots = loop {
        lock = wanted::lock(sources, project, &previous, &intent)?;
        review::check_origins(sources, project, &lock)?;
        wanted = wanted::with_working_copies(sources, &lock)?;
        let planner = Planner {
            sources,
            project,
            intent: &intent,
            record: &record,
            roots: &roots,
        };
        let slots = planner.plan(&wanted, &previous.skills, &mut stage)?;

        let (stuck, reasons) = stuck(&slots, &previous, &lock);
        if stuck.is_empty() {
            break slots;
        }
        if intent.kind != Kind::Update || !stuck.is_subset(&intent.unlocked) {
            return Err(Error::combine(reasons).expect("one is stuck"));
        }
        for id in &stuck {
            intent.unlocked.remove(id);
            project.revert_dependency(id);
        }
        held_back.extend(stuck);
        errors.extend(reasons);
    };

    let review = Review {
        sources,
        project,
        previous: &previous,
        lock: &lock,
    };
    let outcomes = review.outcomes(&slots)?;
    report::changes(context.ui, &outcomes, intent.options.dry_run);
    let unreported = slots.iter().filter(|slot| !held_back.contains(slot.id()));
    errors.extend(report::kept_edits(context, project, unreported, &intent));
    if intent.options.dry_run {
        context.ui.status("Dry run: nothing was changed");
        errors.extend(slots.iter().filter_map(Slot::obstacle).cloned());
        return Error::combine(errors).map_or(Ok(()), Err);
    }
    review::ask_consent(context.ui, &outcomes)?;

    apply::prepare(&slots)?;
    let (pinned, written) = rayon::join(|| sources.commit(), || project.save(&lock));
    let written = pinned.and(written)?;
    let applied = apply::apply(&slots, project, &mut stage);
    let has_new_stamps = |slot: &Slot| slot.found.as_ref().is_some_and(|found| found.was_hashed);
    if applied.record.roots != record.roots || slots.iter().any(has_new_stamps) {
        applied.record.save(project)?;
        sources.cache.add_project(&project.root)?;
    }
    errors.extend(applied.failures);
    report::backups(context, project, &applied.backups);
    let shown = roots
        .iter()
        .map(|root| format!("`{}`", project.show(context, root)));
    report::summary(
        context.ui,
        &outcomes,
        &Vec::from_iter(shown),
        started,
        errors.is_empty(),
    );
    if !written.is_empty() && !project.global {
        context
            .ui
            .status(format!("Updated `{}`", written.join("` and `")));
    }
    Error::combine(errors).map_or(Ok(()), Err)
}

/// The skills that `lock` moves and whose folders cannot follow, with why. The lock never moves ahead of those.
fn stuck(slots: &[Slot], previous: &Lock, lock: &Lock) -> (BTreeSet<SkillId>, Vec<Error>) {
    let stuck = slots.iter().filter_map(|slot| {
        let (id, obstacle) = (slot.id(), slot.obstacle()?);
        let [old, new] = [previous, lock]
            .map(|lock| lock.skills.get(id).map(|skill| (skill.tree, &skill.folder)));
        (old != new).then(|| (id.clone(), obstacle.clone()))
    });
    stuck.unzip()
}
