//! The `skillpkg` command.

mod agents;
mod commands;
mod context;
mod disk;
mod executor;
mod home;
mod install;
mod interrupt;
mod license;
mod net;
mod policy;
mod project;
mod publish;
mod resolve;
mod source;
mod trust;
mod ui;

use std::process::ExitCode;

use crate::ui::Ui;

fn main() -> ExitCode {
    let cli = match commands::parse_arguments() {
        Ok(cli) => cli,
        Err(error) => return ui::report_usage(&error),
    };
    let ui = Ui::new(&cli.flags);
    ui.finish(cli.run(&ui))
}
