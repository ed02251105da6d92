//! Flash cards, `run`, `register`, `test`, `mcp` and the executor.
#![cfg(target_os = "linux")]

mod cards;
mod examples;
mod executor;
mod guards;
mod http;
mod mcp;
mod names;
mod scripts;
mod support;
#[cfg(target_os = "linux")]
mod system_folders;
