//! Whether an agent could choose the skill by its description, in English or Chinese.

use super::Rule;
use super::finding::Document;
use crate::package::Skill;

/// Words that say nothing about the task.
const FILLER: &str = "a an the and or of to for with in on it is this that you your my skill skills \
    help helps helper helpful assist assists assistant do does doing use used useful when needed \
    various many some general things thing stuff task tasks tool tools utility utilities work works \
    handle handles description here goes what should all any kinds can be very good simple user users";
const CHINESE_FILLER: [&str; 16] = [
    "一个", "这是", "这个", "技能", "帮助", "各种", "一些", "工具", "任务", "处理", "有用", "用户",
    "事情", "东西", "助手", "的",
];
const PLACEHOLDERS: [&str; 4] = ["todo:", "[todo", "lorem ipsum", "replace with description"];

const WHEN_WORDS: &str =
    "when whenever trigger triggers triggered invoke activate activates before after during if";
const WHEN_PHRASES: &[&str] = &[
    "use for",
    "use to ",
    "use this",
    "use it ",
    "use on ",
    "use in ",
    "use as ",
    "use with",
    "used for",
    "used to ",
    "useful for",
    "best for",
    "ideal for",
    "use case",
    "applies to",
    "apply to",
    "for tasks",
    "for requests",
    "use proactively",
    "时",
    "当用户",
    "用于",
    "适用",
    "适合",
    "触发",
    "场景",
    "如果",
    "之前",
    "之后",
    "用户说",
    "用户提到",
    "用户需要",
    "用户想",
    "用户要",
    "時",
    "用於",
    "適用",
    "觸發",
];

fn has_word(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}')
}

pub fn check(document: &mut Document, skill: &Skill, line: usize, needs_when: bool) {
    let lower = skill.description.to_lowercase();
    let remove = |text: String, part: &&str| text.replace(part, "");
    let without = |parts: &[&str]| parts.iter().fold(lower.clone(), remove);
    let words = lower.split(|c: char| !c.is_alphanumeric() || is_han(c));
    let is_telling = |word: &&str| !word.is_empty() && !has_word(FILLER, word);
    let telling_words = words.clone().filter(is_telling).count();
    let han = without(&CHINESE_FILLER);
    // A Chinese word is about two characters.
    let substance = telling_words + han.chars().filter(|c| is_han(*c)).count() / 2;
    if substance < if needs_when { 3 } else { 2 }
        || PLACEHOLDERS.iter().any(|text| lower.contains(text))
    {
        let message = "the description says too little for an agent to choose this skill";
        document.report_line(Rule::DescriptionVague, line, message);
    }
    // Kana, Hangul, Cyrillic and the like: there are no cues to look for.
    let is_other_letter = |c: &char| c.is_alphabetic() && !c.is_ascii() && !is_han(*c);
    let is_other_language = lower.chars().filter(is_other_letter).count() > 4;
    let without_nouns = without(&["时间", "实时", "同时", "小时"]);
    let says_when = words.clone().any(|word| has_word(WHEN_WORDS, word))
        || WHEN_PHRASES.iter().any(|cue| without_nouns.contains(cue));
    if needs_when && !says_when && !is_other_language {
        let message = "the description does not say when to use the skill";
        document.report_line(Rule::DescriptionWhen, line, message);
    }
}
