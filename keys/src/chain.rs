//! Owner chains: who may sign for a namespace, as a list of documents that only an owner can extend.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skillpkg_formats::project::Pin;
use skillpkg_formats::protocol::Envelope;
use skillpkg_formats::{Digest, Error, Namespace, Reason, Result};

use crate::dsse::{self, Payload};
use crate::{Identity, ListedKey, Member, PublicKey, Role, SigningKey};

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

/// A verified release's signer and statement.
pub type Signed = (PublicKey, Digest);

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
        let mut chain = Self::empty(namespace);
        let document = chain.next_document(vec![owner.member(Role::Owner).into()]);
        let envelope = dsse::sign(PAYLOAD_TYPE, &document, owner);
        let payload = Payload::open(&envelope, PAYLOAD_TYPE).expect("it was just made");
        let digest = payload.digest();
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

    fn next_document(&self, keys: Vec<ListedKey>) -> Document {
        Document {
            namespace: self.namespace.clone(),
            sequence: self.digests.len(),
            previous: self.digests.last().copied(),
            keys,
            retained: BTreeMap::new(),
        }
    }

    fn append(&mut self, envelope: Envelope) -> Result<()> {
        let payload = Payload::open(&envelope, PAYLOAD_TYPE)?;
        let document: Document = payload.parse()?;
        let sequence = self.digests.len();
        let signers = match sequence {
            0 => &document.keys,
            _ => &self.listed,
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

    /// The identity that the chain knows `key` by: the SSH key itself, if it was added as a bare one.
    pub fn identity_of(&self, key: &SigningKey) -> Option<Identity> {
        let member = self.members.iter().find(|it| it.key == key.public())?;
        match member.recipient == member.key.to_string() {
            true => Identity::from_ssh(key.to_openssh()),
            false => Some(key.identity().clone()),
        }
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
        let retained = self.retained.iter();
        let former =
            retained.filter_map(move |(key, kept)| kept.contains(&statement).then_some(*key));
        self.keys_for(Role::Publish).chain(former)
    }

    /// Holds only for the pinned chain at its pinned head, or an extension of it.
    pub fn satisfies(&self, pin: &Pin) -> Result<()> {
        let (namespace, found) = (&self.namespace, self.pin());
        if pin.chain != found.chain {
            let message = format!(
                "the owner chain of `{namespace}` was replaced\n  expected: {}\n  found:    {}",
                pin.chain, found.chain
            );
            let suggestion = format!(
                "Its owners may have lost their keys, or someone else may be publishing under this name. \
                 Confirm the new chain id with them, outside the registry, and only then run \
                 `skillpkg trust add {namespace} CHAIN_ID`."
            );
            return Err(Reason::ChainReplaced.error(message, suggestion));
        }
        if !self.digests.contains(&pin.head) {
            let message = format!(
                "the owner chain of `{namespace}` was rolled back or forked\n  pinned head: {}\n  found head:  {}",
                pin.head, found.head
            );
            let suggestion = "A removed key may be in use again, or this copy is out of date. Get a current one, or tell the registry's operator.";
            return Err(Reason::ChainDiverged.error(message, suggestion));
        }
        Ok(())
    }

    /// How many documents come before the pinned head, if this chain has it.
    pub fn position_of(&self, pin: &Pin) -> Option<usize> {
        self.digests.iter().position(|digest| *digest == pin.head)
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
        let (namespace, key) = (&self.namespace, key.fingerprint());
        let message = format!(
            "the key {key} does not have the `{role}` role among the owners of `{namespace}`"
        );
        let suggestion = format!(
            "Send the output of `skillpkg key show` to an owner, who can run \
             `skillpkg owner add {namespace} --key KEY --role {role}`. If the name is someone else's, choose another."
        );
        Err(Reason::NotAnOwner.error(message, suggestion))
    }

    /// Adds a key, or changes its role. `kept` is as for [`Self::without_key`].
    pub fn with_key(&self, member: Member, owner: &SigningKey, kept: &[Signed]) -> Result<Self> {
        self.extend(member.key, Some(member), owner, kept)
    }

    /// Removes a key. Of what it signed, only the releases in `kept` stay valid.
    pub fn without_key(&self, key: PublicKey, owner: &SigningKey, kept: &[Signed]) -> Result<Self> {
        self.extend(key, None, owner, kept)
    }

    fn extend(
        &self,
        key: PublicKey,
        entry: Option<Member>,
        owner: &SigningKey,
        kept: &[Signed],
    ) -> Result<Self> {
        self.require(owner.public(), Role::Owner)?;
        let mut keys = self.listed.clone();
        keys.retain(|listed| listed.key != key);
        keys.extend(entry.map(ListedKey::from));
        if holders(&keys, Role::Owner).next().is_none() {
            return Err(Reason::LastOwner.error(
                format!("`{}` would have no owner left", self.namespace),
                "Add another owner first.",
            ));
        }
        let mut document = self.next_document(keys);
        if !holders(&document.keys, Role::Publish).any(|holder| holder == key) {
            let signed = kept.iter().filter(|(signer, _)| *signer == key);
            let statements = signed.map(|(_, statement)| *statement).collect();
            document.retained.insert(key, statements);
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    /// `chain` with one more document, signed by `by`, that lists these keys and roles.
    fn extended(
        chain: &OwnerChain,
        by: &SigningKey,
        keys: &[(&SigningKey, &str)],
    ) -> Result<OwnerChain> {
        let listed = |(key, role): &(&SigningKey, &str)| {
            let mut listed = ListedKey::from(key.member(Role::Owner));
            listed.role = role.to_string();
            listed
        };
        let document = chain.next_document(keys.iter().map(listed).collect());
        let next = dsse::sign(PAYLOAD_TYPE, &document, by);
        OwnerChain::verify(&chain.namespace, [chain.envelopes(), &[next]].concat())
    }

    #[test]
    fn only_an_owner_extends_a_chain_and_an_unknown_role_grants_nothing() {
        let (alice, bob) = (SigningKey::generate(), SigningKey::generate());
        let first = OwnerChain::start("@acme".parse().unwrap(), &alice);
        for (role, may) in [
            ("owner", [true; 3]),
            ("publish", [false, true, false]),
            ("license", [false, false, true]),
            ("from-the-future", [false; 3]),
        ] {
            let chain = extended(&first, &alice, &[(&alice, "owner"), (&bob, role)]).unwrap();
            let roles = [Role::Owner, Role::Publish, Role::License];
            assert_eq!(
                roles.map(|role| chain.require(bob.public(), role).is_ok()),
                may
            );
            assert_eq!(extended(&chain, &bob, &[(&bob, "owner")]).is_ok(), may[0]);
            let later = chain.with_key(alice.member(Role::Owner), &alice, &[]);
            assert_eq!(later.unwrap().listed_keys()[0].role, role);
        }
        assert!(extended(&first, &alice, &[(&alice, "publish")]).is_err());
        assert!(extended(&first, &alice, &[(&alice, "owner"); 2]).is_err());
    }

    #[test]
    fn a_pin_takes_only_its_chain_or_a_longer_one() {
        let (alice, bob) = (SigningKey::generate(), SigningKey::generate());
        let [first, other] =
            [&alice, &bob].map(|key| OwnerChain::start("@acme".parse().unwrap(), key));
        let [left, right] = [Role::Publish, Role::License]
            .map(|role| first.with_key(bob.member(role), &alice, &[]).unwrap());
        let refusal = |chain: &OwnerChain, pinned: &OwnerChain| {
            chain
                .satisfies(&pinned.pin())
                .err()
                .map(|error| error.reason)
        };
        assert_eq!(refusal(&left, &first), None);
        assert_eq!(refusal(&first, &left), Some(Reason::ChainDiverged));
        assert_eq!(refusal(&right, &left), Some(Reason::ChainDiverged));
        assert_eq!(refusal(&other, &first), Some(Reason::ChainReplaced));
    }
}
