//! What licensing adds to a publish.

use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::protocol::license::ReleaseWraps;
use skillpkg_formats::protocol::wire::Upload;
use skillpkg_formats::{PackageName, Reason, Result};
use skillpkg_keys::OwnerChain;

use super::moved_on;
use crate::base::error::bad_request;
use crate::model::Package;

/// Refuses a new release whose key nobody could get, or that would reveal a licensed package by mistake.
pub fn check(upload: &Upload, claims: &ReleaseClaims, package: Option<&Package>) -> Result<()> {
    let name = &upload.name;
    match (&claims.licensed, &upload.licensing) {
        (Some(licensed), Some(_)) if licensed.key.is_some() => return Ok(()),
        (None, None) => {}
        _ => {
            let version = &upload.version;
            let why =
                format!("`{name}` {version} needs both a release key and its wraps, or neither");
            return Err(bad_request(why));
        }
    }
    let releases = package.iter().flat_map(|package| &package.releases);
    match releases.max_by_key(|release| release.listed.published) {
        Some(last) if !upload.unlicensed && last.is_licensed() => Err(Reason::WasLicensed.error(
            format!("`{name}` {} is licensed, and this release is not encrypted", last.version()),
            "Publish it with `--licensed`, or with `--unlicensed` to let anyone who can read the package have it.",
        )),
        _ => Ok(()),
    }
}

/// Refuses wraps that were not made for the licences and owners that there are now.
pub fn require_current(
    name: &PackageName,
    offered: &ReleaseWraps,
    counter: i64,
    chain: &OwnerChain,
) -> Result<()> {
    if offered.counter != counter {
        return Err(moved_on(name, "licences"));
    }
    let mut members = chain.members().iter();
    if !members.all(|member| offered.wraps.contains_key(&member.holder())) {
        return Err(moved_on(name, "owners"));
    }
    Ok(())
}
