//! Looks inside a release's archive, for pages and for derived downloads.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::sync::Arc;

use flate2::bufread::GzDecoder;
use skillpkg_formats::capabilities::Capabilities;
use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::limits::MIB;
use skillpkg_formats::skill::Skill;
use skillpkg_formats::tree::Tree;
use skillpkg_formats::{Digest, Error, IoContext, Result, archive};
use tokio::sync::Semaphore;
use zip::write::SimpleFileOptions;

use crate::auth::Visit;
use crate::blocking;
use crate::memo::Memo;
use crate::package::{Package, Release};

const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";

pub struct Contents {
    overviews: Memo<Digest, Arc<Overview>>,
    /// Bounds the memory, disk and cores that browsing can take from installs.
    turns: Arc<Semaphore>,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            overviews: Memo::new(8 * MIB as usize),
            turns: Arc::new(Semaphore::new(4)),
        }
    }
}

pub struct Overview {
    pub tree: Tree,
    /// `SKILL.md` after its frontmatter and what the skill can do, or why it does not load.
    pub skill: Result<(String, Capabilities)>,
}

/// The one check that stands before a release's content.
pub fn downloadable(package: &Package, digest: Digest) -> Result<&Release> {
    let name = &package.name;
    let releases = package
        .releases
        .iter()
        .filter(|release| release.blob == digest);
    let release = releases.min_by_key(|release| release.purged.is_some());
    let release =
        release.ok_or_else(|| crate::error::not_found(format!("the blob {digest} of `{name}`")))?;
    match &release.purged {
        None => Ok(release),
        Some(why) => Err(Error::new(
            "purged",
            format!(
                "`{name}` {} was purged from the registry: {why}",
                release.version()
            ),
            format!("Move to another version with `skillpkg update {name}`."),
        )),
    }
}

impl Visit {
    async fn with_archive<T: Send + 'static>(
        &self,
        release: &Release,
        work: impl FnOnce(File) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if release.is_licensed() {
            return Err(Error::new(
                "license_needed",
                "this release is encrypted, and the registry cannot open it",
                "With a licence from its publisher, `skillpkg install` can.",
            ));
        }
        self.pull_blobs(&[release]).await?;
        let turn = self.app.contents.turns.clone().acquire_owned().await;
        let archive = self.app.blobs.file(release.blob).await?;
        blocking(move || (work(archive), turn).0).await
    }

    pub async fn overview(&self, package: &Package, blob: Digest) -> Result<Arc<Overview>> {
        let (release, overviews) = (downloadable(package, blob)?, &self.app.contents.overviews);
        if let Some(overview) = overviews.get(&blob) {
            return Ok(overview);
        }
        let (digests, scratch) = (release.claims()?.digests(), self.app.blobs.scratch()?);
        let look = move |archive| {
            let tree = archive::verify(archive, digests, &[scratch.path()])?;
            let files = SkillFiles::unpacked(scratch.path(), &tree);
            let describe = |skill: Skill| {
                Ok((
                    skill.body().to_owned(),
                    Capabilities::of_loaded(&skill, &files)?,
                ))
            };
            Ok(Arc::new(Overview {
                skill: Skill::load(&files).and_then(describe),
                tree,
            }))
        };
        let overview = self.with_archive(release, look).await?;
        let text = overview.skill.as_ref().map_or(0, |(body, _)| body.len());
        overviews.insert(
            blob,
            overview.clone(),
            1024 + text + 256 * overview.tree.files.len(),
        );
        Ok(overview)
    }

    /// Reads files whole. The caller has checked their sizes in the overview.
    pub async fn read_files(
        &self,
        package: &Package,
        blob: Digest,
        mut paths: Vec<String>,
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        paths.sort();
        let read = move |archive| {
            let mut files = BTreeMap::new();
            let outcome = each_file(archive, |path, _, content| {
                if paths.binary_search(&path).is_ok() {
                    content.read_to_end(files.entry(path).or_default())?;
                }
                Ok(files.len() < paths.len())
            });
            outcome.map(|()| files)
        };
        self.with_archive(downloadable(package, blob)?, read).await
    }

    /// The release as a Claude Code plugin: its files in a zip, with a manifest if it has none.
    pub async fn plugin(&self, package: &Package, blob: Digest) -> Result<File> {
        let release = downloadable(package, blob)?;
        let (claims, out) = (release.claims()?, self.app.blobs.scratch_file()?);
        let manifest =
            serde_json::json!({ "name": claims.name.base(), "description": claims.description });
        let convert = move |archive| {
            let (mut zip, mut has_manifest) = (zip::ZipWriter::new(out), false);
            let options = |mode| SimpleFileOptions::DEFAULT.unix_permissions(mode);
            each_file(archive, |path, mode, content| {
                has_manifest |= path == PLUGIN_MANIFEST;
                zip.start_file(path, options(if mode & 0o100 == 0 { 0o644 } else { 0o755 }))?;
                io::copy(content, &mut zip).map(|_| true)
            })?;
            let finish = || {
                if !has_manifest {
                    zip.start_file(PLUGIN_MANIFEST, options(0o644))?;
                    write!(zip, "{manifest:#}")?;
                }
                let mut file = zip.finish()?;
                file.rewind().map(|()| file)
            };
            finish().cannot("write", "a plugin's zip")
        };
        self.with_archive(release, convert).await
    }
}

/// Walks an archive that was verified when it was stored, for as long as `visit` gives `true`.
fn each_file(
    archive: File,
    mut visit: impl FnMut(String, u32, &mut dyn Read) -> io::Result<bool>,
) -> Result<()> {
    let mut tar = tar::Archive::new(GzDecoder::new(BufReader::new(archive)));
    let mut walk = || {
        for entry in tar.entries()? {
            let mut entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if !visit(path, entry.header().mode()?, &mut entry)? {
                break;
            }
        }
        Ok(())
    };
    walk().cannot("read", "a stored archive")
}
