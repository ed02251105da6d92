//! The publisher's side: reads and changes a package's licences, on an order signed within its chain.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use skillpkg_formats::protocol::Envelope;
use skillpkg_formats::protocol::license::{
    Commit, Ledger, LedgerEntry, LedgerRequest, License, ORDER_BYTES, REQUEST_TYPE, TimedRequest,
    Which,
};
use skillpkg_formats::{Error, LicenseId, Namespace, PackageName, Reason, Result};
use skillpkg_keys::dsse::Payload;
use skillpkg_keys::{Member, OwnerChain, Recipient, Role, VerifiedLicense};
use sqlx::AnyConnection;

use super::moved_on;
use crate::auth::{Action, require_fresh};
use crate::base::blocking;
use crate::base::error::{bad_request, not_found, over_limit};
use crate::db::{self, Write};
use crate::model::events::{EventKind, LicenseEvent, Subject};
use crate::model::{licenses, namespaces, packages, wraps};
use crate::operations::{Caller, owners};

pub async fn read(caller: &Caller, order: &Envelope) -> Result<Ledger> {
    let payload = Payload::open(order, REQUEST_TYPE)?;
    let TimedRequest::<LedgerRequest> { time, request } = payload.parse()?;
    let connection = &mut *caller.app.read().await?;
    let name = match (request.name, &request.which) {
        (Some(name), _) => name,
        (None, Which::Id(id)) => package_of(connection, id).await?,
        (None, _) => return Err(bad_request("it names no package")),
    };
    let member = signer(&payload, &chain(connection, caller, &name).await?)?;
    require_fresh(time)?;
    // The counter comes first, so that nothing read after it is older.
    let counter = licenses::counter(connection, &name).await?;
    let licenses = licenses::entries(connection, &name, &request.which).await?;
    if let (Which::Id(id), []) = (&request.which, &licenses[..]) {
        return Err(no_license(id));
    }
    Ok(Ledger {
        wraps: wraps::held_by(connection, &name, member.holder()).await?,
        name,
        counter,
        licenses,
    })
}

pub async fn commit(caller: &Caller, order: Envelope) -> Result<()> {
    let (order, TimedRequest::<Commit> { time, request }) = blocking(move || {
        let parsed = Payload::open(&order, REQUEST_TYPE)?.parse()?;
        Ok::<_, Error>((order, parsed))
    })
    .await?;
    let (name, entries) = (&request.name, request.licenses);
    let (signed_under, counter) = {
        let connection = &mut *caller.app.read().await?;
        let chain = chain(connection, caller, name).await?;
        (chain, licenses::counter(connection, name).await?)
    };
    require_fresh(time)?;
    let (package, chain) = (name.clone(), signed_under.clone());
    let is_stale = counter != request.counter;
    let (member, verified) = blocking(move || {
        let member = signer(&Payload::open(&order, REQUEST_TYPE)?, &chain)?;
        chain.require(member.key, Role::License)?;
        // In a burst of orders most attempts are stale, and need not wait for the write lock.
        if is_stale {
            return Err(moved_on(&package, "licences"));
        }
        let verify = |entry| verify(entry, &chain, &package);
        let verified: Vec<_> = entries.into_par_iter().map(verify).collect::<Result<_>>()?;
        Ok((member, verified))
    })
    .await?;

    let permit = caller.authorize(Action::Publish(name))?;
    let mut write = caller.app.write(&permit).await?;
    let namespace = name.namespace();
    let stored = namespaces::load_one(&mut write, &namespace).await?;
    if stored.is_none_or(|stored| stored.chain != signed_under.envelopes()) {
        return Err(moved_on(name, "owners"));
    }
    if licenses::counter(&mut write, name).await? != request.counter {
        return Err(moved_on(name, "licences"));
    }
    record(&mut write, name, &verified).await?;
    let package = packages::load_one(&mut write, name).await?;
    for (version, wraps) in request.wraps {
        let release = package.as_ref().and_then(|p| p.release(&version));
        let release = release.ok_or_else(|| not_found(format!("`{name}` {version}")))?;
        if release.purged.is_none() {
            // A shop's key must not be able to lock the owners, or other buyers, out.
            let replaces = member.role == Role::Owner;
            wraps::save(&mut write, name, release.version(), wraps, replaces).await?;
        }
    }
    for (id, seat) in &request.freed_seats {
        if licenses::free_seat(&mut write, name, id, seat).await? {
            let detail = format!("{id} {seat}");
            EventKind::License(LicenseEvent::Free).log(&mut write, Subject::Package(name), &detail);
        }
    }
    licenses::raise_counter(&mut write, name).await?;
    write.commit().await
}

