//! Receives a publish's frames, checking each blob on another thread while the next arrives.

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use rayon::ThreadPool;
use skillpkg_formats::package::archive;
use skillpkg_formats::protocol::{ReleaseClaims, frame};
use skillpkg_formats::{Digest, Error, IoContext, Result, digest};

use crate::base::error::bad_request;

/// Has more threads than cores, because a disk syncs many files at once about as fast as one.
pub static WORKERS: LazyLock<ThreadPool> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cores.max(12));
    pool.build().expect("the system can start a thread")
});

pub fn cut_short(cause: io::Error) -> Error {
    let ends_early = |cause| bad_request(format!("its body ends early ({cause})"));
    cause.downcast().unwrap_or_else(ends_early)
}

/// Writes one blob per release into `folder`, and gives their files once all have passed.
pub fn receive(
    body: &mut impl BufRead,
    releases: &[&ReleaseClaims],
    folder: &Path,
    sync: bool,
) -> Result<Vec<(Digest, PathBuf)>> {
    let (mut files, refusal) = (Vec::new(), OnceLock::new());
    WORKERS.in_place_scope(|scope| {
        for (index, &claims) in releases.iter().enumerate() {
            let about = |error: Error| error.about(format!("`{}` {}", claims.name, claims.version));
            let (path, refusal) = (folder.join(index.to_string()), &refusal);
            if refusal.get().is_some() {
                break;
            }
            write_frame(body, claims.size, &path).map_err(about)?;
            files.push((claims.blob, path.clone()));
            scope.spawn(move |_| {
                if let Err(error) = check(&path, claims, sync) {
                    refusal.get_or_init(|| about(error));
                }
            });
        }
        Ok::<(), Error>(())
    })?;
    refusal.into_inner().map_or(Ok(files), Err)
}

fn write_frame(body: &mut impl BufRead, size: u64, path: &Path) -> Result<()> {
    let mut length = [0; frame::HEADER_BYTES];
    body.read_exact(&mut length).map_err(cut_short)?;
    let length = frame::length(length);
    if length != size {
        let bytes = |count| format!("an archive of {count} bytes");
        return Err(digest::mismatch("archive's", bytes(size), bytes(length)));
    }
    let (mut file, mut frame) = (File::create(path).cannot("create", path)?, body.take(size));
    while frame.limit() > 0 {
        let chunk = frame.fill_buf().map_err(cut_short)?;
        if chunk.is_empty() {
            return Err(cut_short(io::ErrorKind::UnexpectedEof.into()));
        }
        file.write_all(chunk).cannot("write", path)?;
        let count = chunk.len();
        frame.consume(count);
    }
    Ok(())
}

/// The one place where a blob is checked against what was signed.
pub fn verify(mut blob: &File, claims: &ReleaseClaims) -> Result<()> {
    if claims.licensed.is_none() {
        return archive::verify(blob, claims.digests(), &[]).map(drop);
    }
    archive::verify_blob(&mut blob, claims.blob)?;
    match skillpkg_keys::is_encrypted(blob) {
        true => Ok(()),
        false => Err(bad_request(
            "it is marked as licensed, but is not encrypted",
        )),
    }
}

pub fn check(path: &Path, claims: &ReleaseClaims, sync: bool) -> Result<()> {
    let file = File::options().read(true).write(sync).open(path);
    let file = file.cannot("read", path)?;
    verify(&file, claims)?;
    if sync {
        file.sync_data().cannot("sync", path)?;
    }
    Ok(())
}
