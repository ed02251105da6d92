//! Unpacked files in a temporary folder that lasts as long as anything reads them.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use skillpkg_formats::package::{FileKind, FileSource, Folder, SkillFiles, Tree};
use tempfile::TempDir;

pub struct Scratch {
    files: Folder,

    _folder: TempDir,
}

impl Scratch {
    /// `name` is what a skill at its root is called if it gives no name.
    pub fn new(folder: TempDir, name: &str) -> Self {
        Self {
            files: Folder::unpacked(folder.path()).named(name),
            _folder: folder,
        }
    }

    pub fn path(&self) -> &Path {
        self.files.root()
    }

    /// The skill whose `tree` was unpacked here.
    pub fn files(self, tree: &Tree) -> SkillFiles {
        SkillFiles::of_tree(Arc::new(self), tree)
    }
}

impl FileSource for Scratch {
    fn list(&self, folder: &str) -> io::Result<Vec<(String, FileKind)>> {
        self.files.list(folder)
    }

    fn open(&self, path: &str) -> io::Result<(u64, Box<dyn Read + '_>)> {
        self.files.open(path)
    }

    fn follow(&self, link: &str) -> Option<(String, FileKind)> {
        self.files.follow(link)
    }

    fn is_tracked(&self, path: &str) -> bool {
        self.files.is_tracked(path)
    }

    fn name(&self) -> &str {
        self.files.name()
    }
}
