//! Archives in a file or at a URL, with the `.sig` beside them if there is one.

use std::fs::{self, File};
use std::sync::Arc;

use skillpkg_formats::limits::MIB;
use skillpkg_formats::package::{Address, ArchiveSource, SKILL_MD, TreeSource, archive};
use skillpkg_formats::project::Origin;
use skillpkg_formats::protocol::{DetachedSignature, ReleaseClaims};
use skillpkg_formats::{Error, IoContext, Reason, Result, SkillId};
use skillpkg_keys::{VerifiedRelease, unverified_claims};
use url::Url;

use super::{Opened, TreeReader};
use crate::base::disk;
use crate::source::scratch::Scratch;
use crate::source::{Obtained, Trees};
use crate::trust::TrustedChain;

/// A release that came with its `.sig`. Its archive has the signed digest, and is in the cache.
pub struct Signed {
    pub release: VerifiedRelease,
    pub chain: TrustedChain,
}

impl TreeReader for ArchiveSource {
    fn open(&self, trees: &Trees, _: Option<&str>) -> Result<(Opened, String)> {
        let opened =
            (trees.opened).get(&self.address.to_string(), || open(trees, &self.address))?;
        Ok((opened, self.path.clone()))
    }
}

fn open(trees: &Trees, address: &Address) -> Result<Opened> {
    let cache = &trees.context.cache;
    let download;
    let (path, name, signature) = match address {
        Address::File(name) => {
            let file = trees.local_path(name)?;
            let signature = disk::read_if_present(&file.with_added_extension("sig"))?;
            (file, name.clone(), signature)
        }
        Address::Url(remote) => {
            let url = remote.web_address()?;
            download = trees.web().download(&url)?;
            let signature = signature_beside(trees, &url)?;
            (download.path().to_owned(), url.path().to_owned(), signature)
        }
    };
    let file = File::open(&path).cannot("open", &path)?;
    let about = |error: Error| error.about(format!("`{address}`"));
    if let Some(bytes) = signature {
        let signed = verify_detached(trees, &bytes, &format!("{address}.sig"))?;
        let (copy, blob) = (cache.download(file)?, signed.release.claims().blob);
        archive::verify_blob(&mut copy.reopen().cannot("read", copy.path())?, blob)
            .map_err(about)?;
        cache.keep(copy.into_temp_path(), &cache.blob(blob))?;
        return Ok(Opened::Release(signed.into()));
    }
    let folder = cache.scratch()?;
    if name.ends_with(".age") {
        return Err(about(signature_gone()));
    } else if name.to_lowercase().ends_with(".md") {
        fs::copy(&path, folder.path().join(SKILL_MD)).cannot("copy", &path)?;
    } else {
        archive::unpack_foreign(file, folder.path()).map_err(about)?;
    }
    let mut parts = name.rsplit(['/', '\\']);
    let file = parts.find(|part| !part.eq_ignore_ascii_case(SKILL_MD));
    let stem = file.and_then(|file| file.split('.').next());
    Ok(Opened::of(Scratch::new(folder, stem.unwrap_or_default())))
}

fn signature_beside(trees: &Trees, archive: &Url) -> Result<Option<Vec<u8>>> {
    if !archive.path().trim_end_matches(".age").ends_with(".tar.gz") {
        return Ok(None);
    }
    let mut url = archive.clone();
    url.set_path(&format!("{}.sig", archive.path()));
    let reply = trees.web().get_if_present(&url, archive)?;
    reply.map(|mut reply| reply.bytes(16 * MIB)).transpose()
}

fn verify_detached(trees: &Trees, bytes: &[u8], file: &str) -> Result<Signed> {
    let detached = DetachedSignature::parse(bytes, file)?;
    let ReleaseClaims { name, version, .. } = unverified_claims(&detached.envelope)?;
    let chain = trees.releases.admit_detached(&name, detached.chain)?;
    let release = VerifiedRelease::verify(&detached.envelope, &chain, &name, &version)?;
    Ok(Signed { release, chain })
}

/// `inner` is the place in the archive that was asked for.
pub(super) fn pin(
    id: &SkillId,
    source: &TreeSource,
    signed: Arc<Signed>,
    inner: &str,
) -> Result<Obtained> {
    let name = &signed.release.claims().name;
    if SkillId::from(name) != *id || !inner.is_empty() {
        return Err(Reason::WrongRelease.error(
            format!("{source} is signed as `{name}`, whole"),
            "Install it under that name; `--as` chooses another folder.",
        ));
    }
    Ok(Obtained {
        locked: (signed.release).locked(|release| Origin::Signed(source.clone(), release)),
        signed: Some(signed),
        files: None,
    })
}

pub fn signature_gone() -> Error {
    Reason::SignatureMissing.error(
        "it was signed, and its `.sig` file is now missing",
        "Put the `.sig` beside the archive again.",
    )
}
