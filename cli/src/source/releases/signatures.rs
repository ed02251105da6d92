//! The cached owner chain and signatures of one namespace. A file that does not parse counts as absent.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use skillpkg_formats::Result;
use skillpkg_formats::protocol::wire::ResolveReply;

use super::Listed;
use crate::base::{WriteMode, disk};

pub fn read(path: &Path) -> Option<ResolveReply> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// `releases` are of one namespace.
pub fn add(path: &Path, releases: &[&Listed]) -> Result<()> {
    let (mut cached, chain) = (read(path).unwrap_or_default(), &releases[0].listing.chain);
    let envelopes = chain.envelopes().to_vec();
    cached.chains.insert(chain.namespace().clone(), envelopes);
    for release in releases {
        let name = release.listing.name.clone();
        let others = cached.packages.entry(name).or_default();
        others.retain(|other| other.version != release.hints().version);
        others.push(release.hints().clone());
    }
    let bytes = serde_json::to_vec(&cached).expect("wire types are JSON");
    // Only a file that others may be relying on is worth the rename that replaces it in one step.
    File::create_new(path)
        .and_then(|mut file| file.write_all(&bytes))
        .or_else(|_| disk::write(path, &bytes, WriteMode::NoSync))
}
