//! Brings the skills folders in line with the manifest: resolve, plan, review, apply.

mod add;
mod adopt;
mod apply;
mod carry;
mod claims;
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
use std::sync::atomic::Ordering;
use std::time::Instant;

pub use add::{Addition, add};
pub use claims::source_path;
pub use contents::{as_installed, trees_as_installed};
pub use migrate::{Migration, migrate};
pub use record::Record;
pub use review::{Described, check_origin};

use skillpkg_formats::lock::{Lock, LockedSkill};

use skillpkg_formats::{Error, Result, SkillId, TreeDigest};
pub use snapshot::{Edit, Snapshot};

use self::plan::Planner;
use self::review::{Review, Verb};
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

/// Gives the lock that now holds.
pub fn synchronize(sources: &Sources, project: &mut Project, mut intent: Intent) -> Result<Lock> {
    let (context, started) = (sources.context, Instant::now());
    (sources.index.wallet.takes_no_seat).store(intent.options.dry_run, Ordering::Relaxed);
    let record = Record::load(context, project, &sources.reach)?;
    let mut roots = roots::choose(context, project, &sources.reach, !intent.has_places)?;
    // An agent that one shell does not detect may still be in use, so only `prune` gives up a folder.
    let is_kept = |root: &&PathBuf| intent.kind != Kind::Prune && root.exists();
    roots.extend(record.roots.keys().filter(is_kept).cloned());
    let mut previous = project.lock.clone().unwrap_or_default();
    previous.skills.extend(intent.inherited.clone());

    let mut run = Run {
        sources,
        stage: Stage::new(context.ui, project.state(), &roots)?,
        record,
        roots,
        previous,
        started,
        held_back: BTreeSet::new(),
        consented: BTreeSet::new(),
        errors: Vec::new(),
    };
    loop {
        let lock = wanted::lock(sources, project, &run.previous, &intent)?;
        let (stuck, reasons) = run.attempt(project, &lock, &intent)?;
        run.errors.extend(reasons);
        if stuck.is_empty() || intent.kind != Kind::Update || !stuck.is_subset(&intent.unlocked) {
            return Error::combine(run.errors).map_or(Ok(lock), Err);
        }
        for id in &stuck {
            intent.unlocked.remove(id);
            project.revert_dependency(id);
        }
        run.held_back.extend(stuck);
    }
}

/// What lasts from one attempt to the next.
struct Run<'a> {
    sources: &'a Sources<'a>,
    stage: Stage<'a>,
    record: Record,
    roots: BTreeSet<PathBuf>,
    previous: Lock,
    started: Instant,
    held_back: BTreeSet<SkillId>,
    consented: BTreeSet<TreeDigest>,
    errors: Vec<Error>,
}

impl Run<'_> {
    /// Installs `lock`, unless some skills cannot follow it: then nothing changes, and it gives those, with why.
    fn attempt(
        &mut self,
        project: &Project,
        lock: &Lock,
        intent: &Intent,
    ) -> Result<(BTreeSet<SkillId>, Vec<Error>)> {
        let (sources, previous, record) = (self.sources, &self.previous, &self.record);
        let (context, ui) = (sources.context, sources.context.ui);
        let wanted = wanted::with_working_copies(sources, lock)?;
        for (id, skill) in lock
            .skills
            .iter()
            .chain(&*wanted)
            .filter(|_| !sources.index.gate.is_empty())
        {
            check_origin(sources, project, id, skill)?;
        }
        let planner = Planner {
            sources,
            project,
            intent,
            record,
            roots: &self.roots,
            lock,
        };
        let mut slots = planner.plan(&wanted, &previous.skills, &mut self.stage)?;
        let blocked = stuck(&slots, previous, lock);
        if !blocked.0.is_empty() {
            return Ok(blocked);
        }

        let review = Review {
            sources,
            project,
            previous,
            lock,
            kind: intent.kind,
        };
        let mut outcomes = review.outcomes(&slots)?;
        let mut asked = review::in_question(ui, &outcomes);
        asked.retain(|outcome| self.consented.insert(outcome.skill.tree));
        let is_previewed = intent.options.dry_run || !asked.is_empty();
        if is_previewed {
            report::changes(ui, &outcomes);
        }
        if intent.options.dry_run {
            report::json(ui, &outcomes, true);
            self.errors.extend(report::problems(
                context,
                project,
                &slots,
                &self.held_back,
                intent,
            ));
            ui.status("Dry run: nothing was changed");
            return Ok(Default::default());
        }
        let saved = (review::ask_consent(ui, &asked).and_then(|()| apply::prepare(&slots)))
            .and_then(|()| {
                let (pinned, saved) = rayon::join(|| sources.commit(), || project.save(lock));
                if let (Err(_), Ok(saved)) = (&pinned, &saved) {
                    project.restore(saved)?;
                }
                pinned.and(saved)
            });
        let saved = saved.inspect_err(|_| report::nothing_done(ui, &mut outcomes))?;

        let mut applied = apply::apply(&mut slots, project, lock, &mut self.stage);
        let failed = stuck(&slots, previous, lock);
        if !failed.0.is_empty() && applied.undo(&mut slots, &mut self.stage, &failed.1[0]) {
            report::nothing_done(ui, &mut outcomes);
            return project.restore(&saved).map(|()| failed);
        }
        let backups = applied.backups();
        let (new_record, failures) = applied.finish(&slots);
        let skipped = BTreeSet::from_iter(
            slots
                .iter()
                .filter(|slot| slot.obstacle().is_some())
                .map(Slot::id),
        );
        for outcome in outcomes
            .iter_mut()
            .filter(|outcome| skipped.contains(&outcome.skill.name))
        {
            outcome.action = Verb::Skipped;
        }
        let has_new_stamps =
            |slot: &Slot| slot.found.as_ref().is_some_and(|found| found.was_hashed);
        let is_unsealed = !record.is_sealed && !record.roots.is_empty();
        if new_record.roots != record.roots || is_unsealed || slots.iter().any(has_new_stamps) {
            let stored = new_record
                .save(project)
                .and_then(|()| sources.cache.add_project(&project.root));
            self.errors.extend(stored.err());
        }

        if !is_previewed {
            report::changes(ui, &outcomes);
        }
        report::json(ui, &outcomes, false);
        self.errors.extend(report::problems(
            context,
            project,
            &slots,
            &self.held_back,
            intent,
        ));
        self.errors.extend(failures);
        report::backups(context, project, &backups);
        report::summary(
            context,
            project,
            (&outcomes, &slots),
            self.started,
            self.errors.is_empty(),
        );
        if !saved.names().is_empty() && !project.global {
            ui.status(format!("Updated `{}`", saved.names().join("` and `")));
        }
        Ok(Default::default())
    }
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
