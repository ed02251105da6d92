//! `skillpkg info`.

mod print;

use std::collections::BTreeMap;

use clap::Args;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;
use skillpkg_formats::capabilities::{Capabilities, TokenCost};
use skillpkg_formats::lock::LockedSource;
use skillpkg_formats::manifest::Source;
use skillpkg_formats::policy::Declared;
use skillpkg_formats::skill::Skill;
use skillpkg_formats::{Result, SkillId, Version, lint, wire};

use crate::context::Context;
use crate::install::Described;
use crate::license::{licensed_release, open_sources};
use crate::policy::Approvals;
use crate::source::subject::project_with;

use crate::source::registry::Listed;
use crate::source::{Browsed, Sources, browse, parse_spec};

#[derive(Args)]
pub struct Arguments {
    /// An installed skill's name, or anything that `install` takes
    spec: String,
    /// Only this skill of a repository
    #[arg(short, long = "skill", value_name = "NAME")]
    skills: Vec<String>,
    /// List every file, and describe each skill of a repository in full
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Info {
    #[serde(flatten)]
    identity: Described,
    description: String,
    /// Oldest first.
    versions: Vec<Published>,
    /// `None` if the skill names none and ships none.
    license: Option<String>,
    files: Vec<File>,
    dependencies: BTreeMap<SkillId, String>,
    /// `None` for a licensed release, whose files are not opened.
    tokens: Option<TokenCost>,
    #[serde(skip_serializing_if = "Option::is_none")]
    publisher: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    readme: Option<String>,
    declared: Declared,
    capabilities: Capabilities,
    /// How to run it, if it is a card.
    usage: Option<String>,
    approved: bool,
    install: String,
}

#[derive(Clone, Serialize)]
struct Published {
    version: Version,
    yanked: bool,
    deprecated: Option<String>,
    advisory: Option<String>,
}

#[derive(Serialize)]
struct File {
    path: String,
    size: u64,
    executable: bool,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let (ui, spec) = (context.ui, &arguments.spec);
    let mut project = project_with(context, spec)?;
    let link = parse_spec(spec).ok().and_then(|spec| spec.link);
    let sources = open_sources(context, &mut project, &Vec::from_iter(&link), &[])?;
    let approvals: Approvals = context.home.load()?;
    let skills = match licensed_release(&sources, &project, spec)? {
        Some(listed) => vec![Info::of_listing(&listed, &approvals)?],
        None => {
            let browsed = browse(&sources, &project, spec, &arguments.skills)?;
            // The skills of one spec share a source, and so its versions.
            let versions = browsed
                .first()
                .map(|first| versions(&sources, first))
                .transpose();
            let versions = versions.unwrap_or_else(|error| {
                ui.note(format!("other versions are not shown: {error}"));
                None
            });
            let describe =
                |browsed| Info::of(browsed, versions.clone().unwrap_or_default(), &approvals);
            browsed.par_iter().map(describe).collect::<Result<_>>()?
        }
    };
    print::skills(ui, &skills, arguments.all);
    ui.report(json!({ "skills": skills }));
    Ok(())
}

/// A package's releases, or a git repository's version tags.
fn versions(sources: &Sources, browsed: &Browsed) -> Result<Vec<Published>> {
    Ok(match &browsed.locked.source {
        LockedSource::Direct(Source::Git { url, .. }) => {
            let tags = sources.repository(url)?.versions()?;
            let mut versions = Vec::from_iter(tags.into_iter().map(|(_, version)| version));
            versions.dedup();
            let of_tag = |version| Published {
                version,
                yanked: false,
                deprecated: None,
                advisory: None,
            };
            versions.into_iter().map(of_tag).collect()
        }
        LockedSource::Direct(_) => Vec::new(),
        LockedSource::Registry | LockedSource::Local => {
            let listing = sources.index.listing(&browsed.id.package()?)?;
            listing
                .iter()
                .flat_map(|listing| &listing.releases)
                .map(Published::of)
                .collect()
        }
    })
}

impl Info {
    fn of(browsed: &Browsed, versions: Vec<Published>, approvals: &Approvals) -> Result<Self> {
        let (id, locked, files) = (&browsed.id, &browsed.locked, &browsed.files);
        let skill = Skill::load(files)?;
        let listed = files.files.iter().map(|file| {
            Ok(File {
                path: file.path.clone(),
                size: files.open(file)?.0,
                executable: file.executable,
            })
        });
        let mut identity = Described::of(id, locked);
        identity.version = identity.version.or(skill.declared_version().ok().flatten());
        let wanted = |source: &Source| match source {
            Source::Registry { range } => range.to_string(),
            other => other.to_string(),
        };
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
                .map(|(id, dependency)| (id.clone(), wanted(&dependency.source)))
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
