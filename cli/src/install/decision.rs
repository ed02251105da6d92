//! What to do with one folder that is not empty, as a pure function of what is known about it.

#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// A skill is to be installed here. Otherwise the folder is to go.
    pub is_wanted: bool,
    /// It holds the wanted skill, with no edits.
    pub is_as_wanted: bool,
    /// It need not be replaced by a verified copy.
    pub may_adopt: bool,
    /// It holds exactly what the previous lock had for it.
    pub is_as_locked: bool,
    /// This command takes its skill out of the manifest.
    pub is_dropped: bool,
    /// The install record shows that this machine wrote it.
    pub is_proven: bool,
    /// Another installer wrote it, and `migrate` takes it over.
    pub is_inherited: bool,
    pub is_link: bool,
    /// The wanted skill is the one that the folder started from.
    pub is_same_version: bool,
    /// Both the skill that it started from and a wanted one are known.
    pub can_merge: bool,
    pub force: bool,
    /// `--force` is meant for this skill even if its version stays.
    pub resets: bool,
    pub merge: bool,
    /// This may need a download, so it is found out only after [`Decision::Compare`].
    pub comparison: Option<Comparison>,
}

/// The folder against the files that were first written there.
#[derive(Clone, Copy, Default)]
pub struct Comparison {
    /// Those files could still be had.
    pub has_original: bool,
    pub is_edited: bool,
    /// It is exactly as a record from elsewhere claims.
    pub is_as_claimed: bool,
    /// The edits were made here, or no policy or pin depends on that.
    pub has_own_edits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Decide again, with a [`Comparison`].
    Compare,
    Keep,
    Swap,
    SwapWithBackup,
    /// Replace it by a real copy with the same edits.
    CopyWithEdits,
    Merge,
    /// Nothing shows that it is ours to remove.
    Leave,
    Refuse,
}

pub fn decide(facts: Facts) -> Decision {
    use Decision::*;
    let is_asked_for = facts.is_wanted || facts.is_dropped;
    if facts.is_as_wanted {
        return if facts.may_adopt { Keep } else { Swap };
    } else if facts.is_as_locked && (is_asked_for || facts.is_proven) {
        return Swap;
    } else if facts.is_inherited {
        return CopyWithEdits;
    }
    let Some(found) = facts.comparison else {
        return Compare;
    };
    // The source is gone, or does not bear the record out.
    let is_doubtful = !found.has_original || (found.is_edited && found.is_as_claimed);
    let may_stay = facts.is_same_version && (facts.merge || found.has_own_edits) && !facts.resets;
    match () {
        () if is_doubtful && !is_asked_for => Leave,
        () if is_doubtful && found.is_as_claimed => SwapWithBackup,
        () if !found.is_edited => Swap,
        () if may_stay && facts.is_link => CopyWithEdits,
        () if may_stay => Keep,
        () if facts.force && (!facts.is_same_version || facts.resets) => SwapWithBackup,
        () if facts.merge && facts.can_merge => Merge,
        () => Refuse,
    }
}

#[cfg(test)]
mod tests {
    use super::Decision::*;
    use super::*;

    /// Every combination of facts and comparison.
    fn all() -> impl Iterator<Item = (Facts, Comparison)> {
        (0..1u32 << 17).map(|bits| {
            let bit = |at: u32| bits >> at & 1 == 1;
            let found = Comparison {
                has_original: bit(0),
                is_edited: bit(1),
                is_as_claimed: bit(2),
                has_own_edits: bit(3),
            };
            let facts = Facts {
                is_wanted: bit(4),
                is_as_wanted: bit(5),
                may_adopt: bit(6),
                is_as_locked: bit(7),
                is_dropped: bit(8),
                is_proven: bit(9),
                is_inherited: bit(10),
                is_link: bit(11),
                is_same_version: bit(12),
                can_merge: bit(13),
                force: bit(14),
                resets: bit(15),
                merge: bit(16),
                comparison: Some(found),
            };
            (facts, found)
        })
    }

    #[test]
    fn edits_are_never_replaced_without_a_backup() {
        for (facts, found) in all().filter(|(facts, _)| decide(*facts) == Swap) {
            assert!(facts.is_as_wanted || facts.is_as_locked || !found.is_edited);
        }
    }

    #[test]
    fn a_folder_that_nothing_shows_to_be_ours_is_not_removed_unasked() {
        let unasked = all().filter(|(facts, _)| {
            !(facts.is_wanted || facts.is_as_wanted || facts.is_dropped || facts.is_inherited)
        });
        for (facts, _) in unasked.filter(|(facts, found)| !facts.is_proven && !found.has_original) {
            assert_eq!(decide(facts), Leave);
        }
    }

    #[test]
    fn the_flags_decide_what_becomes_of_edits() {
        let decide = |is_same_version, [force, resets, merge]: [bool; 3]| {
            let comparison = Some(Comparison {
                has_original: true,
                is_edited: true,
                is_as_claimed: false,
                has_own_edits: true,
            });
            decide(Facts {
                is_wanted: true,
                can_merge: true,
                is_same_version,
                force,
                resets,
                merge,
                comparison,
                ..Facts::default()
            })
        };
        let flags = [
            [false; 3],
            [true, false, false],
            [true, true, false],
            [false, false, true],
        ];
        assert_eq!(
            flags.map(|flags| decide(true, flags)),
            [Keep, Keep, SwapWithBackup, Keep]
        );
        assert_eq!(
            flags.map(|flags| decide(false, flags)),
            [Refuse, SwapWithBackup, SwapWithBackup, Merge]
        );
    }
}
