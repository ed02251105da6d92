//! Which version a change calls for.

mod edit;
mod interface;

pub use edit::set_version;
pub use interface::{Interface, InterfaceChange};

use crate::Version;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Patch,
    Minor,
    Major,
}

impl Level {
    /// The next version. As in npm, a prerelease that is already this far ahead is just released.
    ///
    /// ```
    /// # use skillpkg_formats::{Version, tools::bump::Level};
    /// assert_eq!(Level::Minor.apply(&Version::new(1, 2, 3)), Version::new(1, 3, 0));
    /// assert_eq!(Level::Major.apply(&"2.0.0-rc.1".parse().unwrap()), Version::new(2, 0, 0));
    /// ```
    pub fn apply(self, version: &Version) -> Version {
        let (major, minor, patch) = (version.major, version.minor, version.patch);
        let next = |number: u64, lower_are_zero: bool| {
            number.saturating_add(u64::from(version.pre.is_empty() || !lower_are_zero))
        };
        match self {
            Self::Major => Version::new(next(major, minor == 0 && patch == 0), 0, 0),
            Self::Minor => Version::new(major, next(minor, patch == 0), 0),
            Self::Patch => Version::new(major, minor, next(patch, true)),
        }
    }
}

one_of_words!(Level, "kind of change");
