//! What programs send each other: signed statements, the registry's API and the executor's requests.

mod accounts;
mod change;
pub mod execution;
pub mod frame;
pub mod license;
mod schema;
mod statement;
pub mod wire;

pub use accounts::*;
pub use change::*;
pub use statement::*;
