use std::time::Duration;

use serde_json::json;
use skillpkg_formats::manifest::{self, Source};
use skillpkg_formats::spec::{Spec, Target};
use skillpkg_formats::{Error, FolderName, Result, SkillId, TreeDigest, lock};

use super::Scope;
use crate::context::Context;
use crate::install::roots::{self, Places};
use crate::install::{self, Addition, Intent, Kind, Options};
use crate::license::follow_link;
use crate::project::Project;
use crate::source::{Sources, parse_spec};

const WATCH_INTERVAL: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct Arguments {
    /// NAME[@RANGE], owner/repo[/path], a git or web URL (each with #ref, @skill or @range), ./path or an archive
    #[arg(value_name = "SPEC")]
    specs: Vec<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    places: Places,
    /// Take this skill, by name or path, from a source that has several; '*' takes all
    #[arg(
        short,
        long = "skill",
        value_name = "NAME",
        value_delimiter = ',',
        requires = "specs"
    )]
    skills: Vec<String>,
    /// Install into a folder of this name
    #[arg(long = "as", value_name = "NAME", requires = "specs")]
    rename: Option<FolderName>,
    /// Only show the skills that the source has
    #[arg(short, long, requires = "specs")]
    list: bool,
    /// Also install the sibling skills that the chosen ones link to
    #[arg(long, requires = "specs")]
    with_linked: bool,
    /// A licence code, or the private key that a licence or archive was made for [env: SKILLPKG_LICENSE]
    #[arg(long, value_name = "CODE|KEY_FILE", alias = "identity")]
    license: Vec<String>,
    /// Install exactly what the lock says, and fail if it would change
    #[arg(long, alias = "frozen")]
    locked: bool,
    /// Put a working copy in front of your agents, changing no committed file
    #[arg(long, requires = "specs", conflicts_with_all = ["locked", "rename", "list"])]
    dev: bool,
    /// With --dev, install again whenever it changes
    #[arg(long, requires = "dev", conflicts_with = "dry_run")]
    watch: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let specs = arguments
        .specs
        .iter()
        .map(|spec| parse_spec(spec))
        .collect::<Result<Vec<_>>>()?;
    if arguments.list {
        return list(context, arguments, &specs);
    }
    if arguments.dev {
        return develop(context, arguments, &specs);
    }
    let mut project = Project::open_exclusively(context, arguments.scope.global)?;
    let mut sources = open_sources(context, &mut project, arguments, &specs)?;
    if specs.is_empty() && !project.has_manifest && sources.reach.choices.dev.is_empty() {
        return Err(Error::new(
            "no_manifest",
            format!(
                "there is no `{}` here, so there is nothing to restore",
                manifest::FILE
            ),
            "Add a skill with `skillpkg install NAME` or `skillpkg install owner/repo`, or take over another tool's with `skillpkg migrate`.",
        ));
    }
    if arguments.locked && project.lock.is_none() {
        return Err(Error::new(
            "lock_out_of_date",
            format!("`--locked` needs a `{}`", lock::FILE),
            "Run `skillpkg install` once, and commit the lock.",
        ));
    }
    // A name that is typed again comes from the registry that it maps to now.
    sources.index.local.retain(|local| {
        !specs
            .iter()
            .any(|spec| matches!(&spec.target, Target::Registry { name, .. } if name == local))
    });
    if !specs.is_empty() || !arguments.places.is_empty() {
        roots::record(
            context,
            &mut project,
            Some(&sources.reach),
            &arguments.places,
        )?;
    }
    let addition = Addition {
        specs: &specs,
        skills: &arguments.skills,
        rename: arguments.rename.as_ref(),
        with_linked: arguments.with_linked,
        replaces: arguments.options.force,
    };
    let (named, skipped) = install::add(&sources, &mut project, &addition)?;
    let (kind, unlocked) = match (arguments.locked, specs.is_empty()) {
        (true, _) => (Kind::Locked, Default::default()),
        (false, true) => (Kind::Restore, named),
        (false, false) => (Kind::Change, named),
    };
    let intent = Intent {
        options: arguments.options.clone(),
        kind,
        unlocked,
        has_places: !arguments.places.is_empty(),
        ..Intent::default()
    };
    let outcome = install::synchronize(&sources, &mut project, intent);
    let skipped = skipped.into_iter().map(|error| error.about("skipped"));
    Error::combine(outcome.err().into_iter().chain(skipped)).map_or(Ok(()), Err)
}

/// With the licences that were typed, and the registries that install links name.
fn open_sources<'a>(
    context: &'a Context,
    project: &mut Project,
    arguments: &Arguments,
    specs: &[Spec],
) -> Result<Sources<'a>> {
    let links = || specs.iter().filter_map(|spec| spec.link.as_ref());
    let open = |project: &Project| {
        let mut sources = Sources::new(context, project)?;
        sources.index.wallet.typed = links()
            .map(|link| &link.code)
            .chain(&arguments.license)
            .cloned()
            .collect();
        links().for_each(|link| sources.index.pins.expect(link.name.namespace(), link.chain));
        Ok(sources)
    };
    let mut followed = None;
    for link in links() {
        followed = Some(follow_link(project, link, open)?);
    }
    followed.map_or_else(|| open(project), Ok)
}

