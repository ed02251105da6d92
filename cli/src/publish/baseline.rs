//! Where a draft's version stands among its package's releases.

use std::cmp::Ordering;
use std::str::FromStr;

use skillpkg_formats::tools::bump::Level;
use skillpkg_formats::{Error, Result, Version};

/// `None` is `auto`: the level that the change calls for.
#[derive(Clone, Copy)]
pub struct Bump(pub Option<Level>);

impl FromStr for Bump {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let level = (!text.eq_ignore_ascii_case("auto")).then(|| text.parse());
        let explain = |error: Error| error.suggest("Use `auto`, `patch`, `minor` or `major`.");
        level.transpose().map(Self).map_err(explain)
    }
}

pub struct VersionBaseline<Release> {
    /// The declared version, if it is to be taken as it is.
    pub fixed: Option<Version>,
    /// The release that already has that version.
    pub same: Option<Release>,
    /// The release that the draft follows.
    pub previous: Option<Release>,
    /// The draft declares a prerelease of a version that is already stable.
    pub passed_prerelease: Option<Version>,
}

impl<Release: Clone> VersionBaseline<Release> {
    /// `releases` are in ascending order.
    pub fn of(
        releases: &[(&Version, Release)],
        declared: Option<Version>,
        bump: Option<Bump>,
    ) -> Self {
        let versions = || releases.iter().map(|(version, _)| *version);
        let has_stable = versions().any(|version| version.pre.is_empty());
        let prerelease = declared.as_ref().filter(|version| !version.pre.is_empty());
        // A stable release follows the stable ones, and a prerelease none of a later version.
        let is_in_line = |version: &Version| {
            version.pre.is_empty()
                || prerelease.map_or(!has_stable, |declared| core(version) <= core(declared))
        };
        // Under `--bump`, a declared version counts only while it is ahead of every release in its line.
        let fixed = declared.clone().filter(|declared| {
            bump.is_none() || versions().all(|version| !is_in_line(version) || version < declared)
        });
        let order = |version: &Version| fixed.as_ref().map(|fixed| version.cmp_precedence(fixed));
        let is_same = |version| order(version).is_some_and(Ordering::is_eq);
        let same = releases.iter().find(|(version, _)| is_same(version));
        let previous = releases.iter().rfind(|(version, _)| {
            is_in_line(version) && order(version).is_none_or(Ordering::is_lt)
        });
        let passed_prerelease = prerelease.cloned().filter(|declared| {
            let passes = |version: &Version| version.pre.is_empty() && version > declared;
            matches!(bump, Some(Bump(None))) && versions().any(passes)
        });
        Self {
            same: same.map(|(_, release)| release.clone()),
            previous: previous.map(|(_, release)| release.clone()),
            fixed,
            passed_prerelease,
        }
    }
}

pub fn core(version: &Version) -> Version {
    Version::new(version.major, version.minor, version.patch)
}

/// The version that a change calls for. Only an author's own word makes a prerelease stable.
pub fn next_after(last: &Version, level: Level) -> Version {
    if last.pre.is_empty() {
        return level.apply(last);
    }
    let (label, number) = last.pre.rsplit_once('.').unwrap_or(("", &last.pre));
    let next = number.parse::<u64>().ok().and_then(|n| n.checked_add(1));
    let pre = match next {
        Some(next) if label.is_empty() => next.to_string(),
        Some(next) => format!("{label}.{next}"),
        None => format!("{}.1", last.pre),
    };
    let pre = pre.parse().expect("it extends a prerelease");
    Version { pre, ..core(last) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_follows_the_releases_in_its_line() {
        let released = ["1.0.0", "1.1.0", "2.0.0-beta.1"];
        let versions = released.map(|text| text.parse::<Version>().unwrap());
        let releases = Vec::from_iter(versions.iter().zip(released));
        // The declared version and `--bump`; then whether that version stands, and the release before it.
        for (declared, bump, stands, previous) in [
            ("", "auto", false, "1.1.0"),
            ("1.0.0", "auto", false, "1.1.0"),
            ("1.2.0", "auto", true, "1.1.0"),
            ("1.0.1", "", true, "1.0.0"),
            ("1.2.0-rc.1", "patch", true, "1.1.0"),
            ("2.0.0-beta.1", "auto", false, "2.0.0-beta.1"),
        ] {
            let found = VersionBaseline::of(&releases, declared.parse().ok(), bump.parse().ok());
            let found = (found.fixed.is_some(), found.previous);
            assert_eq!(found, (stands, Some(previous)), "{declared}");
        }
        let again = VersionBaseline::of(&releases, "1.1.0+b".parse().ok(), None);
        assert_eq!(again.same, Some("1.1.0"));
    }

    #[test]
    fn a_prerelease_stays_one() {
        for (last, next) in [
            ("1.2.3", "2.0.0"),
            ("2.0.0-beta.9", "2.0.0-beta.10"),
            ("2.0.0-rc", "2.0.0-rc.1"),
            ("2.0.0-7", "2.0.0-8"),
        ] {
            let found = next_after(&last.parse().unwrap(), Level::Major);
            assert_eq!(found.to_string(), next);
        }
    }
}
