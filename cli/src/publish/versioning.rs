//! Decides a release's version, and whether it is a new release at all.

use std::collections::BTreeMap;
use std::str::FromStr;

use skillpkg_formats::bump::{Change, Interface, Level};
use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::statement::ReleaseClaims;
use skillpkg_formats::{Error, PackageName, Range, Result, SkillId, Version, version};

use super::{Draft, Packed};
use crate::source::Sources;
use crate::source::registry::Listed;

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

/// `None` is `auto`: the level that the change calls for.
#[derive(Clone, Copy)]
pub struct Bump(Option<Level>);

impl FromStr for Bump {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let level = (!text.eq_ignore_ascii_case("auto")).then(|| text.parse());
        let explain = |error: Error| error.suggest("Use `auto`, `patch`, `minor` or `major`.");
        level.transpose().map(Self).map_err(explain)
    }
}

/// The version that a draft asks for, if it is to be taken as it is, and the release before it.
struct Footing {
    fixed: Option<Version>,
    same: Option<Listed>,
    previous: Option<Listed>,
    /// The draft declares a prerelease of a version that is already stable.
    passed_prerelease: Option<Version>,
}

impl Versioning {
    fn footing(&self, sources: &Sources, draft: &Draft) -> Result<Footing> {
        let declared = self.version.clone().map_or_else(
            || draft.skill.declared_version(),
            |version| Ok(Some(version)),
        )?;
        let Some(listing) = sources.index.listing(&draft.name)? else {
            let after_reset = sources
                .index
                .ownerless_version(&draft.name)
                .map(|taken| Level::Major.apply(&taken));
            return Ok(Footing {
                fixed: declared.or(after_reset),
                same: None,
                previous: None,
                passed_prerelease: None,
            });
        };
        let versions = || listing.releases.iter().map(|release| &release.version);
        // A stable release follows the stable ones, whatever prereleases lie ahead of them.
        let has_stable = versions().any(|version| version.pre.is_empty());
        let is_stable = has_stable
            && declared
                .as_ref()
                .is_none_or(|declared| declared.pre.is_empty());
        let is_in_line = |version: &Version| match &declared {
            _ if is_stable => version.pre.is_empty(),
            // Nor does a prerelease follow those of a later version.
            Some(declared) if !declared.pre.is_empty() => {
                version.pre.is_empty() || core(version) <= core(declared)
            }
            _ => true,
        };
        // Under `--bump`, a declared version counts only while it is ahead of every release in its line.
        let fixed = declared.clone().filter(|declared| {
            self.bump.is_none()
                || versions().all(|version| !is_in_line(version) || version < declared)
        });
        let at = |position| Listed {
            listing: listing.clone(),
            position,
        };
        let precedence =
            |version: &Version| fixed.as_ref().map(|fixed| version.cmp_precedence(fixed));
        let passed_prerelease = declared.clone().filter(|declared| {
            let passes = |version: &Version| version.pre.is_empty() && version > declared;
            let is_auto = matches!(self.bump, Some(Bump(None)));
            is_auto && !declared.pre.is_empty() && versions().any(passes)
        });
        Ok(Footing {
            passed_prerelease,
            same: versions()
                .position(|version| precedence(version).is_some_and(|order| order.is_eq()))
                .map(at),
            previous: versions()
                .rposition(|version| {
                    is_in_line(version) && precedence(version).is_none_or(|order| order.is_lt())
                })
                .map(at),
            fixed,
        })
    }

    /// The files of the releases that the drafts will be compared with, fetched together.
    pub(super) fn previous_files(
        &self,
        sources: &Sources,
        drafts: &[Packed],
    ) -> BTreeMap<PackageName, SkillFiles> {
        let needed = |packed: &Packed| {
            let Footing {
                same: None,
                previous: Some(previous),
                ..
            } = self.footing(sources, &packed.draft).ok()?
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
        let files = sources.files_of(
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
        let Footing {
            fixed,
            same,
            previous,
            passed_prerelease,
        } = self.footing(sources, draft)?;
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
                    .map(|position| Listed {
                        listing: listing.clone(),
                        position,
                    })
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
            return Err(Error::new(
                "version_exists",
                format!(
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
            return Err(Error::new(
                "version_exists",
                format!(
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
                return Err(Error::new(
                    "hidden_breaking_change",
                    format!(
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

fn core(version: &Version) -> Version {
    Version::new(version.major, version.minor, version.patch)
}

/// The version that a change calls for. Only an author's own word makes a prerelease stable.
fn next_after(last: &Version, level: Level) -> Version {
    if last.pre.is_empty() {
        return level.apply(last);
    }
    let (label, number) = last.pre.rsplit_once('.').unwrap_or(("", &last.pre));
    let pre = match number
        .parse::<u64>()
        .ok()
        .and_then(|number| number.checked_add(1))
    {
        Some(next) => format!("{label}.{next}"),
        None => format!("{}.1", last.pre),
    };
    Version {
        pre: pre
            .trim_start_matches('.')
            .parse()
            .expect("it extends a prerelease"),
        ..core(last)
    }
}

/// What `version auto` finds.
pub struct Proposal {
    pub version: Version,
    /// The highest release, and how the draft differs from it, if it does.
    pub since: Option<(Version, Option<Change>)>,
}

/// The version that a draft's change calls for, or its own if that is already far enough ahead.
pub fn propose(sources: &Sources, draft: &Draft) -> Result<Proposal> {
    let auto = Versioning {
        bump: Some(Bump(None)),
        ..Versioning::default()
    };
    let Footing {
        fixed, previous, ..
    } = auto.footing(sources, draft)?;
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
) -> Result<Change> {
    let old = match (fetched, baseline(previous)) {
        (Some(files), _) => files.clone(),
        (None, Some(listed)) => {
            sources
                .browse_locked(&(&draft.name).into(), listed.locked()?)?
                .files
        }
        (None, None) => draft.files.clone(),
    };
    Ok(Change::between(
        &Interface::of(&old)?,
        &Interface::of(&draft.files)?,
    ))
}

/// The nearest release that is not yanked: a yanked one's archive or signature may be gone.
fn baseline(previous: &Listed) -> Option<Listed> {
    let position = previous.listing.releases[..=previous.position]
        .iter()
        .rposition(|release| {
            !release.yanked
                && (release.version.pre.is_empty() || !previous.hints().version.pre.is_empty())
        })?;
    Some(Listed {
        listing: previous.listing.clone(),
        position,
    })
}
