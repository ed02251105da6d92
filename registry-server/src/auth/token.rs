//! Bearer tokens: 256 random bits behind a prefix that secret scanners can match. Only a hash is kept.

use skillpkg_formats::hosting::CreatedToken;
use skillpkg_formats::{Digest, Result};

use crate::db::Write;
use crate::db::accounts::{self, Kind, NewToken};

const PREFIX: &str = "skp_";

pub fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system provides random bytes");
    hex::encode(bytes)
}

pub async fn mint(write: &mut Write, token: NewToken<'_>) -> Result<CreatedToken> {
    let (id, secret) = (random_hex::<6>(), format!("{PREFIX}{}", random_hex::<32>()));
    accounts::add_token(write, &id, Digest::of(&secret), &token).await?;
    match token.kind {
        Kind::Api => {
            let detail = format!("{id} ({})", token.grant.right);
            write.log("token.create", None, token.user.as_str(), &detail);
        }
        Kind::Session => write.log("sign-in", None, token.user.as_str(), token.label),
    }
    Ok(CreatedToken {
        id,
        token: secret,
        expires: token.grant.expires,
    })
}
