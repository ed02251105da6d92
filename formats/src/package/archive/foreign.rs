//! Archives that other tools made. They are held to the same rules, in a looser wrapping.

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use flate2::bufread::GzDecoder;
use zip::result::ZipError;

use super::BUFFER_BYTES;
use super::read::{Unpacker, damaged, has_trailing_data, invalid, not_a_file};
use crate::Result;
use crate::package::Tree;

/// Unpacks a `.tar.gz` or zip that another tool made. It may also have folder entries and `./`.
pub fn unpack_foreign(mut archive: impl Read + Seek, destination: &Path) -> Result<Tree> {
    let mut magic = [0; 2];
    archive.read_exact(&mut magic).map_err(damaged)?;
    archive.rewind().map_err(damaged)?;
    let destinations = [destination];
    let unpacker = Unpacker::new(&destinations, true);
    match &magic {
        b"PK" => unpacker.zip(archive),
        [0x1f, 0x8b] => unpacker.tar_gz(archive),
        _ => Err(invalid("it is neither a .tar.gz nor a zip file")),
    }
}

impl Unpacker<'_> {
    fn tar_gz(self, archive: impl Read) -> Result<Tree> {
        let mut compressed = BufReader::with_capacity(BUFFER_BYTES, archive);
        let tree = self.tar(Members(Some(GzDecoder::new(&mut compressed))))?;
        // bsdtar pads what it writes to a pipe with zeros.
        match compressed.bytes().all(|byte| matches!(byte, Ok(0))) {
            true => Ok(tree),
            false => Err(has_trailing_data()),
        }
    }

    fn zip(mut self, mut archive: impl Read + Seek) -> Result<Tree> {
        let damaged_zip = |cause| match cause {
            ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => invalid("it is encrypted")
                .suggest("Unzip it with its password, and install the folder."),
            cause => damaged(cause.into()),
        };
        let mut zip = zip::ZipArchive::new(BufReader::new(&mut archive)).map_err(damaged_zip)?;
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index).map_err(damaged_zip)?;
            // PowerShell writes zip paths with backslashes.
            let path = entry.name().map_err(damaged_zip)?.replace('\\', "/");
            let size = entry.size();
            self.count(size)?;
            if entry.is_symlink() {
                return Err(not_a_file(&path, "a symbolic link"));
            }
            if !path.ends_with('/') {
                let executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
                self.file(&path, executable, size, &mut entry)?;
            }
        }
        // The zip reader keeps only the last entry of a name, where other tools may take the first.
        let (distinct, directory) = (zip.len(), zip.central_directory_start());
        if count_zip_entries(zip.into_inner(), directory).map_err(damaged)? > distinct {
            return Err(invalid("it has a duplicate entry"));
        }
        Ok(self.tree)
    }
}

/// Counts the records of the central directory, each a fixed part and three fields of stated length.
fn count_zip_entries(mut zip: BufReader<impl Read + Seek>, directory: u64) -> io::Result<usize> {
    zip.seek(io::SeekFrom::Start(directory))?;
    let (mut record, mut count) = ([0; 46], 0);
    while zip.read_exact(&mut record).is_ok() && record.starts_with(b"PK\x01\x02") {
        let lengths =
            [28, 30, 32].map(|at| i64::from(u16::from_le_bytes([record[at], record[at + 1]])));
        zip.seek_relative(lengths.iter().sum())?;
        count += 1;
    }
    Ok(count)
}

/// Inflates a gzip file's members in turn. Unlike `MultiGzDecoder`, it stops at padding.
struct Members<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() || !member.get_mut().fill_buf()?.starts_with(&[0x1f])
            {
                return Ok(count);
            }
            let rest = self.0.take().map(GzDecoder::into_inner);
            self.0 = rest.map(GzDecoder::new);
        }
        Ok(0)
    }
}
