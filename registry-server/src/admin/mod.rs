//! What an operator does directly on a registry's storage, also while it is being served.

use skillpkg_formats::Result;
use skillpkg_formats::hosting::{Grant, UserName};

use crate::App;
use crate::auth::token;
use crate::db::accounts::{self, Kind, NewToken};

/// Who the audit log names. No user can have this name.
const OPERATOR: &str = "(operator)";

/// Makes a token, and its user if they are new.
pub async fn token(app: &App, user: &UserName, grant: &Grant) -> Result<String> {
    let mut write = app.db.write(OPERATOR).await?;
    accounts::add_user(&mut write, user).await?;
    let new = NewToken {
        user,
        kind: Kind::Api,
        label: "",
        grant,
    };
    let minted = token::mint(&mut write, new).await?;
    write.commit().await?;
    Ok(minted.secret)
}
