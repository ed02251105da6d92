//! `publish`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use skillpkg_formats::package::Access;
use skillpkg_formats::{Error, Reason, Result};
use skillpkg_keys::SigningKey;

use super::{Package, Place, Released, Status};
use crate::base::{Context, is_ci};
use crate::executor::cases;
use crate::publish::{self, Draft, LicenseIssuer, Licensing, Naming, Uploader, Versioning};
use crate::source::Sources;
use crate::trust::signing_key;

#[derive(clap::Args)]
pub struct PublishRequest {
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
    #[arg(long, value_parser = access_parser())]
    access: Option<Access>,
}

pub fn publish(context: &Context, arguments: PublishRequest) -> Result<Released> {
    let sources = &Sources::for_publishing(context)?;
    let (drafts, mut failures) = publish::collect(context, &arguments.paths, &arguments.naming)?;
    if arguments.test {
        test(context, &drafts)?;
    }
    let (key, is_throwaway) = &key(sources, &drafts, arguments.dry_run)?;
    let (versioning, licensing) = (&arguments.versioning, &arguments.licensing);
    let (releases, refused) =
        publish::prepare(sources, drafts, (key, *is_throwaway), versioning, licensing)?;
    failures.extend(refused);
    let mut published = BTreeSet::new();
    if !arguments.dry_run {
        let uploader = Uploader {
            issuer: LicenseIssuer { sources, key },
            licensing,
            access: arguments.access,
        };
        failures.extend(uploader.upload(&releases, &mut published).err());
        failures.extend(sources.pins.save().err());
    }
    let signer = (!is_throwaway).then(|| key.public().fingerprint());
    let packages = releases.into_iter().filter_map(|release| {
        let status = match (release.is_unchanged, arguments.dry_run) {
            (true, _) => Status::Unchanged,
            (false, true) => Status::Planned,
            (false, false) if published.contains(&release.claims.name) => Status::Published,
            (false, false) => return None,
        };
        let registry = release.registry(sources).clone();
        let place = Place::Registry { registry };
        Some(Package::of(release, status, signer.clone(), place))
    });
    Ok(Released {
        dry_run: Some(arguments.dry_run),
        packages: packages.collect(),
        failures,
    })
}

/// A skill with no cases is passed over, unless none has any.
fn test(context: &Context, drafts: &[Draft]) -> Result<()> {
    let outcomes = drafts.iter().map(|draft| {
        cases::run_packed(context, &draft.files).map_err(|error| error.about(draft.label()))
    });
    let (untested, failed): (Vec<Error>, _) = outcomes
        .filter_map(Result::err)
        .partition(|error| error.reason == Reason::NoTests);
    let has_cases = untested.len() < drafts.len();
    Error::unless_empty(if has_cases { failed } else { untested })
}

/// The key to sign with, and whether it only stands in for the one that a real publish would make.
fn key(sources: &Sources, drafts: &[Draft], dry_run: bool) -> Result<(SigningKey, bool)> {
    if let Some(key) = signing_key::find(&sources.context)? {
        return Ok((key, false));
    }
    if dry_run {
        return Ok((SigningKey::generate(), true));
    }
    let mut namespaces = drafts.iter().map(|draft| draft.name.namespace());
    let served = namespaces.find(|namespace| !sources.registries.of(namespace).is_embedded());
    if let Some(namespace) = served.filter(|_| is_ci()) {
        return Err(Reason::NoSigningKey.error(
            "there is no signing key, and one made in CI would be lost with the runner",
            format!(
                "On an owner's machine, run\n  skillpkg key new --out ci-key\n  \
                 skillpkg owner add {namespace} --key ci-key.pub --role publish\n\
                 and store the content of `ci-key` as the CI secret `SKILLPKG_SIGNING_KEY`."
            ),
        ));
    }
    Ok((signing_key::find_or_create(&sources.context)?, false))
}

pub fn access_parser() -> impl TypedValueParser<Value = Access> {
    PossibleValuesParser::new(["public", "private"]).try_map(|text| text.parse::<Access>())
}
