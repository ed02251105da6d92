//! Guesses what kind of work a skill does. A reviewer confirms or corrects the guess.

use crate::package::Skill;

/// Each capability with the starts of words that suggest it. The first is the fallback.
const CUES: [(&str, &[&str]); 7] = [
    (
        "planning",
        &["plan", "roadmap", "brainstorm", "规划", "计划"],
    ),
    ("review", &["review", "audit", "critique", "审查", "评审"]),
    ("research", &["research", "literature", "调研", "研究"]),
    ("testing", &["test", "测试"]),
    ("debugging", &["debug", "troubleshoot", "调试", "排查"]),
    (
        "writing",
        &["draft", "proofread", "rewrite", "写作", "润色"],
    ),
    ("analysis", &["analy", "statistic", "分析"]),
];

/// The one capability with the most cues in the name and description.
pub fn capabilities(skill: &Skill) -> [String; 1] {
    let text = format!("{} {}", skill.name, skill.description).to_lowercase();
    let starts_word = |at: usize| !text[..at].ends_with(|c: char| c.is_ascii_alphabetic());
    let score = |cues: &[&str]| {
        let found = cues.iter().flat_map(|cue| text.match_indices(cue));
        found.filter(|(at, _)| starts_word(*at)).count()
    };
    let best = CUES.iter().rev().max_by_key(|(_, cues)| score(cues));
    [format!("huoban.dev/{}", best.expect("there are cues").0)]
}
