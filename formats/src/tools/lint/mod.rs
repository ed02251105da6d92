//! Checks a skill. Errors are for what cannot load or is unsafe to ship; the rest are warnings.
//!
//! [`check`] runs every rule, reading each file once. [`load_publishable`] runs only those that stop a release.

mod agents;
mod card;
mod check;
mod commands;
mod definition;
mod description;
mod edit;
mod finding;
mod grants;
mod hidden;
mod imports;
mod links;
mod profile;
mod publishable;
mod rules;
mod sarif;
mod scripts;

mod secrets;
mod settings;
mod spec;
mod stdlib;

pub(crate) use agents::upload_faults;
pub use check::check;
pub use definition::license_file;
pub use edit::Edit;
pub use finding::Finding;

pub use profile::Profile;
pub use publishable::load_publishable;
pub use rules::{Group, Rule, Severity};
pub use sarif::{github_command, sarif};
pub(crate) use spec::DESCRIPTION_CHARACTERS;
pub use spec::name_fault;
