//! `skillpkg pack`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;
use skillpkg_formats::statement::DetachedSignature;
use skillpkg_formats::{Error, IoContext, Result, Version, version};

use super::report::{self, Status};
use crate::commands::identity::read_recipient;
use crate::context::Context;
use crate::disk::{self, Worth};
use crate::project::Project;
use crate::publish::{self, Licensing, Naming, Release, Versioning};
use crate::source::Sources;
use crate::trust::signing_key;

#[derive(clap::Args)]
pub struct Arguments {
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

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let sources = Sources::for_publishing(context, &Project::open(context, false)?)?;
    let (drafts, mut failures) = publish::collect(context, &arguments.paths, &arguments.naming)?;
    let key =
        signing_key::find(context)?.map_or_else(|| signing_key::create_default(context), Ok)?;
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
    let (releases, refused) = publish::prepare(&sources, drafts, &key, &versioning, &licensing)
        .map_err(|error| match &*error.reason {
            "network" | "timeout" => error.suggest(
                "It is asked who owns the name. `--offline` packs with what this machine knows.",
            ),
            _ => error,
        })?;
    failures.extend(refused);
    let mut reports = Vec::new();
    for release in &releases {
        if release.release_key.is_some() {
            let message = format!(
                "`{}` is licensed, so its archive needs someone to be encrypted to",
                release.claims.name
            );
            failures.push(Error::new(
                "was_licensed",
                message,
                "Pass `--to KEY`, or `--unlicensed` for a copy that anyone can read.",
            ));
            continue;
        }
        let (archive, signature) = write(&sources, release, &arguments.out)?;
        let registry = release.registry(&sources);
        // Later packs can then depend on it; a served registry's pins wait for its own word.
        if registry.url().is_none() {
            sources.rely_on(registry.key(), &release.chain);
        }
        let files = [("archive", &archive), ("signature", &signature)];
        let files = files.map(|(field, path)| (field, path.to_string_lossy().into_owned()));
        reports.push(report::show(
            context.ui,
            release,
            Status::Packed,
            Some(&key.public().fingerprint()),
            &files,
        ));
        context.ui.result(archive.display());
    }
    sources.commit()?;
    context.ui.report(json!({ "packages": reports }));
    Error::combine(failures).map_or(Ok(()), Err)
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
        let mut file = disk::temporary_in(folder, Worth::Disposable)?;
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
        Worth::Disposable,
    )?;
    Ok((archive, signature))
}
