//! `pack`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use skillpkg_formats::protocol::{DetachedSignature, ReleaseClaims};
use skillpkg_formats::{IoContext, Reason, Result, Version, version};

use super::{Package, Place, Released, Status, read_recipient};
use crate::base::{Context, WriteMode, disk};
use crate::publish::{self, Licensing, Naming, Release, Versioning};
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
    let recipients = arguments.to.iter().map(|key| read_recipient(context, key));
    let licensing = Licensing {
        recipients: recipients.collect::<Result<_>>()?,
        unlicensed: arguments.unlicensed,
        ..Licensing::default()
    };
    let prepared = publish::prepare(&sources, drafts, (&key, false), &versioning, &licensing);
    let hint = "`pack` asks the registry who owns this name. Pass `--offline` to skip that.";
    let (releases, refused) = prepared.map_err(|error| match error.reason.is_unreachable() {
        true => error.suggest(hint),
        false => error,
    })?;
    failures.extend(refused);
    let mut packages = Vec::new();
    for release in releases {
        let place = match write(&sources, &release, &arguments.out) {
            Ok(place) => place,
            Err(error) => {
                failures.push(error);
                continue;
            }
        };

        // Later packs can then depend on it; a served registry's pins wait for its own word.
        if release.registry(&sources).is_embedded() {
            sources.pins.rely_on(&release.chain);
        }
        let signer = Some(key.public().fingerprint());
        packages.push(Package::of(release, Status::Packed, signer, place));
    }
    failures.extend(sources.pins.save().err());
    Ok(Released {
        dry_run: None,
        packages,
        failures,
    })
}

fn write(sources: &Sources, release: &Release, folder: &Path) -> Result<Place> {
    let ReleaseClaims { name, version, .. } = &release.claims;
    if release.release_key.is_some() {
        return Err(Reason::WasLicensed.error(
            format!("`{name}` is licensed, so its archive needs someone to be encrypted to"),
            "Pass `--to KEY`, or `--unlicensed` for a copy that anyone can read.",
        ));
    }
    let stem = name.as_str().trim_start_matches('@').replace('/', "--");
    let age = release.claims.licensed.as_ref().map_or("", |_| ".age");
    let archive = folder.join(format!("{stem}-{version}.tar.gz{age}"));
    let copy = || {
        let mut file = disk::temporary_in(folder, WriteMode::NoSync)?;
        let mut cached = File::open(release.archive(sources))?;
        io::copy(&mut cached, file.as_file_mut())?;
        file.persist(&archive).map_err(io::Error::from)
    };
    copy().cannot("write", &archive)?;
    let detached =
        DetachedSignature::new(release.envelope.clone(), release.chain.envelopes().to_vec());
    let signature = archive.with_added_extension("sig");
    let text = serde_json::to_string_pretty(&detached).expect("it is JSON") + "\n";
    disk::replace(&signature, text, WriteMode::NoSync)?;
    let [archive, signature] = [archive, signature].map(|path| path.display().to_string());
    Ok(Place::Files { archive, signature })
}
