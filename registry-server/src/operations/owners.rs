//! Claims a namespace, or extends its owner chain.

use rayon::prelude::*;
use skillpkg_formats::hosting::Right;
use skillpkg_formats::statement::Envelope;
use skillpkg_formats::wire::OwnersUpdate;
use skillpkg_formats::{Digest, Error, Namespace, PackageName, Result};
use skillpkg_keys::dsse::Payload;
use skillpkg_keys::{OwnerChain, Role, VerifiedRelease};

use super::members;
use crate::auth::{Caller, Visit, forbidden};
use crate::blocking;
use crate::db::namespaces::{self, Ownership};
use crate::db::{Write, packages};
use crate::package::Release;

pub fn taken(namespace: &Namespace) -> Error {
    Error::new(
        "name_taken",
        format!("`{namespace}` belongs to someone else"),
        "Choose another name or a `@scope` of your own, or ask its owners to add your key.",
    )
}

/// Refuses a namespace that is the upstream's, or is reserved for someone else.
pub fn require_open_to(
    caller: &Caller,
    namespace: &Namespace,
    stored: Option<&Ownership>,
) -> Result<()> {
    match stored {
        Some(Ownership { mirrored: true, .. }) => Err(forbidden(
            format!("`{namespace}` belongs to the registry that this one mirrors"),
            "Make the change there, or choose another name. An administrator can take the name over with `skillpkg admin reset-chain`.",
        )),
        Some(Ownership {
            reserved: Some(user),
            ..
        }) if user != caller.name() => Err(taken(namespace)),
        _ => Ok(()),
    }
}

pub async fn update(visit: &Visit, namespace: &Namespace, update: OwnersUpdate) -> Result<()> {
    visit
        .caller
        .require_for_namespace(namespace, Right::Publish)?;
    let OwnersUpdate { chain, disowned } = update;
    let name = namespace.clone();
    let chain = blocking(move || OwnerChain::verify(&name, chain)).await?;

    let mut write = visit.app.db.write(visit.caller.name()).await?;
    let stored = namespaces::load_one(&mut write, namespace).await?;
    require_open_to(&visit.caller, namespace, stored.as_ref())?;
    match stored.unwrap_or_default().verified(namespace)? {
        None => {
            write.log(
                "claim",
                Some(namespace),
                namespace.as_str(),
                &chain.id().to_string(),
            );
            if let Some(guest) = visit.caller.guest() {
                members::admit_guest(&mut write, guest, namespace).await?;
            }
        }
        Some(stored) if stored.id() != chain.id() => return Err(taken(namespace)),
        Some(stored) if stored.pin() == chain.pin() => return Ok(()),
        Some(stored) => {
            chain
                .satisfies(&stored.pin())
                .map_err(|_| raced(namespace, "its owners changed"))?;
            let still_publishes = |key| chain.keys_for(Role::Publish).any(|kept| kept == key);
            let one_step = chain.envelopes().len() == stored.envelopes().len() + 1;
            if !one_step || !stored.keys_for(Role::Publish).all(still_publishes) {
                disown(&mut write, &chain, Some(&disowned)).await?;
            }
            let keys = chain
                .members()
                .iter()
                .map(|m| format!("{} {}", m.role, m.key.fingerprint()));
            let keys = keys.collect::<Vec<_>>().join(", ");
            write.log("owners", Some(namespace), namespace.as_str(), &keys);
        }
    }
    namespaces::save(&mut write, &[&chain], false).await?;
    write.commit().await
}

/// Yanks the releases that `chain` no longer vouches for. If the owner has listed the statements
/// that they mean to drop, any other is a release that they had not seen, and refuses the chain.
pub async fn disown(write: &mut Write, chain: &OwnerChain, meant: Option<&[Digest]>) -> Result<()> {
    let namespace = chain.namespace();
    let names = packages::names_in(write, namespace).await?;
    let (releases, verifier) = (packages::releases_of(write, &names).await?, chain.clone());
    let is_lost = move |(name, release): &(PackageName, Release)| {
        let (envelope, version) = (&release.listed.envelope, release.version());
        !release.disowned && VerifiedRelease::verify(envelope, &verifier, name, version).is_err()
    };
    let mut lost: Vec<_> = blocking(|| releases.into_par_iter().filter(is_lost).collect()).await;
    for (name, release) in &mut lost {
        let (statement, version) = (
            statement_digest(&release.listed.envelope)?,
            release.version(),
        );
        if meant.is_some_and(|meant| !meant.contains(&statement)) {
            let why = format!("the change would invalidate `{name}` {version}, published");
            return Err(raced(namespace, &why));
        }
        write.log("disown", Some(namespace), &format!("{name}@{version}"), "");
        release.disown();
    }
    packages::update(write, &lost).await
}

fn statement_digest(envelope: &Envelope) -> Result<Digest> {
    Ok(Payload::open(envelope, &envelope.payload_type)?.digest())
}

fn raced(namespace: &Namespace, what: &str) -> Error {
    Error::new(
        "conflict",
        format!("`{namespace}` was not changed: {what} in the meantime"),
        "Run the command again.",
    )
}
