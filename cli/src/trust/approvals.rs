//! The user's reviews, each of one tree digest, so that changed content needs a new one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillpkg_formats::package::{Capabilities, Skill, SkillFiles};
use skillpkg_formats::project::policy::Declared;
use skillpkg_formats::{Result, SkillId, TreeDigest};

use crate::base::{Context, Stored};
use crate::project;

#[derive(Default, Serialize, Deserialize)]
pub struct Approvals {
    approved: BTreeMap<TreeDigest, Approval>,
    /// What policy last held back, by [`waiting_key`], so that its name alone approves it.
    waiting: BTreeMap<String, ReviewedContent>,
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

    /// What policy last held back under `name` in this project.
    pub fn waiting(context: &Context, name: &str) -> Result<Option<ReviewedContent>> {
        let mut approvals: Self = context.home.load()?;
        Ok(approvals.waiting.remove(&waiting_key(context, name)?))
    }

    pub fn covers(&self, tree: TreeDigest) -> bool {
        self.approved.contains_key(&tree)
    }
}

/// What an approval is of.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewedContent {
    pub name: String,
    pub tree: TreeDigest,
    pub side_effects: Vec<String>,
    pub capabilities: Capabilities,
}

impl ReviewedContent {
    pub fn of(skill: &Skill, files: &SkillFiles, tree: TreeDigest) -> Result<Self> {
        Ok(Self {
            name: skill.name.clone(),
            tree,
            side_effects: Declared::by(skill).effective().into_iter().collect(),
            capabilities: Capabilities::of_loaded(skill, files)?,
        })
    }

    pub fn of_files(files: &SkillFiles) -> Result<Self> {
        Self::of(&Skill::load(files)?, files, files.tree()?.digest())
    }

    pub fn approve(&self, context: &Context) -> Result<()> {
        context.home.update(|Approvals { approved, waiting }| {
            waiting.retain(|_, content| content.tree != self.tree);
            let (name, at) = (self.name.clone(), Timestamp::now());
            approved.insert(self.tree, Approval { name, at });
            Ok(())
        })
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
    let root = project::locate(context, false)?;
    Ok(format!("{} in {}", name.to_lowercase(), root.display()))
}
