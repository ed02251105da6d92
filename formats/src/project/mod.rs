//! What a project asks for, and what it has locked.

pub mod conflict;
mod editor;
pub mod lock;
pub mod policy;
mod spec;

pub use editor::ManifestEditor;
pub use lock::{Delivery, Lock, LockedRelease, LockedSkill, Named, Origin, Pin};
pub use spec::{Link, Spec, Target};
