//! `skillpkg token`.

use clap::Subcommand;
use serde_json::json;
use skillpkg_formats::Result;
use skillpkg_formats::protocol::{Right, TokenRequest, TokenTarget, lifetime};

use crate::base::words;
use crate::commands::Context;
use crate::ops::accounts;

#[derive(Subcommand)]
pub enum Token {
    /// Make a token; by default it only reads, for 90 days
    Create(TokenOptions),
    /// List your tokens and browser sessions
    List {
        /// Every user's, for an administrator
        #[arg(long)]
        all: bool,
    },
    /// Revoke a token, and all that it made, by its id or the one in use as `current`
    Revoke { id: String },
}

#[derive(clap::Args)]
pub struct TokenOptions {
    /// `read`, `publish` or `manage`; each includes those before it
    #[arg(long)]
    right: Option<Right>,
    /// Limit it to this package or `@scope`; may be repeated
    #[arg(long = "package", value_name = "NAME")]
    packages: Vec<TokenTarget>,
    /// How long it lasts, such as `12h` or `90d`, or `never`
    #[arg(long, value_name = "TIME")]
    expires: Option<String>,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
}

impl TokenOptions {
    /// `right` and `expires` are the defaults.
    pub fn request(self, right: Right, expires: &str) -> Result<TokenRequest> {
        Ok(TokenRequest {
            seconds: lifetime(self.expires.as_deref().unwrap_or(expires))?,
            label: self.label.unwrap_or_default(),
            right: self.right.unwrap_or(right),
            packages: self.packages,
        })
    }
}

impl Token {
    pub fn run(self, context: &Context) -> Result<()> {
        let ui = context.ui;
        match self {
            Self::Create(options) => {
                let is_chosen = options.expires.is_some();
                let request = options.request(Right::Read, "90d")?;
                let (created, is_shortened) = accounts::create_token(context, &request)?;
                let expires = created.expires.map_or("never expires".to_owned(), |at| {
                    format!("expires {}", words::time(at))
                });
                ui.status(format!(
                    "Created the {} token {}, which {expires}. It is shown only now",
                    request.right, created.id
                ));
                if is_chosen && is_shortened {
                    ui.warn("it cannot outlast the token that made it; for a longer one, an operator runs `skillpkg admin token`");
                }
                ui.report(&created);
                ui.result(created.token);
            }
            Self::List { all } => {
                let reply = accounts::tokens(context, all)?;
                ui.report(&reply);
                let rows = reply.tokens.into_iter().map(|token| {
                    let packages = match &token.grant.packages[..] {
                        [] => "all".to_owned(),
                        some => words::list(some, 3),
                    };
                    let label = match token.session {
                        true => "(browser)".to_owned(),
                        false => token.label,
                    };
                    [
                        token.id,
                        token.user.to_string(),
                        token.grant.right.to_string(),
                        packages,
                        token.grant.expires.map_or("never".to_owned(), words::time),
                        token.made_by.unwrap_or("-".to_owned()),
                        label,
                    ]
                });
                let heading = [
                    "Id", "User", "Right", "Packages", "Expires", "Made by", "Label",
                ];
                ui.table(heading, rows);
            }
            Self::Revoke { id } => {
                let id = accounts::revoke_token(context, &id)?;
                ui.status(format!("Revoked the token {id}"));
                ui.report(json!({ "id": id }));
            }
        }
        Ok(())
    }
}
