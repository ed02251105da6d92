//! Finds skills and selects their files, in the same way from a folder, a commit or an archive.

mod folder;
mod select;

use std::io::{self, Read};
use std::sync::Arc;

pub use folder::{Folder, create_file, is_executable};
pub use select::{EXPORT_MARK, is_always_left_out, is_installed_skills_folder, is_litter};

use super::{Tree, TreeFile};
use crate::{Digest, Error, IoContext, Result, limits, path, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File {
        executable: bool,
    },
    Folder,
    Link,
    /// A device, socket or pipe, or a name that is not UTF-8.
    Unsupported,
    /// A git submodule, whose files the commit does not hold.
    Submodule,
}

/// A repository's files. Paths are `/`-separated and relative to its root, the empty path.
pub trait FileSource: Send + Sync {
    fn list(&self, folder: &str) -> io::Result<Vec<(String, FileKind)>>;

    /// A file's size and content.
    fn open(&self, path: &str) -> io::Result<(u64, Box<dyn Read + '_>)>;

    /// What a link finally points to, or `None` if that is missing or outside the repository.
    fn follow(&self, link: &str) -> Option<(String, FileKind)>;

    /// Whether the file, or something in the folder, is committed, so `.gitignore` does not apply.
    fn is_tracked(&self, path: &str) -> bool;

    /// What a skill at the root is called if it has no name.
    fn name(&self) -> &str;

    /// The git submodules at or below `folder`, whose files it lacks, each with its `URL#COMMIT`.
    fn submodules(&self, _folder: &str) -> Vec<(String, String)> {
        Vec::new()
    }
}

#[derive(Clone, Debug)]
pub struct SelectedFile {
    /// Its path inside the skill.
    pub path: String,
    pub executable: bool,
    /// Its path in the source, with links followed.
    pub origin: String,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct LeftOut {
    /// A folder's path ends in `/`.
    pub path: String,
    pub reason: &'static str,
}

/// The files that make up one skill.
#[derive(Clone)]
pub struct SkillFiles {
    source: Arc<dyn FileSource>,
    /// The skill's folder in its source.
    pub folder: String,
    /// In byte order of their paths.
    pub files: Vec<SelectedFile>,
    pub left_out: Vec<LeftOut>,
    /// Why the skill cannot be packed, by path: unsafe or colliding names, and links that leave.
    pub faults: Vec<(String, Error)>,
}

impl SkillFiles {
    /// The files of `tree`, which was unpacked into `directory`.
    pub fn unpacked(directory: &std::path::Path, tree: &Tree) -> Self {
        Self::of_tree(Arc::new(Folder::unpacked(directory)), tree)
    }

    /// The files of `tree`, which lie at the root of `source`.
    pub fn of_tree(source: Arc<dyn FileSource>, tree: &Tree) -> Self {
        let files = tree.files.iter().map(|(path, file)| SelectedFile {
            path: path.clone(),
            executable: file.executable,
            origin: path.clone(),
        });
        Self {
            source,
            folder: String::new(),
            files: files.collect(),
            left_out: Vec::new(),
            faults: Vec::new(),
        }
    }

    pub fn source(&self) -> &Arc<dyn FileSource> {
        &self.source
    }

    pub fn folder_name(&self) -> &str {
        match self.folder.as_str() {
            "" => self.source.name(),
            folder => crate::path::file_name(folder),
        }
    }

    pub fn get(&self, path: &str) -> Option<&SelectedFile> {
        let index = self
            .files
            .binary_search_by(|file| file.path.as_str().cmp(path));
        index.ok().map(|index| &self.files[index])
    }

    /// A file's size and content.
    pub fn open(&self, file: &SelectedFile) -> Result<(u64, Box<dyn Read + '_>)> {
        self.source.open(&file.origin).cannot("read", &file.origin)
    }

    /// The whole of a document, if the skill has it.
    pub fn read_text(&self, path: &str) -> Result<Option<String>> {
        let read = |file: &SelectedFile| {
            let bytes = read_document(&*self.source, &file.origin)?;
            text::decode(&bytes, path).map(str::to_owned)
        };
        self.get(path).map(read).transpose()
    }

    /// Reports every fault at once.
    pub fn check(&self) -> Result<()> {
        Error::unless_empty(self.faults.iter().map(|(_, fault)| fault.clone()))
    }

    /// Hashes the files.
    pub fn tree(&self) -> Result<Tree> {
        let mut tree = Tree::default();
        for file in &self.files {
            let (size, reader) = self.open(file)?;
            let digest = Digest::of_reader(reader).cannot("read", &file.origin)?;
            let executable = file.executable;
            tree.files.insert(
                file.path.clone(),
                TreeFile {
                    executable,
                    size,
                    digest,
                },
            );
        }
        Ok(tree)
    }
}

/// Reads a file whole, within [`limits::DOCUMENT_BYTES`].
pub fn read_document(source: &dyn FileSource, path: &str) -> Result<Vec<u8>> {
    let (size, reader) = source.open(path).cannot("read", path)?;
    if size > limits::DOCUMENT_BYTES {
        return Err(limits::exceeded(format!("`{path}`"), "16 MiB").at(path::file_name(path), None));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    reader
        .take(size)
        .read_to_end(&mut bytes)
        .cannot("read", path)?;
    Ok(bytes)
}

pub fn read_if_present(source: &dyn FileSource, folder: &str, name: &str) -> Option<Vec<u8>> {
    let (file, _) = source.follow(&path::join(folder, name))?;
    read_document(source, &file).ok()
}
