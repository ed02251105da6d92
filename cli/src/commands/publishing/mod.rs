//! The commands of a publisher.

pub mod changes;
pub mod license;
pub mod releases;

use std::path::PathBuf;

use skillpkg_formats::Result;

use crate::base::Context;
use crate::ops::publishing::{self, OwnerRequest};

#[derive(clap::Subcommand)]
pub enum Key {
    /// Print your public key, as the line to hand to an owner
    Show,
    /// Make a signing key
    New {
        /// Write it here, with its public line in PATH.pub, as for CI [default: your own key]
        #[arg(long, value_name = "PATH")]
        out: Option<PathBuf>,
    },
    /// Sign with an existing Ed25519 SSH key, or with a key from a backup
    Import { path: PathBuf },
}

pub fn key(context: &Context, command: Key) -> Result<()> {
    let key = match command {
        Key::Show => publishing::own_key(context),
        Key::New { out } => publishing::new_key(context, out),
        Key::Import { path } => publishing::import_key(context, &path),
    }?;
    (context.ui).status(format!("Public key {}:", key.fingerprint));
    context.ui.result(&key.key);
    context.ui.report(key);
    Ok(())
}

pub fn owner(context: &Context, request: OwnerRequest) -> Result<()> {
    let (ui, chain) = (context.ui, request.apply(context)?);
    ui.report(&chain);
    let keys = chain.keys.into_iter();
    ui.table(["Role", "Key"], keys.map(|key| [key.role, key.fingerprint]));
    ui.result(format!("chain id: {}", chain.chain));
    Ok(())
}
