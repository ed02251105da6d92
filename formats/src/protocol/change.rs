//! What can be changed about a namespace and its releases after publishing.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Envelope, ScopeRole, UserName};
use crate::package::Access;
use crate::{Namespace, PackageName, Range, Version};

/// The DSSE payload type of a [`Proof`].
pub const PROOF_TYPE: &str = "application/vnd.skillpkg.change.v1+json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Change {
    Yank {
        name: PackageName,
        #[schema(value_type = String)]
        version: Version,
        #[serde(default)]
        undo: bool,
    },
    /// Without a range, every release. Without a message, the deprecation is lifted.
    Deprecate {
        name: PackageName,
        range: Option<Range>,
        message: Option<String>,
    },
    Access {
        name: PackageName,
        access: Access,
    },
    /// Without a role, the user is removed.
    Member {
        namespace: Namespace,
        user: UserName,
        role: Option<ScopeRole>,
    },
    /// Removes every member, and lets every user in again.
    Open {
        namespace: Namespace,
    },
    /// Without a range, every release. Without a reason, the range's advisory is withdrawn.
    Advisory {
        name: PackageName,
        range: Option<Range>,
        reason: Option<String>,
    },
    Purge {
        name: PackageName,
        #[schema(value_type = String)]
        version: Version,
        reason: String,
    },
    /// Drops the owner chain, and lets only `user` start the next one.
    ResetChain {
        namespace: Namespace,
        user: UserName,
    },
}

impl Change {
    pub fn namespace(&self) -> Namespace {
        match self {
            Self::Yank { name, .. }
            | Self::Deprecate { name, .. }
            | Self::Access { name, .. }
            | Self::Advisory { name, .. }
            | Self::Purge { name, .. } => name.namespace(),
            Self::Member { namespace, .. }
            | Self::Open { namespace }
            | Self::ResetChain { namespace, .. } => namespace.clone(),
        }
    }
}

/// The body of `POST /v1/changes`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ChangeRequest {
    pub change: Change,
    /// A signed [`Proof`]. An administrator of the scope or the registry needs none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Envelope>,
}

impl From<Change> for ChangeRequest {
    fn from(change: Change) -> Self {
        Self {
            change,
            proof: None,
        }
    }
}

/// Shows that a key of the owner chain asks for this change, now.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Proof {
    pub change: Change,
    /// In Unix seconds.
    pub time: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ChangeReply {
    /// The releases that it applied to, each as `NAME@VERSION`.
    pub releases: Vec<String>,
}
