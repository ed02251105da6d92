//! `skillpkg publish`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::json;
use skillpkg_formats::wire::Access;
use skillpkg_formats::{Error, Result};
use skillpkg_keys::SigningKey;

use super::report::{self, Status};
use crate::context::{Context, is_ci};
use crate::executor::cases;
use crate::license::Books;
use crate::project::Project;
use crate::publish::{self, Draft, Licensing, Naming, Release, Uploader, Versioning};
use crate::source::Sources;
use crate::trust::signing_key;
use crate::ui::words;

#[derive(clap::Args)]
pub struct Arguments {
    /// Skills, cards, or folders that hold many
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show the files, digests and signer, and upload nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    versioning: Versioning,
    #[command(flatten)]
    licensing: Licensing,
    /// Run each card's test cases first, and publish nothing if one fails
    #[arg(long)]
    test: bool,
    /// Who may read the package [default: as before, or as the registry is set up]
    #[arg(long, value_parser = access())]
    access: Option<Access>,
}

fn access() -> impl TypedValueParser<Value = Access> {
    PossibleValuesParser::new(["public", "private"]).map(|text| match &*text {
        "public" => Access::Public,
        _ => Access::Private,
    })
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let (ui, started) = (context.ui, Instant::now());
    let sources = Sources::for_publishing(context, &Project::open(context, false)?)?;
    let (drafts, mut failures) = publish::collect(context, &arguments.paths, &arguments.naming)?;
    if arguments.test {
        test(context, &drafts)?;
    }
    let (key, is_throwaway) = key(&sources, &drafts, arguments.dry_run)?;
    let (releases, refused) = publish::prepare(
        &sources,
        drafts,
        &key,
        &arguments.versioning,
        &arguments.licensing,
    )?;
    let fingerprint = key.public().fingerprint();
    failures.extend(refused.into_iter().map(|mut error| {
        if is_throwaway {
            // It would send the user looking for a key that does not exist.
            error.message = error
                .message
                .replace(&fingerprint, "that a publish would create");
        }
        error
    }));

    let mut published = Vec::new();
    if !arguments.dry_run {
        let uploader = Uploader {
            books: Books {
                sources: &sources,
                key: &key,
            },
            licensing: &arguments.licensing,
            access: arguments.access,
        };
        failures.extend(uploader.upload(&releases, &mut published).err());
        sources.commit()?;
    }
    let signer = (!is_throwaway).then_some(&*fingerprint);
    let names = BTreeSet::from_iter(published.iter().map(|release| &release.claims.name));
    let reports = releases.iter().filter_map(|release| {
        let status = match (release.is_unchanged, arguments.dry_run) {
            (true, _) => Status::Unchanged,
            (false, true) => Status::Planned,
            (false, false) if names.contains(&release.claims.name) => Status::Published,
            (false, false) => return None,
        };
        let place = ("registry", release.registry(&sources).key().to_owned());
        Some(report::show(ui, release, status, signer, &[place]))
    });
    ui.report(json!({ "dryRun": arguments.dry_run, "packages": Vec::from_iter(reports) }));
    if arguments.dry_run {
        ui.status("Dry run: nothing was uploaded");
    }
    summarize(&sources, &published, started);
    Error::combine(failures).map_or(Ok(()), Err)
}

/// A line for each registry that took releases.
fn summarize(sources: &Sources, published: &[&Release], started: Instant) {
    let (ui, time) = (sources.context.ui, words::elapsed(started));
    let mut registries = Vec::from_iter(published.iter().map(|release| release.registry(sources)));
    registries.sort_by_key(|registry| registry.key());
    for same in registries.chunk_by(|a, b| a.key() == b.key()) {
        let (count, registry) = (words::count(same.len(), "skill"), same[0]);
        ui.status(format!("Published {count} to {registry} in {time}"));
        if registry.url().is_none() {
            ui.note(
                "Only this machine sees it. To share it, send the archive from `skillpkg pack`,\n\
                 push the folder to git, or start a registry with `skillpkg serve`.",
            );
        }
    }
}

/// A skill with no cases is passed over, unless none has any.
fn test(context: &Context, drafts: &[Draft]) -> Result<()> {
    let outcomes = drafts.iter().map(|draft| {
        cases::run_packed(context, &draft.files).map_err(|error| error.about(draft.label()))
    });
    let (untested, failed): (Vec<Error>, _) = outcomes
        .filter_map(Result::err)
        .partition(|error| error.reason == "no_tests");
    Error::combine(if untested.len() == drafts.len() {
        untested
    } else {
        failed
    })
    .map_or(Ok(()), Err)
}

/// The key to sign with, and whether it only stands in for the one that a real publish would make.
fn key(sources: &Sources, drafts: &[Draft], dry_run: bool) -> Result<(SigningKey, bool)> {
    if let Some(key) = signing_key::find(sources.context)? {
        return Ok((key, false));
    }
    if dry_run {
        return Ok((SigningKey::generate(), true));
    }
    let is_served = |draft: &&Draft| {
        sources
            .index
            .registries
            .of(&draft.name.namespace())
            .url()
            .is_some()
    };
    if let Some(draft) = drafts.iter().find(is_served).filter(|_| is_ci()) {
        return Err(Error::new(
            "no_signing_key",
            "there is no signing key, and one made in CI would be lost with the runner",
            format!(
                "On an owner's machine, run\n  skillpkg key new --out ci-key\n  \
                 skillpkg owner add {} --key ci-key.pub --role publish\n\
                 and store the content of `ci-key` as the CI secret `SKILLPKG_SIGNING_KEY`.",
                draft.name.namespace()
            ),
        ));
    }
    Ok((signing_key::create_default(sources.context)?, false))
}
