//! Bearer tokens: 256 random bits behind a prefix that secret scanners can match. Only a hash is kept.

use std::sync::Arc;

use skillpkg_formats::protocol::CreatedToken;
use skillpkg_formats::{Digest, Result};

use crate::base::error::unauthorized;
use crate::base::{now, random_hex};
use crate::db::Write;
use crate::model::accounts::{Kind, NewToken};
use crate::model::events::{EventKind, Subject};
use crate::model::view::View;
use crate::model::{Account, Principal, accounts};

const PREFIX: &str = "skp_";

pub async fn mint(write: &mut Write, token: NewToken<'_>) -> Result<CreatedToken> {
    let (id, secret) = (random_hex::<6>(), format!("{PREFIX}{}", random_hex::<32>()));
    accounts::add_token(write, &id, Digest::of(&secret), &token).await?;
    match token.kind {
        Kind::Api => {
            let detail = format!("{id} ({})", token.grant.right);
            EventKind::CreateToken.log(write, Subject::User(token.user), &detail);
        }
        Kind::Session => EventKind::SignIn.log(write, Subject::User(token.user), token.label),
    }
    Ok(CreatedToken {
        id,
        token: secret,
        expires: token.grant.expires,
    })
}

/// The holder of a token or session.
pub async fn identify(view: &View, secret: &str) -> Result<Arc<Principal>> {
    let hash = Digest::of(secret);
    let principal = match view.principals.get(&hash) {
        Some(known) => known,
        None => {
            let mut connection = view.read().await?;
            let unknown = || unauthorized("the token is unknown or revoked");
            let token = accounts::with_hash(&mut connection, hash).await?;
            let token = token.ok_or_else(unknown)?;
            let user = Account::load(&mut connection, token.user.as_str()).await?;
            let account = Account {
                token: token.id,
                is_session: token.kind == Kind::Session,
                grant: token.grant,
                ..user.ok_or_else(unknown)?
            };
            let (bytes, principal) = (account.bytes(), Arc::new(Principal::User(account)));
            view.principals.insert(hash, principal.clone(), bytes);
            principal
        }
    };
    match principal.account().and_then(|it| it.grant.expires) {
        Some(expires) if expires <= now() => Err(unauthorized("the token has expired")),
        _ => Ok(principal),
    }
}
