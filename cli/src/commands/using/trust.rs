//! `trust`.

use serde_json::json;
use skillpkg_formats::{Namespace, Result};

use self::using::ListedPin;
use crate::base::Context;
use crate::ops::using;
#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the pinned owner chains
    List,
    /// Pin a name's owners before first use, or accept a chain that replaced theirs
    Add {
        /// A package name or @scope
        target: String,
        /// The chain id, or an owner's public key, as they gave it to you [default: the registry's word]
        #[arg(value_name = "CHAIN_ID|KEY")]
        proof: Option<String>,
    },
    /// Forget a pin, so that the next install pins whatever it finds
    Remove {
        /// A package name or @scope
        target: String,
    },
    /// Record that you reviewed a skill's present content, as policy may require
    Approve {
        /// A skill's name, a source, or an Adapter file
        target: String,
    },
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    let ui = context.ui;
    match command {
        Command::List => {
            let pins = using::pins(context)?;
            ui.report(json!({ "pins": pins }));
            let row = |pin: ListedPin| {
                let how = if pin.confirmed {
                    "by you"
                } else {
                    "on first use"
                };
                [
                    pin.namespace.to_string(),
                    pin.registry,
                    how.to_owned(),
                    pin.chain.to_string(),
                ]
            };
            match pins.is_empty() {
                true => ui.status("No owner chain is pinned yet"),
                false => ui.table(
                    ["Name", "Registry", "Pinned", "Chain id"],
                    pins.into_iter().map(row),
                ),
            }
        }
        Command::Add { target, proof } => ui.report(using::pin(
            context,
            Namespace::of_target(&target)?,
            proof.as_deref(),
        )?),
        Command::Remove { target } => {
            let pin = using::unpin(context, Namespace::of_target(&target)?)?;
            ui.status(format!(
                "Forgot the pin of `{}`; a lock that pins it still holds",
                pin.namespace
            ));
            ui.report(pin);
        }
        Command::Approve { target } => {
            let content = using::approve(context, &target)?;
            ui.report(&content);
            ui.status(format!("Approved `{}` as {}", content.name, content.tree));
            if !content.side_effects.is_empty() {
                ui.status(format!(
                    "  side effects: {}",
                    content.side_effects.join(", ")
                ));
            }
            for line in content.capabilities.lines() {
                ui.status(format!("  {line}"));
            }
        }
    }
    Ok(())
}
