//! The order in which the solver tries a package's releases.

use skillpkg_formats::{Range, Version};

pub struct Preference<'a> {
    pub locked: Option<&'a Version>,
    /// The project's own range.
    pub range: Option<&'a Range>,
    pub is_unlocked: bool,
    pub is_update: bool,
}

impl Preference<'_> {
    /// The positions in the ascending `versions` that may be chosen, best first, and the lowest version allowed.
    /// `is_open` says whether a release may be newly chosen.
    pub fn order(
        &self,
        versions: &[&Version],
        is_open: impl Fn(usize) -> bool,
    ) -> (Vec<usize>, Option<Version>) {
        let is_locked = |at: &usize| Some(versions[*at]) == self.locked;
        // A registry that withholds the locked release must not get an older one installed.
        let is_withheld = !(0..versions.len()).any(|at| is_locked(&at));
        let floor = (self.locked)
            .filter(|locked| self.range.is_none_or(|range| range.matches(locked)))
            .filter(|_| self.is_update || is_withheld);
        let mut order = Vec::from_iter((0..versions.len()).rev());
        order.retain(|at| is_locked(at) || (is_open(*at) && Some(versions[*at]) >= floor));
        if !self.is_unlocked {
            order.sort_by_key(|at| !is_locked(at));
        }
        (order, floor.cloned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lock_comes_first_and_nothing_lowers_it_unasked() {
        let versions = [1, 2, 4, 5].map(|major| Version::new(major, 0, 0));
        // The locked major, the range and whether it is an update; then the majors to try. 5 is yanked.
        for (locked, range, is_update, expected) in [
            (None, "*", false, &[4, 2, 1][..]),
            (Some(2), "*", false, &[2, 4, 1]),
            (Some(2), "*", true, &[4, 2]),
            (Some(5), "*", true, &[5]),
            (Some(3), "*", false, &[4]),
            (Some(4), "^1", true, &[4, 2, 1]),
        ] {
            let locked = locked.map(|major| Version::new(major, 0, 0));
            let preference = Preference {
                locked: locked.as_ref(),
                range: Some(&range.parse().unwrap()),
                is_unlocked: is_update,
                is_update,
            };
            let (order, _) = preference.order(&versions.each_ref(), |at| at != 3);
            let majors = Vec::from_iter(order.iter().map(|at| versions[*at].major));
            assert_eq!(majors, expected, "{locked:?} {range}");
        }
    }
}
