//! Differences between texts, by line, in time that grows about as the texts do.

use std::time::Instant;

use similar::{TextDiff, TextMerge};

/// The hunks of a unified diff. Past `deadline` the rest is still right, but longer than it need be.
pub fn hunks(old: &str, new: &str, deadline: Instant) -> String {
    let diff = TextDiff::configure()
        .deadline(deadline)
        .diff_lines(old, new);
    diff.unified_diff().to_string()
}

/// Both sides' changes to `base`, unless they conflict.
pub fn merge(base: &str, mine: &str, theirs: &str) -> Option<String> {
    let merged = TextMerge::from_lines(base, mine, theirs);
    (!merged.is_conflicted()).then(|| merged.to_string())
}
