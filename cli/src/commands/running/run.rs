//! `run`.

use serde_json::json;
use skillpkg_formats::package::card::{Card, Values, as_text};
use skillpkg_formats::{Error, Reason, Result};

use crate::base::{Context, Tone, Ui};
use crate::ops::running::{Finished, Ran, Run};

pub fn run(context: &Context, request: &Run) -> Result<()> {
    match request.run(context)? {
        Ran::Help(card) => describe(context.ui, &request.words[0], &card),
        Ran::Job(job) => {
            report(context.ui, &job);
            job.result?;
        }
    }
    Ok(())
}

fn report(ui: &Ui, job: &Finished) {
    let (result, run) = (&job.result, &job.outcome);
    let [stdout, stderr] = [&run.stdout, &run.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let is_unexplained =
        |error: &Error| matches!(error.reason, Reason::ScriptFailed | Reason::HttpError);
    let show = |text: &str| match text.trim_end() {
        "" => {}
        text => ui.message(&[(Tone::Plain, &text)]),
    };
    match result {
        _ if ui.is_json() => {}
        // What a script printed counts even if it then failed, as a linter's findings do.
        Err(_) if job.is_script => ui.raw(&run.stdout),
        Err(error) if is_unexplained(error) => show(&stdout),
        _ => {}
    }
    show(&stderr);
    job.warnings.iter().for_each(|warning| ui.warn(warning));
    if ui.is_json() {
        let outputs = result.as_ref();
        let has_stdout = outputs.map_or_else(is_unexplained, Values::is_empty);
        ui.report(json!({ "skill": job.skill }));
        ui.report(outputs.ok().map(|all| json!({ "outputs": all })));
        if let Some(code) = run.exit_code {
            ui.report(json!({ "exit_code": code, "stderr": stderr }));
        }
        ui.report(has_stdout.then(|| json!({ "stdout": stdout })));
    } else if let Ok(outputs) = result {
        match Vec::from_iter(outputs.values())[..] {
            [] => ui.raw(&run.stdout),
            [only] => ui.raw(format!("{}\n", as_text(only)).as_bytes()),
            _ => ui.raw(format!("{}\n", json!(outputs)).as_bytes()),
        }
    }
}

fn describe(ui: &Ui, word: &str, card: &Card) {
    ui.report(json!({
        "skill": card.name,
        "description": card.description,
        "input_schema": card.input_schema(),
        "output_schema": card.output_schema(),
        "hosts": card.hosts,
        "env": card.env,
    }));
    let usage = card.usage(word);
    ui.result(format!("{}\n\nUsage: {usage}", card.description));
    let section = |title: &str, rows: Vec<(String, String)>| {
        let widest = rows.iter().map(|(name, _)| name.chars().count()).max();
        if let Some(width) = widest {
            ui.result_in(&[(Tone::Strong, &format!("\n{title}:"))]);
            for (name, text) in rows {
                ui.result(format!("  {name:width$}  {}", text.trim()));
            }
        }
    };
    let inputs = card.inputs.iter().map(|input| {
        let collides = input.collides();
        let note = if collides { "; goes after `--`" } else { "" };
        (input.usage(), input.summary() + note)
    });
    section("Inputs", inputs.collect());
    let outputs = card.outputs.iter().map(|o| (o.name.clone(), o.summary()));
    section("Outputs", outputs.collect());
    let hosts = card.hosts.iter().map(|host| ("--allow-net", host));
    let grants = hosts.chain(card.env.iter().map(|name| ("--allow-env", name)));
    let grants = grants.map(|(flag, what)| (flag.to_owned(), what.clone()));
    section("Asks for", grants.collect());
}
