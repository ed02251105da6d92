//! Blobs by their digest, in a folder or an S3 bucket.

mod bucket;
mod claim;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use skillpkg_formats::limits::MIB;
use skillpkg_formats::{Digest, IoContext, Result};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::sync::OnceCell;
use tokio_util::io::ReaderStream;

use self::bucket::Bucket;
use crate::Storage;
use crate::base::{Cache, blocking};

/// Blobs up to this size are read whole, and kept in memory while they are popular.
pub const SMALL_BYTES: u64 = 512 * 1024;
const CHUNK_BYTES: usize = 256 * 1024;

/// No upload or page takes this long, so older scratch files are a killed process's.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

pub type Chunks = BoxStream<'static, Result<Bytes>>;

pub struct Blobs {
    place: Place,
    /// For uploads under way and archives being looked into.
    scratch: PathBuf,
    popular: Cache<Digest, Bytes>,
    claimed: OnceCell<()>,
}

pub struct Stored {
    pub digest: Digest,
    pub size: u64,
    /// In Unix seconds.
    pub modified: i64,
}

impl Stored {
    /// `None` for a file that is not a blob.
    fn named(name: &str, size: u64, modified: i64) -> Option<Self> {
        let digest = format!("sha256:{name}").parse().ok()?;
        Some(Self {
            digest,
            size,
            modified,
        })
    }
}

enum Place {
    Folder(PathBuf),
    Bucket(Bucket),
}

impl Blobs {
    pub fn open(storage: &Storage) -> Result<Self> {
        let create = |name| {
            let (path, mut builder) = (storage.data.join(name), DirBuilder::new());
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            let created = builder.recursive(true).create(&path);
            created.cannot("create", &path).map(|()| path)
        };
        Ok(Self {
            place: match &storage.blobs {
                Some(url) => Place::Bucket(Bucket::open(url)?),
                None => Place::Folder(create("blobs")?),
            },
            scratch: create("scratch")?,
            popular: Cache::new(16 * MIB),
            claimed: OnceCell::new(),
        })
    }

    /// For reading only.
    pub fn in_backup(folder: &Path) -> Self {
        Self {
            place: Place::Folder(folder.join("blobs")),
            scratch: folder.to_owned(),
            popular: Cache::new(0),
            claimed: OnceCell::new(),
        }
    }

    pub fn free_bytes(&self) -> Result<u64> {
        fs4::available_space(&self.scratch).cannot("measure", &self.scratch)
    }

