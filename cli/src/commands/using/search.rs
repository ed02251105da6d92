//! `search`.

use skillpkg_formats::{Error, Result};

use crate::base::{Context, Tone, words};
use crate::ops::using::SearchRequest;

const DESCRIPTION_COLUMNS: usize = 160;

pub fn run(context: &Context, request: &SearchRequest) -> Result<()> {
    let (ui, page) = (context.ui, request.search(context)?);
    ui.report(&page);
    for hit in &page.hits {
        let version = hit
            .version
            .as_ref()
            .map(|version| format!(" {version}"))
            .unwrap_or_default();
        let warning = if hit.deprecated { " (deprecated)" } else { "" };
        ui.result_in(&[
            (Tone::Strong, &hit.name),
            (Tone::Plain, &version),
            (Tone::Warning, &warning),
        ]);
        let description = Vec::from_iter(hit.description.split_whitespace()).join(" ");
        ui.result(format!(
            "  {}",
            console::truncate_str(&description, DESCRIPTION_COLUMNS, "…")
        ));
        ui.result_in(&[(Tone::Dim, &format!("  skillpkg install {}", hit.spec))]);
    }
    let more = page
        .more
        .then(|| format!("; `--page {}` shows more", u64::from(page.page) + 1));
    ui.status(format!(
        "Found {}{}",
        words::count(page.total, "skill"),
        more.unwrap_or_default()
    ));
    Error::unless_empty(page.failures)
}
