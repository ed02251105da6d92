//! Yanks, deprecations, access, members, advisories, purges and chain resets.

use skillpkg_formats::package::Access;
use skillpkg_formats::protocol::{Change, ChangeReply, ChangeRequest, Right, UserName};
use skillpkg_formats::{Digest, Error, Namespace, PackageName, Range, Reason, Result, Version};
use skillpkg_keys::Role;

use super::{members, owners};
use crate::App;
use crate::auth::{Action, Permit, allows, authorize, needs_key, require_proof};
use crate::base::error::{bad_request, no_such, not_found, over_limit};
use crate::db::{KEY_BYTES, Write};
use crate::model::events::{EventKind, Subject};
use crate::model::{
    Package, Principal, Release, accounts, licenses, listings, namespaces, packages, wraps,
};

const NOTE_BYTES: usize = 1000;

type Releases = Vec<(PackageName, Release)>;

pub async fn apply(
    app: &App,
    principal: &Principal,
    request: ChangeRequest,
) -> Result<ChangeReply> {
    let (change, namespace) = (&request.change, request.change.namespace());
    let permit = authorize(principal, Action::Use(least_right(change)))?;
    let mut write = app.write(&permit).await?;
    if let Some(role) = authorize_change(&mut write, principal, change).await? {
        require_key(&mut write, principal, &request, role).await?;
    }
    let mut purged = None;
    let changed = match change {
        Change::Yank {
            name,
            version,
            undo,
        } => yank(&mut write, name, version, *undo).await?,
        Change::Deprecate {
            name,
            range,
            message,
        } => deprecate(&mut write, name, range.as_ref(), message.as_deref()).await?,
        Change::Access { name, access } => {
            let mut package = find(&mut write, name).await?;
            set_access(&mut write, &mut package, *access);
            listings::save(&mut write, &[package]).await?;
            Vec::new()
        }
        Change::Member { user, role, .. } => {
            members::set(&mut write, principal, &namespace, user, *role).await?;
            Vec::new()
        }
        Change::Open { .. } => {
            members::open(&mut write, &namespace).await?;
            Vec::new()
        }
        Change::Advisory {
            name,
            range,
            reason,
        } => advise(&mut write, name, range.as_ref(), reason.as_deref()).await?,
        Change::Purge {
            name,
            version,
            reason,
        } => {
            let blob = release(&find(&mut write, name).await?, version)?.blob;
            purged = Some(blob);
            purge(&mut write, blob, note(reason)?).await?
        }
        Change::ResetChain { user, .. } => reset(&mut write, &namespace, user).await?,
    };
    packages::update(&mut write, &changed).await?;
    write.commit().await?;
    if let Some(blob) = purged {
        delete_purged(app, blob).await.map_err(|error| {
            tracing::error!(cause = error.message, "cannot delete a purged archive");
            let message =
                "the release is purged and no longer served, but its archive is still in storage";
            Reason::Unavailable.error(message, "Purge it again, or run `skillpkg admin gc`.")
        })?;
    }
    let releases = Vec::from_iter(changed.iter().map(|(name, release)| release.spec(name)));
    Ok(ChangeReply { releases })
}

/// After the purge has committed, so that no failure leaves a listed release without its archive.
pub async fn delete_purged(app: &App, blob: Digest) -> Result<()> {
    // It changes no row, and only keeps a publish of the same archive from committing meanwhile.
    let mut write = app.write(&Permit::of_registry("")).await?;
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
async fn authorize_change(
    write: &mut Write,
    principal: &Principal,
    change: &Change,
) -> Result<Option<Role>> {
    match change {
        Change::Yank { name, .. }
        | Change::Deprecate { name, .. }
        | Change::Access { name, .. } => {
            authorize(principal, Action::Mention(name))?;
            let public = find(write, name).await?.public;
            authorize(principal, Action::Read(name, public))?;
            authorize(principal, Action::Publish(name))?;
            match change {
                Change::Access { .. } => Ok(Some(Role::Owner)),
                _ => Ok(Some(Role::Publish)),
            }
        }
        Change::Member { namespace, .. } | Change::Open { namespace } => {
            authorize(principal, Action::Enter(namespace))
                .map_err(|_| needs_key(namespace, Role::Owner))?;
            authorize(principal, Action::Change(namespace, Right::Manage))
                .map(|_| Some(Role::Owner))
        }
        Change::Advisory { .. } | Change::Purge { .. } | Change::ResetChain { .. } => {
            authorize(principal, Action::Administer).map(|_| None)
        }
    }
}

async fn require_key(
    write: &mut Write,
    principal: &Principal,
    request: &ChangeRequest,
    role: Role,
) -> Result<()> {
    let namespace = request.change.namespace();
    let stored = namespaces::load_one(write, &namespace).await?;
    if stored.as_ref().is_some_and(|stored| stored.mirrored) {
        owners::require_open_to(principal, &namespace, stored.as_ref())?;
    }
    if allows(principal, Action::ActWithoutKey(&namespace, role)) {
        return Ok(());
    }
    let chain = stored.unwrap_or_default().verified(&namespace)?;
    let chain = chain.ok_or_else(|| needs_key(&namespace, role))?;
    require_proof(&chain, role, &request.change, request.proof.as_ref())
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
    package.ok_or_else(|| no_such(name))
}

fn no_release(package: &Package, wanted: &dyn std::fmt::Display) -> Error {
    let newest = package.releases.iter().rev().take(10);
    let newest = Vec::from_iter(newest.map(|release| release.version().to_string())).join(", ");
    not_found(format!("`{}` {wanted}", package.name))
        .suggest(format!("Its newest versions are {newest}."))
}

fn release<'a>(package: &'a Package, version: &Version) -> Result<&'a Release> {
    let found = package.release(version);
    found.ok_or_else(|| no_release(package, version))
}

