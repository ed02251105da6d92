//! The buyer's side: a download token for whoever can decrypt it, and release keys for a seat.

use std::collections::BTreeMap;

use skillpkg_formats::protocol::license::{
    ADMISSION_PREFIX, Admission, KeyRequest, License, LicenseState, MOST_HOLDERS, SignInReply,
    needed,
};
use skillpkg_formats::{Digest, Reason, Result};
use skillpkg_keys::Recipient;
use sqlx::AnyConnection;

use crate::auth::licensee::download_token;
use crate::auth::{Action, Permit};
use crate::base::error::{bad_request, not_found, over_limit};
use crate::base::{blocking, now};
use crate::db::sql;
use crate::model::{licenses, wraps};
use crate::operations::Caller;
use crate::operations::contents::downloadable;
use crate::{App, db};

/// A lease is renewed no more often than this, so that most requests write nothing.
const RENEWAL_SECONDS: i64 = 3600;
/// How many seats are kept on record for a licence that has no limit.
const MOST_RECORDED: usize = 1000;
const SEAT_BYTES: usize = 64;
/// Who the audit log names for a buyer. No user can have this name.
const ACTOR: &str = "(licensee)";

/// `registry` is this registry's URL, which must not come from the request.
pub async fn sign_in(app: &App, registry: String, holders: &[Digest]) -> Result<SignInReply> {
    if holders.len() > MOST_HOLDERS {
        return Err(over_limit("the number of holders", MOST_HOLDERS));
    }
    let mut connection = app.read().await?;
    let mut held = BTreeMap::<Digest, Vec<licenses::Stored>>::new();
    for stored in licenses::held_by(&mut connection, holders).await? {
        let holder = stored.license.holder();
        held.entry(holder).or_default().push(stored);
    }
    let Some(secret) = db::token_secret(&mut connection).await? else {
        return Ok(SignInReply::default());
    };
    drop(connection);
    let admit = move |(holder, held): (Digest, Vec<licenses::Stored>)| {
        let recipient: Recipient = held[0].license.recipient.parse()?;
        let admission = Admission {
            token: download_token(&secret, holder, now()),
            licenses: held.into_iter().map(|held| held.envelope).collect(),
            registry: registry.clone(),
        };
        let text = [ADMISSION_PREFIX, &sql::to_json(&admission)].concat();
        Ok((holder, recipient.wrap(text.as_bytes())?))
    };
    let admissions = blocking(|| held.into_iter().map(admit).collect::<Result<_>>()).await?;
    Ok(SignInReply { admissions })
}

/// The holder's wrap of a release's key. An owner's needs no seat.
pub async fn key(caller: &Caller, request: &KeyRequest) -> Result<String> {
    let (name, version, seat) = (&request.name, &request.version, &request.seat);
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    if !(1..=SEAT_BYTES).contains(&seat.len()) || !seat.bytes().all(is_plain) {
        let why = format!("a seat is 1 to {SEAT_BYTES} letters, digits and hyphens");
        return Err(bad_request(why));
    }
    let licenses = match is_owner(caller, request).await? {
        true => Vec::new(),
        false => usable_licenses(caller, request)?,
    };
    let package = caller.package(name).await?;
    let release = package.release(version);
    let release = release.ok_or_else(|| not_found(format!("`{name}` {version}")))?;
    downloadable(&package, release.blob)?;
    let holder = request.holder;
    let wrap = wraps::find(&mut *caller.app.read().await?, name, version, holder).await?;
    let wrap = wrap.ok_or_else(|| {
        let message = format!("the key of `{name}` {version} was not encrypted for you");
        let suggestion = "Ask its publisher to run `skillpkg license renew` for your licence, or `skillpkg owner add` for your key.";
        Reason::NoWrap.error(message, suggestion)
    })?;
    if !licenses.is_empty() {
        take_seat(&caller.app, &licenses, seat).await?;
    }
    Ok(wrap)
}

async fn is_owner(caller: &Caller, request: &KeyRequest) -> Result<bool> {
    let name = &request.name;
    let package = caller.view.package(name).await?;
    if !package.is_some_and(|package| caller.may(Action::Read(name, package.public))) {
        return Ok(false);
    }
    let chain = caller.view.chain(&name.namespace()).await?;
    let mut members = chain.iter().flat_map(|chain| chain.members());
    Ok(members.any(|member| member.holder() == request.holder))
}

/// The holder's licences that open the release now: at least one, or else the nearest miss.
fn usable_licenses<'a>(caller: &'a Caller, request: &KeyRequest) -> Result<Vec<&'a License>> {
    let now = now();
    let held = caller.licensee.iter().flat_map(|l| &l.licenses);
    let held = held.filter(|l| l.package == request.name && l.holder() == request.holder);
    let (usable, others): (Vec<_>, Vec<_>) =
        held.partition(|license| license.check(&request.version, now).is_ok());
    if !usable.is_empty() {
        return Ok(usable);
    }
    let has_ended = |license: &&License| license.standing(now) != LicenseState::Active;
    let nearest = others.into_iter().min_by_key(has_ended);
    let refusal = nearest.and_then(|license| license.check(&request.version, now).err());
    Err(refusal.unwrap_or_else(|| needed(&request.name)))
}

async fn take_seat(app: &App, licenses: &[&License], seat: &str) -> Result<()> {
    let due = lease_due(&mut *app.read().await?, licenses, seat).await?;
    if due.is_none() {
        return Ok(());
    }
    // Writes are serialised, so of two who saw the last seat free, the second now finds it taken.
    let mut write = app.write(&Permit::of_registry(ACTOR)).await?;
    if let Some(license) = lease_due(&mut write, licenses, seat).await? {
        licenses::lease_seat(&mut write, &license.id, seat).await?;
        write.commit().await?;
    }
    Ok(())
}

/// The licence on which the seat must be taken or renewed, or `None` if nothing needs writing.
async fn lease_due<'a>(
    connection: &mut AnyConnection,
    licenses: &[&'a License],
    seat: &str,
) -> Result<Option<&'a License>> {
    let ids = Vec::from_iter(licenses.iter().map(|license| license.id.clone()));
    let in_use = licenses::seats(connection, &ids).await?;
    let used = |license: &License| in_use.get(&license.id).map_or(0, BTreeMap::len);
    for license in licenses {
        if let Some(seen) = in_use.get(&license.id).and_then(|seats| seats.get(seat)) {
            return Ok((*seen < now() - RENEWAL_SECONDS).then_some(license));
        }
    }
    let has_room = |license: &&&License| license.seats.is_none_or(|n| used(license) < n as usize);
    match licenses.iter().find(has_room) {
        Some(license) if license.seats.is_none() && used(license) >= MOST_RECORDED => Ok(None),
        Some(license) => Ok(Some(license)),
        None => {
            let License { id, package, .. } = licenses[0];
            let (used, seats) = (used(licenses[0]), licenses[0].seats.unwrap_or_default());
            let message = format!(
                "the licence {id} for `{package}` has no seat left: {used} of {seats} in use"
            );
            let suggestion = format!(
                "Ask its publisher for more, or to free one with `skillpkg license free {id}`. A seat also comes free after 30 days without use."
            );
            Err(Reason::NoSeatLeft.error(message, suggestion))
        }
    }
}
