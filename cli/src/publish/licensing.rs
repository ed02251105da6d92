//! Decides whether a release is encrypted, and what stays readable of it.

use skillpkg_formats::package::{Capabilities, read_document};
use skillpkg_formats::project::Delivery;
use skillpkg_formats::protocol::license::{Licensed, Logo, README_BYTES};
use skillpkg_formats::{Digest, Reason, Result, limits, text};
use skillpkg_keys::{Recipient, unverified_claims};

use super::Draft;
use crate::license::Keyring;
use crate::source::Sources;

#[derive(clap::Args, Default)]
pub struct Licensing {
    /// Encrypt it, so that only holders of a licence can install it
    #[arg(long)]
    pub licensed: bool,
    /// Also keep its text off buyers' disks: agents get it through `skillpkg read`
    #[arg(long)]
    pub sealed: bool,
    /// Release in the clear a package that has been licensed
    #[arg(long, conflicts_with_all = ["licensed", "sealed"])]
    pub unlicensed: bool,
    /// For `pack --to`: the archive is encrypted straight to these.
    #[arg(skip)]
    pub recipients: Vec<Recipient>,
}

impl Licensing {
    /// Whether someone has said outright that it is not to be licensed.
    pub fn is_cleared(&self, draft: &Draft) -> bool {
        self.unlicensed || draft.skill.manifest.package.licensed == Some(false)
    }

    /// By the flags, else `[package]`, else as the package was last released: forgetting never reveals it.
    pub fn delivery(
        &self,
        sources: &Sources,
        keyring: &Keyring,
        draft: &Draft,
    ) -> Result<Delivery> {
        let package = &draft.skill.manifest.package;
        if !self.recipients.is_empty() {
            return Ok(Delivery::Licensed);
        }
        if self.sealed || (package.sealed == Some(true) && !self.unlicensed) {
            return Ok(Delivery::Sealed);
        }
        if self.licensed || (package.licensed == Some(true) && !self.unlicensed) {
            return Ok(Delivery::Licensed);
        }
        if self.is_cleared(draft) {
            return Ok(Delivery::Plain);
        }
        let listing = sources.releases.listing(&draft.name)?;
        let releases = listing.iter().flat_map(|listing| &listing.releases);
        let latest = releases.max_by_key(|release| release.published);
        let claims = latest.and_then(|release| unverified_claims(&release.envelope).ok());
        let earlier = match claims.map(|claims| claims.delivery()) {
            Some(delivery) if !delivery.is_plain() => delivery,
            _ => keyring.published_as(&draft.name),
        };
        match package.sealed {
            Some(false) => Ok(earlier.min(Delivery::Licensed)),
            _ => Ok(earlier),
        }
    }
}

/// `key` is the holder digest of the release's own key, if it has one.
pub fn public_listing(draft: &Draft, delivery: Delivery, key: Option<Digest>) -> Result<Licensed> {
    let package = &draft.skill.manifest.package;
    let read = |path: &String| {
        let Some(file) = draft.files.get(path.trim_start_matches("./")) else {
            return Err(Reason::NotFound.error(
                format!("`[package]` names `{path}`, which is not among the skill's files"),
                "Correct the path in `skillpkg.toml`.",
            ));
        };
        read_document(&**draft.files.source(), &file.origin)
    };
    let readme = |path: &String| match read(path)? {
        bytes if bytes.len() > README_BYTES => {
            Err(limits::exceeded(format!("the public `{path}`"), "64 KiB"))
        }
        bytes => text::decode(&bytes, path).map(str::to_owned),
    };
    let logo = |path: &String| Logo::new(path, &read(path)?);
    Ok(Licensed {
        key,
        sealed: delivery == Delivery::Sealed,
        capabilities: Capabilities::of_loaded(&draft.skill, &draft.files)?,
        readme: package.readme.as_ref().map(readme).transpose()?,
        publisher: package.publisher.clone(),
        logo: package.logo.as_ref().map(logo).transpose()?,
    })
}
