//! Owner chains: who may sign for a namespace, as a list of documents that only an owner can extend.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skillpkg_formats::project::Pin;
use skillpkg_formats::protocol::Envelope;
use skillpkg_formats::{Digest, Error, Namespace, Reason, Result};

use crate::dsse::{self, Payload};
use crate::{ListedKey, Member, PublicKey, Role, SigningKey, VerifiedRelease};

const PAYLOAD_TYPE: &str = "application/vnd.skillpkg.owners.v1+json";
const MOST_KEYS: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Document {
    namespace: Namespace,
    sequence: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    previous: Option<Digest>,
    keys: Vec<ListedKey>,
    /// For each key that loses the right to publish here, the statements of its that stay valid.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    retained: BTreeMap<PublicKey, BTreeSet<Digest>>,
}

/// A chain whose every link has been verified. Whether it is the right chain is for a [`Pin`] to say.
#[derive(Clone, Debug)]
pub struct OwnerChain {
    namespace: Namespace,
    envelopes: Vec<Envelope>,
    digests: Vec<Digest>,
    listed: Vec<ListedKey>,
    members: Vec<Member>,
    retained: BTreeMap<PublicKey, BTreeSet<Digest>>,
}

impl OwnerChain {
    /// Starts a chain. One key and namespace always give the same id, on any registry.
    pub fn start(namespace: Namespace, owner: &SigningKey) -> Self {
        let keys = vec![owner.member(Role::Owner).into()];
        let document = Document {
            namespace: namespace.clone(),
            sequence: 0,
            previous: None,
            keys,
            retained: BTreeMap::new(),
        };
        let mut chain = Self::empty(namespace);
        let envelope = dsse::sign(PAYLOAD_TYPE, &document, owner);
        let digest = Payload::open(&envelope, PAYLOAD_TYPE)
            .expect("it was just made")
            .digest();
        chain.record(envelope, digest, document);
        chain
    }

    pub fn verify(namespace: &Namespace, envelopes: Vec<Envelope>) -> Result<Self> {
        let mut chain = Self::empty(namespace.clone());
        if envelopes.is_empty() {
            return Err(chain.broken("is missing"));
        }
        envelopes
            .into_iter()
            .try_for_each(|envelope| chain.append(envelope))?;
        Ok(chain)
    }

    fn empty(namespace: Namespace) -> Self {
        Self {
            namespace,
            envelopes: Vec::new(),
            digests: Vec::new(),
            listed: Vec::new(),
            members: Vec::new(),
            retained: BTreeMap::new(),
        }
    }

    fn append(&mut self, envelope: Envelope) -> Result<()> {
        let payload = Payload::open(&envelope, PAYLOAD_TYPE)?;
        let document: Document = payload.parse()?;
        let sequence = self.digests.len();
        let signers = if sequence == 0 {
            &document.keys
        } else {
            &self.listed
        };
        let distinct: BTreeSet<PublicKey> = document.keys.iter().map(|member| member.key).collect();
        let why = if document.namespace != self.namespace {
            format!("is for `{}`", document.namespace)
        } else if document.sequence != sequence || document.previous.as_ref() != self.digests.last()
        {
            "does not follow the one before it".to_owned()
        } else if distinct.len() != document.keys.len() || distinct.len() > MOST_KEYS {
            format!("lists a key twice, or more than {MOST_KEYS} keys")
        } else if holders(&document.keys, Role::Owner).next().is_none() {
            "has no owner".to_owned()
        } else if payload.signer(holders(signers, Role::Owner)).is_none() {
            "is not signed by an owner".to_owned()
        } else {
            let digest = payload.digest();
            self.record(envelope, digest, document);
            return Ok(());
        };
        Err(self.broken(&format!("is broken: document {sequence} {why}")))
    }

    fn record(&mut self, envelope: Envelope, digest: Digest, mut document: Document) {
        // Only the latest loss of the right to publish says what a key keeps.
        for key in holders(&self.listed, Role::Publish) {
            if !holders(&document.keys, Role::Publish).any(|kept| kept == key) {
                self.retained
                    .insert(key, document.retained.remove(&key).unwrap_or_default());
            }
        }
        self.envelopes.push(envelope);
        self.digests.push(digest);
        self.members = document.keys.iter().filter_map(ListedKey::member).collect();
        self.listed = document.keys;
    }

    fn broken(&self, what: &str) -> Error {
        Reason::InvalidChain.error(
            format!("the owner chain of `{}` {what}", self.namespace),
            "It was damaged or altered. Tell the publisher or the registry's operator.",
        )
    }

    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// The first document's digest.
    pub fn id(&self) -> Digest {
        self.digests[0]
    }

    pub fn pin(&self) -> Pin {
        Pin {
            chain: self.id(),
            head: self.digests[self.digests.len() - 1],
        }
    }

    pub fn envelopes(&self) -> &[Envelope] {
        &self.envelopes
    }

    /// Every key, whatever its role.
    pub fn listed_keys(&self) -> &[ListedKey] {
        &self.listed
    }

