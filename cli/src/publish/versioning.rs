//! Decides a release's version, and whether it is a new release at all.

use std::collections::BTreeMap;

use skillpkg_formats::package::SkillFiles;
use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::tools::bump::{Interface, InterfaceChange, Level};
use skillpkg_formats::{PackageName, Range, Reason, Result, SkillId, Version, version};

use super::baseline::{Bump, VersionBaseline, core, next_after};
use super::{Draft, Packed};
use crate::source;
use crate::source::{Listed, Sources};

pub(super) const FIRST: Version = Version::new(0, 1, 0);

#[derive(clap::Args, Clone, Default)]
pub struct Versioning {
    /// Use this version, whatever the skill declares
    #[arg(long, value_name = "VERSION", value_parser = version::parse_lenient)]
    pub version: Option<Version>,
    /// Give each changed skill the next version: auto, patch, minor or major
    #[arg(long, value_name = "LEVEL", conflicts_with = "version")]
    pub bump: Option<Bump>,
    /// Accept a declared version that hides a breaking change
    #[arg(long, visible_alias = "force")]
    pub allow_breaking: bool,
    /// An archive is not checked against the registry's releases until it is published.
    #[arg(skip)]
    pub is_pack: bool,
}

impl Versioning {
    fn baseline_for(&self, sources: &Sources, draft: &Draft) -> Result<VersionBaseline<Listed>> {
        let declared = match &self.version {
            Some(version) => Some(version.clone()),
            None => draft.skill.declared_version()?,
        };
        let listing = sources.releases.listing(&draft.name)?;
        let releases = listing.iter().flat_map(|listing| {
            let versions = listing.releases.iter().map(|release| &release.version);
            versions.zip((0..).map(|position| listing.at(position)))
        });
        let taken = listing
            .is_none()
            .then(|| sources.releases.ownerless_version(&draft.name));
        let after_reset = taken.flatten().map(|taken| Level::Major.apply(&taken));
        Ok(VersionBaseline::of(
            &Vec::from_iter(releases),
            declared.or(after_reset),
            self.bump,
        ))
    }

    /// The files of the releases that the drafts will be compared with, fetched together.
    pub(super) fn previous_files(
        &self,
        sources: &Sources,
        drafts: &[Packed],
    ) -> BTreeMap<PackageName, SkillFiles> {
        let needed = |packed: &Packed| {
            let VersionBaseline {
                same: None,
                previous: Some(previous),
                ..
            } = self.baseline_for(sources, &packed.draft).ok()?
            else {
                return None;
            };
            let locked = previous
                .locked()
                .ok()
                .filter(|locked| locked.tree != packed.tree.digest() && !previous.hints().yanked)?;
            Some((
                packed.draft.name.clone(),
                SkillId::from(&packed.draft.name),
                locked,
            ))
        };
        let needed: Vec<_> = drafts.iter().filter_map(needed).collect();
        let files = source::files_of(
            sources,
            &needed
                .iter()
                .map(|(_, id, locked)| (id, locked))
                .collect::<Vec<_>>(),
        );
        needed
            .into_iter()
            .map(|(name, ..)| name)
            .zip(files.unwrap_or_default())
            .collect()
    }

