//! `skillpkg admin`.

use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;
use skillpkg_formats::protocol::{Change, Right, UserName};
use skillpkg_formats::text::count;
use skillpkg_formats::{Digest, Error, Namespace, Reason, Result};
use skillpkg_registry_server::{App, admin};

use super::Context;
use super::accounts::tokens::TokenOptions;
use crate::base::words;
use crate::commands::publishing::changes::{self, exact, ranged};
use crate::ops::accounts;
use crate::ops::hosting::{StorageOptions, with_registry};

#[derive(clap::Args)]
pub struct Admin {
    #[command(subcommand)]
    task: Task,
    #[command(flatten)]
    storage: StorageOptions,
}

#[derive(Subcommand)]
enum Task {
    #[command(flatten)]
    OnStorage(OnStorage),
    #[command(flatten)]
    Anywhere(Anywhere),
}

#[derive(Subcommand)]
enum OnStorage {
    /// Make a token, and its user if they are new; by default it has all their rights, for good
    Token {
        user: UserName,
        /// Also make the user an administrator
        #[arg(long)]
        admin: bool,
        #[command(flatten)]
        options: TokenOptions,
    },
    /// List the users
    Users,
    /// Promote, demote, disable, enable or admit a user, or link them to a new sign-on account
    #[command(group(clap::ArgGroup::new("standing").required(true).multiple(true)))]
    User {
        user: UserName,
        /// Whether they administer the registry
        #[arg(long, value_name = "BOOL", group = "standing")]
        admin: Option<bool>,
        /// Whether they are shut out; this ends their tokens for good
        #[arg(long, value_name = "BOOL", group = "standing")]
        disabled: Option<bool>,
        /// Whether they read private packages only where they are a member
        #[arg(long, value_name = "BOOL", group = "standing")]
        guest: Option<bool>,
        /// Let this sign-on account, as its refused sign-in names it, be them from now on
        #[arg(long, value_name = "ACCOUNT", group = "standing")]
        link: Option<Digest>,
    },
    /// Copy the registry into a new folder, also while it runs
    Backup { folder: PathBuf },
    /// Fill an empty registry from a backup, on any database and storage
    Restore { folder: PathBuf },
    /// Verify every owner chain, signature and archive
    Check,
    /// Delete archives that no release has, abandoned uploads and expired tokens
    Gc {
        /// Spare archives younger than this, which may belong to a publish under way
        #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
        grace: u32,
        /// Only say what would be deleted
        #[arg(long)]
        dry_run: bool,
    },
}

// With no storage option, these go to the registry in use, with an administrator's token.
#[derive(Subcommand)]
enum Anywhere {
    /// Refuse a range of versions to new resolutions, and fail `audit` on locks that have one
    Advisory {
        #[arg(value_name = "NAME[@RANGE]")]
        releases: String,
        /// What is wrong, and what to do
        #[arg(required_unless_present = "undo", conflicts_with = "undo")]
        reason: Option<String>,
        /// Withdraw the advisory on this range
        #[arg(long)]
        undo: bool,
    },
    /// Delete a release's archive for good; its version number stays taken
    Purge {
        #[arg(value_name = "NAME@VERSION")]
        release: String,
        /// What those who ask for it are told
        #[arg(default_value = "removed by an administrator")]
        reason: String,
    },
    /// After a lost key: drop a namespace's owner chain, and let one user start a new one
    ResetChain {
        namespace: Namespace,
        user: UserName,
    },
}

impl Admin {
    pub fn run(self, context: &Context) -> Result<()> {
        match self.task {
            Task::OnStorage(task) => {
                let may_create =
                    matches!(task, OnStorage::Token { .. } | OnStorage::Restore { .. });
                with_registry(context, self.storage, may_create, async |app| {
                    task.run(context, app).await
                })
            }
            Task::Anywhere(task) => {
                let (change, verb) = task.into_change(context)?;
                let asked = change.clone();
                let reply = match self.storage.is_given() {
                    true => with_registry(context, self.storage, false, async |app| {
                        admin::change(app, asked).await
                    }),
                    false => accounts::request_change(context, &asked.into()),
                }?;
                changes::report(context, verb, &reply);
                if let Change::ResetChain { namespace, user } = change {
                    context.ui.status(format!(
                        "The next publish to `{namespace}` by {user} starts its new owner chain"
                    ));
                }
                Ok(())
            }
        }
    }
}