    /// The keys whose roles this build knows.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The keys that may now act in `role`.
    pub fn keys_for(&self, role: Role) -> impl Iterator<Item = PublicKey> {
        let members = self.members.iter();
        members
            .filter(move |member| member.role.permits(role))
            .map(|member| member.key)
    }

    /// The keys whose signature on this statement counts.
    pub(crate) fn publishers_of(&self, statement: Digest) -> impl Iterator<Item = PublicKey> {
        let former = self
            .retained
            .iter()
            .filter(move |(_, kept)| kept.contains(&statement));
        self.keys_for(Role::Publish)
            .chain(former.map(|(key, _)| *key))
    }

    /// Holds only for the pinned chain at its pinned head, or an extension of it.
    pub fn satisfies(&self, pin: &Pin) -> Result<()> {
        let namespace = &self.namespace;
        if pin.chain != self.id() {
            return Err(Reason::ChainReplaced.error(format!(
                    "the owner chain of `{namespace}` was replaced\n  expected: {}\n  found:    {}",
                    pin.chain,
                    self.id()
                ),
                format!(
                    "Its owners may have lost their keys, or someone else may be publishing under this name. \
                     Confirm the new chain id with them, outside the registry, and only then run \
                     `skillpkg trust add {namespace} CHAIN_ID`."
                ),
            ));
        }
        if !self.digests.contains(&pin.head) {
            return Err(Reason::ChainDiverged.error(format!(
                    "the owner chain of `{namespace}` was rolled back or forked\n  pinned head: {}\n  found head:  {}",
                    pin.head,
                    self.pin().head
                ),
                "A removed key may be in use again, or this copy is out of date. Get a current one, or tell the registry's operator.",
            ));
        }
        Ok(())
    }

    /// Whether `key` signed one of the documents. Merely being listed proves nothing: anyone can list a key.
    pub fn is_endorsed_by(&self, key: PublicKey) -> bool {
        let is_signed = |envelope| {
            Payload::open(envelope, PAYLOAD_TYPE)
                .is_ok_and(|payload| payload.signer([key]).is_some())
        };
        self.envelopes.iter().any(is_signed)
    }

    /// Refuses a key that may not act in `role`.
    pub fn require(&self, key: PublicKey, role: Role) -> Result<()> {
        if self.keys_for(role).any(|holder| holder == key) {
            return Ok(());
        }
        let namespace = &self.namespace;
        Err(Reason::NotAnOwner.error(format!(
                "the key {} does not have the `{role}` role among the owners of `{namespace}`",
                key.fingerprint()
            ),
            format!(
                "Send the output of `skillpkg key show` to an owner, who can run \
                 `skillpkg owner add {namespace} --key KEY --role {role}`. If the name is someone else's, choose another."
            ),
        ))
    }

    /// Adds a key, or changes its role. `kept` is as for [`Self::without_key`].
    pub fn with_key<'a>(
        &self,
        member: Member,
        owner: &SigningKey,
        kept: impl IntoIterator<Item = &'a VerifiedRelease>,
    ) -> Result<Self> {
        self.extend(member.key, Some(member), owner, kept)
    }

    /// Removes a key. Of what it signed, only the releases in `kept` stay valid.
    pub fn without_key<'a>(
        &self,
        key: PublicKey,
        owner: &SigningKey,
        kept: impl IntoIterator<Item = &'a VerifiedRelease>,
    ) -> Result<Self> {
        self.extend(key, None, owner, kept)
    }

    fn extend<'a>(
        &self,
        key: PublicKey,
        entry: Option<Member>,
        owner: &SigningKey,
        kept: impl IntoIterator<Item = &'a VerifiedRelease>,
    ) -> Result<Self> {
        self.require(owner.public(), Role::Owner)?;
        let others = self
            .listed
            .iter()
            .filter(|listed| listed.key != key)
            .cloned();
        let keys = Vec::from_iter(others.chain(entry.map(ListedKey::from)));
        if holders(&keys, Role::Owner).next().is_none() {
            return Err(Reason::LastOwner.error(
                format!("`{}` would have no owner left", self.namespace),
                "Add another owner first.",
            ));
        }
        let mut retained = BTreeMap::new();
        if !holders(&keys, Role::Publish).any(|holder| holder == key) {
            let signed = kept.into_iter().filter(|release| release.signer() == key);
            retained.insert(key, signed.map(VerifiedRelease::statement).collect());
        }
        let document = Document {
            namespace: self.namespace.clone(),
            sequence: self.digests.len(),
            previous: Some(self.pin().head),
            keys,
            retained,
        };
        let mut longer = self.clone();
        longer.append(dsse::sign(PAYLOAD_TYPE, &document, owner))?;
        Ok(longer)
    }
}

fn holders(keys: &[ListedKey], role: Role) -> impl Iterator<Item = PublicKey> {
    keys.iter()
        .filter_map(ListedKey::member)
        .filter(move |member| member.role.permits(role))
        .map(|member| member.key)
}
