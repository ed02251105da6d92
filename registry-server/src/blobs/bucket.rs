//! Blobs in S3, or anything that speaks its protocol.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ClientConfigKey, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use skillpkg_formats::{Digest, Error, IoContext, Reason, Result};
use tokio::io::AsyncWriteExt;
use url::Url;

use super::{Chunks, Stored};
use crate::base::outbound;

const REQUESTS_AT_ONCE: usize = 16;
/// Holds an empty object for each registry that has stored a blob under this prefix.
const CLAIMS: &str = "registries";

pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
}

fn failure(cause: impl Display) -> Error {
    Reason::Storage.error(
        format!("the registry's blob storage failed: {cause}"),
        "Check that the bucket exists, and the `AWS_` variables that say how to reach it.",
    )
}

impl Bucket {
    /// `url` is `s3://BUCKET[/PREFIX]`. Endpoint and credentials come from the `AWS_` variables.
    pub fn open(url: &str) -> Result<Self> {
        let Some(url) = Url::parse(url).ok().filter(|url| url.scheme() == "s3") else {
            return Err(Reason::Usage.error(
                "the storage's URL must start with `s3://`",
                "Write it as in `s3://bucket/prefix`, or leave it out to use the data folder.",
            ));
        };
        outbound::use_ring_for_tls();
        // A client is waiting, and tries again itself.
        let retry = RetryConfig {
            max_retries: 3,
            ..RetryConfig::default()
        };
        let mut builder = AmazonS3Builder::from_env()
            .with_url(url.as_str())
            // We delete one object at a time, and not every server has the request for many.
            .with_disable_bulk_delete(true)
            .with_retry(retry);
        // A download lasts as long as our client takes over it, so only a stall may end it.
        for (variable, key, limit) in [
            ("AWS_TIMEOUT", ClientConfigKey::Timeout, "1day"),
            ("AWS_READ_TIMEOUT", ClientConfigKey::ReadTimeout, "30s"),
        ] {
            if std::env::var_os(variable).is_none() {
                builder = builder.with_config(AmazonS3ConfigKey::Client(key), limit);
            }
        }
        Ok(Self {
            store: Arc::new(builder.build().map_err(failure)?),
            prefix: Path::from_url_path(url.path()).map_err(failure)?,
        })
    }

    fn path(&self, digest: Digest) -> Path {
        self.prefix.clone().join(digest.hex())
    }

    /// The objects directly in `folder`.
    async fn objects(&self, folder: &Path) -> Result<Vec<ObjectMeta>> {
        let listed = self.store.list_with_delimiter(Some(folder)).await;
        Ok(listed.map_err(failure)?.objects)
    }

    pub async fn upload(&self, files: Vec<(Digest, PathBuf)>) -> Result<()> {
        let uploads = stream::iter(files).map(|(digest, path)| self.upload_one(digest, path));
        let uploads = uploads.buffer_unordered(REQUESTS_AT_ONCE);
        uploads.try_collect().await
    }

    async fn upload_one(&self, digest: Digest, path: PathBuf) -> Result<()> {
        let file = tokio::fs::File::open(&path).await.cannot("read", &path)?;
        let mut file = tokio::io::BufReader::with_capacity(super::CHUNK_BYTES, file);
        let mut object =
            BufWriter::new(self.store.clone(), self.path(digest)).with_max_concurrency(2);
        if let Err(cause) = tokio::io::copy_buf(&mut file, &mut object).await {
            // S3 keeps, and bills for, the parts of an upload that is neither finished nor aborted.
            let _failed_too = object.abort().await;
            return Err(failure(cause));
        }
        object.shutdown().await.map_err(failure)
    }

    /// Lists nothing, since asking for one object does not tell a missing bucket from a missing object.
    pub async fn probe(&self) -> Result<()> {
        let nothing = self.prefix.clone().join("readyz");
        self.objects(&nothing).await.map(drop)
    }

    pub async fn claim(&self, registry: &str) -> Result<()> {
        let path = self.prefix.clone().join(CLAIMS).join(registry);
        let written = self.store.put(&path, Bytes::new().into()).await;
        written.map(drop).map_err(failure)
    }

    /// The path of a claim that is not `registry`'s.
    pub async fn other_claim(&self, registry: &str) -> Result<Option<String>> {
        let objects = self.objects(&self.prefix.clone().join(CLAIMS)).await?;
        let is_other = |name: &str| name != registry && name.len() == registry.len();
        let mut claims = objects.into_iter().map(|object| object.location);
        let other = claims.find(|path| path.filename().is_some_and(is_other));
        Ok(other.map(String::from))
    }

    pub async fn contains(&self, digest: Digest) -> Result<bool> {
        match self.store.head(&self.path(digest)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            other => other.map(|_| true).map_err(failure),
        }
    }

    pub async fn read_all(&self, digests: Vec<Digest>) -> Result<Vec<Bytes>> {
        let read = |digest| async move { self.store.get(&self.path(digest)).await?.bytes().await };
        let reads = stream::iter(digests).map(read).buffered(REQUESTS_AT_ONCE);
        reads.try_collect().await.map_err(failure)
    }

    pub async fn stream(&self, digest: Digest) -> Result<Chunks> {
        let object = self.store.get(&self.path(digest)).await.map_err(failure)?;
        Ok(object.into_stream().map_err(failure).boxed())
    }

    pub async fn list(&self) -> Result<Vec<Stored>> {
        // Anything deeper may be another registry's.
        let objects = self.objects(&self.prefix).await?;
        let stored = objects.into_iter().filter_map(|object| {
            let modified = object.last_modified.timestamp();
            Stored::named(object.location.filename()?, object.size, modified)
        });
        Ok(stored.collect())
    }

    pub async fn delete(&self, digest: Digest) -> Result<()> {
        match self.store.delete(&self.path(digest)).await {
            // Amazon calls this a success, but not every server of its protocol does.
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            other => other.map_err(failure),
        }
    }
}
