//! Finds lines by byte offset.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};

/// How far a line is followed either way, so that minified text costs no more than any other.
const CONTEXT_BYTES: usize = 1000;

/// The line that holds `offset`, without its line end.
pub fn around(text: &str, offset: usize) -> Range<usize> {
    let bytes = text.as_bytes();
    let low = text.floor_char_boundary(offset.saturating_sub(CONTEXT_BYTES));
    let high = text.floor_char_boundary(offset + CONTEXT_BYTES);
    let start = memrchr(b'\n', &bytes[low..offset]).map_or(low, |at| low + at + 1);
    let end = memchr(b'\n', &bytes[offset..high]).map_or(high, |at| offset + at);
    start..offset + text[offset..end].trim_end_matches('\r').len()
}

/// Where the line with this number, counted from 1, starts.
pub fn start_of(text: &str, number: usize) -> usize {
    let mut starts = memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
    number
        .checked_sub(2)
        .map_or(0, |skipped| starts.nth(skipped).unwrap_or(text.len()))
}
