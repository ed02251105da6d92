//! Skills in other tools' formats.

mod claude;
mod cyclonedx;

pub use claude::Upload;
pub use cyclonedx::{Component, sbom};