impl Anywhere {
    fn into_change(self, context: &Context) -> Result<(Change, &'static str)> {
        Ok(match self {
            Self::Advisory {
                releases,
                reason,
                undo,
            } => {
                let (name, range) = ranged(&releases)?;
                let verb = match undo {
                    true => "Withdrew the advisory on",
                    false => "Put an advisory on",
                };
                let change = Change::Advisory {
                    name,
                    range,
                    reason,
                };
                (change, verb)
            }
            Self::Purge { release, reason } => {
                let (name, version) = exact(&release)?;
                let what = format!("This deletes the files of `{name}` {version} for good");
                context.ui.consent(&what)?;
                let change = Change::Purge {
                    name,
                    version,
                    reason,
                };
                (change, "Purged")
            }
            Self::ResetChain { namespace, user } => {
                let what = format!("This invalidates every release in `{namespace}` for good");
                context.ui.consent(&what)?;
                (Change::ResetChain { namespace, user }, "Invalidated")
            }
        })
    }
}

impl OnStorage {
    async fn run(self, context: &Context, app: &App) -> Result<()> {
        let ui = context.ui;
        match self {
            Self::Token {
                user,
                admin,
                options,
            } => {
                let request = options.request(Right::Manage, "never")?;
                let created = admin::token(app, &user, admin, request).await?;
                ui.report(json!({ "user": user }));
                ui.report(&created);
                ui.result(created.token);
            }
            Self::Users => show_users(context, &admin::users(app).await?),
            Self::User {
                user,
                admin,
                disabled,
                guest,
                link,
            } => {
                let standing = admin::UserChange {
                    admin,
                    disabled,
                    guest,
                    link,
                };
                show_users(context, &[admin::update_user(app, &user, standing).await?]);
            }
            Self::Backup { folder } => {
                let copied = admin::backup(app, &folder).await?;
                let (archives, folder) = (count(copied.blobs, "archive"), folder.display());
                ui.status(format!(
                    "Backed up the database and {archives} to `{folder}`"
                ));
                ui.report(copied);
            }
            Self::Restore { folder } => {
                let copied = admin::restore(app, &folder).await?;
                let archives = count(copied.blobs, "archive");
                ui.status(format!("Restored the database and {archives}"));
                ui.report(copied);
            }
            Self::Check => {
                let checked = admin::check(app).await?;
                ui.report(&checked);
                ui.status(format!("Checked {}", count(checked.releases, "release")));
                let suggestion =
                    "Copy the archive back from a backup's `blobs` folder, or restore the backup.";
                let damaged = checked.problems.into_iter().map(|problem| {
                    Reason::DamagedRegistry
                        .error(problem.message, suggestion)
                        .about(problem.release)
                });
                return Error::unless_empty(damaged);
            }
            Self::Gc { grace, dry_run } => {
                let collected = admin::gc(app, grace.into(), dry_run).await?;
                let verb = if dry_run { "Would delete" } else { "Deleted" };
                let archives = count(collected.blobs, "unused archive");
                let size = words::size(collected.bytes);
                ui.status(format!("{verb} {archives} ({size})"));
                ui.report(collected);
            }
        }
        Ok(())
    }
}

fn show_users(context: &Context, users: &[admin::User]) {
    context.ui.report(json!({ "users": users }));
    let rows = users.iter().map(|user| {
        let standing = match (user.disabled, user.admin) {
            (true, _) => "disabled",
            (false, true) => "administrator",
            (false, false) if user.guest => "guest",
            (false, false) => "user",
        };
        let since = words::time(user.created);
        [user.name.to_string(), standing.to_owned(), since]
    });
    context.ui.table(["User", "Standing", "Since"], rows);
}
