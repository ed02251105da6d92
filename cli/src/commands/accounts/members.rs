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
        let (scope, member) = match self {
            Self::Add { scope, user, role } => (scope, Some((user, Some(role)))),
            Self::Remove { scope, user } => (scope, Some((user, None))),
            Self::List { scope } => (scope, None),
            Self::Open { scope } => {
                context.ui.consent(&format!(
                    "This lets every user read the private packages of `{scope}`"
                ))?;
                accounts::change(
                    context,
                    Change::Open {
                        namespace: scope.clone(),
                    },
                )?;
                (scope, None)
            }
        };
        let list = || accounts::members(context, &scope);
        let reply = match member {
            None => list()?,
            Some((user, role)) => {
                let namespace = scope.clone();
                accounts::change(
                    context,
                    Change::Member {
                        namespace,
                        user: user.clone(),
                        role,
                    },
                )?;
                context.ui.status(match role {
                    Some(role) => format!("Gave {user} the `{role}` role in `{scope}`"),
                    None => format!("Removed {user} from `{scope}`"),
                });
                match list() {
                    // Whoever removes themselves can no longer look.
                    Err(error) if error.reason == Reason::NotFound => return Ok(()),
                    reply => reply?,
                }
            }
        };
        context.ui.report(&reply);
        if reply.emptied {
            context.ui.result(format!(
                "`{scope}` has no members left, so only the registry's administrators can read it"
            ));
        } else if reply.members.is_empty() {
            context.ui.result(format!(
                "`{scope}` has no members, so every user can read it"
            ));
        } else {
            let rows = reply
                .members
                .iter()
                .map(|(user, role)| [user.to_string(), role.to_string()]);
            context.ui.table(["Member", "Role"], rows);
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
        context.ui.report(&reply);
        let rows = reply
            .events
            .into_iter()
            .map(|e| [words::time(e.time), e.actor, e.action, e.subject, e.detail]);
        context
            .ui
            .table(["When", "Who", "Action", "Subject", "Detail"], rows);
        if let Some(next) = reply.next {
            context
                .ui
                .note(format!("`--before {next}` shows older events"));
        }
        Ok(())
    }
}
