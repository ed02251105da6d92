//! Bridges blocking readers and asynchronous bodies.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::http::{HeaderName, header};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use tokio_util::io::{StreamReader, SyncIoBridge};
use url::Url;

const CHUNK_BYTES: u64 = 256 * 1024;

/// Opens an upload from its start, once per attempt.
type Opener = Box<dyn Fn() -> Box<dyn Read + Send>>;

pub enum Body {
    Empty,
    Json(Bytes),
    Stream { length: u64, open: Opener },
}

impl Body {
    pub fn json(value: &impl serde::Serialize) -> Self {
        Self::Json(serde_json::to_vec(value).expect("requests are JSON").into())
    }

    pub(super) fn headers(&self) -> Vec<(HeaderName, String)> {
        let (kind, length) = match self {
            Self::Empty => return Vec::new(),
            Self::Json(bytes) => ("application/json", bytes.len() as u64),
            Self::Stream { length, .. } => ("application/octet-stream", *length),
        };
        vec![
            (header::CONTENT_TYPE, kind.to_owned()),
            (header::CONTENT_LENGTH, length.to_string()),
        ]
    }

    /// `sent` counts the bytes that have been taken from a stream.
    pub(super) fn open(&self, sent: &Arc<AtomicU64>) -> reqwest::Body {
        let open = match self {
            Self::Empty => return Bytes::new().into(),
            Self::Json(bytes) => return bytes.clone().into(),
            Self::Stream { open, .. } => open,
        };
        let (mut reader, sent) = (open(), sent.clone());
        let (chunks, mut receiver) = tokio::sync::mpsc::channel(4);
        tokio::task::spawn_blocking(move || {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
                let read = (&mut reader).take(CHUNK_BYTES).read_to_end(&mut chunk);
                sent.fetch_add(chunk.len() as u64, Ordering::Relaxed);
                if matches!(read, Ok(0)) || chunks.blocking_send(read.map(|_| chunk)).is_err() {
                    break;
                }
            }
        });
        reqwest::Body::wrap_stream(stream::poll_fn(move |context| receiver.poll_recv(context)))
    }
}

/// Reads a reply's chunks from a blocking thread, failing if none comes within `stall`.
pub(super) fn reader(
    chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    stall: Duration,
    url: &Url,
) -> Box<dyn Read + Send> {
    let watched = stream::unfold(
        (chunks.boxed(), url.clone()),
        move |(mut chunks, url)| async move {
            let next = tokio::time::timeout(stall, chunks.next()).await;
            let chunk = next.unwrap_or_else(|_| Some(Err(super::stalled(&url, stall).into())))?;
            Some((chunk, (chunks, url)))
        },
    );
    Box::new(SyncIoBridge::new(StreamReader::new(watched.fuse().boxed())))
}
