//! Archives in a file or at a URL, with the `.sig` beside them if there is one.

use std::fs::{self, File};
use std::io::Read;
use std::sync::Arc;

use skillpkg_formats::limits::{self, MIB};
use skillpkg_formats::lock::Delivery;
use skillpkg_formats::manifest::Location;
use skillpkg_formats::skill::SKILL_MD;
use skillpkg_formats::statement::DetachedSignature;
use skillpkg_formats::{Error, IoContext, Result, archive};
use skillpkg_keys::{Identity, OwnerChain, VerifiedRelease, unverified_claims};
use tempfile::NamedTempFile;
use url::Url;

use super::scratch::Scratch;
use super::{Opened, Sources};
use crate::disk;
use crate::net::{Reply, Request};
use crate::trust::ARCHIVES;

/// A release that came with its `.sig`. Its archive has been put in the cache.
#[derive(Clone)]
pub struct Signed {
    pub release: VerifiedRelease,
    pub chain: Arc<OwnerChain>,
    /// What decrypts it, if it is licensed.
    pub key: Option<Identity>,
}

impl Sources<'_> {
    pub(super) fn open_archive(&self, location: &Location) -> Result<Opened> {
        let download;
        let (path, name, signature) = match location {
            Location::File(name) => {
                let file = self.local_path(name)?;
                let signature = disk::read_if_present(&file.with_added_extension("sig"))?;
                (file, name.clone(), signature)
            }
            Location::Url(remote) => {
                let url = remote.web_address()?;
                download = self.download(&url)?;
                let signature = self.signature_beside(&url)?;
                (download.path().to_owned(), url.path().to_owned(), signature)
            }
        };
        let mut file = File::open(&path).cannot("open", &path)?;
        let about = |error: Error| error.about(format!("`{location}`"));
        let mut signed = signature
            .map(|bytes| self.verify_detached(&bytes, &format!("{location}.sig")))
            .transpose()?;
        let delivery = (signed.as_ref()).map(|signed| signed.release.claims().delivery());
        let folder = self
            .cache
            .scratch_for(delivery.unwrap_or(Delivery::Plain))?;
        match &mut signed {
            Some(Signed { release, key, .. }) => {
                let claims = release.claims();
                if claims.licensed.is_some() {
                    archive::verify_blob(&mut file, claims.blob).map_err(about)?;
                    *key = Some(self.index.wallet.archive_key(&path, claims)?);
                }
                release
                    .unpack(file, key.as_ref(), &[folder.path()])
                    .map_err(about)?;
                let copy = self
                    .cache
                    .download(File::open(&path).cannot("open", &path)?)?;
                self.cache
                    .keep(copy.into_temp_path(), &self.cache.blob(claims.blob))?;
            }
            None if name.ends_with(".age") => return Err(about(super::signature_gone())),
            None if name.to_lowercase().ends_with(".md") => {
                fs::copy(&path, folder.path().join(SKILL_MD))
                    .map(drop)
                    .cannot("copy", &path)?
            }
            None => drop(archive::unpack_foreign(file, folder.path()).map_err(about)?),
        }
        let stem = name
            .rsplit(['/', '\\'])
            .find(|part| !part.eq_ignore_ascii_case(SKILL_MD))
            .and_then(|file| file.split('.').next());
        Ok(Opened {
            signed,
            ..Opened::of(Scratch::new(folder, stem.unwrap_or_default()))
        })
    }

    fn signature_beside(&self, archive: &Url) -> Result<Option<Vec<u8>>> {
        if !archive.path().trim_end_matches(".age").ends_with(".tar.gz") {
            return Ok(None);
        }
        let mut url = archive.clone();
        url.set_path(&format!("{}.sig", archive.path()));
        let reply = self.get_if_present(&url, archive)?;
        reply.map(|mut reply| reply.bytes(16 * MIB)).transpose()
    }

    fn verify_detached(&self, bytes: &[u8], file: &str) -> Result<Signed> {
        let DetachedSignature {
            envelope, chain, ..
        } = DetachedSignature::parse(bytes, file)?;
        let claims = unverified_claims(&envelope)?;
        let namespace = claims.name.namespace();
        let pinned = |chain: Arc<OwnerChain>| {
            self.index
                .pins
                .check(self.index.registries.of(&namespace).key(), &chain)?;
            self.index.pins.check(ARCHIVES, &chain).map(|()| chain)
        };
        let chain = match pinned(Arc::new(OwnerChain::verify(&namespace, chain)?)) {
            // The owners have changed since it was packed; their current chain says if it still holds.
            Err(error) if error.reason == "chain_diverged" => {
                let current = self
                    .index
                    .load([&claims.name], false)
                    .and_then(|()| self.index.chain(&namespace));
                pinned(current.ok().flatten().ok_or(error)?)?
            }
            other => other?,
        };
        let release = VerifiedRelease::verify(&envelope, &chain, &claims.name, &claims.version)?;
        Ok(Signed {
            release,
            chain,
            key: None,
        })
    }

    /// Policy judges `source` in the place of `url`, which belongs to it, and then each redirect.
    fn get(&self, url: &Url, source: &Url) -> Result<Reply> {
        let permit = |next: &Url| {
            self.index
                .gate
                .check_url(if next == url { source } else { next })
        };
        self.context.net.send(&Request::get(url.clone(), &permit))
    }

    pub(super) fn download(&self, url: &Url) -> Result<NamedTempFile> {
        let shown = format!("{}{}", crate::net::origin(url), url.path());
        let _spinner = self.context.ui.spinner(&format!("Downloading {shown}"));
        let reply = self.get(url, url)?;
        // A page that was not asked for is a sign-in form, or a site's way to say "not found".
        let wants_html = [".html", ".htm"].iter().any(|end| shown.ends_with(end));
        let is_wrong_page = reply.is_html() && !wants_html;
        if !reply.status.is_success() || is_wrong_page {
            let answer = if reply.status.is_success() {
                "an HTML page".to_owned()
            } else {
                format!("HTTP {}", reply.status)
            };
            return Err(Error::new(
                "download_failed",
                format!("{shown} answered with {answer}"),
                "Check the URL, and that it needs no sign-in.",
            ));
        }
        let mut body = reply.body.take(limits::ARCHIVE_BYTES + 1);
        let file = self.cache.download(&mut body)?;
        if body.limit() == 0 {
            Err(limits::too_large())
        } else {
            Ok(file)
        }
    }

    /// `None` where a site has no such file, which some say with a 403 or a page.
    pub(super) fn get_if_present(&self, url: &Url, source: &Url) -> Result<Option<Reply>> {
        let reply = self.get(url, source)?;
        // Taking a failure for absence would install a signed archive as an unsigned one.
        if matches!(reply.status.as_u16(), 408 | 429 | 500..) {
            let message = format!(
                "{} answered with HTTP {}",
                crate::net::origin(url),
                reply.status
            );
            return Err(Error::new("download_failed", message, "Try again later."));
        }
        Ok((reply.status.is_success() && !reply.is_html()).then_some(reply))
    }
}