    /// A file without a name.
    pub fn scratch_file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.scratch).cannot("write to", &self.scratch)
    }

    pub fn clear_scratch(&self) -> Result<()> {
        let clear = || {
            for entry in fs::read_dir(&self.scratch)? {
                let entry = entry?;
                let modified = entry.metadata().and_then(|metadata| metadata.modified());
                if modified.is_ok_and(|at| at + ABANDONED_AFTER < SystemTime::now()) {
                    fs::remove_dir_all(entry.path())?;
                }
            }
            Ok(())
        };
        clear().cannot("clear", &self.scratch)
    }

    /// A folder on the blobs' file system, deleted on drop.
    pub fn scratch(&self) -> Result<TempDir> {
        TempDir::new_in(&self.scratch).cannot("write to", &self.scratch)
    }

    /// Whether a file must be synced before it is passed to [`Self::keep`].
    pub fn needs_sync(&self) -> bool {
        matches!(self.place, Place::Folder(_))
    }

    /// Takes files from a scratch folder. They are durable when this returns.
    pub async fn keep(&self, files: Vec<(Digest, PathBuf)>) -> Result<()> {
        let folder = match &self.place {
            Place::Bucket(bucket) => return bucket.upload(files).await,
            Place::Folder(folder) => folder.clone(),
        };
        blocking(move || {
            for (digest, file) in files {
                fs::rename(&file, folder.join(digest.hex())).cannot("store", &file)?;
            }
            sync_folder(&folder).cannot("sync", &folder)
        })
        .await
    }

    /// Fails unless the folder or bucket is there, and the disk has room for an upload.
    pub async fn probe(&self) -> Result<()> {
        let mut file = tokio::fs::File::from_std(self.scratch_file()?);
        let written = file.write_all(&[1; CHUNK_BYTES]).await;
        (written.and(file.flush().await)).cannot("write to", &self.scratch)?;
        match &self.place {
            Place::Bucket(bucket) => bucket.probe().await,
            Place::Folder(folder) => fs::read_dir(folder).map(drop).cannot("read", folder),
        }
    }

    pub async fn contains(&self, digest: Digest) -> Result<bool> {
        match &self.place {
            Place::Bucket(bucket) => bucket.contains(digest).await,
            Place::Folder(folder) => fs::exists(folder.join(digest.hex())).cannot("read", folder),
        }
    }

    /// Reads small blobs whole, in order.
    pub async fn read_small(&self, digests: &[Digest]) -> Result<Vec<Bytes>> {
        let known: Vec<Option<Bytes>> = digests.iter().map(|d| self.popular.get(d)).collect();
        let pairs = digests.iter().zip(&known);
        let missing = Vec::from_iter(pairs.filter(|(_, it)| it.is_none()).map(|(d, _)| *d));
        let loaded = match &self.place {
            _ if missing.is_empty() => Vec::new(),
            Place::Bucket(bucket) => bucket.read_all(missing).await?,
            Place::Folder(folder) => {
                let paths: Vec<PathBuf> = missing.iter().map(|d| folder.join(d.hex())).collect();
                let read = |path: PathBuf| fs::read(&path).map(Bytes::from).cannot("read", &path);
                blocking(move || paths.into_iter().map(read).collect::<Result<_>>()).await?
            }
        };
        let mut loaded = loaded.into_iter();
        let all = digests.iter().zip(known).map(|(digest, known)| {
            known.unwrap_or_else(|| {
                let bytes = loaded.next().expect("each missing one was read");
                // A damaged copy must not outlive its repair.
                if Digest::of(&bytes) == *digest {
                    self.popular.insert(*digest, bytes.clone(), bytes.len());
                }
                bytes
            })
        });
        Ok(all.collect())
    }

    pub async fn stream(&self, digest: Digest) -> Result<Chunks> {
        let path = match &self.place {
            Place::Bucket(bucket) => return bucket.stream(digest).await,
            Place::Folder(folder) => folder.join(digest.hex()),
        };
        let file = tokio::fs::File::open(&path).await.cannot("read", &path)?;
        let chunks = ReaderStream::with_capacity(file, CHUNK_BYTES);
        Ok(chunks.map(move |chunk| chunk.cannot("read", &path)).boxed())
    }

    /// The blob as a local file, to be read from its start.
    pub async fn file(&self, digest: Digest) -> Result<File> {
        let mut chunks = match &self.place {
            Place::Bucket(bucket) => bucket.stream(digest).await?,
            Place::Folder(folder) => {
                let path = folder.join(digest.hex());
                return File::open(&path).cannot("read", &path);
            }
        };
        let mut file = tokio::fs::File::from_std(self.scratch_file()?);
        while let Some(chunk) = chunks.try_next().await? {
            let written = file.write_all(&chunk).await;
            written.cannot("write to", &self.scratch)?;
        }
        file.flush().await.cannot("write to", &self.scratch)?;
        let mut file = file.into_std().await;
        file.rewind().cannot("read", &self.scratch).map(|()| file)
    }

    pub async fn list(&self) -> Result<Vec<Stored>> {
        let folder = match &self.place {
            Place::Bucket(bucket) => return bucket.list().await,
            Place::Folder(folder) => folder,
        };
        // An entry that cannot be read was deleted meanwhile.
        let entries = fs::read_dir(folder).cannot("read", folder)?;
        let stored = entries.flatten().filter_map(|entry| {
            let (name, metadata) = (entry.file_name(), entry.metadata().ok()?);
            let modified = jiff::Timestamp::try_from(metadata.modified().ok()?).ok()?;
            Stored::named(name.to_str()?, metadata.len(), modified.as_second())
        });
        Ok(stored.collect())
    }

    pub async fn delete(&self, digest: Digest) -> Result<()> {
        match &self.place {
            Place::Bucket(bucket) => bucket.delete(digest).await,
            Place::Folder(folder) => match fs::remove_file(folder.join(digest.hex())) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
                other => other.cannot("delete from", folder),
            },
        }
    }
}

/// Makes a folder's entries durable. Windows has no such call.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()
    } else {
        Ok(())
    }
}
