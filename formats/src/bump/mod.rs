//! Which version a change calls for.

mod edit;
mod interface;

use std::fmt;
use std::str::FromStr;

pub use edit::set_version;
pub use interface::{Change, Interface};

use crate::{Error, Result, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Patch,
    Minor,
    Major,
}

impl Level {
    /// The next version. As in npm, a prerelease that is already this far ahead is just released.
    ///
    /// ```
    /// # use skillpkg_formats::{Version, bump::Level};
    /// assert_eq!(Level::Minor.apply(&Version::new(1, 2, 3)), Version::new(1, 3, 0));
    /// assert_eq!(Level::Major.apply(&"2.0.0-rc.1".parse().unwrap()), Version::new(2, 0, 0));
    /// ```
    pub fn apply(self, version: &Version) -> Version {
        let Version {
            major,
            minor,
            patch,
            ..
        } = *version;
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

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Patch => "patch",
            Self::Minor => "minor",
            Self::Major => "major",
        })
    }
}

impl FromStr for Level {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut levels = [Self::Patch, Self::Minor, Self::Major].into_iter();
        levels
            .find(|level| level.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| {
                Error::usage(
                    format!("`{text}` is not a kind of change"),
                    "Use `major`, `minor` or `patch`.",
                )
            })
    }
}

serde_as_text!(Level);
