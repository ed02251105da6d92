use std::io::{self, BufWriter, Read, Write};

pub use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};

use super::BUFFER_BYTES;
use crate::digest::Hashing;
use crate::package::files::SelectedFile;
use crate::package::{SkillFiles, Tree, TreeFile};
use crate::{Digest, IoContext, Result, limits};

/// Packs a skill, reading each file once. The bytes depend on nothing but the tree and `compression`.
pub fn write(
    skill: &SkillFiles,
    compression: Compression,
    out: impl Write,
) -> Result<(Tree, Digest)> {
    skill.check()?;
    let gzip = GzEncoder::new(Hashing::new(out), compression);
    let mut tar = Builder::new(BufWriter::with_capacity(BUFFER_BYTES, gzip));
    let (mut tree, mut total) = (Tree::default(), 0);
    for file in &skill.files {
        let (size, reader) = skill.open(file)?;
        total += size;
        if total > limits::UNPACKED_BYTES {
            return Err(limits::too_large());
        }
        let mut content = Hashing::new(Exactly { reader, left: size });
        append(&mut tar, file, size, &mut content).cannot("pack", &file.origin)?;
        let packed = TreeFile {
            executable: file.executable,
            size,
            digest: content.finish().0,
        };
        tree.files.insert(file.path.clone(), packed);
    }
    let finish = || {
        let (blob, mut out) = tar.into_inner()?.into_inner()?.finish()?.finish();
        out.flush().map(|()| blob)
    };
    Ok((tree, finish().cannot("pack", skill.folder_name())?))
}

fn append(
    tar: &mut Builder<impl Write>,
    file: &SelectedFile,
    size: u64,
    content: impl Read,
) -> io::Result<()> {
    let mut header = Header::new_ustar();
    // Some installers read only ustar names, so PAX is kept for the paths that need it.
    if header.set_path(&file.path).is_err() {
        tar.append_pax_extensions([("path", file.path.as_bytes())])?;
        header = Header::new_ustar();
        header.set_path("long-name")?;
    }
    header.set_entry_type(EntryType::Regular);
    header.set_mode(if file.executable { 0o755 } else { 0o644 });
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header.set_size(size);
    header.set_cksum();
    tar.append(&header, content)
}

/// Yields exactly the promised bytes, in full reads: how input is cut up can change deflate's output.
struct Exactly<R> {
    reader: R,
    left: u64,
}

impl<R: Read> Read for Exactly<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.left.min(buffer.len() as u64) as usize;
        self.reader.read_exact(&mut buffer[..count])?;
        self.left -= count as u64;
        Ok(count)
    }
}
