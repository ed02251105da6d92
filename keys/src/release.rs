//! A release's signature: an in-toto statement in a DSSE envelope.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use serde::{Deserialize, Serialize};
use skillpkg_formats::package::{Source, Tree, archive, manifest};
use skillpkg_formats::project::{LockedRelease, LockedSkill, Origin};
use skillpkg_formats::protocol::{Envelope, ReleaseClaims};
use skillpkg_formats::{Digest, PackageName, Reason, Result, Version, limits};

use crate::dsse::{self, Payload};
use crate::{Identity, OwnerChain, PublicKey, SigningKey};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:skillpkg:release:v1";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    #[serde(rename = "_type")]
    statement_type: String,
    subject: Vec<Subject>,
    predicate_type: String,
    predicate: ReleaseClaims,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Subject {
    name: String,
    digest: BTreeMap<String, String>,
}

fn subject(claims: &ReleaseClaims) -> Vec<Subject> {
    let digest = BTreeMap::from([("sha256".to_owned(), claims.blob.hex())]);
    vec![Subject {
        name: format!("{}@{}", claims.name, claims.version),
        digest,
    }]
}

pub fn sign_release(claims: &ReleaseClaims, key: &SigningKey) -> Envelope {
    let statement = Statement {
        statement_type: STATEMENT_TYPE.to_owned(),
        subject: subject(claims),
        predicate_type: PREDICATE_TYPE.to_owned(),
        predicate: claims.clone(),
    };
    dsse::sign(PAYLOAD_TYPE, &statement, key)
}

/// What an envelope claims, for deciding what to verify it as, or for showing one verified earlier.
pub fn unverified_claims(envelope: &Envelope) -> Result<ReleaseClaims> {
    parse_claims(&Payload::open(envelope, PAYLOAD_TYPE)?)
}

fn parse_claims(payload: &Payload) -> Result<ReleaseClaims> {
    let statement: Statement = payload.parse()?;
    if statement.statement_type != STATEMENT_TYPE || statement.predicate_type != PREDICATE_TYPE {
        let unknown = dsse::invalid(format!("it is a `{}` statement", statement.predicate_type));
        return Err(unknown.suggest("A newer skillpkg may have made it: upgrade skillpkg."));
    }
    let claims = statement.predicate;
    if statement.subject != subject(&claims) {
        return Err(dsse::invalid(
            "its subject is not the release that it describes",
        ));
    }
    if claims.size > limits::ARCHIVE_BYTES {
        return Err(limits::too_large());
    }
    manifest::check_dependency_count(claims.dependencies.len())?;
    Ok(claims)
}

/// Claims that a key of the namespace's owner chain signed. Only [`Self::verify`] makes one.
#[derive(Clone, Debug)]
pub struct VerifiedRelease {
    claims: ReleaseClaims,
    signer: PublicKey,
    statement: Digest,
}

impl VerifiedRelease {
    /// Checks that `envelope` is signed within `chain`, and is for this very name and version.
    pub fn verify(
        envelope: &Envelope,
        chain: &OwnerChain,
        name: &PackageName,
        version: &Version,
    ) -> Result<Self> {
        Self::check(envelope, chain, name, version)
            .map_err(|error| error.about(format!("`{name}` {version}")))
    }

    fn check(
        envelope: &Envelope,
        chain: &OwnerChain,
        name: &PackageName,
        version: &Version,
    ) -> Result<Self> {
        let refuse = |reason: Reason, message: String| {
            let suggestion = "The release may be forged. Do not use it, and tell the publisher and the registry's operator.";
            Err(reason.error(message, suggestion))
        };
        let payload = Payload::open(envelope, PAYLOAD_TYPE)?;
        let statement = payload.digest();
        let Some(signer) = payload.signer(chain.publishers_of(statement)) else {
            let (namespace, claimed) = (chain.namespace(), payload.claimed_signer());
            let message = format!(
                "its signature is not by a key that may publish `{namespace}`, or what was signed was altered\n  claimed signer: {claimed}"
            );
            return refuse(Reason::UntrustedSignature, message);
        };
        let claims = parse_claims(&payload)?;
        if (&claims.name, &claims.version) != (name, version) {
            let message = format!("its signature is for `{}` {}", claims.name, claims.version);
            return refuse(Reason::WrongRelease, message);
        }
        if claims.chain != chain.id() || *chain.namespace() != name.namespace() {
            let message = format!("it was signed under another owner chain, {}", claims.chain);
            return refuse(Reason::WrongChain, message);
        }
        Ok(Self {
            claims,
            signer,
            statement,
        })
    }

    pub fn claims(&self) -> &ReleaseClaims {
        &self.claims
    }

    pub fn signer(&self) -> PublicKey {
        self.signer
    }

    /// Checks an archive against this release and unpacks it, as [`archive::verify`] does.
    /// A licensed one is decrypted with `key`, once its signed blob digest has been found to hold.
    pub fn unpack(
        &self,
        mut blob: impl Read + Seek,
        key: Option<&Identity>,
        destinations: &[&Path],
    ) -> Result<Tree> {
        let Some(key) = key.filter(|_| self.claims.licensed.is_some()) else {
            return archive::verify(blob, self.claims.digests(), destinations);
        };
        archive::verify_blob(&mut blob, self.claims.blob)?;
        let plain = key.decrypt(BufReader::with_capacity(128 * 1024, blob))?;
        archive::verify_tree(plain, self.claims.tree, destinations)
    }

    /// This release as a lock records it. `origin` says where it came from.
    pub fn locked(&self, origin: impl FnOnce(LockedRelease) -> Origin) -> LockedSkill {
        let claims = &self.claims;
        let dependencies = claims
            .dependencies
            .iter()
            .map(|(name, signed)| (name.into(), Source::Registry(signed.range.clone()).into()));
        LockedSkill {
            origin: origin(LockedRelease {
                version: claims.version.clone(),
                blob: claims.blob,
                signer: self.signer.fingerprint(),
                delivery: claims.delivery(),
            }),
            folder: claims.folder.clone(),
            renamed: false,
            tree: claims.tree,
            dependencies: dependencies.collect(),
        }
    }

    /// The digest of the signed statement.
    pub fn statement(&self) -> Digest {
        self.statement
    }
}
