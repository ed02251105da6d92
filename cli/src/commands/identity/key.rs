use std::path::{Path, PathBuf};

use serde_json::json;
use skillpkg_formats::{Error, IoContext, Result, text};
use skillpkg_keys::{Member, Recipient, Role, SigningKey};

use crate::context::Context;
use crate::disk::{self, Worth};
use crate::trust::signing_key;

#[derive(clap::Subcommand)]
pub enum Command {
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

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        let own = signing_key::default_path(context);
        let (key, path) = match self {
            Self::Show => (signing_key::require(context)?, None),
            Self::New { out } => {
                let path = out.unwrap_or(own);
                let key = signing_key::create(context, &path)?.ok_or_else(|| exists(&path))?;
                disk::replace(
                    &path.with_added_extension("pub"),
                    key.member(Role::Owner).to_line() + "\n",
                    Worth::Disposable,
                )?;
                (key, Some(path))
            }
            Self::Import { path } => {
                let key = signing_key::read(context, &path)?;
                // The file is copied as it is, so a passphrase still protects it.
                if !disk::write_new(
                    &own,
                    std::fs::read(&path).cannot("read", &path)?,
                    Worth::Secret,
                )? {
                    return Err(exists(&own));
                }
                (key, Some(own))
            }
        };
        show(context, &key, path.as_deref());
        Ok(())
    }
}

fn show(context: &Context, key: &SigningKey, path: Option<&Path>) {
    let (line, fingerprint) = (
        key.member(Role::Owner).to_line(),
        key.public().fingerprint(),
    );
    context.ui.status(format!("Public key {fingerprint}:"));
    context.ui.result(&line);
    context.ui.report(
        json!({ "key": line, "fingerprint": fingerprint, "path": path.map(Path::to_string_lossy) }),
    );
}

fn exists(path: &Path) -> Error {
    Error::new(
        "key_exists",
        format!("there is already a key at `{}`", path.display()),
        "It was left alone. Make another with `skillpkg key new --out PATH`, and use it through `SKILLPKG_SIGNING_KEY`.",
    )
}

pub fn read_member(context: &Context, argument: &str, role: Role) -> Result<Member> {
    Member::from_line(&text_or_file(context, argument)?, role)
}

pub fn read_recipient(context: &Context, argument: &str) -> Result<Recipient> {
    text_or_file(context, argument)?.parse()
}

fn text_or_file(context: &Context, argument: &str) -> Result<String> {
    let path = context.home.expand(argument);
    if !path.is_file() {
        return Ok(argument.to_owned());
    }
    text::decode(&std::fs::read(&path).cannot("read", &path)?, argument).map(str::to_owned)
}
