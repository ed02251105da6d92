//! What an operator does directly on a registry's storage, also while it is being served.

mod backup;
mod check;
mod gc;

pub use backup::{Copied, backup, restore};
pub use check::{Checked, check};
pub use gc::{Collected, gc};
use skillpkg_formats::protocol::{Change, ChangeReply, CreatedToken, TokenRequest, UserName};
use skillpkg_formats::{Reason, Result};

use crate::auth::Permit;
pub use crate::model::accounts::User;
use crate::model::{OPERATOR, Principal, accounts};
pub use crate::operations::accounts::UserChange;
use crate::operations::accounts::{change_user, issue};
use crate::{App, operations};

/// Makes a token, and its user if they are new.
pub async fn token(
    app: &App,
    user: &UserName,
    admin: bool,
    request: TokenRequest,
) -> Result<CreatedToken> {
    let mut write = app.write(&Permit::of_registry(OPERATOR)).await?;
    accounts::add_user(&mut write, user).await?;
    let standing = UserChange {
        admin: admin.then_some(true),
        ..UserChange::default()
    };
    if change_user(&mut write, user, standing).await?.disabled {
        let advice =
            format!("Enable them first, with `skillpkg admin user {user} --disabled false`.");
        return Err(Reason::Forbidden.error(format!("`{user}` is disabled"), advice));
    }
    let created = issue(&mut write, user, None, request).await?;
    write.commit().await.map(|()| created)
}

pub async fn users(app: &App) -> Result<Vec<User>> {
    accounts::users(&mut *app.read().await?).await
}

pub async fn update_user(app: &App, name: &UserName, standing: UserChange) -> Result<User> {
    operations::accounts::update_user(app, &Principal::Operator, name, standing).await
}

pub async fn change(app: &App, change: Change) -> Result<ChangeReply> {
    operations::change::apply(app, &Principal::Operator, change.into()).await
}
