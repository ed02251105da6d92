use std::collections::BTreeSet;

use axum::http::Method;
use serde_json::json;
use skillpkg_formats::license::{License, LicenseId, Standing};
use skillpkg_formats::wire::{Owners, OwnersUpdate, Release};
use skillpkg_formats::{Error, Namespace, PackageName, Result};
use skillpkg_keys::{Member, OwnerChain, PublicKey, Role, VerifiedRelease, unverified_claims};

use super::key::read_member;
use super::show_table;
use crate::context::Context;
use crate::license::{Books, now};
use crate::net::Body;
use crate::project::Project;
use crate::source::Sources;
use crate::trust::signing_key;
use crate::ui::words;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the keys and the chain id
    List {
        /// A package name or @scope
        target: String,
    },
    /// Add a key, or change its role
    Add {
        /// A package name or @scope
        target: String,
        /// The line from its holder's `skillpkg key show`, an Ed25519 SSH public key, or a file with either
        #[arg(long)]
        key: String,
        /// owner (may change the keys), publish or license [default: publish, or the role that it has]
        #[arg(long)]
        role: Option<Role>,
    },
    /// Remove a key; the releases that it signed stay valid
    Remove {
        /// A package name or @scope
        target: String,
        /// The public key, a file with it, or its fingerprint
        #[arg(long)]
        key: String,
        /// Invalidate and yank this release of the key's, or revoke this licence, as after a theft
        #[arg(long, value_name = "NAME@VERSION|LICENCE")]
        disown: Vec<String>,
        /// Revoke every licence that the key signed, in place of taking them over
        #[arg(long)]
        revoke_licenses: bool,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        let (Self::List { target } | Self::Add { target, .. } | Self::Remove { target, .. }) =
            &self;
        let namespace = Namespace::of_target(target)?;
        let sources = Sources::for_publishing(context, &Project::open(context, false)?)?;
        let (registry, route) = (
            sources.index.registries.of(&namespace),
            format!("/v1/owners/{namespace}"),
        );
        let owners = match registry.get::<Owners>(&route) {
            // An owner can claim a name, and add CI's key to it, before its first release.
            Err(error) if error.reason == "not_found" && matches!(self, Self::Add { .. }) => {
                let scope = format!("/v1/owners/@{namespace}");
                if !namespace.is_scope() && registry.get::<Owners>(&scope).is_ok() {
                    return Err(Error::new(
                        "not_found",
                        format!(
                            "there is no package `{namespace}`, but there is a scope of that name"
                        ),
                        format!(
                            "Write `@{namespace}` for the scope. Publishing claims the package's name."
                        ),
                    ));
                }
                context
                    .ui
                    .status(format!("Claiming `{namespace}`, which has no owners yet"));
                let owner = signing_key::find(context)?
                    .map_or_else(|| signing_key::create_default(context), Ok)?;
                Owners {
                    chain: OwnerChain::start(namespace.clone(), &owner)
                        .envelopes()
                        .to_vec(),
                    releases: Default::default(),
                }
            }
            other => other?,
        };
        let mut chain = OwnerChain::verify(&namespace, owners.chain.clone())?;
        sources.index.pins.check(registry.key(), &chain)?;

        if let Some((longer, update)) = self.extend(context, &chain, &owners)? {
            let key = signing_key::require(context)?;
            let books = Books {
                sources: &sources,
                key: &key,
            };
            let kept = self.licenses_to_keep(&books, &owners, &chain, &longer)?;
            // Before, so that a crash strands no buyer; after, for what the key signed in between.
            take_over_licenses(&books, &owners, (&chain, &longer), &kept)?;
            registry
                .signed_in()?
                .send(Method::PUT, &route, Body::json(&update))?;
            if longer
                .keys_for(Role::License)
                .any(|holder| holder == key.public())
            {
                take_over_licenses(&books, &owners, (&chain, &longer), &kept)?;
            }
            context
                .ui
                .status(format!("Changed the owners of `{namespace}` on {registry}"));
            chain = longer;
            sources.index.pins.remember([(registry.key(), &chain)])?;
        }
        if let Self::Add { key, role, .. } = &self {
            let member = added_member(context, &chain, key, *role)?; // Read again, since a release may have landed before the chain did.
            share_releases(&sources, &registry.get(&route)?, &member)?;
        }
        show(context, &chain);
        Ok(())
    }

    /// Which licences of the keys that leave are taken over. The user must have seen those that are active.
    fn licenses_to_keep(
        &self,
        books: &Books,
        owners: &Owners,
        old: &OwnerChain,
        new: &OwnerChain,
    ) -> Result<Kept> {
        let (disown, revokes_all) = match self {
            Self::Remove {
                disown,
                revoke_licenses,
                ..
            } => (&disown[..], *revoke_licenses),
            _ => (&[][..], false),
        };
        let mut signed = Vec::new();
        for key in leaving(old, new) {
            for name in licensed(owners) {
                signed.extend(books.signed_by(name, key, old)?);
            }
        }
        let revoked = BTreeSet::from_iter(
            disown
                .iter()
                .filter_map(|named| named.parse::<LicenseId>().ok()),
        );
        if let Some(unknown) = revoked
            .iter()
            .find(|id| signed.iter().all(|license| license.id != **id))
        {
            let message = format!("that key did not sign the licence {unknown}");
            return Err(Error::new(
                "not_found",
                message,
                "`skillpkg license list NAME` shows each licence's signer.",
            ));
        }
        signed.retain(|license| !revokes_all && !revoked.contains(&license.id));
        let active = Vec::from_iter(
            signed
                .iter()
                .filter(|license| license.standing(now()) == Standing::Active),
        );
        if !active.is_empty() && revoked.is_empty() {
            let ids = words::list(active.iter().map(|license| &license.id), 20);
            let question = format!(
                "the key signed {} that would stay valid under yours: {ids}",
                words::count(active.len(), "licence")
            );
            books.sources.context.ui.consent(&question).map_err(|error| {
            error.suggest("Pass `-y` to keep them. After a theft, revoke some with `--disown LICENCE`, or all with `--revoke-licenses`.")
        })?;
        }
        Ok(Kept {
            seen: signed.into_iter().map(|license| license.id).collect(),
            latecomers: disown.is_empty() && !revokes_all,
        })
    }

    /// The chain after this command, if it changes.
    fn extend(
        &self,
        context: &Context,
        chain: &OwnerChain,
        owners: &Owners,
    ) -> Result<Option<(OwnerChain, OwnersUpdate)>> {
        let releases = owners
            .releases
            .iter()
            .flat_map(|(name, releases)| releases.iter().map(move |release| (name, release)));
        let valid = releases.filter_map(|(name, release)| {
            VerifiedRelease::verify(&release.envelope, chain, name, &release.version).ok()
        });
        let label = |release: &VerifiedRelease| {
            format!("{}@{}", release.claims().name, release.claims().version)
        };
        let (longer, disowned) = match self {
            Self::List { .. } => return Ok(None),
            Self::Add { key, role, .. } => {
                let member = added_member(context, chain, key, *role)?;
                if chain.members().contains(&member) && !owners.releases.is_empty() {
                    return Ok(None);
                }
                let (owner, valid) = (signing_key::require(context)?, Vec::from_iter(valid));
                (chain.with_key(member, &owner, &valid)?, Vec::new())
            }
            Self::Remove { key, disown, .. } => {
                let key = find_key(context, chain, key)?;
                let signed = valid.filter(|release| release.signer() == key);
                let (disowned, kept): (Vec<_>, Vec<_>) =
                    signed.partition(|release| disown.contains(&label(release)));
                if let Some(unknown) = disown.iter().find(|named| {
                    named.parse::<LicenseId>().is_err()
                        && !disowned.iter().any(|release| label(release) == **named)
                }) {
                    return Err(Error::new(
                        "not_found",
                        format!("that key did not sign `{unknown}`"),
                        "Write the release as NAME@VERSION.",
                    ));
                }
                let longer = chain.without_key(key, &signing_key::require(context)?, &kept)?;
                if !kept.is_empty() {
                    context.ui.status(format!(
                        "These releases of the key's stay valid: {}",
                        words::list(kept.iter().map(label), usize::MAX)
                    ));
                }
                (
                    longer,
                    disowned.iter().map(VerifiedRelease::statement).collect(),
                )
            }
        };
        let update = OwnersUpdate {
            chain: longer.envelopes().to_vec(),
            disowned,
        };
        Ok(Some((longer, update)))
    }
}

