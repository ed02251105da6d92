//! `skillpkg admin`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;
use skillpkg_formats::Result;
use skillpkg_formats::hosting::{Grant, Right, UserName};
use skillpkg_registry_server::{App, Settings, Storage, admin};

use crate::context::Context;

#[derive(Args)]
pub struct Admin {
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Make a token, and its user if they are new
    Token {
        user: UserName,
        /// The registry's folder
        #[arg(long, value_name = "DIR")]
        data: PathBuf,
    },
}

impl Admin {
    pub fn run(self, context: &Context) -> Result<()> {
        let Task::Token { user, data } = self.task;
        let token = context.net.runtime().block_on(async {
            let app = App::open(&Storage::folder(&data), Settings::default()).await?;
            admin::token(&app, &user, &Grant::unlimited(Right::Manage)).await
        })?;
        context.ui.report(json!({ "user": user, "token": token }));
        context.ui.result(token);
        Ok(())
    }
}
