//! The bodies of the registry's HTTP API. An error's body is an [`crate::Error`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Envelope;
use crate::package::Access;
use crate::{Digest, Namespace, PackageName, Version};

/// The most packages, blobs or releases in one batch request.
pub const BATCH_ITEMS: usize = 1000;

/// A signed envelope with the registry's unsigned hints.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Release {
    #[schema(value_type = String)]
    pub version: Version,
    pub envelope: Envelope,
    /// In Unix seconds.
    pub published: i64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub yanked: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<String>,
    /// Why an administrator warns against this release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advisory: Option<String>,
    /// Its archive was deleted, for the reason in `advisory`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub purged: bool,
}

/// The reply to `GET /v1/packages/{name}`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Package {
    pub name: PackageName,
    pub chain: Vec<Envelope>,
    pub releases: Vec<Release>,
}

/// The body of `POST /v1/resolve`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ResolveRequest {
    pub packages: Vec<Wanted>,
    /// Also send every package that these can depend on, so that a graph takes one round trip.
    #[serde(default)]
    pub dependencies: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Wanted {
    pub name: PackageName,
    /// Only this release, in place of all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub version: Option<Version>,
}

/// Packages that are missing, or that the caller may not read, are left out alike.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ResolveReply {
    pub packages: BTreeMap<PackageName, Vec<Release>>,
    /// Includes the chain of a scope whose wanted package does not exist yet.
    pub chains: BTreeMap<Namespace, Vec<Envelope>>,
}

/// The body of `POST /v1/fetch`. The reply is one frame per blob, in this order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FetchRequest {
    pub blobs: Vec<BlobRef>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BlobRef {
    pub name: PackageName,
    pub digest: Digest,
}

/// The first frame of `POST /v1/publish`; one frame per release's blob follows. All commit, or none.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct PublishRequest {
    pub releases: Vec<Upload>,
    /// The chains of namespaces that the registry does not have yet.
    #[serde(default)]
    pub chains: BTreeMap<Namespace, Vec<Envelope>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Upload {
    pub name: PackageName,
    #[schema(value_type = String)]
    pub version: Version,
    pub envelope: Envelope,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// An owner's signed request for that access, as in `POST /v1/changes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Envelope>,
    /// A licensed release's key, wrapped to the owner chain and to each licence that covers it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub licensing: Option<super::license::ReleaseWraps>,
    /// Confirms that a package whose last release was licensed is now published in the clear.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unlicensed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PublishReply {
    /// Per upload, in order: `false` if the registry already had the same content as that version.
    pub created: Vec<bool>,
}

/// The reply to `GET /v1/owners/{namespace}`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Owners {
    pub chain: Vec<Envelope>,
    /// Every release in the namespace, so that removing a key can list what stays valid.
    pub releases: BTreeMap<PackageName, Vec<Release>>,
}

/// The body of `PUT /v1/owners/{namespace}`, which claims a namespace or extends its chain.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OwnersUpdate {
    pub chain: Vec<Envelope>,
    /// The statements that this chain invalidates on purpose. The registry yanks their releases,
    /// and refuses a chain that would invalidate any other.
    #[serde(default)]
    pub disowned: Vec<Digest>,
}

/// The reply to `GET /v1/whoami`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WhoAmI {
    pub user: String,
}

/// The reply to `GET /v1/search`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Results {
    /// Over all pages.
    pub total: usize,
    pub hits: Vec<Hit>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Hit {
    pub name: PackageName,
    #[schema(value_type = String)]
    pub version: Version,
    pub description: String,
    pub tags: Vec<String>,
    pub public: bool,
    pub deprecated: bool,
    /// In Unix seconds.
    pub published: i64,
}
