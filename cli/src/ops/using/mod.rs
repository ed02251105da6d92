//! Installing skills, and looking after those that are installed.

mod audit;
mod develop;
mod diff;
mod info;
mod install;
mod list;
mod remove;
mod search;
mod tidy;
mod toggle;
mod trust;
mod update;
mod verify;

pub use audit::*;
pub use develop::*;
pub use diff::*;
pub use info::*;
pub use install::*;
pub use list::*;
pub use remove::*;
pub use search::*;
pub use tidy::*;
pub use toggle::*;
pub use trust::*;
pub use update::*;
pub use verify::*;
