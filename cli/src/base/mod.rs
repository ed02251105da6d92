//! What every command stands on: its flags, the user's folders, the disk, the network and the terminal.

mod cache;
mod context;
pub mod disk;
mod home;
pub mod interrupt;
pub mod net;
mod ui;

pub use cache::{Cache, short_hash};
pub use context::{Context, Flags, is_ci, now, variable};
pub use disk::{WriteMode, real_path};
pub use home::{Config, Credentials, Home, Stored};
pub use ui::{Progress, Tone, Ui, report_usage, words};
