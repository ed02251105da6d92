//! What the registry holds, each resource with its queries.

pub mod accounts;
pub mod catalogue;
pub mod downloads;
pub mod events;
pub mod licenses;
pub mod listings;
pub mod namespaces;
mod package;
pub mod packages;
mod principal;
pub mod view;
pub mod wraps;

pub use package::{Package, Release};
pub use principal::{Account, OPERATOR, Principal};
