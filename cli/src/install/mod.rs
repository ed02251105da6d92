//! Brings the skills folders in line with the manifest: resolve, plan, review, apply.

mod add;
mod adopt;
mod apply;
mod carry;
mod claims;
mod decision;
mod merge;
mod migrate;
mod plan;
mod report;
mod review;
mod slot;
mod stage;
mod unlicensed;
mod wanted;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::time::Instant;

pub use add::{Addition, add};
pub use migrate::{Migration, migrate};
pub use report::{Described, Outcome, Report, Verb, show_changes};
use skillpkg_formats::project::{Lock, LockedSkill};
use skillpkg_formats::{Error, Result, SkillId, TreeDigest};

use self::plan::Planner;
use self::review::Review;
use self::slot::Slot;
use self::stage::Stage;
use crate::base::words;
use crate::project::{Project, Record, Saved, SkillsFolder, roots};
use crate::source::{Sources, check_origin};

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

pub fn synchronize(sources: &Sources, project: &mut Project, mut intent: Intent) -> Result<Report> {
    let (started, record) = (Instant::now(), Record::load(project)?);
    let mut roots = roots::choose(project, !intent.has_places)?;
    // An agent that one shell does not detect may still be in use, so only `prune` gives up a folder.
    let is_kept = |root: &&SkillsFolder| intent.kind != Kind::Prune && root.exists();
    roots.extend(record.roots.keys().filter(is_kept).cloned());
    let mut previous = project.lock.clone().unwrap_or_default();
    previous.skills.extend(intent.inherited.clone());

    let mut run = Run {
        sources,
        stage: Stage::new(sources.context.ui, project.state(), &roots)?,
        record,
        roots,
        previous,
        held_back: BTreeSet::new(),
        consented: BTreeSet::new(),
    };
    let mut errors = Vec::new();
    loop {
        let lock = wanted::lock(sources, project, &run.previous, &intent)?;
        let (stuck, reasons) = match run.attempt(project, &lock, &intent)? {
            ControlFlow::Continue(stuck) => stuck,
            ControlFlow::Break(mut report) => {
                report.failures.splice(..0, errors);
                (report.lock, report.elapsed) = (lock, words::elapsed(started));
                return Ok(report);
            }
        };
        errors.extend(reasons);
        if intent.kind != Kind::Update || !stuck.is_subset(&intent.unlocked) {
            return Err(Error::combine(errors).expect("each stuck skill has a reason"));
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
    sources: &'a Sources,
    stage: Stage<'a>,
    record: Record,
    roots: BTreeSet<SkillsFolder>,
    previous: Lock,

    held_back: BTreeSet<SkillId>,
    consented: BTreeSet<TreeDigest>,
}

/// The skills whose folders cannot follow the lock, with why.
type Stuck = (BTreeSet<SkillId>, Vec<Error>);

impl Run<'_> {
    /// Installs `lock`, unless some skills cannot follow it: then nothing changes.
    fn attempt(
        &mut self,
        project: &Project,
        lock: &Lock,
        intent: &Intent,
    ) -> Result<ControlFlow<Report, Stuck>> {
        let (sources, previous, record) = (self.sources, &self.previous, &self.record);
        let ui = sources.context.ui;
        let wanted = wanted::with_working_copies(sources, project, lock)?;
        if !sources.policies.is_empty() {
            (lock.skills.iter().chain(&*wanted))
                .try_for_each(|named| check_origin(sources, project, named))?;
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
            return Ok(ControlFlow::Continue(blocked));
        }

        let review = Review {
            sources,
            project,
            previous,
            lock,
            kind: intent.kind,
        };
        let mut report = Report {
            dry_run: project.is_dry_run,
            skills: review.outcomes(&slots)?,
            ..Report::default()
        };
        if project.is_dry_run {
            report.add_problems(project, &slots, &self.held_back, intent);
            return Ok(ControlFlow::Break(report));
        }
        report.was_shown = review::ask_consent(ui, &report.skills, &mut self.consented)
            .map_err(|error| report.abandon(error))?;
        let saved = (apply::prepare(&slots).and_then(|()| save(sources, project, lock)))
            .map_err(|error| report.abandon(error))?;

        let mut applied = apply::apply(&mut slots, project, lock, &mut self.stage);
        let (failed, mut reasons) = stuck(&slots, previous, lock);
        if !failed.is_empty() && applied.undo(&mut slots, &mut self.stage, &reasons[0]) {
            project.restore(&saved)?;
            reasons[0] = report.abandon(reasons[0].clone());
            return Ok(ControlFlow::Continue((failed, reasons)));
        }
        let backups = applied.backups().into_iter();
        report.backups = Some(backups.map(|path| project.show(&path)).collect());
        report.saved = if project.global {
            Vec::new()
        } else {
            saved.names()
        };
        let (new_record, failures) = applied.finish(&slots);
        let has_new_stamps =
            |slot: &Slot| slot.found.as_ref().is_some_and(|found| found.was_hashed);
        let is_unsealed = !record.is_sealed && !record.roots.is_empty();
        if new_record.roots != record.roots || is_unsealed || slots.iter().any(has_new_stamps) {
            let stored = (new_record.save(project))
                .and_then(|()| sources.context.cache.add_project(&project.root));
            report.failures.extend(stored.err());
        }
        report.add_results(project, &slots);
        report.add_problems(project, &slots, &self.held_back, intent);
        report.failures.extend(failures);
        Ok(ControlFlow::Break(report))
    }
}

/// Writes the manifest and the lock, and the pins and grants that they rely on: all, or none of the project's files.
fn save(sources: &Sources, project: &Project, lock: &Lock) -> Result<Saved> {
    let trust = || sources.pins.save().and_then(|()| project.grants.save());
    let (pinned, saved) = rayon::join(trust, || project.save(lock));
    if let (Err(_), Ok(saved)) = (&pinned, &saved) {
        project.restore(saved)?;
    }
    pinned.and(saved)
}

/// The lock never moves a skill whose folder cannot follow.
fn stuck(slots: &[Slot], previous: &Lock, lock: &Lock) -> Stuck {
    let stuck = slots.iter().filter_map(|slot| {
        let (id, obstacle) = (slot.id(), slot.obstacle()?);
        let [old, new] = [previous, lock]
            .map(|lock| lock.skills.get(id).map(|skill| (skill.tree, &skill.folder)));
        (old != new).then(|| (id.clone(), obstacle.clone()))
    });
    stuck.unzip()
}
