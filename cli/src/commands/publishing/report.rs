//! What `publish` and `pack` say of each release.

use serde::Serialize;
use serde_json::{Value, json};
use skillpkg_formats::lock::Delivery;

use crate::publish::Release;
use crate::ui::{Tone, Ui, words};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Published,
    Unchanged,
    /// What a dry run would publish.
    Planned,
    Packed,
}

/// Prints a release, and gives its JSON object, with the fields that say where it went.
pub fn show(
    ui: &Ui,
    release: &Release,
    status: Status,
    signer: Option<&str>,
    places: &[(&str, String)],
) -> Value {
    let (claims, left_out) = (&release.claims, &release.draft.files.left_out);
    let encrypted = match claims.delivery() {
        Delivery::Plain => "",
        Delivery::Licensed => ", licensed",
        Delivery::Sealed => ", licensed and sealed",
    };
    let (tone, mark, summary) = match status {
        Status::Unchanged => (Tone::Dim, " = ", "unchanged".to_owned()),
        _ => (
            Tone::Good,
            " + ",
            format!(
                "{}, {}{encrypted}",
                words::count(release.tree.files.len(), "file"),
                words::size(claims.size)
            ),
        ),
    };
    let line = [
        (tone, &mark as _),
        (Tone::Strong, &claims.name as _),
        (
            Tone::Plain,
            &format!(" {} ({summary})", claims.version) as _,
        ),
    ];
    let omissions = left_out
        .iter()
        .map(|omitted| format!("     left out: {} ({})", omitted.path, omitted.reason));
    if status == Status::Planned {
        ui.result_in(&line);
        for (path, file) in &release.tree.files {
            ui.result(format!(
                "     {}",
                words::file(path, file.size, file.executable)
            ));
        }
        omissions.for_each(|line| ui.result(line));
        ui.result(format!(
            "     tree:   {}\n     digest: {}",
            claims.tree, claims.blob
        ));
        ui.result(format!(
            "     signer: {}",
            signer.unwrap_or("a new key, which the first publish creates")
        ));
    } else {
        ui.status_in(&line);
        omissions
            .filter(|_| status != Status::Unchanged)
            .for_each(|line| ui.status_in(&[(Tone::Dim, &line)]));
    }
    // `new` writes that licence unless it is told otherwise.
    let is_mit = release
        .draft
        .skill
        .license()
        .is_some_and(|id| id.eq_ignore_ascii_case("MIT"));
    if is_mit && claims.licensed.is_some() && status != Status::Unchanged {
        let name = &claims.name;
        ui.warn(format!(
            "`{name}` names the MIT licence, which lets its buyers pass it on"
        ));
    }
    if !ui.is_json() {
        return Value::Null;
    }
    let mut report = json!({
        "name": claims.name,
        "version": claims.version,
        "action": status,
        "digest": claims.blob,
        "tree": claims.tree,
        "size": claims.size,
        "signer": signer,
        "chain": claims.chain,
        "delivery": claims.delivery(),
        "files": release.tree.files.keys().collect::<Vec<_>>(),
        "leftOut": left_out,
    });
    for (field, place) in places {
        report[field] = json!(place);
    }
    report
}