fn show(context: &Context, chain: &OwnerChain) {
    let (ui, mut rows, mut keys) = (context.ui, Vec::new(), Vec::new());
    for Member { key, role, .. } in chain.members() {
        rows.push([role.to_string(), key.fingerprint()]);
        keys.push(json!({ "role": role, "fingerprint": key.fingerprint(), "key": key }));
    }
    show_table(ui, ["ROLE", "KEY"], rows, "It has no keys");
    let (namespace, id, head) = (chain.namespace(), chain.id(), chain.pin().head);
    ui.result(format!("chain id: {id}"));
    ui.report(json!({ "namespace": namespace, "chain": id, "head": head, "keys": keys }));
}

fn share_releases(sources: &Sources, owners: &Owners, member: &Member) -> Result<()> {
    let key = &signing_key::require(sources.context)?;
    for name in licensed(owners).filter(|_| member.key != key.public()) {
        Books { sources, key }.share_with(name, member)?;
        let done = format!("Gave the key access to the licensed releases of `{name}`");
        sources.context.ui.status(done);
    }
    Ok(())
}

fn licensed(owners: &Owners) -> impl Iterator<Item = &PackageName> {
    let is_licensed = |release: &Release| {
        unverified_claims(&release.envelope).is_ok_and(|claims| claims.licensed.is_some())
    };
    owners
        .releases
        .iter()
        .filter(move |(_, releases)| releases.iter().any(is_licensed))
        .map(|(name, _)| name)
}

