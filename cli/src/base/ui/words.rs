//! How counts, sizes, times and lists are written.

use std::fmt::Display;
use std::path::Path;
use std::path::PathBuf;
use std::time::Instant;

use skillpkg_formats::package::manifest::join_paths;

pub use skillpkg_formats::text::{count, quoted};

pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}

pub fn elapsed(since: Instant) -> String {
    match since.elapsed() {
        time if time.as_secs() == 0 => format!("{}ms", time.as_millis()),
        time => format!("{:.1}s", time.as_secs_f32()),
    }
}

/// "run.sh (97 B, executable)".
pub fn file(path: &str, bytes: u64, executable: bool) -> String {
    let mode = if executable { ", executable" } else { "" };
    format!("{path} ({}{mode})", size(bytes))
}

/// "a, b, c and 4 more".
pub fn list(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(most)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The start of a key's fingerprint, which is enough to tell keys apart.
pub fn short_key(fingerprint: &str) -> &str {
    fingerprint
        .get(.."SHA256:".len() + 12)
        .unwrap_or(fingerprint)
}

/// Unix seconds, in UTC.
pub fn time(seconds: i64) -> String {
    let time = jiff::Timestamp::from_second(seconds).unwrap_or_default();
    time.strftime("%F %RZ").to_string()
}

/// A path with `/` between its parts on every platform.
pub fn slashed(path: impl AsRef<Path>) -> String {
    path.as_ref()
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// The way from `base` to `path`, both with their links resolved.
pub fn relative(path: &Path, base: &Path) -> String {
    let mut bases = base.ancestors().enumerate();
    let shared = bases.find_map(|(up, base)| Some((up, path.strip_prefix(base).ok()?)));
    let way = shared.map(|(up, rest)| PathBuf::from_iter(std::iter::repeat_n("..", up)).join(rest));
    join_paths("", &way.as_deref().unwrap_or(path).to_string_lossy())
}
