//! Which releases a new resolution may choose, and why it may choose none.

use skillpkg_formats::protocol::wire;
use skillpkg_formats::{Error, PackageName, Range, Reason, Result, Version};

use crate::base::words;
use crate::license::is_licensed;
use crate::source::{Listed, Listing, Sources};

/// Why a new resolution passes a release over.
pub fn objection(sources: &Sources, name: &PackageName, release: &wire::Release) -> Option<String> {
    if release.yanked {
        Some("yanked".to_owned())
    } else if let Some(advisory) = &release.advisory {
        Some(format!("advisory: {advisory}"))
    } else if license_refusal(sources, name, release).is_some() {
        Some("outside your licence".to_owned())
    } else {
        let is_too_young = sources.policies.is_too_young(release);
        is_too_young.then(|| "younger than policy's minimum release age".to_owned())
    }
}

fn license_refusal(
    sources: &Sources,
    name: &PackageName,
    release: &wire::Release,
) -> Option<Error> {
    let refusal =
        sources
            .wallet
            .range_refusal(sources.releases.registry_of(name), name, &release.version)?;
    is_licensed(release).then_some(refusal)
}

/// The highest release in `range`, whatever it depends on. With no range, a prerelease is the last resort.
pub fn best_release(
    sources: &Sources,
    name: &PackageName,
    range: Option<&Range>,
) -> Result<Listed> {
    let listing = sources.releases.require(name)?;
    let highest = |accepts: &dyn Fn(&Version) -> bool| {
        let mut releases = listing.releases.iter();
        releases.rposition(|r| accepts(&r.version) && objection(sources, name, r).is_none())
    };
    let position = match range {
        Some(range) => highest(&|version| range.matches(version)),
        None => highest(&|version| version.pre.is_empty()).or_else(|| highest(&|_| true)),
    };
    let none = || no_match(sources, &listing, range.unwrap_or(&Range::any()), None);
    Ok(listing.at(position.ok_or_else(none)?))
}

pub fn no_match(
    sources: &Sources,
    listing: &Listing,
    range: &Range,
    floor: Option<&Version>,
) -> Error {
    let (name, newest_first) = (&listing.name, || listing.releases.iter().rev());
    let mut matching = newest_first().filter(|release| range.matches(&release.version));
    if let Some(refusal) = matching.find_map(|release| license_refusal(sources, name, release)) {
        return refusal;
    }
    let describe = |release: &wire::Release| {
        let downgrade = floor
            .filter(|floor| release.version < **floor)
            .map(|floor| format!("a downgrade from {floor}"));
        match objection(sources, name, release).or(downgrade) {
            Some(why) => format!("{} ({why})", release.version),
            None => release.version.to_string(),
        }
    };
    let versions = words::list(newest_first().map(describe), 20);
    let has = match listing.is_cached {
        true => "the cache has",
        false => "its versions are",
    };
    Reason::NoMatchingVersion.error(
        format!("no available version of `{name}` matches `{range}`; {has} {versions}"),
        match newest_first().any(|release| objection(sources, name, release).is_none()) {
            true => format!("Choose one with `skillpkg install {name}@VERSION`."),
            false => "Wait for a release that can be installed, or ask its publisher.".to_owned(),
        },
    )
}
