//! `skillpkg member` and `log`.

use clap::Subcommand;
use skillpkg_formats::protocol::{Change, ScopeRole, UserName};
use skillpkg_formats::{Namespace, Reason, Result};

use crate::base::words;
use crate::commands::Context;
use crate::ops::accounts;

#[derive(Subcommand)]
pub enum Member {
    /// Add a member, or change their role. The first closes the scope to everyone else
    Add {
        /// A `@scope`, or an unscoped package
        scope: Namespace,
        user: UserName,
        /// `reader`, `publisher` or `admin`
        #[arg(long, default_value = "reader")]
        role: ScopeRole,
    },
    /// Remove a member. The scope stays closed, even with none left
    Remove { scope: Namespace, user: UserName },
    /// Remove every member, and let every user read the scope again
    Open { scope: Namespace },
    /// List the members
    List { scope: Namespace },
}

impl Member {
    pub fn run(self, context: &Context) -> Result<()> {
        let ui = context.ui;
        let (scope, member) = match self {
            Self::Add { scope, user, role } => (scope, Some((user, Some(role)))),
            Self::Remove { scope, user } => (scope, Some((user, None))),
            Self::List { scope } => (scope, None),
            Self::Open { scope } => {
                let what = format!("This lets every user read the private packages of `{scope}`");
                ui.consent(&what)?;
                let namespace = scope.clone();
                accounts::change(context, Change::Open { namespace })?;
                (scope, None)
            }
        };
        if let Some((user, role)) = &member {
            let change = Change::Member {
                namespace: scope.clone(),
                user: user.clone(),
                role: *role,
            };
            accounts::change(context, change)?;
            ui.status(match role {
                Some(role) => format!("Gave {user} the `{role}` role in `{scope}`"),
                None => format!("Removed {user} from `{scope}`"),
            });
        }
        let reply = match accounts::members(context, &scope) {
            // Whoever removes themselves can no longer look.
            Err(error) if member.is_some() && error.reason == Reason::NotFound => return Ok(()),
            reply => reply?,
        };
        ui.report(&reply);
        if reply.emptied {
            ui.result(format!(
                "`{scope}` has no members left, so only the registry's administrators can read it"
            ));
        } else if reply.members.is_empty() {
            ui.result(format!(
                "`{scope}` has no members, so every user can read it"
            ));
        } else {
            let members = reply.members.iter();
            let rows = members.map(|(user, role)| [user.to_string(), role.to_string()]);
            ui.table(["Member", "Role"], rows);
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Log {
    /// Only this `@scope` or unscoped package, which its own admins may see too
    scope: Option<Namespace>,
    /// Only events older than the one with this id
    #[arg(long, value_name = "ID")]
    before: Option<i64>,
}

impl Log {
    pub fn run(self, context: &Context) -> Result<()> {
        let reply = accounts::events(context, self.scope.as_ref(), self.before)?;
        let ui = context.ui;
        ui.report(&reply);
        let events = reply.events.into_iter();
        let rows = events.map(|e| [words::time(e.time), e.actor, e.action, e.subject, e.detail]);
        ui.table(["When", "Who", "Action", "Subject", "Detail"], rows);
        if let Some(next) = reply.next {
            ui.note(format!("`--before {next}` shows older events"));
        }
        Ok(())
    }
}
