//! Flash cards. [`crate::card`] refuses what cannot run; this is the rest.
use crate::{Result, files::SkillFiles, skill::Skill};
pub fn check_script(_: &Skill, _: &SkillFiles) -> Result<()> {
    Ok(())
}
