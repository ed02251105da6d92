//! Commands for writing and reviewing skills.

mod export;
mod import;
mod info;
mod lint;
mod new;
mod version;

use std::path::{Path, PathBuf};

use clap::Subcommand;
use skillpkg_formats::Result;

use crate::context::Context;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show what a skill is and what it can do, without installing it
    Info(info::Arguments),
    /// Start a skill, or a flash card, in a new folder
    #[command(alias = "init")]
    New(new::Arguments),
    /// Check skills for faults in loading, quality and safety
    Lint(lint::Arguments),
    /// Set a skill's version, or work out the next one
    Version(version::Arguments),
    /// Wrap a SKILL.md as a Huoban Adapter, or promote a reviewed Adapter
    Import(import::Arguments),
    /// Write a skill as a zip for claude.ai, or the project's skills as an SBOM
    Export(export::Arguments),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Info(arguments) => info::run(context, arguments),
            Self::New(arguments) => new::run(context, arguments),
            Self::Lint(arguments) => lint::run(context, arguments),
            Self::Version(arguments) => version::run(context, arguments),
            Self::Import(arguments) => import::run(context, arguments),
            Self::Export(arguments) => export::run(context, arguments),
        }
    }
}

/// The file that `--out` means: itself, or `name` in it if it is a folder.
fn file_for(out: &Path, name: &str) -> PathBuf {
    match out.is_dir() || out.to_string_lossy().ends_with(std::path::is_separator) {
        true => out.join(name),
        false => out.to_owned(),
    }
}
