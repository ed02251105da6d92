//! About how much of a model's context a skill takes.

use serde::Serialize;

use crate::package::{SKILL_MD, Skill, SkillFiles};
use crate::text::estimated_tokens;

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
            always: estimated_tokens(&skill.name) + estimated_tokens(&skill.description),
            on_use: estimated_tokens(skill.body().trim()),
            on_demand: documents
                .filter_map(|path| files.read_text(path).ok()?)
                .map(|text| estimated_tokens(&text))
                .sum(),
        }
    }
}