fn no_license(id: &LicenseId) -> Error {
    not_found(format!("the licence {id}")).suggest("`skillpkg license list NAME` shows the ids.")
}

async fn package_of(connection: &mut AnyConnection, id: &LicenseId) -> Result<PackageName> {
    let mut stored = licenses::with_ids(connection, std::slice::from_ref(id)).await?;
    Ok(stored.pop().ok_or_else(|| no_license(id))?.license.package)
}

/// The package's owner chain, for a caller whose token may write to it.
async fn chain(
    connection: &mut AnyConnection,
    caller: &Caller,
    name: &PackageName,
) -> Result<OwnerChain> {
    let namespace = name.namespace();
    caller.authorize(Action::Mention(name))?;
    // A closed namespace and a missing one get the same answer.
    caller
        .authorize(Action::Enter(&namespace))
        .map_err(|_| not_an_owner(&namespace))?;
    caller.authorize(Action::Publish(name))?;
    let stored = namespaces::load_one(connection, &namespace).await?;
    owners::require_open_to(&caller.principal, &namespace, stored.as_ref())?;
    (stored.unwrap_or_default().verified(&namespace)?).ok_or_else(|| not_an_owner(&namespace))
}

fn signer(order: &Payload, chain: &OwnerChain) -> Result<Member> {
    let mut members = chain.members().iter();
    let key = order.signer(members.clone().map(|member| member.key));
    let member = members.find(|member| Some(member.key) == key);
    let member = member.ok_or_else(|| not_an_owner(chain.namespace()))?;
    Ok(member.clone())
}

fn not_an_owner(namespace: &Namespace) -> Error {
    Reason::Forbidden.error(
        format!("this needs a key among the owners of `{namespace}`"),
        format!(
            "Run it where that key is, or ask an owner to run `skillpkg owner add {namespace} --key KEY --role license`."
        ),
    )
}

fn verify(
    entry: LedgerEntry,
    chain: &OwnerChain,
    name: &PackageName,
) -> Result<(License, LedgerEntry)> {
    let verified = VerifiedLicense::verify(&entry.envelope, chain, name)?;
    let license = verified.license().clone();
    // One that cannot be encrypted to would fail every later release.
    if license.recipient.parse::<Recipient>()?.as_str() != license.recipient {
        return Err(bad_request("a licence's recipient has a comment"));
    }
    match license.order.as_deref().map(str::len) {
        Some(0) => Err(bad_request("a licence's order is empty")),
        Some(length) if length > ORDER_BYTES => {
            Err(over_limit("the order's id", format!("{ORDER_BYTES} bytes")))
        }
        _ => Ok((license, entry)),
    }
}

/// Stores licences that are each new, for an order that has none, or the next revision of one.
async fn record(
    write: &mut Write,
    name: &PackageName,
    changed: &[(License, LedgerEntry)],
) -> Result<()> {
    let ids = Vec::from_iter(changed.iter().map(|(license, _)| license.id.clone()));
    if BTreeSet::from_iter(&ids).len() < ids.len() {
        return Err(bad_request("it has a licence twice"));
    }
    let stored = licenses::with_ids(write, &ids).await?.into_iter();
    let stored = BTreeMap::from_iter(stored.map(|old| (old.license.id.clone(), old.license)));
    let mut orders = BTreeSet::new();
    for (license, _) in changed {
        let action = match stored.get(&license.id) {
            None if license.revision == 0 => LicenseEvent::Issue,
            Some(old) if license.follows(old) && license.revoked => LicenseEvent::Revoke,
            Some(old) if license.follows(old) => LicenseEvent::Renew,
            _ => return Err(moved_on(name, &format!("licence {}", license.id))),
        };
        if let Some(order) = license.order.as_ref().filter(|_| license.revision == 0) {
            let earlier = licenses::entries(write, name, &Which::Order(order.clone())).await?;
            if !orders.insert(order) || !earlier.is_empty() {
                let message = format!("that order already has a licence for `{name}`");
                return Err(Reason::Conflict.error(message, "Use another order."));
            }
        }
        EventKind::License(action).log(write, Subject::Package(name), license.id.as_str());
    }
    db::ensure_token_secret(write).await?;
    licenses::save(write, changed).await
}