fn list(context: &Context, arguments: &Arguments, specs: &[Spec]) -> Result<()> {
    let sources = Sources::new(context, &Project::open(context, arguments.scope.global)?)?;
    let (mut rows, mut skills) = (
        vec![["SKILL", "PATH", "DESCRIPTION"].map(str::to_owned).to_vec()],
        Vec::new(),
    );
    let mut add = |id: &SkillId, path: &str, description: &str, only_by_name: bool| {
        let note = if only_by_name { "(only by name) " } else { "" };
        rows.push(vec![
            id.to_string(),
            path.to_owned(),
            format!("{note}{}", console::truncate_str(description, 80, "…")),
        ]);
        skills.push(json!({ "name": id, "path": path, "description": description, "onlyByName": only_by_name }));
    };
    for spec in specs {
        if let Target::Registry { name, range } = &spec.target {
            let listed = crate::resolve::best_release(&sources.index, name, range.as_ref())?;
            add(
                &name.into(),
                "",
                &listed.verified()?.claims().description,
                false,
            );
            continue;
        }
        let offers = sources.offers(&spec.target)?;
        if offers.skills.is_empty() {
            return Err(offers.none());
        }
        offers.skills.iter().for_each(|offer| {
            add(
                &offer.id,
                &offer.path,
                &offer.description,
                offer.only_by_name,
            )
        });
        offers
            .broken
            .iter()
            .filter(|(_, counts, _)| *counts)
            .for_each(|(.., error)| context.ui.warn(error));
    }
    context.ui.table(&rows);
    context.ui.report(json!({ "skills": skills }));
    Ok(())
}

/// `--dev`: the working copies are noted in the user's home, so that no project file changes.
fn develop(context: &Context, arguments: &Arguments, specs: &[Spec]) -> Result<()> {
    if specs
        .iter()
        .any(|spec| !matches!(spec.target, Target::Path(_)))
    {
        return Err(Error::usage(
            "`--dev` takes a folder",
            "Write it as a path, such as `./my-skill`.",
        ));
    }
    let mut installed = None;
    loop {
        let outcome = develop_once(context, arguments, specs, &mut installed);
        match outcome {
            Ok(true) if arguments.watch => context
                .ui
                .status("Watching for changes; press Ctrl-C to stop"),
            // A half-saved file is normal while an author works, and is reported once.
            Err(error) if arguments.watch && installed.is_some() => {
                if installed.replace(Err(error.clone())) != Some(Err(error.clone())) {
                    context.ui.warn(error);
                }
            }
            _ if arguments.watch && outcome.is_ok() => {}
            _ => return outcome.map(drop),
        }
        std::thread::sleep(WATCH_INTERVAL);
    }
}

/// Installs the working copies unless they are as in `installed`, and returns whether it did.
fn develop_once(
    context: &Context,
    arguments: &Arguments,
    specs: &[Spec],
    installed: &mut Option<Result<Vec<TreeDigest>>>,
) -> Result<bool> {
    let mut project = Project::open_exclusively(context, arguments.scope.global)?;
    let mut sources = Sources::new(context, &project)?;
    let names = if arguments.skills.is_empty() {
        &["*".to_owned()]
    } else {
        &arguments.skills[..]
    };
    let (mut copies, mut trees) = (Vec::new(), Vec::new());
    for spec in specs {
        let (offers, skipped) = sources.offers(&spec.target)?.select(names)?;
        Error::combine(skipped).map_or(Ok(()), Err)?;
        for offer in offers {
            let Source::Path { path, .. } = &offer.source else {
                unreachable!("only paths are taken")
            };
            let id = project
                .find(offer.id.as_str())
                .map_or(offer.id.clone(), |(locked, _)| locked.clone());
            trees.push(
                sources
                    .obtain_all(&[(&id, &offer.source, None)])
                    .remove(0)?
                    .locked
                    .tree,
            );
            copies.push((id, roots::real_path(&project.root.join(path))));
        }
    }
    if installed.as_ref() == Some(&Ok(trees.clone())) {
        return Ok(false);
    }
    sources.reach.choices.dev.extend(copies.clone());
    if !arguments.places.is_empty() {
        roots::record(
            context,
            &mut project,
            Some(&sources.reach),
            &arguments.places,
        )?;
    }
    project.is_read_only = true;
    let intent = Intent {
        options: arguments.options.clone(),
        has_places: !arguments.places.is_empty(),
        ..Intent::default()
    };
    install::synchronize(&sources, &mut project, intent)?;
    if !arguments.options.dry_run {
        sources.reach.update(|choices| choices.dev.extend(copies))?;
    }
    *installed = Some(Ok(trees));
    Ok(true)
}
