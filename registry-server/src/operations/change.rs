//! Yanks, deprecations, access, members, advisories, purges and chain resets.

use skillpkg_formats::hosting::{
    Change, ChangeReply, ChangeRequest, PROOF_TYPE, Proof, Right, UserName,
};
use skillpkg_formats::statement::Envelope;
use skillpkg_formats::wire::Access;
use skillpkg_formats::{Digest, Error, Namespace, PackageName, Range, Result, Version};
use skillpkg_keys::dsse::Payload;
use skillpkg_keys::{OwnerChain, Role};

use super::{members, owners};
use crate::App;
use crate::auth::{Caller, forbidden};
use crate::db::{KEY_BYTES, Write, accounts, licenses, listings, namespaces, packages, wraps};
use crate::error::{bad_request, not_found, over_limit};
use crate::package::{Package, Release};

/// How far a proof's time may be from ours, which bounds its replay.
const PROOF_SECONDS: u64 = 15 * 60;
const NOTE_BYTES: usize = 1000;

type Releases = Vec<(PackageName, Release)>;

pub async fn apply(app: &App, caller: &Caller, request: ChangeRequest) -> Result<ChangeReply> {
    let (change, namespace) = (&request.change, request.change.namespace());
    caller.require(least_right(change))?;
    let mut write = app.db.write(caller.name()).await?;
    if let Some(role) = require_standing(&mut write, caller, change).await? {
        require_authority(&mut write, caller, &request, role).await?;
    }
    let mut purged = None;
    let (event, changed) = match change {
        Change::Yank {
            name,
            version,
            undo,
        } => {
            let release = yank(find(&mut write, name).await?, version, *undo)?;
            (
                Some((if *undo { "unyank" } else { "yank" }, "")),
                vec![(name.clone(), release)],
            )
        }
        Change::Deprecate {
            name,
            range,
            message,
        } => {
            let message = message.as_deref().map(note).transpose()?;
            let mut releases = matching(find(&mut write, name).await?, range.as_ref())?;
            for (_, release) in &mut releases {
                release.listed.deprecated = message.map(str::to_owned);
            }
            (
                Some(message.map_or(("undeprecate", ""), |text| ("deprecate", text))),
                releases,
            )
        }
        Change::Access { name, access } => {
            let mut package = find(&mut write, name).await?;
            set_access(&mut write, &mut package, *access);
            listings::save(&mut write, &[package]).await?;
            (None, Vec::new())
        }
        Change::Member { user, role, .. } => {
            members::set(&mut write, caller, &namespace, user, *role).await?;
            (None, Vec::new())
        }
        Change::Open { .. } => {
            members::open(&mut write, &namespace).await?;
            (None, Vec::new())
        }
        Change::Advisory {
            name,
            range,
            reason,
        } => (
            None,
            advise(&mut write, name, range.as_ref(), reason.as_deref()).await?,
        ),
        Change::Purge {
            name,
            version,
            reason,
        } => {
            let blob = release(&find(&mut write, name).await?, version)?.blob;
            purged = Some(blob);
            let users = packages::using(&mut write, &[blob]).await?;
            let names: Vec<PackageName> = users.into_iter().map(|(name, _)| name).collect();
            let mut releases = packages::releases_of(&mut write, &names).await?;
            releases.retain(|(_, release)| release.blob == blob);
            for (name, release) in &mut releases {
                wraps::delete(&mut write, name, release.version()).await?;
                (release.purged, release.listed.yanked) = (Some(note(reason)?.to_owned()), true);
            }
            (Some(("purge", note(reason)?)), releases)
        }
        Change::ResetChain { user, .. } => (
            Some(("disown", "")),
            reset(&mut write, &namespace, user).await?,
        ),
    };
    packages::update(&mut write, &changed).await?;
    let mut releases = Vec::new();
    for (name, release) in &changed {
        let subject = format!("{name}@{}", release.version());
        if let Some((action, detail)) = event {
            write.log(action, Some(&name.namespace()), &subject, detail);
        }
        releases.push(subject);
    }
    if purged.is_some() {
        packages::note_sweep(&mut write).await?;
    }
    write.commit().await?;
    if let Some(blob) = purged {
        delete_purged(app, blob).await.map_err(|error| {
            tracing::error!(cause = error.message, "cannot delete a purged archive");
            let message =
                "the release is purged and no longer served, but its archive is still in storage";
            Error::new(
                "unavailable",
                message,
                "Purge it again, or run `skillpkg admin gc`.",
            )
        })?;
    }
    Ok(ChangeReply { releases })
}

