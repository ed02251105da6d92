//! What a user asks of a served registry: tokens, members, events and changes to releases.

mod login;

pub use login::*;
use skillpkg_formats::protocol::{
    Change, ChangeReply, ChangeRequest, CreatedToken, Events, Members, TokenRequest, Tokens,
};
use skillpkg_formats::{Namespace, Reason, Result};

use crate::base::{Context, now};
use crate::client::{Client, Registries};
use crate::trust::signing_key;

/// How far this clock may be from the registry's.
const CLOCK_SECONDS: i64 = 60;

fn client_of(context: &Context, namespace: Option<&Namespace>) -> Result<Client> {
    let registries = Registries::here(context)?;
    (namespace.map_or(registries.default(), |namespace| registries.of(namespace))).connect()
}

/// Asks for a change, signed with the user's key if they have one.
pub fn change(context: &Context, change: Change) -> Result<ChangeReply> {
    let proof = signing_key::find(context)?.map(|key| signing_key::prove(change.clone(), &key));
    request_change(context, &ChangeRequest { change, proof })
}

/// Without a proof, only an administrator's token allows it.
pub fn request_change(context: &Context, request: &ChangeRequest) -> Result<ChangeReply> {
    client_of(context, Some(&request.change.namespace()))?.change(request)
}

pub fn members(context: &Context, scope: &Namespace) -> Result<Members> {
    client_of(context, Some(scope))?.members(scope)
}

pub fn events(context: &Context, scope: Option<&Namespace>, before: Option<i64>) -> Result<Events> {
    client_of(context, scope)?.events(scope, before)
}

fn token_issuer(context: &Context) -> Result<Client> {
    let registries = Registries::here(context)?;
    if registries.default().is_embedded() {
        let suggestion = "Name a served one with `skillpkg login URL` or `--registry URL`.";
        return Err(Reason::Usage.error("this machine's registry has no tokens", suggestion));
    }
    registries.default().connect()
}

/// Also says whether the token ends sooner than was asked.
pub fn create_token(context: &Context, request: &TokenRequest) -> Result<(CreatedToken, bool)> {
    let created = token_issuer(context)?.create_token(request)?;
    let asked = (request.seconds).map(|seconds| now() + i64::from(seconds) - CLOCK_SECONDS);
    let is_shortened =
        (created.expires).is_some_and(|given| asked.is_none_or(|asked| given < asked));
    Ok((created, is_shortened))
}

pub fn tokens(context: &Context, of_everyone: bool) -> Result<Tokens> {
    token_issuer(context)?.tokens(of_everyone)
}

/// Gives the id as the registry spells it.
pub fn revoke_token(context: &Context, id: &str) -> Result<String> {
    // A secret passed by mistake must not reach a URL, and so a log.
    let (client, id) = (token_issuer(context)?, id.trim().to_lowercase());
    if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(Reason::Usage.error(
            "that is not a token's id",
            "`skillpkg token list` shows the ids.",
        ));
    }
    client.revoke_token(&id).map(|()| id)
}
