//! Checks an archive against every rule while it unpacks.

use std::cell::Cell;
use std::fmt::Display;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::Path;

use flate2::bufread::GzDecoder;
use tar::EntryType;

use super::{BUFFER_BYTES, Digests};
use crate::digest::{self, Hashing};
use crate::package::card::is_card_file;
use crate::package::files::{create_file, is_always_left_out};
use crate::package::{SKILL_MD, Tree, TreeFile};
use crate::path::{self, PathSet};
use crate::{Digest, Error, IoContext, Reason, Result, TreeDigest, limits};

/// What a tar stream may spend between two files, on headers, long names and padding.
const HEADER_BYTES: u64 = 64 * 1024;

/// Checks a release archive against both digests and every archive rule, writing its files into
/// each of `destinations` on the way. Client and registry both call this.
///
/// The destinations are empty folders, to be thrown away on an error.
pub fn verify(
    mut archive: impl Read + Seek,
    expected: Digests,
    destinations: &[&Path],
) -> Result<Tree> {
    verify_blob(&mut archive, expected.blob)?;
    verify_tree(archive, expected.tree, destinations)
}

/// Hashes an archive before any of it is parsed, and rewinds it.
pub fn verify_blob(mut archive: impl Read + Seek, expected: Digest) -> Result<()> {
    let blob =
        Digest::of_reader(BufReader::with_capacity(BUFFER_BYTES, &mut archive)).map_err(damaged)?;
    if blob != expected {
        return Err(digest::mismatch("archive's", expected, blob));
    }
    archive.rewind().map_err(damaged)
}

/// Like [`verify`], for an archive of which only the tree is pinned.
pub fn verify_tree(
    archive: impl Read,
    expected: TreeDigest,
    destinations: &[&Path],
) -> Result<Tree> {
    let mut compressed = BufReader::with_capacity(BUFFER_BYTES, archive);
    let tree = Unpacker::new(destinations, false).tar(GzDecoder::new(&mut compressed))?;
    if !compressed.fill_buf().map_err(damaged)?.is_empty() {
        return Err(has_trailing_data());
    }
    if tree.digest() != expected {
        return Err(digest::mismatch("tree", expected, tree.digest()));
    }
    let defines = |path: &String| path == SKILL_MD || (!path.contains('/') && is_card_file(path));
    if !tree.files.keys().any(defines) {
        let why = format!("it has neither a `{SKILL_MD}` nor a card at its root");
        return Err(invalid(why));
    }
    Ok(tree)
}

pub(super) fn invalid(why: impl Display) -> Error {
    Reason::InvalidArchive.error(
        format!("the archive is refused: {why}"),
        "Get a new copy, or ask its author to make one with `skillpkg pack`.",
    )
}

pub(super) fn damaged(cause: io::Error) -> Error {
    cause
        .downcast()
        .unwrap_or_else(|cause| invalid(format!("it is truncated or damaged ({cause})")))
}

pub(super) fn has_trailing_data() -> Error {
    invalid("it has data after its end")
}

pub(super) fn not_a_file(path: &str, kind: &str) -> Error {
    let why = format!("`{path}` is {kind}, and only regular files are allowed");
    invalid(why)
}

pub(super) struct Unpacker<'a> {
    destinations: &'a [&'a Path],
    foreign: bool,
    paths: PathSet,
    pub(super) tree: Tree,
    entries: usize,
    bytes: u64,
    buffer: Vec<u8>,
}