/// After the purge has committed, so that no failure leaves a listed release without its archive.
pub async fn delete_purged(app: &App, blob: Digest) -> Result<()> {
    // It changes no row, and only keeps a publish of the same archive from committing meanwhile.
    let mut write = app.db.write("").await?;
    if packages::using(&mut write, &[blob]).await?.is_empty() {
        app.contents.forget(blob);
        app.blobs.delete(blob).await?;
    }
    Ok(())
}

fn least_right(change: &Change) -> Right {
    match change {
        Change::Yank { .. } | Change::Deprecate { .. } | Change::Access { .. } => Right::Publish,
        _ => Right::Manage,
    }
}

/// Checks the token and the scope's members, and gives the role of a key that may sign for the change.
async fn require_standing(
    write: &mut Write,
    caller: &Caller,
    change: &Change,
) -> Result<Option<Role>> {
    match change {
        Change::Yank { name, .. }
        | Change::Deprecate { name, .. }
        | Change::Access { name, .. } => {
            caller.require_coverage(name)?;
            if !caller.may_read(name, find(write, name).await?.public) {
                return Err(not_found(format!("`{name}`")));
            }
            let is_access = matches!(change, Change::Access { .. });
            (caller.require_publisher(name)).map(|()| {
                Some(if is_access {
                    Role::Owner
                } else {
                    Role::Publish
                })
            })
        }
        Change::Member { namespace, .. } | Change::Open { namespace } => {
            if !caller.may_enter(namespace.as_str()) {
                return Err(needs_key(namespace, Role::Owner));
            }
            (caller.require_for_namespace(namespace, Right::Manage)).map(|()| Some(Role::Owner))
        }
        Change::Advisory { .. } | Change::Purge { .. } | Change::ResetChain { .. } => {
            caller.require_admin().map(|()| None)
        }
    }
}

async fn require_authority(
    write: &mut Write,
    caller: &Caller,
    request: &ChangeRequest,
    role: Role,
) -> Result<()> {
    let namespace = request.change.namespace();
    let stored = namespaces::load_one(write, &namespace).await?;
    if stored.as_ref().is_some_and(|stored| stored.mirrored) {
        owners::require_open_to(caller, &namespace, stored.as_ref())?;
    }
    if needs_no_key(caller, &namespace, role) {
        return Ok(());
    }
    let chain = stored.unwrap_or_default().verified(&namespace)?;
    let chain = chain.ok_or_else(|| needs_key(&namespace, role))?;
    require_proof(&chain, role, &request.change, request.proof.as_ref())
}

/// What only an owner's key could do takes an admin's `manage` right, which a CI job's token lacks.
pub fn needs_no_key(caller: &Caller, namespace: &Namespace, role: Role) -> bool {
    caller.administers(namespace) && (role != Role::Owner || caller.grant.right == Right::Manage)
}

pub fn require_proof(
    chain: &OwnerChain,
    role: Role,
    change: &Change,
    proof: Option<&Envelope>,
) -> Result<()> {
    let namespace = chain.namespace();
    let signed = |envelope: &Envelope| {
        let payload = Payload::open(envelope, PROOF_TYPE).ok()?;
        payload.signer(chain.keys_for(role))?;
        payload
            .parse::<Proof>()
            .ok()
            .filter(|proof| proof.change == *change)
    };
    match proof.and_then(signed) {
        Some(proof) => require_fresh(proof.time),
        None => Err(needs_key(namespace, role)),
    }
}

/// Also the answer for a namespace that is missing or closed to the caller, so that the two look alike.
pub fn needs_key(namespace: &Namespace, role: Role) -> Error {
    forbidden(
        format!(
            "this needs a key with the `{role}` role among the owners of `{namespace}`, or the `admin` role in it with a `manage` token"
        ),
        format!(
            "Check the name. Run it where that key is, or ask an owner to run `skillpkg owner add {namespace} --key KEY --role {role}`."
        ),
    )
}