/// The licences that stay valid when their signer leaves.
struct Kept {
    seen: BTreeSet<LicenseId>,
    /// Also those that it signs while the command runs, unless it was stolen.
    latecomers: bool,
}

fn leaving<'c>(old: &'c OwnerChain, new: &'c OwnerChain) -> impl Iterator<Item = PublicKey> {
    (old.keys_for(Role::License)).filter(|key| new.keys_for(Role::License).all(|kept| kept != *key))
}

fn take_over_licenses(
    books: &Books,
    owners: &Owners,
    (old, new): (&OwnerChain, &OwnerChain),
    kept: &Kept,
) -> Result<()> {
    let keeps = |license: &License| kept.latecomers || kept.seen.contains(&license.id);
    for key in leaving(old, new) {
        for name in licensed(owners) {
            let taken = books.take_over(name, key, old, &keeps)?;
            let (valid, revoked): (Vec<_>, Vec<_>) =
                taken.iter().partition(|license| keeps(license));
            for (verb, count) in [("Took over", valid.len()), ("Revoked", revoked.len())] {
                if count > 0 {
                    let licenses = words::count(count, "licence");
                    (books.sources.context.ui).status(format!(
                        "{verb} {licenses} of `{name}` that the key had signed"
                    ));
                }
            }
        }
    }
    Ok(())
}

fn added_member(
    context: &Context,
    chain: &OwnerChain,
    key: &str,
    role: Option<Role>,
) -> Result<Member> {
    let member = read_member(context, key, Role::Publish)?;
    let present = chain
        .members()
        .iter()
        .find(|present| present.key == member.key);
    let role = role
        .or(present.map(|present| present.role))
        .unwrap_or(member.role);
    Ok(Member { role, ..member })
}

fn find_key(context: &Context, chain: &OwnerChain, argument: &str) -> Result<PublicKey> {
    let given = read_member(context, argument, Role::Owner)
        .ok()
        .map(|member| member.key);
    let is_named = |key: &PublicKey| {
        given == Some(*key)
            || (argument.len() >= words::short_key(&key.fingerprint()).len()
                && key.fingerprint().starts_with(argument))
    };
    chain
        .members()
        .iter()
        .map(|member| member.key)
        .find(is_named)
        .ok_or_else(|| {
            let namespace = chain.namespace();
            Error::new(
                "not_found",
                format!("that key is not among the owners of `{namespace}`"),
                format!("`skillpkg owner list {namespace}` shows them."),
            )
        })
}
