//! `diff`.

use serde_json::json;
use skillpkg_formats::Error;
use skillpkg_formats::Result;

use self::using::DiffRequest;
use crate::base::{Context, Tone};
use crate::ops::using;
use crate::project::Change;

pub fn run(context: &Context, request: &DiffRequest) -> Result<()> {
    let (ui, (files, failures)) = (context.ui, using::diff(context, request)?);
    ui.report(json!({ "files": files }));
    for file in &files {
        let side = |label: &str, absent| match file.change == absent {
            true => "/dev/null".to_owned(),
            false => format!("{label}/{}", file.path),
        };
        let (old, new) = (
            side(&file.from, Change::Added),
            side(&file.to, Change::Deleted),
        );
        ui.result_in(&[(Tone::Strong, &format!("--- {old}\n+++ {new}"))]);
        for line in file.patch.lines() {
            let tone = match line.chars().next() {
                Some('+') => Tone::Good,
                Some('-') => Tone::Bad,
                Some('@') => Tone::Dim,
                _ => Tone::Plain,
            };
            ui.result_in(&[(tone, &line)]);
        }
    }
    if files.is_empty() && failures.is_empty() {
        ui.status("No differences");
        if request.update && !request.latest {
            ui.note("`--latest` also looks beyond the manifest's ranges");
        }
    }
    Error::unless_empty(failures)
}
