//! A commit's files, read straight from git's objects.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::Mutex;

use skillpkg_formats::files::{FileSource, Kind};
use skillpkg_formats::{Error, IoContext, Result, limits, path};

use super::Repository;

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\noid ";
const LFS_POINTER_BYTES: u64 = 1024;

pub struct Commit {
    pub id: String,
    name: String,
    repository: Repository,
    /// Each folder's entries, with their object ids.
    folders: HashMap<String, BTreeMap<String, (Kind, String)>>,
    idle: Mutex<Vec<CatFile>>,
}

impl Commit {
    pub(super) fn open(repository: Repository, reference: &str) -> Result<Self> {
        let url = repository
            .url
            .as_str()
            .trim_end_matches('/')
            .trim_end_matches(".git");
        let name = url.rsplit(['/', ':']).next().unwrap_or_default().to_owned();
        let mut commit = Self {
            id: String::new(),
            name,
            repository,
            folders: HashMap::new(),
            idle: Mutex::default(),
        };
        let (id, listing) = rayon::join(
            || {
                commit
                    .object(&format!("{reference}^{{commit}}"))
                    .map(|object| object.id.clone())
            },
            || {
                commit
                    .repository
                    .run(&["ls-tree", "-r", "-t", "-z", reference])
            },
        );
        let listing = listing?;
        commit.id = id.cannot("read", &commit.repository.folder)?;
        for (details, file) in listing.split('\0').filter_map(|line| line.split_once('\t')) {
            let kind = match details.split(' ').next() {
                // A name that was not UTF-8 has been replaced, and a crafted tree can hold `..`.
                _ if file.contains('\u{fffd}')
                    || matches!(path::file_name(file), "" | "." | "..") =>
                {
                    Kind::Unsupported
                }
                Some("040000") => Kind::Folder,
                Some("120000") => Kind::Link,
                Some("160000") => Kind::Submodule,
                mode => Kind::File {
                    executable: mode == Some("100755"),
                },
            };
            let id = details.rsplit(' ').next().unwrap_or_default().to_owned();
            commit
                .folders
                .entry(path::parent(file).to_owned())
                .or_default()
                .insert(path::file_name(file).to_owned(), (kind, id));
        }
        Ok(commit)
    }

    /// Git's id of a folder below the root.
    pub fn tree_id(&self, folder: &str) -> Option<&String> {
        self.entry(folder).map(|(_, id)| id)
    }

    fn entry(&self, file: &str) -> Option<&(Kind, String)> {
        self.folders
            .get(path::parent(file))?
            .get(path::file_name(file))
    }

    fn object(&self, name: &str) -> io::Result<Object<'_>> {
        let idle = self.idle.lock().expect("no thread panics").pop();
        let mut git = idle.map_or_else(|| CatFile::start(&self.repository), Ok)?;
        git.process
            .stdin
            .as_mut()
            .expect("it is piped")
            .write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        git.output.read_line(&mut header)?;
        let mut fields = header.split_whitespace();
        match (
            fields.next(),
            fields.nth(1).and_then(|size| size.parse().ok()),
        ) {
            (Some(id), Some(left)) => Ok(Object {
                id: id.to_owned(),
                left,
                git: Some(git),
                commit: self,
            }),
            _ => Err(io::Error::other(
                "git does not have it, and could not fetch it",
            )),
        }
    }
}

impl FileSource for Commit {
    fn list(&self, folder: &str) -> io::Result<Vec<(String, Kind)>> {
        let entries = self.folders.get(folder).into_iter().flatten();
        Ok(entries
            .map(|(name, (kind, _))| (name.clone(), *kind))
            .collect())
    }

    fn open(&self, file: &str) -> io::Result<(u64, Box<dyn Read + '_>)> {
        let mut object = self.object(&self.entry(file).ok_or(io::ErrorKind::NotFound)?.1)?;
        let (size, mut start) = (object.left, Vec::new());
        (&mut object)
            .take(LFS_POINTER.len() as u64)
            .read_to_end(&mut start)?;
        if start == LFS_POINTER && size < LFS_POINTER_BYTES {
            let message =
                format!("`{file}` is stored in Git LFS, which only a checkout's filter can fetch");
            return Err(Error::new(
                "git_lfs",
                message,
                "Clone the repository with git-lfs, and install the skill from that folder.",
            )
            .into());
        }
        Ok((size, Box::new(io::Cursor::new(start).chain(object))))
    }

    fn follow(&self, link: &str) -> Option<(String, Kind)> {
        let mut pending: Vec<String> = link.rsplit('/').map(str::to_owned).collect();
        let (mut here, mut kind, mut links) = (String::new(), Kind::Folder, 0);
        while let Some(segment) = pending.pop() {
            let next = path::resolve(&here, &segment)?;
            kind = if next.is_empty() {
                Kind::Folder
            } else {
                self.entry(&next)?.0
            };
            if kind != Kind::Link {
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

    fn name(&self) -> &str {
        &self.name
    }
}

/// A running `git cat-file --batch`.
struct CatFile {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl CatFile {
    fn start(repository: &Repository) -> io::Result<Self> {
        let mut git = repository.command();
        git.args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = git.spawn()?;
        let output =
            BufReader::with_capacity(64 * 1024, process.stdout.take().expect("it is piped"));
        Ok(Self { process, output })
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// One object's content. Once it has been read to its end, its process serves the next.
struct Object<'a> {
    id: String,
    left: u64,
    git: Option<CatFile>,
    commit: &'a Commit,
}

impl Read for Object<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let output = &mut self.git.as_mut().expect("it is held until the drop").output;
        let count = output.take(self.left).read(buffer)?;
        if count == 0 && self.left > 0 && !buffer.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.left -= count as u64;
        Ok(count)
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        const WORTH_SKIPPING: u64 = 64 * 1024;
        let Some(mut git) = self.git.take().filter(|_| self.left < WORTH_SKIPPING) else {
            return;
        };
        // A newline follows each object.
        if io::copy(&mut (&mut git.output).take(self.left + 1), &mut io::sink())
            .is_ok_and(|count| count == self.left + 1)
        {
            self.commit.idle.lock().expect("no thread panics").push(git);
        }
    }
}
