//! The commands that run, read and serve skills.

mod run;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
pub use run::run;
use serde_json::json;
use skillpkg_formats::Result;
use skillpkg_formats::package::SKILL_MD;

use crate::base::Context;
use crate::executor::job::Options;
use crate::ops::mcp::serve_skills;
use crate::ops::running::{self, Register};

#[derive(clap::Args)]
pub struct Read {
    /// An installed skill's name, or anything that `install` takes, such as NAME@latest
    name: String,
    /// A path inside the skill
    #[arg(default_value = SKILL_MD)]
    file: String,
}

pub fn read(context: &Context, Read { name, file }: Read) -> Result<()> {
    let (ui, (skill, bytes)) = (context.ui, running::read(context, &name, &file)?);
    if !ui.is_json() {
        ui.raw(&bytes);
        return Ok(());
    }
    ui.report(json!({ "skill": skill, "file": file }));
    ui.report(match String::from_utf8(bytes) {
        Ok(text) => json!({ "text": text }),
        Err(binary) => json!({ "base64": STANDARD.encode(binary.as_bytes()) }),
    });
    Ok(())
}

pub fn register(context: &Context, request: Register) -> Result<()> {
    let (ui, cards) = (context.ui, request.register(context)?);
    for (name, path) in &cards {
        let hint = format!("run it with `skillpkg run {name}`");
        ui.status(format!("Registered `{}`; {hint}", path.display()));
    }
    ui.report(json!({ "registered": cards }));
    Ok(())
}

#[derive(clap::Args)]
pub struct Test {
    /// A card's file, a folder of cards, or a skill's name or source
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<String>,
    #[command(flatten)]
    options: Options,
}

pub fn test(context: &Context, Test { paths, options }: Test) -> Result<()> {
    running::test(context, &paths, &options).map(|report| context.ui.report(report))
}

pub fn mcp(context: &Context, options: &Options) -> Result<()> {
    // Standard output is the protocol's, so there is no JSON report.
    context.ui.raw(b"");
    serve_skills(context, options)
}
