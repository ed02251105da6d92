//! Many archives in one streamed request or reply.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use axum::http::Method;
use bytes::Bytes;
use skillpkg_formats::protocol::wire::{BlobRef, FetchRequest, PublishRequest};
use skillpkg_formats::protocol::{frame, wire};
use skillpkg_formats::{IoContext, Reason, Result};
use tempfile::NamedTempFile;

use super::transport::RESUMPTIONS;
use crate::base::net::{Body, Reply};
use crate::base::{Cache, Progress};
use crate::client::{Archives, Client};

pub struct Download {
    client: Client,
    /// Those that have not arrived yet.
    blobs: VecDeque<BlobRef>,
    /// The reply, with the number of archives that are left in it.
    reply: Option<(Reply, usize)>,
}

impl Download {
    pub fn start(client: Client, blobs: Vec<BlobRef>) -> Result<Self> {
        let mut download = Self {
            client,
            blobs: blobs.into(),
            reply: None,
        };
        download.reply = Some(download.ask()?);
        Ok(download)
    }

    /// Asks for as many as one request may.
    fn ask(&self) -> Result<(Reply, usize)> {
        let blobs = Vec::from_iter(self.blobs.iter().take(wire::BATCH_ITEMS).cloned());
        let count = blobs.len();
        let body = Body::json(&FetchRequest { blobs });
        Ok((self.client.send(Method::POST, "/v1/fetch", body)?, count))
    }
}

impl Archives for Download {
    fn next(&mut self, size: u64, progress: &Progress) -> Result<NamedTempFile> {
        let mut setbacks = 0;
        loop {
            let (mut reply, left) = self.reply.take().map_or_else(|| self.ask(), Ok)?;
            let cache = &self.client.0.context.cache;
            let read = read_frame(&mut progress.counting(&mut reply.body), size, cache);
            match read {
                Err(error) if error.reason == Reason::Network && setbacks < RESUMPTIONS => {
                    setbacks += 1
                }
                read => {
                    self.blobs.pop_front();
                    self.reply = (left > 1).then_some((reply, left - 1));
                    return read;
                }
            }
        }
    }
}

fn read_frame(body: &mut impl Read, size: u64, cache: &Cache) -> Result<NamedTempFile> {
    let retry = "Try again; if it persists, tell the registry's operator.";
    let cut_short = || Reason::Network.error("the download was truncated", retry);
    let mut header = Vec::new();
    body.take(frame::HEADER_BYTES as u64)
        .read_to_end(&mut header)
        .cannot("download", "the archive")?;
    let length = frame::length(header.try_into().map_err(|_| cut_short())?);
    if length != size {
        let sizes = format!("it has {length} bytes, and {size} were signed");
        return Err(Reason::DigestMismatch.error(
            format!("the archive is truncated or altered: {sizes}"),
            "Tell the registry's operator, who can run `skillpkg admin check`.",
        ));
    }
    let mut content = body.take(length);
    let file = cache.download(&mut content)?;
    (content.limit() == 0).then_some(file).ok_or_else(cut_short)
}

/// A frame with the request, and then one for each archive.
pub fn upload(request: &PublishRequest, archives: Vec<(PathBuf, u64)>, progress: Progress) -> Body {
    let json = serde_json::to_vec(request).expect("wire types are JSON");
    let first = Bytes::from([&frame::header(json.len() as u64)[..], &json].concat());
    let length = first.len() as u64 + frame::total(archives.iter().map(|(_, size)| *size));
    let open = Box::new(move || -> Box<dyn Read + Send> {
        let frames = Frames {
            blobs: archives.clone().into_iter(),
            current: Box::new(io::empty()),
        };
        Box::new(Cursor::new(first.clone()).chain(progress.counting(frames)))
    });
    Body::Stream { length, open }
}

/// Each archive behind its length, with one file open at a time.
struct Frames {
    blobs: std::vec::IntoIter<(PathBuf, u64)>,
    current: Box<dyn Read + Send>,
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let Some((path, size)) = self.blobs.next() else {
                return Ok(0);
            };
            self.current = Box::new(Cursor::new(frame::header(size)).chain(File::open(path)?));
        }
    }
}
