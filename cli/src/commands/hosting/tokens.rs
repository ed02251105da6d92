//! `skillpkg token`.

use axum::http::Method;
use clap::{Args, Subcommand};
use serde_json::json;
use skillpkg_formats::hosting::{CreatedToken, Right, Target, TokenRequest, Tokens, lifetime};
use skillpkg_formats::{Error, Result};

use super::time;
use crate::context::Context;
use crate::net::Body;
use crate::ui::words;

/// How far this clock may be from the registry's.
const CLOCK_SECONDS: i64 = 60;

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

#[derive(Args)]
pub struct TokenOptions {
    /// `read`, `publish` or `manage`; each includes those before it
    #[arg(long)]
    right: Option<Right>,
    /// Limit it to this package or `@scope`; may be repeated
    #[arg(long = "package", value_name = "NAME")]
    packages: Vec<Target>,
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
        let (registries, ui) = (super::registries(context)?, context.ui);
        let registry = registries.default();
        if registry.url().is_none() {
            let suggestion = "Name a served one with `skillpkg login URL` or `--registry URL`.";
            return Err(Error::usage(
                "this machine's registry has no tokens",
                suggestion,
            ));
        }
        match self {
            Self::Create(options) => {
                let is_chosen = options.expires.is_some();
                let request = options.request(Right::Read, "90d")?;
                let created: CreatedToken = registry.call(Method::POST, "/v1/tokens", &request)?;
                let expires = created.expires.map_or("never expires".to_owned(), |at| {
                    format!("expires {}", time(at))
                });
                ui.status(format!(
                    "Created the {} token {}, which {expires}. It is shown only now",
                    request.right, created.id
                ));
                let asked = request
                    .seconds
                    .map(|seconds| crate::license::now() + i64::from(seconds) - CLOCK_SECONDS);
                if is_chosen
                    && created
                        .expires
                        .is_some_and(|given| asked.is_none_or(|asked| given < asked))
                {
                    ui.warn("it cannot outlast the token that made it; for a longer one, an operator runs `skillpkg admin token`");
                }
                ui.report(&created);
                ui.result(created.token);
            }
            Self::List { all } => {
                let reply: Tokens = registry.get(&format!("/v1/tokens?all={all}"))?;
                ui.report(&reply);
                let rows = reply.tokens.into_iter().map(|token| {
                    vec![
                        token.id,
                        token.user.to_string(),
                        token.grant.right.to_string(),
                        if token.grant.packages.is_empty() {
                            "all".to_owned()
                        } else {
                            words::list(&token.grant.packages, 3)
                        },
                        token.grant.expires.map_or("never".to_owned(), time),
                        token.made_by.unwrap_or("-".to_owned()),
                        if token.session {
                            "(browser)".to_owned()
                        } else {
                            token.label
                        },
                    ]
                });
                super::table(
                    context,
                    &[
                        "Id", "User", "Right", "Packages", "Expires", "Made by", "Label",
                    ],
                    rows,
                );
            }
            Self::Revoke { id } => {
                // A secret passed by mistake must not reach a URL, and so a log.
                let id = id.trim().to_lowercase();
                if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric()) {
                    return Err(Error::usage(
                        "that is not a token's id",
                        "`skillpkg token list` shows the ids.",
                    ));
                }
                registry.send(Method::DELETE, &format!("/v1/tokens/{id}"), Body::Empty)?;
                ui.status(format!("Revoked the token {id}"));
                ui.report(json!({ "id": id }));
            }
        }
        Ok(())
    }
}
