//! `skillpkg serve`.

use std::path::PathBuf;

use clap::Args;
use skillpkg_formats::{Error, Result};
use skillpkg_registry_server::{App, Settings, Storage};
use tokio::net::TcpListener;

use crate::context::Context;
use crate::ui::Tone;

#[derive(Args)]
pub struct Serve {
    /// The registry's folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8420")]
    listen: String,
    /// Let anyone read public packages, and make new packages public
    #[arg(long)]
    public: bool,
}

impl Serve {
    pub fn run(self, context: &Context) -> Result<()> {
        let runtime = tokio::runtime::Runtime::new().expect("the system can start a thread");
        runtime.block_on(async {
            let settings = Settings {
                public: self.public,
                ..Settings::default()
            };
            let app = App::open(&Storage::folder(&self.data), settings).await?;
            let cannot_listen = |cause| {
                let message = format!("cannot listen on {}: {cause}", self.listen);
                Error::new(
                    "listen",
                    message,
                    "Pass a free address, as in `--listen 127.0.0.1:8421`.",
                )
            };
            let listener = TcpListener::bind(&self.listen)
                .await
                .map_err(cannot_listen)?;
            let address = listener.local_addr().map_err(cannot_listen)?;
            context
                .ui
                .message(&[(Tone::Plain, &format!("Listening on http://{address}"))]);
            skillpkg_registry_server::serve(app, listener, async {
                drop(tokio::signal::ctrl_c().await)
            })
            .await;
            Ok(())
        })
    }
}
