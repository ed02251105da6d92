//! Releasing skills, and managing their keys, owners and licences.

mod handover;
mod key;
mod licenses;
mod limits;
mod owners;
mod pack;
mod publish;
mod report;

pub use key::*;
pub use licenses::*;
pub use limits::*;
pub use owners::*;
pub use pack::*;
pub use publish::*;
pub use report::*;
