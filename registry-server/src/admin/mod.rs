//! What an operator does directly on a registry's storage, also while it is being served.

mod backup;
mod check;
mod gc;

pub use backup::{Copied, backup, restore};
pub use check::{Checked, check};
pub use gc::{Collected, gc};
use skillpkg_formats::Result;
use skillpkg_formats::hosting::{Change, ChangeReply, CreatedToken, TokenRequest, UserName};

use crate::auth::{Caller, OPERATOR, forbidden};
use crate::db::accounts;
pub use crate::db::accounts::User;
pub use crate::operations::accounts::Standing;
use crate::{App, operations};

/// Makes a token, and its user if they are new.
pub async fn token(
    app: &App,
    user: &UserName,
    admin: bool,
    request: TokenRequest,
) -> Result<CreatedToken> {
    let mut write = app.db.write(OPERATOR).await?;
    accounts::add_user(&mut write, user).await?;
    let standing = Standing {
        admin: admin.then_some(true),
        ..Standing::default()
    };
    if operations::accounts::set_standing(&mut write, user, standing)
        .await?
        .disabled
    {
        let advice =
            format!("Enable them first, with `skillpkg admin user {user} --disabled false`.");
        return Err(forbidden(format!("`{user}` is disabled"), advice));
    }
    let created = operations::accounts::issue(&mut write, user, None, request).await?;
    write.commit().await.map(|()| created)
}

pub async fn users(app: &App) -> Result<Vec<User>> {
    accounts::users(&mut *app.db.read().await?).await
}

pub async fn update_user(app: &App, name: &UserName, standing: Standing) -> Result<User> {
    operations::accounts::update_user(app, &Caller::operator(), name, standing).await
}

pub async fn change(app: &App, change: Change) -> Result<ChangeReply> {
    operations::change::apply(app, &Caller::operator(), change.into()).await
}
