//! Running a registry, and opening its storage.

mod allocator;
mod serve;
mod storage;

pub use serve::*;
pub use storage::*;
