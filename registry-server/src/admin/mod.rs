//! What an operator does directly on a registry's storage, also while it is being served.

mod backup;
mod upkeep;

pub use backup::{Copied, backup, restore};
use skillpkg_formats::Result;
use skillpkg_formats::hosting::{
    Change, ChangeReply, ChangeRequest, CreatedToken, TokenRequest, UserName,
};
pub use upkeep::{Checked, Collected, check, gc};

use crate::auth::{Caller, OPERATOR};
use crate::db::accounts;
pub use crate::db::accounts::User;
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
    operations::accounts::update_user(&mut write, user, admin.then_some(true), None).await?;
    let created = operations::accounts::issue(&mut write, user, request).await?;
    write.commit().await.map(|()| created)
}

pub async fn users(app: &App) -> Result<Vec<User>> {
    accounts::users(&mut *app.db.read().await?).await
}

pub async fn update_user(
    app: &App,
    name: &UserName,
    admin: Option<bool>,
    disabled: Option<bool>,
) -> Result<User> {
    let mut write = app.db.write(OPERATOR).await?;
    operations::accounts::update_user(&mut write, name, admin, disabled).await?;
    let user = accounts::user(&mut write, name).await?;
    write.commit().await.map(|()| user)
}

pub async fn change(app: &App, change: Change) -> Result<ChangeReply> {
    let request = ChangeRequest {
        change,
        proof: None,
    };
    operations::change::apply(app, &Caller::operator(), request).await
}
