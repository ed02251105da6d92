//! Checks a skill. Errors are for what cannot load or is unsafe to ship; the rest are warnings.

mod gate;
pub(crate) mod lines;
mod secrets;

pub use gate::gate;