pub fn require_fresh(signed_at: i64) -> Result<()> {
    match signed_at.abs_diff(crate::now()) {
        ..=PROOF_SECONDS => Ok(()),
        _ => Err(forbidden(
            "the request was signed more than 15 minutes from the registry's time",
            "Check this machine's clock.",
        )),
    }
}

fn note(text: &str) -> Result<&str> {
    match text.trim() {
        "" => Err(bad_request("its message is empty").suggest("Say why, in a few words.")),
        text if text.len() > NOTE_BYTES => Err(over_limit("the message", "1,000 bytes")),
        text => Ok(text),
    }
}

async fn find(write: &mut Write, name: &PackageName) -> Result<Package> {
    let package = packages::load_one(write, name).await?;
    package.ok_or_else(|| not_found(format!("`{name}`")))
}

fn no_release(package: &Package, wanted: &dyn std::fmt::Display) -> Error {
    let newest = package
        .releases
        .iter()
        .rev()
        .take(10)
        .map(|r| r.version().to_string());
    not_found(format!("`{}` {wanted}", package.name)).suggest(format!(
        "Its newest versions are {}.",
        newest.collect::<Vec<_>>().join(", ")
    ))
}

fn release<'a>(package: &'a Package, version: &Version) -> Result<&'a Release> {
    package
        .release(version)
        .ok_or_else(|| no_release(package, version))
}

fn matching(package: Package, range: Option<&Range>) -> Result<Releases> {
    let matches = |release: &&Release| range.is_none_or(|range| range.matches(release.version()));
    let releases = package.releases.iter().filter(matches);
    let releases: Releases = releases
        .map(|r| (package.name.clone(), r.clone()))
        .collect();
    match range {
        Some(range) if releases.is_empty() => Err(no_release(&package, range)),
        _ => Ok(releases),
    }
}

fn yank(package: Package, version: &Version, undo: bool) -> Result<Release> {
    let mut release = release(&package, version)?.clone();
    if undo && (release.disowned || release.purged.is_some()) {
        return Err(Error::new(
            "conflict",
            format!(
                "`{}` {version} was purged or its key removed, so it cannot come back",
                package.name
            ),
            "Publish a new version.",
        ));
    }
    release.listed.yanked = !undo;
    Ok(release)
}

/// The caller saves the package.
pub fn set_access(write: &mut Write, package: &mut Package, access: Access) {
    package.public = access == Access::Public;
    let word = if package.public { "public" } else { "private" };
    let name = &package.name;
    write.log("access", Some(&name.namespace()), name.as_str(), word);
}

async fn advise(
    write: &mut Write,
    name: &PackageName,
    range: Option<&Range>,
    reason: Option<&str>,
) -> Result<Releases> {
    if range.is_some_and(|range| range.to_string().len() > KEY_BYTES) {
        return Err(over_limit("the range", format!("{KEY_BYTES} bytes")));
    }
    let releases = matching(find(write, name).await?, range)?;
    let reason = reason.map(note).transpose()?;
    let subject = range.map_or_else(|| name.to_string(), |range| format!("{name}@{range}"));
    if !packages::set_advisory(write, name, range, reason).await? {
        return Err(not_found(format!("an advisory on `{subject}`"))
            .suggest("Write the range as the advisory has it; `skillpkg log` shows that."));
    }
    let (action, detail) = reason.map_or(("advisory.withdraw", ""), |reason| ("advisory", reason));
    write.log(action, Some(&name.namespace()), &subject, detail);
    Ok(releases)
}

async fn reset(write: &mut Write, namespace: &Namespace, user: &UserName) -> Result<Releases> {
    let stored = namespaces::load_one(write, namespace).await?;
    let names = packages::names_in(write, namespace).await?;
    if stored.is_some_and(|stored| stored.mirrored) {
        packages::forget(write, &names).await?;
    }
    accounts::user(write, user).await?;
    licenses::forget(write, &names).await?;
    namespaces::reserve(write, namespace, user).await?;
    write.log(
        "reset",
        Some(namespace),
        namespace.as_str(),
        &format!("reserved for {user}"),
    );
    let mut releases = packages::releases_of(write, &names).await?;
    releases.retain(|(_, release)| !release.disowned);
    for (_, release) in &mut releases {
        release.disown();
    }
    Ok(releases)
}
