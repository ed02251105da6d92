//! How the checked strings and the error appear in the OpenAPI document.

use strum::VariantArray;
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use super::{Right, ScopeRole, TokenTarget, UserName};
use crate::package::Access;
use crate::{Digest, Error, Namespace, PackageName, Range};

fn text() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

fn words<T: VariantArray + ToString>() -> ObjectBuilder {
    text().enum_values(Some(T::VARIANTS.iter().map(T::to_string)))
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
    TokenTarget => text().examples(["@acme", "@acme/pdf-tools"]),
    UserName => text().max_length(Some(128)),
    Range => text().examples(["^1.2"]),
    Digest => text().pattern(Some("^sha256:[0-9a-f]{64}$")),
    Right => words::<Right>(),
    ScopeRole => words::<ScopeRole>(),
    Access => words::<Access>(),
    Error => ["status", "reason", "message", "suggestion"]
        .into_iter()
        .fold(ObjectBuilder::new(), |object, key| object.property(key, text()).required(key)),
}
