//! Many archives in one body. Each is a frame: its length, as 8 big-endian bytes, and then its bytes.

pub const HEADER_BYTES: usize = 8;

pub fn header(length: u64) -> [u8; HEADER_BYTES] {
    length.to_be_bytes()
}

pub fn length(header: [u8; HEADER_BYTES]) -> u64 {
    u64::from_be_bytes(header)
}

/// The length of a body with frames of these lengths.
pub fn total(lengths: impl IntoIterator<Item = u64>) -> u64 {
    let framed = |length| HEADER_BYTES as u64 + length;
    lengths.into_iter().map(framed).sum()
}
