//! Looks inside a release's archive, for pages and for derived downloads.

mod derived;
mod unpacked;

use std::fs::File;
use std::io::{self, Seek, Write};
use std::sync::Arc;

use skillpkg_formats::limits::MIB;
use skillpkg_formats::package::{Capabilities, Skill, SkillFiles, plugin};
use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::{Digest, IoContext, Reason, Result};
use zip::write::SimpleFileOptions;

use self::derived::{Derived, weight};
pub use self::unpacked::{Part, Unpacked};
use self::unpacked::{SharedFile, each_file};
use super::Caller;
use crate::base::detached;
use crate::base::error::not_found;
use crate::blobs::Blobs;
use crate::model::{Package, Release};

/// Longer text is offered raw.
pub const SHOWN_BYTES: u64 = 512 * 1024;

pub struct Contents {
    overviews: Derived<Arc<Overview>>,
    plugins: Derived<Part>,
    /// Parts of pages, by the digest of all that they are made from.
    pub markup: Derived<Arc<str>>,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            // It has room for the two largest releases that a diff can compare.
            overviews: Derived::new(96 * MIB, 2),
            plugins: Derived::new(32 * MIB, 1),
            markup: Derived::new(8 * MIB, 2),
        }
    }
}

impl Contents {
    pub fn forget(&self, blob: Digest) {
        self.overviews.forget(blob);
    }

    /// A file for a new value. Pages must not fill the disk that uploads and the database need.
    fn new_file(&self, blobs: &Blobs) -> Result<File> {
        let free_bytes = blobs.free_bytes()?;
        self.overviews.leave_room(free_bytes);
        self.plugins.leave_room(free_bytes);
        blobs.scratch_file()
    }
}

pub struct Overview {
    pub files: Arc<Unpacked>,
    /// Or why it does not load.
    pub skill: Result<Loaded>,
}

pub struct Loaded {
    /// `SKILL.md` after its frontmatter, unless that is too long to show.
    pub body: Option<String>,
    pub capabilities: Capabilities,
}

/// The one check that stands before a release's content.
pub fn downloadable(package: &Package, digest: Digest) -> Result<&Release> {
    let name = &package.name;
    let releases = package.releases.iter().filter(|it| it.blob == digest);
    let release = releases.min_by_key(|release| release.purged.is_some());
    let release = release.ok_or_else(|| not_found(format!("the blob {digest} of `{name}`")))?;
    let (Some(why), version) = (&release.purged, release.version()) else {
        return Ok(release);
    };
    Err(Reason::Purged.error(
        format!("`{name}` {version} was purged from the registry: {why}"),
        format!("Move to another version with `skillpkg update {name}`."),
    ))
}

impl Caller {
    /// The release's archive, and a file for what is made from it.
    async fn input_and_output(&self, release: &Release) -> Result<(File, File)> {
        if release.is_licensed() {
            return Err(Reason::LicenseNeeded.error(
                "this release is encrypted, and the registry cannot open it",
                "With a licence from its publisher, `skillpkg install` can.",
            ));
        }
        self.pull_blobs(&[release]).await?;
        let archive = self.app.blobs.file(release.blob).await?;
        Ok((archive, self.app.contents.new_file(&self.app.blobs)?))
    }

    /// The work goes on if the request does not wait for it.
    pub async fn overview(&self, package: &Package, blob: Digest) -> Result<Arc<Overview>> {
        let release = downloadable(package, blob)?;
        if let Some(overview) = self.app.contents.overviews.get(blob) {
            return Ok(overview);
        }
        let (caller, release) = (self.clone(), release.clone());
        detached(async move {
            let prepare = async {
                let (archive, out) = caller.input_and_output(&release).await?;
                let tree = release.claims()?.tree;
                Ok(move || Ok(describe(Unpacked::new(archive, tree, out)?)))
            };
            let overviews = &caller.app.contents.overviews;
            overviews.get_or_make(blob, prepare).await
        })
        .await
    }

    /// The release as a Claude Code plugin: its files in a zip, with a manifest if it has none.
    pub async fn plugin(&self, package: &Package, blob: Digest) -> Result<Part> {
        let (caller, release) = (self.clone(), downloadable(package, blob)?.clone());
        detached(async move {
            let claims = release.claims()?;
            let key = Digest::of(format!("{blob} {} {}", claims.name, claims.description));
            let prepare = async {
                let (archive, out) = caller.input_and_output(&release).await?;
                Ok(move || to_plugin(archive, &claims, out))
            };
            caller.app.contents.plugins.get_or_make(key, prepare).await
        })
        .await
    }
}

/// With its weight.
fn describe(unpacked: Unpacked) -> (Arc<Overview>, u64) {
    let files = Arc::new(unpacked);
    let source = SkillFiles::of_tree(files.clone(), &files.tree);
    let skill = Skill::load(&source).and_then(|skill| {
        Ok(Loaded {
            body: (skill.body().len() as u64 <= SHOWN_BYTES).then(|| skill.body().to_owned()),
            capabilities: Capabilities::of_loaded(&skill, &source)?,
        })
    });
    let text = (skill.as_ref()).map_or(0, |skill| {
        skill.body.as_ref().map_or(0, String::len) + skill.capabilities.bytes()
    });
    let paths: usize = files.tree.files.keys().map(|path| path.len() + 160).sum();
    let weight = weight((text + paths) as u64, files.stored_bytes);
    (Arc::new(Overview { files, skill }), weight)
}

/// With its weight.
fn to_plugin(archive: File, claims: &ReleaseClaims, out: File) -> Result<(Part, u64)> {
    let manifest = plugin::manifest_for(claims.name.base(), &claims.description);
    let (mut zip, mut has_manifest) = (zip::ZipWriter::new(out), false);
    let options = |mode| SimpleFileOptions::DEFAULT.unix_permissions(mode);
    each_file(archive, |path, executable, content| {
        has_manifest |= path == plugin::MANIFEST;
        zip.start_file(path, options(if executable { 0o755 } else { 0o644 }))?;
        io::copy(content, &mut zip).map(drop)
    })?;
    let finish = || {
        if !has_manifest {
            zip.start_file(plugin::MANIFEST, options(0o644))?;
            write!(zip, "{manifest}")?;
        }
        let mut file = zip.finish()?;
        let size = file.stream_position()?;
        Ok((SharedFile::new(file).part(0, size), weight(0, size)))
    };
    finish().cannot("write", "a plugin's zip")
}
