//! What `publish` and `pack` say of each release.

use serde::{Serialize, Serializer};
use skillpkg_formats::package::Tree;
use skillpkg_formats::package::files::LeftOut;
use skillpkg_formats::project::Delivery;
use skillpkg_formats::{Digest, Error, PackageName, TreeDigest, Version};

use crate::client::Registry;
use crate::publish::Release;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Published,
    Unchanged,
    /// What a dry run would publish.
    Planned,
    Packed,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Package {
    pub name: PackageName,
    pub version: Version,
    pub action: Status,
    pub digest: Digest,
    pub tree: TreeDigest,
    pub size: u64,
    /// `None` in a dry run that has no key yet.
    pub signer: Option<String>,
    chain: Digest,
    pub delivery: Delivery,
    #[serde(serialize_with = "paths")]
    pub files: Tree,
    pub left_out: Vec<LeftOut>,
    #[serde(flatten)]
    pub place: Place,
    /// The licence that it names.
    #[serde(skip)]
    pub license: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Place {
    Registry {
        #[serde(serialize_with = "key")]
        registry: Registry,
    },
    Files {
        archive: String,
        signature: String,
    },
}

fn paths<S: Serializer>(tree: &Tree, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(tree.files.keys())
}

fn key<S: Serializer>(registry: &Registry, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(registry.key())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Released {
    /// `None` for `pack`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<bool>,
    pub packages: Vec<Package>,
    #[serde(skip)]
    pub failures: Vec<Error>,
}

impl Package {
    pub(super) fn of(
        release: Release,
        action: Status,
        signer: Option<String>,
        place: Place,
    ) -> Self {
        let (claims, draft) = (release.claims, release.draft);
        Self {
            delivery: claims.delivery(),
            name: claims.name,
            version: claims.version,
            digest: claims.blob,
            tree: claims.tree,
            size: claims.size,
            chain: claims.chain,
            license: draft.skill.license(),
            left_out: draft.files.left_out,
            action,
            signer,
            files: release.tree,
            place,
        }
    }
}