impl<'a> Unpacker<'a> {
    pub(super) fn new(destinations: &'a [&'a Path], foreign: bool) -> Self {
        Self {
            destinations,
            foreign,
            paths: PathSet::default(),
            tree: Tree::default(),
            entries: 0,
            bytes: 0,
            buffer: vec![0; BUFFER_BYTES],
        }
    }

    pub(super) fn tar(mut self, inflated: impl Read) -> Result<Tree> {
        let allowance = Cell::new(HEADER_BYTES);
        // Inflating in large steps is faster than once per header and file.
        let inflated = BufReader::with_capacity(BUFFER_BYTES, inflated);
        let mut tar = tar::Archive::new(Rationed {
            reader: inflated,
            allowance: &allowance,
        });
        for entry in tar.entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            let path = String::from_utf8(entry.path_bytes().into_owned())
                .map_err(|_| invalid("a path in it is not UTF-8"))?;
            let size = entry.size();
            self.count(size)?;
            allowance.set(size + HEADER_BYTES);
            match entry.header().entry_type() {
                // Readers disagree on which of two sizes counts.
                _ if entry.header().entry_size().ok() != Some(size) => {
                    return Err(invalid(format!("`{path}` has two different sizes")));
                }
                EntryType::Regular => {
                    let executable = entry.header().mode().map_err(damaged)? & 0o100 != 0;
                    self.file(&path, executable, size, &mut entry)?;
                }
                EntryType::Directory | EntryType::XGlobalHeader if self.foreign => {}
                EntryType::Directory => return Err(not_a_file(&path, "a folder entry")),
                EntryType::Symlink => return Err(not_a_file(&path, "a symbolic link")),
                EntryType::Link => return Err(not_a_file(&path, "a hard link")),
                _ => return Err(not_a_file(&path, "a device or other special entry")),
            }
            io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
            allowance.set(HEADER_BYTES);
        }
        // Reading to the end checks gzip's checksum, and leaves nothing for another reader to find.
        let (mut rest, mut padding) = (tar.into_inner(), Vec::new());
        rest.read_to_end(&mut padding).map_err(damaged)?;
        if padding.iter().any(|byte| *byte != 0) {
            return Err(has_trailing_data());
        }
        Ok(self.tree)
    }

    /// Charges an entry to the limits before any of it is read.
    pub(super) fn count(&mut self, size: u64) -> Result<()> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
        if self.bytes > limits::UNPACKED_BYTES {
            return Err(limits::too_large());
        }
        // Folder entries and litter are skipped, but they too must end.
        if self.entries > 4 * limits::FILES {
            return Err(limits::too_many_files());
        }
        Ok(())
    }

    pub(super) fn file(
        &mut self,
        mut path: &str,
        executable: bool,
        size: u64,
        content: impl Read,
    ) -> Result<()> {
        if self.foreign {
            path = path.trim_start_matches("./");
            let escapes = path::resolve("", path).is_none();
            // macOS `tar` stores extended attributes in `._` files.
            let is_extra = |name: &str| is_always_left_out(name) || name.starts_with("._");
            if !escapes && path.split('/').any(is_extra) {
                return Ok(());
            }
        }
        let new_folders = self.paths.insert(path)?;
        let mut outputs = Vec::new();
        for destination in self.destinations {
            for folder in new_folders.iter().map(|folder| destination.join(folder)) {
                fs::create_dir(&folder).cannot("create", &folder)?;
            }
            let target = destination.join(path);
            let file = create_file(&target, executable).cannot("create", &target)?;
            outputs.push((file, target));
        }
        let (mut content, mut copied) = (Hashing::new(content.take(size + 1)), 0);
        while let count @ 1.. = content.read(&mut self.buffer).map_err(damaged)? {
            copied += count as u64;
            for (file, target) in &mut outputs {
                file.write_all(&self.buffer[..count])
                    .cannot("write", &target)?;
            }
        }
        if copied != size {
            let why = format!("it is truncated: `{path}` is not the size that it declares");
            return Err(invalid(why));
        }
        let unpacked = TreeFile {
            executable,
            size,
            digest: content.finish().0,
        };
        self.tree.files.insert(path.to_owned(), unpacked);
        Ok(())
    }
}

/// Stops the tar reader from inflating more than the current entry accounts for.
struct Rationed<'a, R> {
    reader: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        let bomb = || limits::exceeded("the data between two files of the archive", "64 KiB");
        self.allowance.set(left.ok_or_else(bomb)?);
        Ok(count)
    }
}
