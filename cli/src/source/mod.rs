//! Where skills come from: registries, git, folders, archives and sites.

pub mod registry;
