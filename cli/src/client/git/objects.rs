//! Reads objects through a pool of running `git cat-file --batch`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::Mutex;

use super::Repository;

pub struct Objects {
    pub repository: Repository,
    idle: Mutex<Vec<CatFile>>,
}

impl Objects {
    pub fn new(repository: Repository) -> Self {
        let idle = Mutex::default();
        Self { repository, idle }
    }

    /// Git first fetches an object that the filter left out.
    pub fn open(&self, name: &str) -> io::Result<Object<'_>> {
        let idle = self.idle.lock().expect("no thread panics").pop();
        let mut git = idle.map_or_else(|| CatFile::start(&self.repository), Ok)?;
        let mut input = git.process.stdin.as_ref().expect("it is piped");
        input.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        git.output.read_line(&mut header)?;
        if let [id, _kind, size] = header.split_whitespace().collect::<Vec<_>>()[..]
            && let Ok(left) = size.parse()
        {
            return Ok(Object {
                id: id.to_owned(),
                left,
                git: Some(git),
                pool: self,
            });
        }
        self.repository.require_online()?;
        let why = format!("the server did not send the object {name}");
        let suggestion = "Try again. A server that sets `uploadpack.allowFilter` also needs `uploadpack.allowAnySHA1InWant`.";
        Err(self.repository.failure(&why).suggest(suggestion).into())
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
pub struct Object<'a> {
    pub id: String,
    pub left: u64,
    git: Option<CatFile>,
    pool: &'a Objects,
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
            self.pool.idle.lock().expect("no thread panics").push(git);
        }
    }
}
