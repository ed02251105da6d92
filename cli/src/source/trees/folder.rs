//! Folders on this machine.

use skillpkg_formats::Result;
use skillpkg_formats::package::{Folder, FolderSource};

use super::{Opened, TreeReader};
use crate::source::Trees;

impl TreeReader for FolderSource {
    fn open(&self, trees: &Trees, _: Option<&str>) -> Result<(Opened, String)> {
        let (folder, inner) = Folder::around(&trees.local_path(&self.path)?)?;
        let root = folder.root().to_string_lossy().into_owned();
        Ok((trees.opened.get(&root, || Ok(Opened::of(folder)))?, inner))
    }
}