fn matching(package: Package, range: Option<&Range>) -> Result<Releases> {
    let matches = |release: &&Release| range.is_none_or(|range| range.matches(release.version()));
    let releases = package.releases.iter().filter(matches);
    let releases = Vec::from_iter(releases.map(|r| (package.name.clone(), r.clone())));
    match range {
        Some(range) if releases.is_empty() => Err(no_release(&package, range)),
        _ => Ok(releases),
    }
}

async fn yank(
    write: &mut Write,
    name: &PackageName,
    version: &Version,
    undo: bool,
) -> Result<Releases> {
    let mut release = release(&find(write, name).await?, version)?.clone();
    if undo && release.is_final() {
        let message =
            format!("`{name}` {version} was purged or its key removed, so it cannot come back");
        return Err(Reason::Conflict.error(message, "Publish a new version."));
    }
    release.listed.yanked = !undo;
    let kind = match undo {
        true => EventKind::Unyank,
        false => EventKind::Yank,
    };
    kind.log(write, Subject::Release(name, &release), "");
    Ok(vec![(name.clone(), release)])
}

/// Without a message, withdraws the deprecation.
async fn deprecate(
    write: &mut Write,
    name: &PackageName,
    range: Option<&Range>,
    message: Option<&str>,
) -> Result<Releases> {
    let message = message.map(note).transpose()?;
    let kind = message.map_or(EventKind::Undeprecate, |_| EventKind::Deprecate);
    let mut releases = matching(find(write, name).await?, range)?;
    for (_, release) in &mut releases {
        release.listed.deprecated = message.map(str::to_owned);
        kind.log(
            write,
            Subject::Release(name, release),
            message.unwrap_or(""),
        );
    }
    Ok(releases)
}

/// Purges every release that has this archive.
async fn purge(write: &mut Write, blob: Digest, reason: &str) -> Result<Releases> {
    let users = packages::using(write, &[blob]).await?;
    let names = Vec::from_iter(users.into_iter().map(|(name, _)| name));
    let mut releases = packages::releases_of(write, &names).await?;
    releases.retain(|(_, release)| release.blob == blob);
    for (name, release) in &mut releases {
        wraps::delete(write, name, release.version()).await?;
        (release.purged, release.listed.yanked) = (Some(reason.to_owned()), true);
        EventKind::Purge.log(write, Subject::Release(name, release), reason);
    }
    packages::note_sweep(write).await.map(|()| releases)
}

/// The caller saves the package.
pub fn set_access(write: &mut Write, package: &mut Package, access: Access) {
    package.public = access == Access::Public;
    EventKind::Access.log(write, Subject::Package(&package.name), access);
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
    let kind = reason.map_or(EventKind::WithdrawAdvisory, |_| EventKind::Advisory);
    let subject = range.map_or(Subject::Package(name), |range| Subject::Range(name, range));
    kind.log(write, subject, reason.unwrap_or_default());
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
    let detail = format!("reserved for {user}");
    EventKind::Reset.log(write, Subject::Namespace(namespace), detail);
    let mut releases = packages::releases_of(write, &names).await?;
    releases.retain(|(_, release)| !release.disowned);
    for (name, release) in &mut releases {
        EventKind::Disown.log(write, Subject::Release(name, release), "");
        release.disown();
    }
    Ok(releases)
}
