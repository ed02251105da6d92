//! The documents that get signed. Nothing here is trusted until `skillpkg-keys` has verified it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::license::Licensed;
use crate::package::archive::Digests;
use crate::project::Delivery;
use crate::{
    Digest, FolderName, PackageName, Range, Reason, Result, TreeDigest, Version, check_version,
};

/// A DSSE envelope.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    pub payload_type: String,
    /// Base64.
    pub payload: String,
    pub signatures: Vec<Signature>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Signature {
    /// An unauthenticated hint.
    #[serde(default)]
    pub keyid: String,
    /// Base64.
    pub sig: String,
}

/// What a publisher signs about a release: the predicate of an in-toto statement.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReleaseClaims {
    pub name: PackageName,
    pub version: Version,
    pub tree: TreeDigest,
    pub blob: Digest,
    /// The blob's length in bytes.
    pub size: u64,
    /// The id of the namespace's owner chain.
    pub chain: Digest,
    pub folder: FolderName,
    pub description: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dependencies: BTreeMap<PackageName, SignedDependency>,
    #[serde(default)]
    pub permissions: Permissions,
    /// The blob is then an age file around the archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub licensed: Option<Licensed>,
}

impl ReleaseClaims {
    /// Whether publishing one over the other changes nothing. Compressors may differ; trees may not.
    pub fn is_same_content(&self, other: &Self) -> bool {
        self.tree == other.tree
            && self.delivery() == other.delivery()
            && self.dependencies == other.dependencies
    }

    pub fn delivery(&self) -> Delivery {
        match &self.licensed {
            None => Delivery::Plain,
            Some(licensed) if licensed.sealed => Delivery::Sealed,
            Some(_) => Delivery::Licensed,
        }
    }

    /// The holder digest of the key that a licensed release is encrypted to.
    pub fn key(&self) -> Option<Digest> {
        self.licensed.as_ref()?.key
    }

    pub fn digests(&self) -> Digests {
        Digests {
            blob: self.blob,
            tree: self.tree,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedDependency {
    pub range: Range,
    /// The owner chain that the publisher meant.
    pub chain: Digest,
}

/// What the author declares. What a skill can really do is computed from its files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Permissions {
    /// `None` is "unknown", and an empty list is "none".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side_effects: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
}

/// The `.sig` file beside a packed archive.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DetachedSignature {
    pub version: u32,
    pub envelope: Envelope,
    pub chain: Vec<Envelope>,
}

impl DetachedSignature {
    const FORMAT: u32 = 1;

    pub fn new(envelope: Envelope, chain: Vec<Envelope>) -> Self {
        Self {
            version: Self::FORMAT,
            envelope,
            chain,
        }
    }

    pub fn parse(bytes: &[u8], file: &str) -> Result<Self> {
        let invalid = |cause: serde_json::Error| {
            Reason::InvalidSignature.error(
                format!("`{file}` is not a skillpkg signature: {cause}"),
                "Get a new copy of the archive and its `.sig` from the publisher.",
            )
        };
        let value: serde_json::Value =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
                .map_err(invalid)?;
        if let Some(found) = value["version"].as_i64() {
            check_version(format!("`{file}`"), found, 1..=Self::FORMAT)?;
        }
        serde_json::from_value(value).map_err(invalid)
    }
}
