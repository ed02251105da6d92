#![no_main]

use std::io::{Cursor, Read};

use flate2::{Compression, read::GzEncoder};
use skillpkg_formats::{package::archive, path};

/// Random changes would seldom get past tar's and gzip's checksums, so both are put right.
fn as_tar_gz(bytes: &[u8]) -> Vec<u8> {
    let mut tar = bytes.to_vec();
    for header in tar
        .chunks_exact_mut(512)
        .filter(|block| block[257..].starts_with(b"ustar"))
    {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
    let mut packed = Vec::new();
    GzEncoder::new(&*tar, Compression::none())
        .read_to_end(&mut packed)
        .unwrap();
    packed
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let bytes = if bytes.starts_with(b"PK") {
        bytes.to_vec()
    } else {
        as_tar_gz(bytes)
    };
    let outer = tempfile::tempdir().unwrap();
    let inner = tempfile::tempdir_in(&outer).unwrap();
    let unpacked = archive::unpack_foreign(Cursor::new(&bytes), inner.path());
    assert_eq!(outer.path().read_dir().unwrap().count(), 1);
    if let Ok(tree) = unpacked {
        for (name, file) in &tree.files {
            path::check(name).unwrap();
            let written = inner.path().join(name).symlink_metadata().unwrap();
            assert!(written.is_file() && written.len() == file.size);
        }
        let _ = archive::verify_tree(&*bytes, tree.digest(), &[]);
    }
});
