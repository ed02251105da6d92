//! `owner`: lists and changes the keys of a namespace's owner chain.

use serde::Serialize;
use skillpkg_formats::protocol::wire::{Owners, OwnersUpdate, Release};
use skillpkg_formats::{Digest, LicenseId, Namespace, Reason, Result};
use skillpkg_keys::{ListedKey, Member, OwnerChain, PublicKey, Role, VerifiedRelease};

use super::handover::{Handover, may_license, share_releases};
use super::read_member;
use crate::base::{Context, words};
use crate::client::Client;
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
                claim(context, &client, &namespace)?
            }
            other => other?,
        };
        let chain = OwnerChain::verify(&namespace, owners.chain.clone())?;
        let mut chain = sources.pins.admit(registry.key(), chain)?;

        if let Some((longer, update)) = self.extend(context, &chain, &owners)? {
            let (sources, key) = (&sources, &signing_key::require(context)?);
            let issuer = LicenseIssuer { sources, key };
            let handover = Handover::plan(&self, &issuer, &owners, &chain, &longer)?;
            // Licences are taken over first, so that a crash strands no buyer, and again after the
            // change, for those that the key signed in between.
            handover.take_over()?;
            client.set_owners(&namespace, &update)?;
            if may_license(&longer, key.public()) {
                handover.take_over()?;
            }
            let done = format!("Changed the owners of `{namespace}` on {registry}");
            context.ui.status(done);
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
        let valid = owners.releases.iter().flat_map(|(name, releases)| {
            let verify =
                |it: &Release| VerifiedRelease::verify(&it.envelope, chain, name, &it.version);
            releases.iter().flat_map(verify)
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
                let is_unknown = |named: &&String| {
                    named.parse::<LicenseId>().is_err()
                        && !disowned.iter().any(|release| label(release) == **named)
                };
                if let Some(unknown) = disown.iter().find(is_unknown) {
                    return Err(Reason::NotFound.error(
                        format!("that key did not sign `{unknown}`"),
                        "Write the release as NAME@VERSION.",
                    ));
                }
                let longer =
                    chain.without_key(key, &signing_key::require(context)?, &pairs(&kept))?;
                if !kept.is_empty() {
                    let labels = words::list(kept.iter().map(label), usize::MAX);
                    let valid = format!("These releases of the key's stay valid: {labels}");
                    context.ui.status(valid);
                }
                (longer, disowned)
            }
        };
        let update = OwnersUpdate {
            chain: longer.envelopes().to_vec(),
            disowned: disowned.iter().map(VerifiedRelease::statement).collect(),
        };
        Ok(Some((longer, update)))
    }
}

/// The start of a chain for a namespace that has none.
fn claim(context: &Context, client: &Client, namespace: &Namespace) -> Result<Owners> {
    let scope = format!("@{namespace}").parse();
    if scope.and_then(|scope| client.owners(&scope)).is_ok() {
        return Err(Reason::NotFound.error(
            format!("there is no package `{namespace}`, but there is a scope of that name"),
            format!("Write `@{namespace}` for the scope. Publishing claims the package's name."),
        ));
    }
    let claiming = format!("Claiming `{namespace}`, which has no owners yet");
    context.ui.status(claiming);
    let chain = OwnerChain::start(namespace.clone(), &signing_key::find_or_create(context)?);
    Ok(Owners {
        chain: chain.envelopes().to_vec(),
        releases: Default::default(),
    })
}

fn added_member(
    context: &Context,
    chain: &OwnerChain,
    key: &str,
    role: Option<Role>,
) -> Result<Member> {
    let member = read_member(context, key, Role::Publish)?;
    let present = chain.members().iter().find(|it| it.key == member.key);
    let role = role.unwrap_or(present.unwrap_or(&member).role);
    Ok(Member { role, ..member })
}

fn find_key(context: &Context, chain: &OwnerChain, argument: &str) -> Result<PublicKey> {
    let given = read_member(context, argument, Role::Owner).map(|member| member.key);
    let is_named = |key: &PublicKey| {
        given == Ok(*key)
            || (argument.len() >= words::short_key(&key.fingerprint()).len()
                && key.fingerprint().starts_with(argument))
    };
    let mut keys = chain.listed_keys().iter().map(|listed| listed.key);
    keys.find(is_named).ok_or_else(|| {
        let namespace = chain.namespace();
        Reason::NotFound.error(
            format!("that key is not among the owners of `{namespace}`"),
            format!("`skillpkg owner list {namespace}` shows them."),
        )
    })
}
