//! `skillpkg info`.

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
use crate::license::licensed_release;
use crate::policy::Approvals;
use crate::policy::subject::project_with;
use crate::source::git::Repository;
use crate::source::registry::Listed;
use crate::source::{Browsed, Sources, browse};
use crate::ui::{Tone, Ui, words};

const FILES_SHOWN: usize = 20;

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
    /// `None` means that all rights are reserved.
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
    let project = project_with(context, &arguments.spec)?;
    let sources = Sources::new(context, &project)?;
    let approvals: Approvals = context.home.load()?;
    if let Some(listed) = licensed_release(&sources, &project, &arguments.spec)? {
        let info = Info::of_listing(&listed, &approvals)?;
        info.print(context.ui, 0);
        context.ui.report(json!({ "skills": [info] }));
        return Ok(());
    }
    let browsed = browse(&sources, &project, &arguments.spec, &arguments.skills)?;
    // The skills of one spec share a source, and so its versions.
    let versions = browsed
        .first()
        .map_or(Ok(Vec::new()), |first| versions(&sources, first))
        .unwrap_or_else(|error| {
            context
                .ui
                .note(format!("other versions are not shown: {error}"));
            Vec::new()
        });
    let described = browsed
        .par_iter()
        .map(|browsed| Info::of(browsed, versions.clone(), &approvals));
    let skills = described.collect::<Result<Vec<_>>>()?;
    if skills.len() == 1 || arguments.all {
        for (index, info) in skills.iter().enumerate() {
            if index > 0 {
                context.ui.result("");
            }
            info.print(
                context.ui,
                if arguments.all {
                    usize::MAX
                } else {
                    FILES_SHOWN
                },
            );
        }
    } else {
        print_table(context.ui, &skills);
        context
            .ui
            .note("add `-s NAME` for one skill in full, or `--all` for each");
    }
    context.ui.report(json!({ "skills": skills }));
    Ok(())
}

/// A package's releases, or a git repository's version tags.
fn versions(sources: &Sources, browsed: &Browsed) -> Result<Vec<Published>> {
    Ok(match &browsed.locked.source {
        LockedSource::Direct(Source::Git { url, .. }) => {
            sources.index.gate.check_source(url.as_str())?;
            let tags = Repository::new(sources.context, url).versions(sources.context)?;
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
    fn of(
        Browsed {
            id,
            locked,
            files,
            spec,
            ..
        }: &Browsed,
        versions: Vec<Published>,
        approvals: &Approvals,
    ) -> Result<Self> {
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
            install: format!("skillpkg install {spec}"),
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

    fn version(&self) -> String {
        self.identity
            .version
            .as_ref()
            .map_or(String::new(), Version::to_string)
    }

    fn print(&self, ui: &Ui, most_files: usize) {
        // One line each, so that a skill's text cannot pose as another field.
        let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let field = |label: &str, lines: &[String]| {
            for (index, line) in lines.iter().enumerate() {
                let label = format!("{:<14}", if index == 0 { label } else { "" });
                ui.result_in(&[(Tone::Dim, &label), (Tone::Plain, &one_line(line))]);
            }
        };
        let or = |text: String, otherwise: &str| {
            if text.is_empty() {
                otherwise.to_owned()
            } else {
                text
            }
        };
        let Described {
            name,
            source,
            commit,
            tree,
            signer,
            ..
        } = &self.identity;
        ui.result_in(&[(
            Tone::Strong,
            &format!("{name} {}", self.version()).trim_end(),
        )]);
        ui.result(format!("{}\n", one_line(&self.description)));

        field(
            "source",
            &[commit.iter().fold(source.clone(), |source, commit| {
                format!("{source}, commit {commit}")
            })],
        );
        let versions = words::list(self.versions.iter().rev().map(Published::label), 20);
        field(
            "versions",
            &Vec::from_iter((!versions.is_empty()).then_some(versions)),
        );
        if let Some(this) = self
            .versions
            .iter()
            .find(|other| Some(&other.version) == self.identity.version.as_ref())
        {
            field("deprecated", this.deprecated.as_slice());
            field("advisory", this.advisory.as_slice());
        }
        field(
            "signer",
            &[or(signer.clone().unwrap_or_default(), "none (unsigned)")],
        );
        field(
            "tree",
            &[format!(
                "{tree}{}",
                if self.approved {
                    " (you approved it)"
                } else {
                    ""
                }
            )],
        );
        field(
            "license",
            &[or(
                self.license.clone().unwrap_or_default(),
                "none (all rights reserved)",
            )],
        );
        let dependencies = self
            .dependencies
            .iter()
            .map(|(id, wanted)| format!("{id} {wanted}"));
        field(
            "dependencies",
            &[or(words::list(dependencies, usize::MAX), "none")],
        );
        let tokens = self.tokens.as_ref().map(
            |TokenCost {
                 always,
                 on_use,
                 on_demand,
             }| {
                format!("about {always} always, {on_use} on use, {on_demand} more on demand")
            },
        );
        field("tokens", tokens.as_slice());
        field(
            "side effects",
            &[or(
                words::list(&self.declared.side_effects, usize::MAX),
                "none",
            )],
        );
        let hosts = words::list(&self.declared.hosts, usize::MAX);
        field(
            "asks to reach",
            &Vec::from_iter((!hosts.is_empty()).then_some(hosts)),
        );
        match self.capabilities.is_empty() {
            true => field(
                "can do",
                &["only what its instructions lead the agent to do".to_owned()],
            ),
            false => field("can do", &self.capabilities.lines()),
        }
        let total = self.files.iter().map(|file| file.size).sum();
        let mut files = vec![format!(
            "{}, {}",
            words::count(self.files.len(), "file"),
            words::size(total)
        )];
        files.extend(self.files.iter().take(most_files).map(
            |File {
                 path,
                 size,
                 executable,
             }| {
                format!(
                    "{path} ({}{})",
                    words::size(*size),
                    if *executable { ", executable" } else { "" }
                )
            },
        ));
        files
            .extend((self.files.len() > most_files).then(|| "… `--all` lists the rest".to_owned()));
        if self.files.is_empty() {
            files = vec!["encrypted; what it can do is as its publisher signed it".to_owned()];
        }
        field("files", &files);
        field("install", std::slice::from_ref(&self.install));
        field("run", self.usage.as_slice());
        let readme = self.readme.iter().flat_map(|text| text.lines());
        field("readme", &Vec::from_iter(readme.map(str::to_owned)));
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

    fn label(&self) -> String {
        let marks = [
            (self.yanked, " (yanked)"),
            (self.deprecated.is_some(), " (deprecated)"),
            (self.advisory.is_some(), " (advisory)"),
        ];
        marks
            .iter()
            .filter(|(applies, _)| *applies)
            .fold(self.version.to_string(), |label, (_, mark)| label + mark)
    }
}

fn print_table(ui: &Ui, skills: &[Info]) {
    let row = |info: &Info| {
        vec![
            info.identity.name.to_string(),
            info.version(),
            info.license
                .as_deref()
                .unwrap_or("none")
                .chars()
                .take(20)
                .collect(),
            info.files.len().to_string(),
            info.tokens
                .as_ref()
                .map_or(String::new(), |tokens| tokens.on_use.to_string()),
            words::list(
                info.capabilities.kinds().map(|kind| kind.label()),
                usize::MAX,
            ),
        ]
    };
    let heading = ["Skill", "Version", "License", "Files", "Tokens", "Can do"]
        .map(str::to_owned)
        .to_vec();
    ui.table(&Vec::from_iter(
        [heading].into_iter().chain(skills.iter().map(row)),
    ));
}
