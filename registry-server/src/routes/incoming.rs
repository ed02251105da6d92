//! An upload's body, which is read to its end even if it is refused.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use futures_util::StreamExt;
use futures_util::stream::{self, Fuse};
use skillpkg_formats::Reason;
use tokio::io::AsyncBufRead;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use crate::base::error::over_limit;

const STALL: Duration = Duration::from_secs(30);
/// How long a refused upload is read on. A client that is cut off while sending never sees why.
const DRAIN: Duration = Duration::from_secs(10);

pub struct Incoming(Arc<Mutex<Fuse<BodyDataStream>>>);

impl Incoming {
    pub fn new(body: Body) -> Self {
        Self(Arc::new(Mutex::new(body.into_data_stream().fuse())))
    }

    /// Fails on a stall, and past a `limit` that is not zero.
    pub fn reader(&self, limit: u64) -> impl AsyncBufRead + Unpin + Send + use<> {
        let chunks = stream::try_unfold((self.0.clone(), 0), move |(source, total)| async move {
            let next = timeout(STALL, source.lock().await.next()).await;
            let next = next.map_err(|_| {
                let suggestion = "Check the network, and publish again.";
                Reason::Timeout.error("the upload stalled", suggestion)
            })?;
            let Some(chunk) = next.transpose().map_err(io::Error::other)? else {
                return Ok(None);
            };
            let total = total + chunk.len() as u64;
            if limit > 0 && total > limit {
                let refusal = over_limit("the upload", format!("{} MiB", limit >> 20));
                return Err(io::Error::from(refusal));
            }
            Ok(Some((chunk, (source, total))))
        });
        StreamReader::new(chunks.boxed())
    }

    pub async fn drain(self) {
        let mut body = self.0.lock().await;
        let read_on = async { while let Some(Ok(_)) = body.next().await {} };
        let _gave_up = timeout(DRAIN, read_on).await;
    }
}
