//! Sites that list their skills in a well-known index.

use std::fs;
use std::sync::Arc;

use skillpkg_formats::limits::{self, MIB};
use skillpkg_formats::package::{SKILL_MD, SiteSource, archive};
use skillpkg_formats::path::PathSet;
use skillpkg_formats::tools::site;
use skillpkg_formats::tools::site::{Artifact, SiteIndex};
use skillpkg_formats::{Digest, IoContext, Reason, Remote, Result, digest};
use url::Url;

use super::{Opened, TreeReader};
use crate::source::Trees;
use crate::source::scratch::Scratch;

pub struct Site {
    /// The index's own URL, which its links are relative to.
    base: Url,
    pub index: SiteIndex,
}

impl TreeReader for SiteSource {
    fn open(&self, trees: &Trees, _: Option<&str>) -> Result<(Opened, String)> {
        let Self { url, skill } = self;
        let opened = (trees.opened).get(&format!("{url} {skill}"), || open(trees, url, skill))?;
        Ok((opened, String::new()))
    }
}
/// `None` if the site has no index.
pub(super) fn index_of(trees: &Trees, remote: &Remote) -> Result<Option<Arc<Site>>> {
    trees.sites.get(remote.as_str(), || {
        let given = remote.web_address()?;
        let root = given
            .path()
            .split("/.well-known/")
            .next()
            .unwrap_or_default()
            .trim_end_matches('/');
        for location in site::INDEX_PATHS {
            let mut base = given.clone();
            base.set_path(&format!("{root}/{location}"));
            if let Some(mut reply) = trees.web().get_if_present(&base, &given)? {
                let index = SiteIndex::parse(&reply.bytes(64 * MIB)?)
                    .map_err(|error| error.about(remote))?;
                return Ok(Some(Arc::new(Site { base, index })));
            }
        }
        Ok(None)
    })
}

fn open(trees: &Trees, remote: &Remote, skill: &str) -> Result<Opened> {
    let missing = || {
        Reason::NotFound.error(
            format!("{remote} does not list `{skill}`"),
            format!("See what it has with `skillpkg install {remote} --list`."),
        )
    };
    let site = index_of(trees, remote)?.ok_or_else(missing)?;
    let entry = site
        .index
        .skills
        .iter()
        .find(|entry| entry.name == skill)
        .ok_or_else(missing)?;
    let download = |link: &str| {
        let url = site
            .base
            .join(link)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Reason::InvalidUrl.error(
                format!("{remote} has a bad link for `{skill}`"),
                "Tell the site's owner.",
            )
        })?;

        trees.web().download(&url)
    };
    let folder = trees.context.cache.scratch()?;
    let place = |file: &tempfile::NamedTempFile, path: &str| {
        fs::copy(file, folder.path().join(path)).cannot("write", path)
    };
    match entry.artifact()? {
        Artifact::Single {
            url,
            digest: expected,
            is_archive,
        } => {
            let file = download(url)?;
            let open = || file.reopen().cannot("read", file.path());
            let found = Digest::of_reader(open()?).cannot("read", file.path())?;
            if found != expected {
                return Err(
                    digest::mismatch("download's", expected, found).about(format!("`{skill}`"))
                );
            }
            if is_archive {
                archive::unpack_foreign(open()?, folder.path())?;
            } else {
                place(&file, SKILL_MD)?;
            }
        }
        Artifact::Files(files) => {
            let (mut paths, mut size) = (PathSet::default(), 0);
            for path in files {
                for parent in paths.insert(path)? {
                    fs::create_dir(folder.path().join(parent)).cannot("create", parent)?;
                }
                let link = path.replace('%', "%25").replace('#', "%23");
                size += place(&download(&format!("./{skill}/{link}"))?, path)?;
                if size > limits::UNPACKED_BYTES {
                    return Err(limits::too_large());
                }
            }
        }
    }
    Ok(Opened::of(Scratch::new(folder, skill)))
}
