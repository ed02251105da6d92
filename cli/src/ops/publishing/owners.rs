//! `owner`: lists and changes the keys of a namespace's owner chain.

use serde::Serialize;
use skillpkg_formats::protocol::wire::{Owners, OwnersUpdate};
use skillpkg_formats::{Digest, LicenseId, Namespace, Reason, Result};
use skillpkg_keys::{ListedKey, Member, OwnerChain, PublicKey, Role, VerifiedRelease};

use super::handover::{licenses_to_keep, share_releases, take_over_licenses};
use super::read_member;
use crate::base::{Context, words};
use crate::publish::LicenseIssuer;
use crate::source::Sources;
use crate::trust::signing_key;

#[derive(clap::Subcommand)]
pub enum OwnerRequest {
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

#[derive(Serialize)]
pub struct DescribedChain {
    namespace: Namespace,
    pub chain: Digest,
    head: Digest,
    pub keys: Vec<ChainKey>,
}

#[derive(Serialize)]
pub struct ChainKey {
    pub role: String,
    pub fingerprint: String,
    key: PublicKey,
}

impl OwnerRequest {
    pub fn apply(self, context: &Context) -> Result<DescribedChain> {
        let (Self::List { target } | Self::Add { target, .. } | Self::Remove { target, .. }) =
            &self;
        let namespace = Namespace::of_target(target)?;
        let sources = Sources::for_publishing(context)?;
        let registry = sources.registries.of(&namespace);
        let client = registry.connect()?;
        let owners = match client.owners(&namespace) {
            // An owner can claim a name, and add CI's key to it, before its first release.
            Err(error) if error.reason == Reason::NotFound && matches!(self, Self::Add { .. }) => {
                let scope = format!("@{namespace}").parse();
                if scope.and_then(|scope| client.owners(&scope)).is_ok() {
                    return Err(Reason::NotFound.error(format!(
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
                let owner = signing_key::find_or_create(context)?;
                Owners {
                    chain: OwnerChain::start(namespace.clone(), &owner)
                        .envelopes()
                        .to_vec(),
                    releases: Default::default(),
                }
            }
            other => other?,
        };
        let chain = OwnerChain::verify(&namespace, owners.chain.clone())?;
        let mut chain = sources.pins.admit(registry.key(), chain)?;

        if let Some((longer, update)) = self.extend(context, &chain, &owners)? {
            let key = signing_key::require(context)?;
            let issuer = LicenseIssuer {
                sources: &sources,
                key: &key,
            };
            let kept = licenses_to_keep(&self, &issuer, &owners, &chain, &longer)?;
            // Licences are taken over first, so that a crash strands no buyer, and again after the
            // change, for those that the key signed in between.
            take_over_licenses(&issuer, &owners, (&chain, &longer), &kept)?;
            client.set_owners(&namespace, &update)?;
            if longer
                .keys_for(Role::License)
                .any(|holder| holder == key.public())
            {
                take_over_licenses(&issuer, &owners, (&chain, &longer), &kept)?;
            }
            context
                .ui
                .status(format!("Changed the owners of `{namespace}` on {registry}"));
            chain = sources.pins.admit(registry.key(), longer)?;
            sources.pins.rely_on(&chain);
            sources.pins.save()?;
        }
        if let Self::Add { key, role, .. } = &self {
            let member = added_member(context, &chain, key, *role)?;
            // Read again, since a release may have landed before the chain did.
            share_releases(&sources, &client.owners(&namespace)?, &member)?;
        }
        let key = |listed: &ListedKey| ChainKey {
            role: listed.role.clone(),
            fingerprint: listed.key.fingerprint(),
            key: listed.key,
        };
        Ok(DescribedChain {
            namespace,
            chain: chain.id(),
            head: chain.pin().head,
            keys: chain.listed_keys().iter().map(key).collect(),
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
        let pairs = |kept: &[VerifiedRelease]| {
            Vec::from_iter(kept.iter().map(|it| (it.signer(), it.statement())))
        };
        let (longer, disowned) = match self {
            Self::List { .. } => return Ok(None),
            Self::Add { key, role, .. } => {
                let member = added_member(context, chain, key, *role)?;
                if chain.members().contains(&member) && !owners.releases.is_empty() {
                    return Ok(None);
                }
                let (owner, valid) = (signing_key::require(context)?, Vec::from_iter(valid));
                (chain.with_key(member, &owner, &pairs(&valid))?, Vec::new())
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
                    return Err(Reason::NotFound.error(
                        format!("that key did not sign `{unknown}`"),
                        "Write the release as NAME@VERSION.",
                    ));
                }
                let longer =
                    chain.without_key(key, &signing_key::require(context)?, &pairs(&kept))?;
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
        .listed_keys()
        .iter()
        .map(|listed| listed.key)
        .find(is_named)
        .ok_or_else(|| {
            let namespace = chain.namespace();
            Reason::NotFound.error(
                format!("that key is not among the owners of `{namespace}`"),
                format!("`skillpkg owner list {namespace}` shows them."),
            )
        })
}
