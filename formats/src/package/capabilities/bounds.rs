//! Keeps a list of capabilities small whatever a skill holds. What is cut is replaced by its digest,
//! so that a change to it still counts as new.

use std::collections::BTreeMap;

use sha2::{Digest as _, Sha256};

use super::Capability;
use crate::Digest;

const MOST_PER_KIND: usize = 500;
const MOST_BYTES: usize = 4000;

pub fn abridge(detail: &str) -> String {
    if detail.len() <= MOST_BYTES {
        return detail.to_owned();
    }
    let start = &detail[..detail.floor_char_boundary(MOST_BYTES - 100)];
    format!("{start}… ({})", Digest::of(detail))
}

#[derive(Default)]
pub struct Overflow(BTreeMap<Capability, (usize, Sha256)>);

impl Overflow {
    /// Whether there is still room for this one. If not, it is counted.
    pub fn has_room(&mut self, kind: Capability, detail: &str) -> bool {
        let (count, rest) = self.0.entry(kind).or_default();
        *count += 1;
        if *count > MOST_PER_KIND {
            rest.update(detail);
            rest.update([0]);
        }
        *count <= MOST_PER_KIND
    }

    /// An entry for each kind that has run out of room.
    pub fn summaries(self) -> impl Iterator<Item = (Capability, String)> {
        self.0.into_iter().filter_map(|(kind, (count, rest))| {
            let more = count.checked_sub(MOST_PER_KIND).filter(|more| *more > 0)?;
            Some((
                kind,
                format!(
                    "{more} more, too many to list (sha256:{})",
                    hex::encode(rest.finalize())
                ),
            ))
        })
    }
}
