//! A Huoban Adapter on disk, and the skill that it wraps.

use std::fs;
use std::path::{Path, PathBuf};

use skillpkg_formats::package::card::is_card_file;
use skillpkg_formats::package::{SKILL_MD, SkillFiles, read_document};
use skillpkg_formats::tools::huoban::Adapter;
use skillpkg_formats::{IoContext, Reason, Result, TreeDigest, text};
use tempfile::TempDir;

use crate::base::Context;
use crate::source::{Local, rewrite};
use crate::trust::Approvals;

pub struct AdapterFile {
    path: PathBuf,
    bytes: Vec<u8>,
    adapter: Adapter,
}

/// What an Adapter's review is of.
pub struct Wrapped {
    pub files: SkillFiles,
    /// Holds the Adapter's own content, if its source is not on this machine.
    stand_in: Option<TempDir>,
}

impl AdapterFile {
    /// Whether `path` is a YAML or JSON file other than a card.
    pub fn is_at(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        let name = name.to_string_lossy().to_lowercase();
        let is_data = matches!(name.rsplit_once('.'), Some((_, "yaml" | "yml" | "json")));
        is_data && !is_card_file(&name) && path.is_file()
    }

    pub fn open(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).cannot("read", path)?;
        let adapter = Adapter::parse(&bytes, &path.to_string_lossy())?;
        Ok(Self {
            path: path.to_owned(),
            bytes,
            adapter,
        })
    }

    /// The skill at `spec.source.path`, which must still be what the Adapter holds; else that content alone.
    pub fn source(&self, context: &Context) -> Result<Wrapped> {
        let content = self.adapter.content().unwrap_or_default();
        let own = self.path.canonicalize().cannot("open", &self.path)?;
        // The path is from where `import` ran, which is most likely here or above the Adapter.
        let starts = [Path::new(".")].into_iter().chain(own.ancestors().skip(1));
        let written = self.adapter.source_path().unwrap_or_default();
        let written = context.home.expand(written);
        let mut places = starts.map(|start| start.join(&written));
        let Some(found) = places.find(|path| path.is_file()) else {
            let folder = TempDir::new().cannot("create", std::env::temp_dir())?;
            fs::write(folder.path().join(SKILL_MD), content).cannot("write", folder.path())?;
            return Ok(Wrapped {
                files: Local::only(folder.path())?.1,
                stand_in: Some(folder),
            });
        };
        let (root, mut files) = Local::only(&found)?;
        // An Adapter that is kept in its skill's folder cannot be part of what it vouches for.
        files.files.retain(|file| root.join(&file.origin) != own);
        if Self::content_of(&files)? != content {
            let (skill, adapter) = (written.display(), self.path.display());
            return Err(Reason::StaleAdapter.error(
                format!("`{skill}` no longer has the content that `{adapter}` holds"),
                "Import the skill again, and review what changed.",
            ));
        }
        Ok(Wrapped {
            files,
            stand_in: None,
        })
    }

    /// The Adapter with the trust that its source has today: a review of other content has lapsed,
    /// and one of this content counts.
    pub fn with_current_trust(
        mut self,
        context: &Context,
        approvals: &Approvals,
    ) -> Result<Adapter> {
        let source = self.source(context)?;
        let tree = source.files.tree()?.digest();
        let reviewed = self.adapter.reviewed_tree();
        if approvals.covers(tree) && reviewed != Some(tree) {
            self.adapter.set_trust(Some(tree));
        } else if source.stand_in.is_none() && reviewed.is_some_and(|reviewed| reviewed != tree) {
            self.adapter.set_trust(None);
        }
        Ok(self.adapter)
    }

    /// A skill's `SKILL.md`, byte for byte.
    pub fn content_of(files: &SkillFiles) -> Result<String> {
        let file = files.get(SKILL_MD).ok_or_else(|| {
            Reason::NoSkill.error(
                format!("an Adapter wraps a `{SKILL_MD}`, and this skill has none"),
                "Add one beside the card.",
            )
        })?;
        let bytes = read_document(&**files.source(), &file.origin)?;
        text::decode(&bytes, SKILL_MD)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn mark_reviewed(&self, tree: TreeDigest) -> Result<()> {
        let marked = Adapter::mark_reviewed(&self.bytes, &self.path.to_string_lossy(), tree)?;
        rewrite(&self.path, &marked)
    }
}
