//! A commit's files, read straight from git's objects.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::path::Path;

use skillpkg_formats::Remote;
use skillpkg_formats::package::{FileKind, FileSource};
use skillpkg_formats::{IoContext, Result, limits, path};

use super::Repository;
use super::lfs::{POINTER_BYTES, Pointer};
use super::objects::Objects;

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// Each folder's entries, with their object ids.
type Folders = HashMap<String, BTreeMap<String, (FileKind, String)>>;

pub struct Commit {
    pub id: String,
    folders: Folders,
    objects: Objects,
}

impl Commit {
    pub(super) fn open(repository: &Repository, reference: &str) -> Result<Self> {
        let objects = Objects::new(repository.clone());
        let commit = format!("{reference}^{{commit}}");
        let (id, listing) = rayon::join(
            || objects.open(&commit).map(|object| object.id.clone()),
            || repository.run(&["ls-tree", "-r", "-t", "-z", &commit]),
        );
        Ok(Self {
            folders: parse_listing(&listing?),
            id: id.cannot("read", &repository.folder)?,
            objects,
        })
    }

    /// Git's id of a folder below the root.
    pub fn tree_id(&self, folder: &str) -> Option<&String> {
        self.entry(folder).map(|(_, id)| id)
    }

    fn entry(&self, file: &str) -> Option<&(FileKind, String)> {
        self.folders
            .get(path::parent(file))?
            .get(path::file_name(file))
    }
}

impl FileSource for Commit {
    fn list(&self, folder: &str) -> io::Result<Vec<(String, FileKind)>> {
        let entries = self.folders.get(folder).into_iter().flatten();
        Ok(entries
            .map(|(name, (kind, _))| (name.clone(), *kind))
            .collect())
    }

    fn open(&self, file: &str) -> io::Result<(u64, Box<dyn Read + '_>)> {
        let (_, id) = self.entry(file).ok_or(io::ErrorKind::NotFound)?;
        let mut object = self.objects.open(id)?;
        let (size, mut content) = (object.left, Vec::new());
        if size >= POINTER_BYTES {
            return Ok((size, Box::new(object)));
        }
        object.read_to_end(&mut content)?;
        if let Some(pointer) = Pointer::parse(&content) {
            let stored = pointer.open(&self.objects.repository, file)?;
            return Ok((pointer.size, Box::new(stored)));
        }
        Ok((size, Box::new(io::Cursor::new(content))))
    }

    fn follow(&self, link: &str) -> Option<(String, FileKind)> {
        let mut pending: Vec<String> = link.rsplit('/').map(str::to_owned).collect();
        let (mut here, mut kind, mut links) = (String::new(), FileKind::Folder, 0);
        while let Some(segment) = pending.pop() {
            let next = path::resolve(&here, &segment)?;
            kind = if next.is_empty() {
                FileKind::Folder
            } else {
                self.entry(&next)?.0
            };
            if kind != FileKind::Link {
                here = next;
                continue;
            }
            links += 1;
            let mut target = String::new();
            self.open(&next)
                .ok()?
                .1
                .take(8 * limits::PATH_BYTES as u64)
                .read_to_string(&mut target)
                .ok()?;
            if links > MOST_LINKS || target.starts_with('/') {
                return None;
            }
            pending.extend(target.rsplit('/').map(str::to_owned));
        }
        Some((here, kind))
    }

    fn is_tracked(&self, _: &str) -> bool {
        true
    }

    fn submodules(&self, below: &str) -> Vec<(String, String)> {
        let entries = self
            .folders
            .iter()
            .filter(|(folder, _)| Path::new(folder).starts_with(below));
        let entries =
            entries.flat_map(|(folder, entries)| entries.iter().map(move |entry| (folder, entry)));
        let found = entries.filter(|(_, (_, (kind, _)))| *kind == FileKind::Submodule);
        let found = BTreeMap::from_iter(
            found.map(|(folder, (name, (_, id)))| (path::join(folder, name), id)),
        );
        if found.is_empty() {
            return Vec::new();
        }
        let repository = &self.objects.repository;
        let file = format!("--blob={}:.gitmodules", self.id);
        let listing = repository
            .run(&["config", &file, "--no-includes", "--list", "-z"])
            .unwrap_or_default();
        let settings =
            HashMap::<_, _>::from_iter(listing.split('\0').filter_map(|it| it.split_once('\n')));
        let url_of = |place: &str| {
            let name = settings
                .iter()
                .find_map(|(key, value)| key.strip_suffix(".path").filter(|_| *value == place))?;
            let url = *settings.get(&*format!("{name}.url"))?;
            let base = url::Url::parse(&format!(
                "{}/",
                repository.url.as_str().trim_end_matches('/')
            ));
            let relative = base
                .and_then(|base| base.join(url))
                .ok()
                .filter(|_| url.starts_with('.'));
            relative
                .as_ref()
                .map_or(url, url::Url::as_str)
                .parse::<Remote>()
                .ok()
        };
        let describe = |(place, id): (String, &String)| {
            let url = url_of(&place).map_or("URL".to_owned(), |url| url.to_string());
            (place, format!("{url}#{id}"))
        };
        found.into_iter().map(describe).collect()
    }

    fn name(&self) -> &str {
        let url = self.objects.repository.url.as_str().trim_end_matches('/');
        let mut parts = url.trim_end_matches(".git").rsplit(['/', ':']);
        parts.next().unwrap_or_default()
    }
}

/// Reads the records of `git ls-tree -z`, each `MODE TYPE ID\tPATH`.
fn parse_listing(listing: &str) -> Folders {
    let mut folders = Folders::new();
    for (details, file) in listing.split('\0').filter_map(|line| line.split_once('\t')) {
        let name = path::file_name(file);
        let kind = match details.split(' ').next() {
            // A name that was not UTF-8 has been replaced, and a crafted tree can hold `..`.
            _ if file.contains('\u{fffd}') || matches!(name, "" | "." | "..") => {
                FileKind::Unsupported
            }
            Some("040000") => FileKind::Folder,
            Some("120000") => FileKind::Link,
            Some("160000") => FileKind::Submodule,
            mode => FileKind::File {
                executable: mode == Some("100755"),
            },
        };
        let id = details.rsplit(' ').next().unwrap_or_default().to_owned();
        let folder = folders.entry(path::parent(file).to_owned()).or_default();
        folder.insert(name.to_owned(), (kind, id));
    }
    folders
}
