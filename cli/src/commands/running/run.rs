//! `run`.

use serde_json::{Value, json};
use skillpkg_formats::package::card;
use skillpkg_formats::package::card::{Card, RUN_OPTIONS};
use skillpkg_formats::{Error, Reason, Result};

use super::running::{Finished, Ran, Run};
use crate::base::{Context, Tone, Ui};

pub fn run(context: &Context, request: &Run) -> Result<()> {
    match request.run(context)? {
        Ran::Help(card) => describe(context.ui, &request.words[0], &card),
        Ran::Job(mut job) => {
            // What a script printed counts even if it then failed, as a linter's findings do.
            if job.is_script && job.result.is_err() && !context.ui.is_json() {
                context.ui.raw(&std::mem::take(&mut job.transcript.stdout));
            }
            report(context.ui, &job);
            job.result?;
        }
    }
    Ok(())
}

fn report(ui: &Ui, job: &Finished) {
    let (result, run) = (&job.result, &job.transcript);
    let [stdout, stderr] = [&run.stdout, &run.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let is_unexplained =
        |error: &Error| matches!(error.reason, Reason::ScriptFailed | Reason::HttpError);
    let failed_stdout = result.as_ref().is_err_and(is_unexplained) && !ui.is_json();
    for text in failed_stdout
        .then_some(&stdout)
        .into_iter()
        .chain([&stderr])
    {
        if !text.trim_end().is_empty() {
            ui.message(&[(Tone::Plain, &text.trim_end())]);
        }
    }
    run.warnings.iter().for_each(|warning| ui.warn(warning));
    if ui.is_json() {
        let outputs = result.as_ref().ok().map(|o| o.clone().unwrap_or_default());
        let has_stdout = result.as_ref().map_or_else(is_unexplained, Option::is_none);
        ui.report(json!({ "skill": job.skill }));
        ui.report(outputs.map(|outputs| json!({ "outputs": outputs })));
        ui.report(
            run.exit_code
                .map(|code| json!({ "exit_code": code, "stderr": stderr })),
        );
        ui.report(has_stdout.then(|| json!({ "stdout": stdout })));
        return;
    }
    match result {
        Ok(Some(outputs)) => {
            let printed = match outputs.values().next().filter(|_| outputs.len() == 1) {
                Some(only) => card::as_text(only).into_owned(),
                None => Value::Object(outputs.clone()).to_string(),
            };
            ui.raw((printed + "\n").as_bytes());
        }
        Ok(None) => ui.raw(&run.stdout),
        Err(_) => {}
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
    ui.result(format!(
        "{}\n\nUsage: {}",
        card.description,
        card.usage(word)
    ));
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
        let collides = RUN_OPTIONS.contains(&&*input.name);
        let note = if collides { "; goes after `--`" } else { "" };
        (input.usage(), input.summary() + note)
    });
    section("Inputs", inputs.collect());
    let outputs = card.outputs.iter().map(|o| (o.name.clone(), o.summary()));
    section("Outputs", outputs.collect());
    let hosts = card.hosts.iter().map(|host| ("--allow-net", host));
    let grants = hosts.chain(card.env.iter().map(|name| ("--allow-env", name)));
    section(
        "Asks for",
        grants
            .map(|(flag, what)| (flag.to_owned(), what.clone()))
            .collect(),
    );
}