    /// Sets the version in `claims`, and returns whether the registry has this very release.
    pub(super) fn decide(
        &self,
        sources: &Sources,
        claims: &mut ReleaseClaims,
        draft: &Draft,
        fetched: &BTreeMap<PackageName, SkillFiles>,
    ) -> Result<bool> {
        let VersionBaseline {
            fixed,
            same,
            previous,
            passed_prerelease,
        } = self.baseline_for(sources, draft)?;
        claims.version = fixed.clone().unwrap_or(FIRST);
        let is_identical = |listed: &Listed| {
            listed
                .verified()
                .is_ok_and(|release| release.claims().is_same_content(claims))
        };
        let current = previous
            .clone()
            .filter(|previous| fixed.is_none() && !previous.hints().yanked);
        let prereleases =
            (passed_prerelease.iter().zip(&previous)).flat_map(|(declared, previous)| {
                let listing = &previous.listing;
                (0..listing.releases.len())
                    .map(|position| listing.at(position))
                    .filter(|listed| core(&listed.hints().version) == core(declared))
            });
        let mut candidates = same.clone().or(current).into_iter().chain(prereleases);
        if let Some(existing) = candidates.find(is_identical) {
            let existing = existing.verified()?.claims();
            claims.version = existing.version.clone();
            if !self.is_pack {
                claims.clone_from(existing);
            }
            return Ok(true);
        }
        if self.is_pack && fixed.is_some() {
            return Ok(false);
        }
        if same.is_some() {
            return Err(Reason::VersionExists.error(format!(
                    "`{}` {} is already published with other content, and a release never changes",
                    claims.name, claims.version
                ),
                "Publish with `--bump auto`, or raise the version with `skillpkg version auto PATH`.",
            ));
        }
        let Some(previous) = previous else {
            return Ok(false);
        };
        let last = &previous.hints().version;
        if let Some(declared) = passed_prerelease {
            return Err(Reason::VersionExists.error(format!(
                    "`{}` declares the prerelease {declared}, but {last} is already published",
                    claims.name
                ),
                "Declare the next version, a prerelease or a stable one, with `skillpkg version VERSION PATH`.",
            ));
        }
        let change = || change_since(sources, &previous, draft, fetched.get(&draft.name));
        if fixed.is_none() {
            claims.version = match self.bump.and_then(|bump| bump.0) {
                Some(level) => level.apply(last),
                None => next_after(last, change()?.level),
            };
        }
        if !self.allow_breaking
            && last.pre.is_empty()
            && Range::compatible_with(last).matches(&claims.version)
        {
            let change = change()?;
            if change.level == Level::Major {
                return Err(Reason::HiddenBreakingChange.error(format!(
                        "{} hides a major change since {last}: {}",
                        claims.version,
                        change.reasons.join("; ")
                    ),
                    format!(
                        "Use {}, which `skillpkg version major PATH` sets, or pass `--allow-breaking`.",
                        Level::Major.apply(last)
                    ),
                ));
            }
        }
        Ok(false)
    }
}

/// What `version auto` finds.
pub struct Proposal {
    pub version: Version,
    /// The highest release, and how the draft differs from it, if it does.
    pub since: Option<(Version, Option<InterfaceChange>)>,
}

/// The version that a draft's change calls for, or its own if that is already far enough ahead.
pub fn propose(sources: &Sources, draft: &Draft) -> Result<Proposal> {
    let auto = Versioning {
        bump: Some(Bump(None)),
        ..Versioning::default()
    };
    let VersionBaseline {
        fixed, previous, ..
    } = auto.baseline_for(sources, draft)?;
    let Some(previous) = previous else {
        return Ok(Proposal {
            version: fixed.unwrap_or(FIRST),
            since: None,
        });
    };
    let last = previous.hints().version.clone();
    if !previous.hints().yanked && previous.locked()?.tree == draft.files.tree()?.digest() {
        return Ok(Proposal {
            version: last.clone(),
            since: Some((last, None)),
        });
    }
    let change = change_since(sources, &previous, draft, None)?;
    let needed = next_after(&last, change.level);
    // A prerelease of the needed version is ahead enough.
    let version = fixed.filter(|fixed| core(fixed) >= needed);
    Ok(Proposal {
        version: version.unwrap_or(needed),
        since: Some((last, Some(change))),
    })
}

/// `fetched` is the files of `previous`, if the caller has them.
fn change_since(
    sources: &Sources,
    previous: &Listed,
    draft: &Draft,
    fetched: Option<&SkillFiles>,
) -> Result<InterfaceChange> {
    let old = match (fetched, nearest_available(previous)) {
        (Some(files), _) => files.clone(),
        (None, Some(listed)) => {
            source::files_of(sources, &[(&(&draft.name).into(), &listed.locked()?)])?.remove(0)
        }
        (None, None) => draft.files.clone(),
    };
    Ok(InterfaceChange::between(
        &Interface::of(&old)?,
        &Interface::of(&draft.files)?,
    ))
}

/// The nearest release that is not yanked: a yanked one's archive or signature may be gone.
fn nearest_available(previous: &Listed) -> Option<Listed> {
    let position = previous.listing.releases[..=previous.position]
        .iter()
        .rposition(|release| {
            !release.yanked
                && (release.version.pre.is_empty() || !previous.hints().version.pre.is_empty())
        })?;
    Some(previous.listing.at(position))
}
