//! Versions, and ranges with the meaning that npm gives them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use semver::Prerelease;
pub use semver::Version;

use crate::{Error, Reason, Result};

/// Reads a version as people write it: `1.0` is `1.0.0`, and a leading `v` is dropped.
pub fn parse_lenient(text: &str) -> Result<Version> {
    let bare = text.trim().trim_start_matches(['v', 'V']);
    let (numbers, suffix) = bare.split_at(bare.find(['-', '+']).unwrap_or(bare.len()));
    let mut numbers: Vec<String> = numbers
        .split('.')
        .map(|n| {
            n.parse::<u64>()
                .map_or_else(|_| n.to_owned(), |n| n.to_string())
        })
        .collect();
    numbers.resize(numbers.len().max(3), "0".to_owned());
    Version::parse(&(numbers.join(".") + suffix)).map_err(|_| {
        Reason::InvalidVersion.error(
            format!("`{text}` is not a version"),
            "Write MAJOR.MINOR.PATCH, such as `1.2.0`.",
        )
    })
}

/// A set of versions such as `^1`, `>=1.2 <3` or `1 || 2`. A bare `1.2.3` is exact.
#[derive(Clone, Debug)]
pub struct Range {
    text: String,
    alternatives: Vec<Vec<Bound>>,
}

/// Holds for a version whose precedence relative to `version` passes `accepts`.
#[derive(Clone, Debug)]
struct Bound {
    accepts: fn(Ordering) -> bool,
    version: Version,
}

impl Range {
    pub fn any() -> Self {
        "*".parse().expect("a valid range")
    }

    /// What `install NAME` records: this version and the compatible ones after it.
    pub fn compatible_with(version: &Version) -> Self {
        // `^` has no upper bound to name when a number is the largest there is.
        let exact = |_| version.to_string().parse();
        format!("^{version}")
            .parse()
            .or_else(exact)
            .expect("a version is a range")
    }

    pub fn matches(&self, version: &Version) -> bool {
        let numbers = |v: &Version| (v.major, v.minor, v.patch);
        let holds = |bound: &Bound| (bound.accepts)(version.cmp_precedence(&bound.version));
        // A prerelease matches only where a prerelease of the same three numbers is named.
        let opts_in =
            |b: &Bound| !b.version.pre.is_empty() && numbers(&b.version) == numbers(version);
        self.alternatives.iter().any(|bounds| {
            bounds.iter().all(holds) && (version.pre.is_empty() || bounds.iter().any(opts_in))
        })
    }
}

impl FromStr for Range {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let alternatives: Option<Vec<_>> = text.split("||").map(parse_bounds).collect();
        let mut alternatives = alternatives.ok_or_else(|| {
            Reason::InvalidRange.error(
                format!("`{text}` is not a version range"),
                "Ranges are written as in npm: `^1`, `~1.2`, `1.x`, `>=1 <3`, `1 || 2` or `1.2.3`.",
            )
        })?;
        // npm reduces a union with `*` to `*`, which admits no prerelease.
        if alternatives.iter().any(Vec::is_empty) {
            alternatives = vec![Vec::new()];
        }
        let text = text.trim().to_owned();
        Ok(Self { text, alternatives })
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.text.is_empty() {
            "*"
        } else {
            &self.text
        })
    }
}

impl PartialEq for Range {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl Eq for Range {}

serde_as_text!(Range);

fn parse_bounds(text: &str) -> Option<Vec<Bound>> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let mut bounds = Vec::new();
    if let [low, "-", high] = words[..] {
        bounds.extend(Partial::parse(low)?.bounds(">=")?);
        bounds.extend(Partial::parse(high)?.bounds("<=")?);
        return Some(bounds);
    }
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let version = word.trim_start_matches(['<', '>', '=', '~', '^']);
        let operator = &word[..word.len() - version.len()];
        let version = if version.is_empty() {
            words.next()?
        } else {
            version
        };
        bounds.extend(Partial::parse(version)?.bounds(operator)?);
    }
    Some(bounds)
}

/// A version of which only the first `given` numbers were written; the rest are zero.
struct Partial {
    floor: Version,
    given: usize,
}

impl Partial {
    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        if let Ok(floor) = Version::parse(text) {
            return Some(Self { floor, given: 3 });
        }
        let parts: Vec<&str> = text.split('.').collect();
        let is_wild = |part: &&str| matches!(*part, "x" | "X" | "*");
        let given = parts.iter().position(is_wild).unwrap_or(parts.len());
        if parts.len() > 3 || !parts[given..].iter().all(is_wild) {
            return None;
        }
        let padded = [&parts[..given], &["0"; 3][given..]].concat();
        let floor = Version::parse(&padded.join(".")).ok()?;
        floor.pre.is_empty().then_some(Self { floor, given })
    }

    /// The first version after all that share this one's first `fixed` numbers.
    fn after(&self, fixed: usize) -> Option<Version> {
        let Version {
            major,
            minor,
            patch,
            ..
        } = self.floor;
        Some(match fixed {
            1 => Version::new(major.checked_add(1)?, 0, 0),
            2 => Version::new(major, minor.checked_add(1)?, 0),
            _ => Version::new(major, minor, patch.checked_add(1)?),
        })
    }

    fn bounds(&self, operator: &str) -> Option<Vec<Bound>> {
        let bound = |accepts, version| Bound { accepts, version };
        let below = |mut version: Version| {
            version.pre = Prerelease::new("0").expect("a valid prerelease");
            bound(Ordering::is_lt, version)
        };
        let floor = self.floor.clone();
        let from_floor = bound(Ordering::is_ge, floor.clone());
        let span = |fixed| Some(vec![from_floor.clone(), below(self.after(fixed)?)]);
        let mut bounds = match (operator, self.given) {
            ("<" | ">", 0) => vec![below(floor)],
            ("" | "=" | "<=" | ">=" | "~" | "~>" | "^", 0) => Vec::new(),
            ("" | "=", 3) => vec![bound(Ordering::is_eq, floor)],
            (">", 3) => vec![bound(Ordering::is_gt, floor)],
            ("<", 3) => vec![bound(Ordering::is_lt, floor)],
            ("<=", 3) => vec![bound(Ordering::is_le, floor)],
            (">=", _) => vec![from_floor],
            (">", given) => vec![bound(Ordering::is_ge, self.after(given)?)],
            ("<", _) => vec![below(floor)],
            ("<=", given) => vec![below(self.after(given)?)],
            ("" | "=" | "~" | "~>", given) => span(given.min(2))?,
            ("^", given) => {
                let numbers = [floor.major, floor.minor, floor.patch];
                let first_nonzero = numbers.iter().position(|n| *n != 0);
                span(first_nonzero.map_or(given, |index| index + 1))?
            }
            _ => return None,
        };
        // npm reads `>=0.0.0` as no bound at all.
        let zero = Version::new(0, 0, 0);
        bounds.retain(|b| {
            b.version != zero || !(b.accepts)(Ordering::Greater) || !(b.accepts)(Ordering::Equal)
        });
        Some(bounds)
    }
}
