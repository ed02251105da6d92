//! Installing skills, and living with them.

mod agents;
mod archives;
mod cloned;
mod daily;
mod edits;
mod git;
mod migrate;
mod network;
mod project;
mod ranges;
mod sources;
mod tampering;
mod terminal;
mod versions;
