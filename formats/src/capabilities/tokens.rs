//! About how much of a model's context a skill takes.

use serde::Serialize;

use crate::files::SkillFiles;
use crate::skill::{SKILL_MD, Skill};

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenCost {
    /// The name and description, which are in every conversation.
    pub always: usize,
    /// The body, which is read when the skill is chosen.
    pub on_use: usize,
    /// Its other Markdown and text files, if the agent were to open them all.
    pub on_demand: usize,
}

impl TokenCost {
    pub fn of(skill: &Skill, files: &SkillFiles) -> Self {
        let paths = files.files.iter().map(|file| &*file.path);
        let documents = paths
            .filter(|path| *path != SKILL_MD && (path.ends_with(".md") || path.ends_with(".txt")));
        Self {
            always: estimate(&skill.name) + estimate(&skill.description),
            on_use: estimate(skill.body().trim()),
            on_demand: documents
                .filter_map(|path| files.read_text(path).ok()?)
                .map(|text| estimate(&text))
                .sum(),
        }
    }
}

/// A rule of thumb: four ASCII characters to a token, and one token for any other character.
fn estimate(text: &str) -> usize {
    let quarters = text
        .chars()
        .filter(|c| *c != '\r')
        .map(|c| if c.is_ascii() { 1 } else { 4 });
    quarters.sum::<usize>().div_ceil(4)
}
