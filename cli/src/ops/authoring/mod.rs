//! Writing skills, and converting them to and from other tools' formats.

mod adapter;
mod copies;
mod export;
mod import;
mod lint;
mod new;
mod version;

use std::path::{Path, PathBuf};

pub(super) use adapter::AdapterFile;
pub use export::*;
pub use import::*;
pub use lint::*;
pub use new::*;
pub use version::*;

/// The file that `--out` means: itself, or `name` in it if it is a folder.
fn file_for(out: &Path, name: &str) -> PathBuf {
    match out.is_dir() || out.to_string_lossy().ends_with(std::path::is_separator) {
        true => out.join(name),
        false => out.to_owned(),
    }
}
