//! Brings the skills folders in line with the manifest: resolve, plan, review, apply.

mod add;
mod adopt;
mod apply;
mod carry;
mod claims;
mod commit;
mod decision;
pub mod disable;
mod examine;
mod follow;
mod merge;
mod migrate;
mod plan;
mod report;
mod review;
mod show;
mod slot;
mod stage;
mod swap;
mod unlicensed;
mod wanted;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::Instant;

pub use add::{Addition, add};
pub use adopt::must_be_verified;
pub use migrate::{Migration, migrate};
pub use report::{Described, Outcome, Report, Verb};
pub use show::show_changes;
use skillpkg_formats::Reason;
use skillpkg_formats::project::{Lock, LockedSkill};
use skillpkg_formats::{Error, Result, SkillId, TreeDigest};
pub use wanted::check_lock;

use self::plan::Planner;
use self::review::Review;
use self::slot::Slot;
use self::stage::Stage;
use crate::base::words;
use crate::project::Layout;
use crate::project::{Project, Record, Saved, SkillsFolder, roots};
use crate::resolve::Resolution;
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
    /// Other skills that the user named, which `--force` is meant for.
    pub named: BTreeSet<SkillId>,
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
            && (matches!(self.kind, Kind::Restore | Kind::Locked)
                || self.unlocked.contains(id)
                || self.named.contains(id))
    }
}

pub fn synchronize(sources: &Sources, project: &mut Project, intent: Intent) -> Result<Report> {
    let mut woken = BTreeSet::new();
    let report = run(sources, project, intent, &mut woken);
    if !woken.is_empty() && !project.is_dry_run {
        disable::disable(project, &mut Record::load(project)?, &woken)?;
    }
    report
}

/// A disabled skill that is to leave a folder is enabled for that, and added to `woken`.
fn run(
    sources: &Sources,
    project: &mut Project,
    mut intent: Intent,
    woken: &mut BTreeSet<SkillId>,
) -> Result<Report> {
    let (started, record) = (Instant::now(), Record::load(project)?);
    let mut shared = roots::choose(project, !intent.has_places)?;
    // Only `prune` gives up a folder.
    shared.extend(Layout::kept_folders(&record).filter(|_| intent.kind != Kind::Prune));
    let mut roots = BTreeSet::from_iter(shared.iter().chain(record.roots.keys()).cloned());
    for places in Vec::from_iter(roots::every_place(project)) {
        roots.extend(roots::choose_for(project, &places)?);
    }
    let mut previous = project.lock.clone().unwrap_or_default();
    previous.skills.extend(intent.inherited.clone());

    let mut run = Run {
        sources,
        stage: Stage::new(
            sources.context.ui,
            project.state(),
            &roots,
            project.is_dry_run,
        ),
        shared,
        record,
        roots,
        previous,
        held_back: BTreeSet::new(),
        consented: BTreeSet::new(),
    };
    let mut errors = Vec::new();
    loop {
        let Resolution {
            lock,
            held,
            failures,
            warnings,
        } = wanted::lock(sources, project, &run.previous, &intent, &run.held_back)?;
        // `--latest` has widened the entry of a skill that stays.
        let widened = Vec::from_iter(
            project
                .changed_dependencies()
                .filter(|id| held.contains(*id))
                .cloned(),
        );
        widened.iter().for_each(|id| project.revert_dependency(id));
        let mut leaving = run.record.disabled();
        let is_gone = |id: &SkillId| {
            !lock.skills.contains_key(id) && !project.working_copies.contains_key(id)
        };
        leaving.retain(|id| {
            is_gone(id)
                || intent.kind == Kind::Prune
                || (intent.kind == Kind::Change && project.drops(id))
        });
        if !leaving.is_empty() {
            woken.extend(leaving.clone());
            disable::enable(project, &mut run.record, &leaving)?;
        }
        let (stuck, reasons) = match run.attempt(project, &lock, &intent)? {
            ControlFlow::Continue(stuck) => stuck,
            ControlFlow::Break(mut report) => {
                report
                    .failures
                    .splice(..0, errors.into_iter().chain(failures));
                report.warnings.extend(warnings);
                (report.lock, report.elapsed) = (lock, words::elapsed(started));
                return Ok(report);
            }
        };
        errors.extend(reasons);
        let has_arrived = |id: &SkillId| {
            lock.followed.contains_key(id)
                && !run.previous.skills.contains_key(id)
                && !run.held_back.contains(id)
        };
        if intent.kind != Kind::Update
            || !stuck
                .iter()
                .all(|id| intent.unlocked.contains(id) || has_arrived(id))
        {
            return Err(Error::combine(errors).expect("each stuck skill has a reason"));
        }
        for id in &stuck {
            intent.unlocked.remove(id);
            project.revert_dependency(lock.entry_of(id));
        }
        run.held_back.extend(stuck);
    }
}

/// What lasts from one attempt to the next.
struct Run<'a> {
    sources: &'a Sources,
    stage: Stage<'a>,
    record: Record,
    /// Every skills folder that is involved, and those that get every skill.
    roots: BTreeSet<SkillsFolder>,
    shared: BTreeSet<SkillsFolder>,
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
        let layout =
            |entries, lock, skills| Layout::of(project, self.shared.clone(), entries, lock, skills);
        let saved_entries = project.dependencies_as_saved();
        let planner = Planner {
            mixed: OnceLock::new(),
            layout: &layout(&project.manifest.dependencies, lock, &wanted)?,
            previous_layout: &layout(&saved_entries, previous, &previous.skills)?,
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
            disabled: &record.disabled(),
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
        report.backups = Some(backups.clone().map(|path| project.stored(&path)).collect());
        report.warnings.extend(
            backups.map(|path| format!("your files were backed up to `{}`", project.show(&path))),
        );
        report.saved = if project.global {
            Vec::new()
        } else {
            saved
                .names()
                .iter()
                .map(|name| project.show(&project.root.join(name)))
                .collect()
        };
        let (mut new_record, failures) = applied.finish(&slots);
        for (root, skills) in &record.roots {
            for (folder, entry) in skills.iter().filter(|(_, entry)| entry.disabled) {
                new_record
                    .roots
                    .entry(root.clone())
                    .or_default()
                    .insert(folder.clone(), entry.clone());
            }
        }
        let has_new_stamps =
            |slot: &Slot| slot.found.as_ref().is_some_and(|found| found.was_hashed);
        let is_unsealed = !record.is_sealed && !record.roots.is_empty();
        if new_record.roots != record.roots || is_unsealed || slots.iter().any(has_new_stamps) {
            // A record that only says how files look saves time, and a read-only project does without.
            let is_needed = slots.iter().any(|slot| slot.swaps());
            report
                .failures
                .extend(new_record.save(project).err().filter(|_| is_needed));
            let _ = sources.context.cache.add_project(&project.root);
        }
        report
            .failures
            .extend(commit::hide_from_git(project, record, &new_record).err());
        commit::explain(project, record, &slots, &mut report);
        report.notes.extend(project.gains_newer_entries().then(|| "the manifest now has `agents`, `dirs` or `skills` in an entry, which teammates need this version of skillpkg to read".to_owned()));
        disable::explain(project, record, intent.kind == Kind::Locked, &mut report);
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
    if let (Err(error), true) = (&pinned, project.lock.as_ref() == Some(lock))
        && error.reason == Reason::Io
    {
        // The lock has these pins already, so a read-only home can do without them.
        (sources.context.ui).warn(format!("the pins were not noted on this machine: {error}"));
        return saved;
    }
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
