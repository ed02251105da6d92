//! The versions of stored formats.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::{Reason, Result};

/// Checks that a document's version is one of those that this build reads, and gives it.
/// A format that changes widens its range, and its reader migrates the older versions.
pub fn check_version(what: impl Display, found: i64, readable: RangeInclusive<u32>) -> Result<u32> {
    let newest = *readable.end();
    match u32::try_from(found) {
        Ok(version) if readable.contains(&version) => Ok(version),
        _ if found > newest.into() => Err(Reason::NewerFormat.error(
            format!("{what} has format version {found}, and this skillpkg reads version {newest}"),
            "A newer skillpkg wrote it: upgrade skillpkg.",
        )),
        _ => Err(Reason::DamagedFile.error(
            format!("{what} has format version {found}, which no skillpkg has written"),
            "Correct it, or restore it from version control or a backup.",
        )),
    }
}
