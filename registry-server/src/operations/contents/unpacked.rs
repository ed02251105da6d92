//! A release's files, one after another in a temporary file that has no name.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use flate2::bufread::GzDecoder;
use futures_util::{Stream, stream};
use skillpkg_formats::digest::{self, Hashing};
use skillpkg_formats::limits::DOCUMENT_BYTES;
use skillpkg_formats::package::{FileKind, FileSource, Tree, TreeFile};
use skillpkg_formats::{Digest, IoContext, Result, TreeDigest};

use crate::base::blocking;

const CHUNK_BYTES: u64 = 64 * 1024;

/// A file that many requests read at once, each from its own position.
pub struct SharedFile(Mutex<File>);

impl SharedFile {
    pub fn new(file: File) -> Arc<Self> {
        Arc::new(Self(Mutex::new(file)))
    }

    pub fn part(self: &Arc<Self>, start: u64, size: u64) -> Part {
        Part {
            file: self.clone(),
            next: start,
            end: start + size,
        }
    }
}

#[derive(Clone)]
pub struct Part {
    file: Arc<SharedFile>,
    next: u64,
    end: u64,
}

impl Part {
    pub fn size(&self) -> u64 {
        self.end - self.next
    }

    pub fn bytes(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.size() as usize];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Reads as its receiver does, so a slow one holds only a chunk.
    pub fn stream(self) -> impl Stream<Item = io::Result<Bytes>> {
        stream::try_unfold(self, async |mut rest| {
            let chunk = rest.file.part(rest.next, rest.size().min(CHUNK_BYTES));
            rest.next = chunk.end;
            let bytes = blocking(|| chunk.bytes()).await?;
            Ok((!bytes.is_empty()).then(|| (bytes.into(), rest)))
        })
    }
}

impl Read for Part {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.0.lock().expect("no thread panics");
        file.seek(SeekFrom::Start(self.next))?;
        let count = (&*file).take(self.size()).read(buffer)?;
        self.next += count as u64;
        Ok(count)
    }
}

pub struct Unpacked {
    pub tree: Tree,
    pub stored_bytes: u64,
    file: Arc<SharedFile>,
    /// By content, which takes less memory than by path.
    starts: HashMap<Digest, u64>,
}

impl Unpacked {
    pub fn new(archive: File, expected: TreeDigest, out: File) -> Result<Self> {
        let (mut tree, mut starts, mut end) = (Tree::default(), HashMap::new(), 0);
        let mut writer = BufWriter::with_capacity(CHUNK_BYTES as usize, &out);
        each_file(archive, |path, executable, content| {
            let mut hashing = Hashing::new(&mut writer);
            let size = io::copy(content, &mut hashing)?;
            let digest = hashing.finish().0;
            // No page shows a file this large, and one copy of equal files is enough.
            if size > DOCUMENT_BYTES || starts.contains_key(&digest) {
                writer.seek(SeekFrom::Start(end))?;
                out.set_len(end)?;
            } else {
                starts.insert(digest, end);
                end += size;
            }
            let file = TreeFile {
                executable,
                size,
                digest,
            };
            tree.files.insert(path, file);
            Ok(())
        })?;
        writer.flush().cannot("write", "a release's files")?;
        drop(writer);
        let found = tree.digest();
        if found != expected {
            return Err(digest::mismatch("stored archive's tree", expected, found));
        }
        Ok(Self {
            tree,
            stored_bytes: end,
            file: SharedFile::new(out),
            starts,
        })
    }

    pub fn part(&self, path: &str) -> Option<Part> {
        let file = self.tree.files.get(path)?;
        // A file that was too large to keep has its size, and fails when it is read.
        let start = self.starts.get(&file.digest).unwrap_or(&self.stored_bytes);
        Some(self.file.part(*start, file.size))
    }
}

/// Enough for a skill whose files are known from its tree.
impl FileSource for Unpacked {
    fn list(&self, _: &str) -> io::Result<Vec<(String, FileKind)>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn open(&self, path: &str) -> io::Result<(u64, Box<dyn Read + '_>)> {
        let part = self.part(path).ok_or(io::ErrorKind::NotFound)?;
        Ok((part.size(), Box::new(part)))
    }

    fn follow(&self, path: &str) -> Option<(String, FileKind)> {
        let executable = self.tree.files.get(path)?.executable;
        Some((path.to_owned(), FileKind::File { executable }))
    }

    fn is_tracked(&self, _: &str) -> bool {
        true
    }

    fn name(&self) -> &str {
        "skill"
    }
}

/// Gives each file of an archive that was verified when it was stored: its path, exec bit and content.
pub fn each_file(
    archive: File,
    mut visit: impl FnMut(String, bool, &mut dyn Read) -> io::Result<()>,
) -> Result<()> {
    let archive = BufReader::with_capacity(CHUNK_BYTES as usize, archive);
    let plain = BufReader::with_capacity(CHUNK_BYTES as usize, GzDecoder::new(archive));
    let mut tar = tar::Archive::new(plain);
    let mut walk = || {
        tar.entries()?.try_for_each(|entry| {
            let mut entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            visit(path, entry.header().mode()? & 0o100 != 0, &mut entry)
        })
    };
    walk().cannot("read", "a stored archive")
}
