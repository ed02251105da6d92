//! `pack`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use skillpkg_formats::protocol::DetachedSignature;
use skillpkg_formats::{IoContext, Reason, Result, Version, version};

use super::{Package, Place, Released, Status, read_recipient};
use crate::base::{Context, WriteMode, disk};
use crate::publish;
use crate::publish::{Licensing, Naming, Release, Versioning};
use crate::source::Sources;
use crate::trust::signing_key;
#[derive(clap::Args)]
pub struct PackRequest {
    /// Skills, cards, or folders that hold many
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The folder to write into
    #[arg(short, long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    #[command(flatten)]
    naming: Naming,
    /// Encrypt it to this age or SSH public key, or a file with one
    #[arg(long, value_name = "KEY")]
    to: Vec<String>,
    /// Write in the clear a package that is licensed
    #[arg(long, conflicts_with = "to")]
    unlicensed: bool,
    /// Use this version, whatever the skill declares
    #[arg(long, value_parser = version::parse_lenient)]
    version: Option<Version>,
}

pub fn pack(context: &Context, arguments: PackRequest) -> Result<Released> {
    let sources = Sources::for_publishing(context)?;
    let (drafts, mut failures) = publish::collect(context, &arguments.paths, &arguments.naming)?;
    let key = signing_key::find_or_create(context)?;
    let versioning = Versioning {
        version: arguments.version,
        is_pack: true,
        ..Versioning::default()
    };
    let recipients = arguments
        .to
        .iter()
        .map(|key| read_recipient(context, key))
        .collect::<Result<_>>()?;
    let licensing = Licensing {
        recipients,
        unlicensed: arguments.unlicensed,
        ..Licensing::default()
    };
    let (releases, refused) =
        publish::prepare(&sources, drafts, (&key, false), &versioning, &licensing).map_err(
            |error| match error.reason.is_unreachable() {
                true => error.suggest(
                    "`pack` asks the registry who owns this name. Pass `--offline` to skip that.",
                ),
                false => error,
            },
        )?;
    failures.extend(refused);
    let mut packages = Vec::new();
    for release in releases {
        if release.release_key.is_some() {
            let message = format!(
                "`{}` is licensed, so its archive needs someone to be encrypted to",
                release.claims.name
            );
            failures.push(Reason::WasLicensed.error(
                message,
                "Pass `--to KEY`, or `--unlicensed` for a copy that anyone can read.",
            ));
            continue;
        }
        let (archive, signature) = write(&sources, &release, &arguments.out)?;

        // Later packs can then depend on it; a served registry's pins wait for its own word.
        if release.registry(&sources).is_embedded() {
            sources.pins.rely_on(&release.chain);
        }
        let [archive, signature] =
            [archive, signature].map(|path| path.to_string_lossy().into_owned());
        let (signer, place) = (
            key.public().fingerprint(),
            Place::Files { archive, signature },
        );
        packages.push(Package::of(release, Status::Packed, Some(signer), place));
    }
    sources.pins.save()?;
    Ok(Released {
        dry_run: None,
        packages,
        failures,
    })
}

fn write(sources: &Sources, release: &Release, folder: &Path) -> Result<(PathBuf, PathBuf)> {
    let stem = release
        .claims
        .name
        .as_str()
        .trim_start_matches('@')
        .replace('/', "--");
    let archive = folder.join(format!(
        "{stem}-{}.tar.gz{}",
        release.claims.version,
        if release.claims.licensed.is_some() {
            ".age"
        } else {
            ""
        }
    ));
    let copy = || {
        let mut file = disk::temporary_in(folder, WriteMode::NoSync)?;
        io::copy(
            &mut File::open(release.archive(sources))?,
            file.as_file_mut(),
        )?;
        file.persist(&archive).map_err(io::Error::from)
    };
    copy().cannot("write", &archive)?;
    let detached =
        DetachedSignature::new(release.envelope.clone(), release.chain.envelopes().to_vec());
    let signature = archive.with_added_extension("sig");
    disk::replace(
        &signature,
        serde_json::to_string_pretty(&detached).expect("it is JSON") + "\n",
        WriteMode::NoSync,
    )?;
    Ok((archive, signature))
}
