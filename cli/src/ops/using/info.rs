//! `info`.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;
use skillpkg_formats::package::capabilities::TokenCost;
use skillpkg_formats::package::{Capabilities, Skill};
use skillpkg_formats::project::policy::Declared;
use skillpkg_formats::protocol::wire;
use skillpkg_formats::tools::lint;
use skillpkg_formats::{Result, SkillId, Version};

use crate::base::Context;
use crate::install::Described;
use crate::ops::link::open_sources;
use crate::project::Project;
use crate::source::{Browsed, Listed, Sources, browse, licensed_release, parse_spec};
use crate::trust::Approvals;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Info {
    #[serde(flatten)]
    pub identity: Described,
    pub description: String,
    /// Oldest first.
    pub versions: Vec<Published>,
    /// `None` if the skill names none and ships none.
    pub license: Option<String>,
    pub files: Vec<ListedFile>,
    pub dependencies: BTreeMap<SkillId, String>,
    /// `None` for a licensed release, whose files are not opened.
    pub tokens: Option<TokenCost>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publisher: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readme: Option<String>,
    pub declared: Declared,
    pub capabilities: Capabilities,
    /// How to run it, if it is a card.
    pub usage: Option<String>,
    pub approved: bool,
    pub install: String,
}

#[derive(Clone, Serialize)]
pub struct Published {
    pub version: Version,
    pub yanked: bool,
    pub deprecated: Option<String>,
    pub advisory: Option<String>,
}

#[derive(Serialize)]
pub struct ListedFile {
    pub path: String,
    pub size: u64,
    pub executable: bool,
}

/// `names` narrows a repository to some of its skills.
pub fn info(context: &Context, spec: &str, names: &[String]) -> Result<Vec<Info>> {
    let mut project = Project::with_installed(context, spec)?;
    let link = parse_spec(spec).ok().filter(|spec| spec.link.is_some());
    let sources = open_sources(&mut project, link.as_slice(), &[])?;
    let approvals: Approvals = context.home.load()?;
    Ok(match licensed_release(&sources, &project, spec)? {
        Some(listed) => vec![Info::of_listing(&listed, &approvals)?],
        None => {
            let browsed = browse(&sources, &project, spec, names)?;
            // The skills of one spec share a source, and so its versions.
            let versions = browsed
                .first()
                .map(|first| versions(&sources, first))
                .transpose();
            let versions = versions.unwrap_or_else(|error| {
                context
                    .ui
                    .note(format!("other versions are not shown: {error}"));
                None
            });
            let describe =
                |browsed| Info::of(browsed, versions.clone().unwrap_or_default(), &approvals);
            browsed.par_iter().map(describe).collect::<Result<_>>()?
        }
    })
}

/// A package's releases, or a git repository's version tags.
fn versions(sources: &Sources, browsed: &Browsed) -> Result<Vec<Published>> {
    let Some(source) = browsed.locked.source() else {
        let listing = sources.releases.listing(&browsed.id.package()?)?;
        let releases = listing.iter().flat_map(|listing| &listing.releases);
        return Ok(releases.map(Published::of).collect());
    };
    let tags = sources.trees.versions(source)?;
    let mut versions = Vec::from_iter(tags.into_iter().map(|(_, version)| version));
    versions.dedup();
    let of_tag = |version| Published {
        version,
        yanked: false,
        deprecated: None,
        advisory: None,
    };
    Ok(versions.into_iter().map(of_tag).collect())
}

impl Info {
    fn of(browsed: &Browsed, versions: Vec<Published>, approvals: &Approvals) -> Result<Self> {
        let (id, locked, files) = (&browsed.id, &browsed.locked, &browsed.files);
        let skill = Skill::load(files)?;
        let listed = files.files.iter().map(|file| {
            Ok(ListedFile {
                path: file.path.clone(),
                size: files.open(file)?.0,
                executable: file.executable,
            })
        });
        let mut identity = Described::of(id, locked);
        identity.version = identity.version.or(skill.declared_version().ok().flatten());
        Ok(Self {
            identity,
            description: skill.description.clone(),
            versions,
            license: skill
                .license()
                .or_else(|| Some(format!("see {}", lint::license_file(files)?))),
            files: listed.collect::<Result<_>>()?,
            dependencies: locked
                .dependencies
                .iter()
                .map(|(id, dependency)| (id.clone(), dependency.source.to_string()))
                .collect(),
            tokens: Some(TokenCost::of(&skill, files)),
            publisher: None,
            readme: None,
            declared: Declared::by(&skill),
            capabilities: Capabilities::of_loaded(&skill, files)?,
            usage: skill.card.as_ref().map(|(_, card)| card.usage(id.as_str())),
            approved: approvals.covers(locked.tree),
            install: format!("skillpkg install {}", browsed.spec),
        })
    }

    /// All that a licensed release's publisher has left readable.
    fn of_listing(listed: &Listed, approvals: &Approvals) -> Result<Self> {
        let claims = listed.verified()?.claims();
        let (id, listing) = (
            SkillId::from(&claims.name),
            claims.licensed.clone().unwrap_or_default(),
        );
        let dependencies = claims.dependencies.iter();
        Ok(Self {
            identity: Described::of(&id, &listed.locked()?),
            description: claims.description.clone(),
            versions: listed.listing.releases.iter().map(Published::of).collect(),
            license: Some(format!(
                "needed, from {}",
                listing.publisher.as_deref().unwrap_or("its publisher")
            )),
            files: Vec::new(),
            dependencies: dependencies
                .map(|(name, signed)| (name.into(), signed.range.to_string()))
                .collect(),
            tokens: None,
            publisher: listing.publisher,
            readme: listing.readme,
            declared: Declared::of(
                claims.permissions.side_effects.as_deref(),
                &claims.permissions.hosts,
            ),
            capabilities: listing.capabilities,
            usage: None,
            approved: approvals.covers(claims.tree),
            install: format!("skillpkg install {id}@{} --license CODE", claims.version),
        })
    }
}

impl Published {
    fn of(release: &wire::Release) -> Self {
        Self {
            version: release.version.clone(),
            yanked: release.yanked,
            deprecated: release.deprecated.clone(),
            advisory: release.advisory.clone(),
        }
    }
}
