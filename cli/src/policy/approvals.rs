//! The user's reviews, each of one tree digest, so that changed content needs a new one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillpkg_formats::capabilities::Capabilities;
use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::policy::Declared;
use skillpkg_formats::skill::Skill;
use skillpkg_formats::{Result, SkillId, TreeDigest};

use super::AdapterFile;
use crate::context::Context;
use crate::home::Stored;
use crate::project::Project;
use crate::source::subject::{fetch_one, find_one, project_with};
use crate::ui::words;

#[derive(Default, Serialize, Deserialize)]
pub struct Approvals {
    approved: BTreeMap<TreeDigest, Approval>,
    /// What policy last held back, by [`waiting_key`], so that its name alone approves it.
    waiting: BTreeMap<String, Review>,
}

#[derive(Serialize, Deserialize)]
struct Approval {
    name: String,
    at: Timestamp,
}

impl Stored for Approvals {
    const FILE: &'static str = "approvals.json";
    const FORMAT: u32 = 1;
}

impl Approvals {
    pub fn is_empty(&self) -> bool {
        self.approved.is_empty()
    }

    pub fn covers(&self, tree: TreeDigest) -> bool {
        self.approved.contains_key(&tree)
    }
}

/// What an approval is of.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    name: String,
    tree: TreeDigest,
    side_effects: Vec<String>,
    capabilities: Capabilities,
}

impl Review {
    pub fn of(skill: &Skill, files: &SkillFiles, tree: TreeDigest) -> Result<Self> {
        Ok(Self {
            name: skill.name.clone(),
            tree,
            side_effects: Declared::by(skill).effective().into_iter().collect(),
            capabilities: Capabilities::of_loaded(skill, files)?,
        })
    }

    fn of_files(files: &SkillFiles) -> Result<Self> {
        Self::of(&Skill::load(files)?, files, files.tree()?.digest())
    }

    /// Remembers that this content waits for approval under `id` in this project.
    pub fn hold(self, context: &Context, id: &SkillId) -> Result<()> {
        let key = waiting_key(context, id.as_str())?;
        context.home.update(|approvals: &mut Approvals| {
            approvals.waiting.insert(key, self);
            Ok(())
        })
    }
}

fn waiting_key(context: &Context, name: &str) -> Result<String> {
    let root = Project::open(context, false)?.root;
    Ok(format!("{} in {}", name.to_lowercase(), root.display()))
}

/// `trust approve`. `target` is, in this order: a name that policy last held back here, an
/// Adapter's file, an installed skill's name, a path, or anything that `install` takes.
pub fn approve(context: &Context, target: &str) -> Result<()> {
    let waiting = context
        .home
        .load::<Approvals>()?
        .waiting
        .remove(&waiting_key(context, target)?);
    let review = match waiting {
        Some(review) => review,
        None if AdapterFile::is_at(&context.home.expand(target)) => {
            let adapter = AdapterFile::open(&context.home.expand(target))?;
            let review = Review::of_files(&adapter.source(context)?.files)?;
            adapter.mark_reviewed(review.tree)?;
            review
        }
        None if project_with(context, target)?.find(target).is_some() => {
            Review::of_files(&fetch_one(context, target)?)?
        }
        None => Review::of_files(&find_one(context, target)?)?,
    };
    context.home.update(|approvals: &mut Approvals| {
        approvals
            .waiting
            .retain(|_, waiting| waiting.tree != review.tree);
        let approval = Approval {
            name: review.name.clone(),
            at: Timestamp::now(),
        };
        approvals.approved.insert(review.tree, approval);
        Ok(())
    })?;
    let ui = context.ui;
    ui.status(format!("Approved `{}` as {}", review.name, review.tree));
    if !review.side_effects.is_empty() {
        ui.status(format!(
            "  side effects: {}",
            words::list(&review.side_effects, usize::MAX)
        ));
    }
    for line in review.capabilities.lines() {
        ui.status(format!("  {line}"));
    }
    ui.report(&review);
    Ok(())
}
