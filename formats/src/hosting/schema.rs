//! How the checked strings and the error appear in the OpenAPI document.

use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use super::{Right, ScopeRole, Target, UserName};
use crate::{Digest, Error, Namespace, PackageName, Range};

fn text() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

macro_rules! schemas {
    ($($type:ty => $schema:expr),+ $(,)?) => {$(
        impl PartialSchema for $type {
            fn schema() -> RefOr<Schema> {
                $schema.into()
            }
        }

        impl ToSchema for $type {}
    )+};
}

schemas! {
    PackageName => text().examples(["pdf-tools", "@acme/pdf-tools"]),
    Namespace => text().examples(["@acme", "pdf-tools"]),
    Target => text().examples(["@acme", "@acme/pdf-tools"]),
    UserName => text().max_length(Some(128)),
    Range => text().examples(["^1.2"]),
    Digest => text().pattern(Some("^sha256:[0-9a-f]{64}$")),
    Right => text().enum_values(Some(Right::WORDS.iter().copied())),
    ScopeRole => text().enum_values(Some(ScopeRole::WORDS.iter().copied())),
    Error => ["status", "reason", "message", "suggestion"]
        .into_iter()
        .fold(ObjectBuilder::new(), |object, key| object.property(key, text()).required(key)),
}
