//! Changes to a file that leave its other bytes alone.

use std::ops::Range;

/// Replaces a range of a file's bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

impl Edit {
    /// `range` is into the text that follows a byte order mark of `bom` bytes.
    pub(crate) fn after_bom(bom: usize, range: Range<usize>, text: impl Into<String>) -> Self {
        Self {
            range: bom + range.start..bom + range.end,
            text: text.into(),
        }
    }

    /// Makes the edits, passing over any that overlaps or repeats an earlier one.
    pub fn apply_all<'a>(bytes: &[u8], edits: impl IntoIterator<Item = &'a Self>) -> Vec<u8> {
        let mut edits: Vec<&Self> = edits.into_iter().collect();
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        edits.dedup();
        let (mut edited, mut copied) = (Vec::with_capacity(bytes.len()), 0);
        for Self { range, text } in edits {
            if range.start >= copied && range.end <= bytes.len() {
                edited.extend(&bytes[copied..range.start]);
                edited.extend(text.as_bytes());
                copied = range.end;
            }
        }
        edited.extend(&bytes[copied..]);
        edited
    }
}
