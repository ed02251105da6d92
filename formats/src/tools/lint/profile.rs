//! Whose rules a skill is held to.

use super::{Group, Rule, Severity};

const SPEC_KEYS: &str = "name description license compatibility metadata allowed-tools";
const CLAUDE_KEYS: &str = "when_to_use argument-hint arguments disable-model-invocation \
    user-invocable disallowed-tools model effort context agent background hooks paths shell";
const CLACKY_KEYS: &str = "name_zh description_zh disable-model-invocation user-invocable \
    argument-hint context agent hooks model fork_agent forbidden_tools auto_summarize always-show";
/// Cursor's and OpenClaw's.
const OTHER_KEYS: &str = "globs homepage command-dispatch command-tool command-arg-mode";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Profile {
    /// Accepts the keys of every known agent.
    #[default]
    Any,
    Spec,
    Claude,
    Codex,
    Clacky,
}

impl Profile {
    pub(crate) fn keys(self) -> impl Iterator<Item = &'static str> {
        let extra: &[&str] = match self {
            Self::Any => &[CLAUDE_KEYS, CLACKY_KEYS, OTHER_KEYS],
            Self::Spec | Self::Codex => &[],
            Self::Claude => &[CLAUDE_KEYS],
            Self::Clacky => &[CLACKY_KEYS],
        };
        let lists = [SPEC_KEYS].iter().chain(extra);
        lists.flat_map(|keys| keys.split(' '))
    }

    pub(super) fn severity(self, rule: Rule) -> Severity {
        match (self, rule) {
            (Self::Spec, _) if rule.group() == Group::Spec => Severity::Error,
            (Self::Clacky, Rule::SecretVariable) => Severity::Warning,
            _ => rule.severity(),
        }
    }
}

one_of_words!(Profile, "profile");
