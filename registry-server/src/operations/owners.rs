//! Claims a namespace, or extends its owner chain.

use rayon::prelude::*;
use skillpkg_formats::protocol::Right;
use skillpkg_formats::protocol::wire::OwnersUpdate;
use skillpkg_formats::{Digest, Error, Namespace, PackageName, Reason, Result};
use skillpkg_keys::{ListedKey, OwnerChain, Role, VerifiedRelease};

use super::{Caller, members};
use crate::auth::Action;
use crate::base::blocking;
use crate::db::Write;
use crate::model::events::{EventKind, Subject};
use crate::model::namespaces::Ownership;
use crate::model::{Principal, Release, namespaces, packages};

pub fn taken(namespace: &Namespace) -> Error {
    Reason::NameTaken.error(
        format!("`{namespace}` belongs to someone else"),
        "Choose another name or a `@scope` of your own, or ask its owners to add your key.",
    )
}

/// Refuses a namespace that is the upstream's, or is reserved for someone else.
pub fn require_open_to(
    principal: &Principal,
    namespace: &Namespace,
    stored: Option<&Ownership>,
) -> Result<()> {
    match stored {
        Some(Ownership { mirrored: true, .. }) => Err(Reason::Forbidden.error(
            format!("`{namespace}` belongs to the registry that this one mirrors"),
            "Make the change there, or choose another name. An administrator can take the name over with `skillpkg admin reset-chain`.",
        )),
        Some(Ownership {
            reserved: Some(user),
            ..
        }) if user != principal.name() => Err(taken(namespace)),
        _ => Ok(()),
    }
}

pub async fn update(caller: &Caller, namespace: &Namespace, update: OwnersUpdate) -> Result<()> {
    let permit = caller.authorize(Action::Change(namespace, Right::Publish))?;
    let OwnersUpdate { chain, disowned } = update;
    let name = namespace.clone();
    let chain = blocking(move || OwnerChain::verify(&name, chain)).await?;

    let mut write = caller.app.write(&permit).await?;
    let stored = namespaces::load_one(&mut write, namespace).await?;
    require_open_to(&caller.principal, namespace, stored.as_ref())?;
    match stored.unwrap_or_default().verified(namespace)? {
        None => {
            EventKind::Claim.log(&mut write, Subject::Namespace(namespace), chain.id());
            if let Some(guest) = caller.principal.guest() {
                members::admit_guest(&mut write, guest, namespace).await?;
            }
        }
        Some(stored) if stored.id() != chain.id() => return Err(taken(namespace)),
        Some(stored) if stored.pin() == chain.pin() => return Ok(()),
        Some(stored) => {
            let extends = chain.satisfies(&stored.pin());
            extends.map_err(|_| raced(namespace, "its owners changed"))?;
            let still_publishes = |key| chain.keys_for(Role::Publish).any(|kept| kept == key);
            let one_step = chain.envelopes().len() == stored.envelopes().len() + 1;
            if !one_step || !stored.keys_for(Role::Publish).all(still_publishes) {
                disown(&mut write, &chain, Some(&disowned)).await?;
            }
            let describe = |it: &ListedKey| format!("{} {}", it.role, it.key.fingerprint());
            let keys = Vec::from_iter(chain.listed_keys().iter().map(describe)).join(", ");
            EventKind::Owners.log(&mut write, Subject::Namespace(namespace), &keys);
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
        let (statement, version) = (release.statement()?, release.version());
        if meant.is_some_and(|meant| !meant.contains(&statement)) {
            let why = format!("the change would invalidate `{name}` {version}, published");
            return Err(raced(namespace, &why));
        }
        EventKind::Disown.log(write, Subject::Release(name, release), "");
        release.disown();
    }
    packages::update(write, &lost).await
}

fn raced(namespace: &Namespace, what: &str) -> Error {
    Reason::Conflict.error(
        format!("`{namespace}` was not changed: {what} in the meantime"),
        "Run the command again.",
    )
}
