//! Decides a release's version, and whether it is a new release at all.

use std::collections::BTreeMap;

use skillpkg_formats::package::SkillFiles;
use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::tools::bump::{Interface, InterfaceChange, Level};
use skillpkg_formats::{PackageName, Range, Reason, Result, Version, version};

use super::baseline::{Bump, VersionBaseline, core, next_after};
use super::{Draft, Packed, files_of};
use crate::source::{Listed, Listing, Sources};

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
        let all = Vec::from_iter(listing.iter().flat_map(Listing::all));
        let releases = Vec::from_iter(all.iter().map(|it| (&it.hints().version, it.clone())));
        let after_reset = || {
            let taken = sources.releases.ownerless_version(&draft.name)?;
            listing.is_none().then(|| Level::Major.apply(&taken))
        };
        let declared = declared.or_else(after_reset);
        Ok(VersionBaseline::of(&releases, declared, self.bump))
    }

    /// The files of the releases that the drafts will be compared with, fetched together.
    pub(super) fn previous_files(
        &self,
        sources: &Sources,
        drafts: &[Packed],
    ) -> BTreeMap<PackageName, SkillFiles> {
        let needed = |packed: &Packed| {
            let baseline = self.baseline_for(sources, &packed.draft).ok()?;
            let previous = baseline.previous.filter(|_| baseline.same.is_none())?;
            let differs = previous.verified().ok()?.claims().tree != packed.tree.digest();
            (differs && !previous.hints().yanked).then_some(previous)
        };
        let needed = Vec::from_iter(drafts.iter().filter_map(needed));
        let files = files_of(sources, &needed).unwrap_or_default();
        let names = needed.iter().map(|listed| listed.listing.name.clone());
        names.zip(files).collect()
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
            let verified = listed.verified();
            verified.is_ok_and(|release| release.claims().is_same_content(claims))
        };
        let is_current = |previous: &Listed| fixed.is_none() && !previous.hints().yanked;
        let current = previous.clone().filter(is_current);
        let passed = passed_prerelease.iter().zip(&previous);
        let prereleases = passed.flat_map(|(declared, previous)| {
            let all = previous.listing.all();
            all.filter(|listed| core(&listed.hints().version) == core(declared))
        });
        let candidates = same.clone().or(current).into_iter();
        if let Some(existing) = candidates.chain(prereleases).find(is_identical) {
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
        let name = &draft.name;
        if same.is_some() {
            let version = &claims.version;
            return Err(Reason::VersionExists.error(
                format!("`{name}` {version} is already published with other content, and a release never changes"),
                "Publish with `--bump auto`, or raise the version with `skillpkg version auto PATH`.",
            ));
        }
        let Some(previous) = &previous else {
            return Ok(false);
        };
        let last = &previous.hints().version;
        if let Some(declared) = passed_prerelease {
            return Err(Reason::VersionExists.error(
                format!("`{name}` declares the prerelease {declared}, but {last} is already published"),
                "Declare the next version, a prerelease or a stable one, with `skillpkg version VERSION PATH`.",
            ));
        }
        let change = || change_since(sources, previous, draft, fetched.get(&draft.name));
        if fixed.is_none() {
            claims.version = match self.bump.and_then(|bump| bump.0) {
                Some(level) => level.apply(last),
                None => next_after(last, change()?.level),
            };
        }
        let version = &claims.version;
        if !self.allow_breaking
            && last.pre.is_empty()
            && Range::compatible_with(last).matches(version)
            && let change = change()?
            && change.level == Level::Major
        {
            let (reasons, major) = (change.reasons.join("; "), Level::Major.apply(last));
            return Err(Reason::HiddenBreakingChange.error(
                format!("{version} hides a major change since {last}: {reasons}"),
                format!("Use {major}, which `skillpkg version major PATH` sets, or pass `--allow-breaking`."),
            ));
        }
        Ok(false)
    }
}

/// What `version auto` finds.
pub struct Proposal {
    pub version: Version,
    /// The highest release.
    pub since: Option<Version>,
    /// How the draft differs from it, if it does.
    pub change: Option<InterfaceChange>,
}

impl Proposal {
    /// A version that was compared with no release.
    pub fn of(version: Version) -> Self {
        Self {
            version,
            since: None,
            change: None,
        }
    }
}

/// The version that a draft's change calls for, or its own if that is already far enough ahead.
pub fn propose(sources: &Sources, draft: &Draft) -> Result<Proposal> {
    let auto = Versioning {
        bump: Some(Bump(None)),
        ..Versioning::default()
    };
    let baseline = auto.baseline_for(sources, draft)?;
    let Some(previous) = baseline.previous else {
        return Ok(Proposal::of(baseline.fixed.unwrap_or(FIRST)));
    };
    let last = &previous.hints().version;
    let mut proposal = Proposal::of(last.clone());
    proposal.since = Some(last.clone());
    if previous.hints().yanked || previous.locked()?.tree != draft.files.tree()?.digest() {
        let change = change_since(sources, &previous, draft, None)?;
        let needed = next_after(last, change.level);
        // A prerelease of the needed version is ahead enough.
        let ahead = baseline.fixed.filter(|fixed| core(fixed) >= needed);
        (proposal.version, proposal.change) = (ahead.unwrap_or(needed), Some(change));
    }
    Ok(proposal)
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
        (None, Some(listed)) => files_of(sources, &[listed])?.remove(0),
        (None, None) => draft.files.clone(),
    };
    let (old, new) = (Interface::of(&old)?, Interface::of(&draft.files)?);
    Ok(InterfaceChange::between(&old, &new))
}

/// The nearest release that is not yanked: a yanked one's archive or signature may be gone.
fn nearest_available(previous: &Listed) -> Option<Listed> {
    let is_stable = |listed: &Listed| listed.hints().version.pre.is_empty();
    let mut earlier = previous.listing.all().take(previous.position + 1);
    earlier.rfind(|listed| !listed.hints().yanked && (is_stable(listed) || !is_stable(previous)))
}
