use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::http::{self, Request, Response, Site};
use crate::{Outcome, User, skill_md, write};

/// A git repository, at `acme/skills.git` below its host's root.
pub struct Repository {
    pub path: PathBuf,
    host: User,
}

impl Default for Repository {
    fn default() -> Self {
        let host = User::new();
        let repository = Self {
            path: host.root.join("acme/skills.git"),
            host,
        };
        std::fs::create_dir_all(&repository.path).unwrap();
        // Not `main`, so that nothing can assume the default branch's name.
        repository.git(&["init", "--initial-branch=trunk"]);
        repository
    }
}

impl Repository {
    /// Has one commit, with a skill in `skills/NAME` for each name.
    pub fn of_skills(names: &[&str]) -> Self {
        let repository = Self::default();
        for name in names {
            repository.write(&format!("skills/{name}/SKILL.md"), skill_md(name, "first"));
        }
        repository.commit();
        repository
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.path.display())
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        write(&self.path.join(path), content);
        self
    }

    /// Commits everything, and gives the commit's id.
    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.host.program("git");
        git.current_dir(&self.path)
            .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
            .args(arguments);
        Outcome::from(git.output().unwrap())
            .succeeds()
            .stdout
            .trim()
            .to_owned()
    }

    /// Serves it at `/acme/skills.git`, to those whom `admits` lets in.
    pub fn serve(&self, admits: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Site {
        let root = self.host.root.clone();
        Site::start(move |request| match admits(request) {
            true => git_server(&root, request),
            false => Response::new(401, "").with_header("www-authenticate", "Basic realm=\"git\""),
        })
    }
}

/// Answers through `git http-backend`.
pub fn git_server(root: &Path, request: &Request) -> Response {
    let (path, query) = request
        .target
        .split_once('?')
        .unwrap_or((&request.target, ""));
    let header = |name: &str| request.headers.get(name).cloned().unwrap_or_default();
    let mut backend = Command::new("git")
        .args(["-c", "uploadpack.allowFilter=true", "http-backend"])
        .env("GIT_PROJECT_ROOT", root)
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("PATH_INFO", path)
        .env("QUERY_STRING", query)
        .env("REQUEST_METHOD", &request.method)
        .env("CONTENT_TYPE", header("content-type"))
        .env("HTTP_CONTENT_ENCODING", header("content-encoding"))
        .env("GIT_PROTOCOL", header("git-protocol"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let _ = backend.stdin.take().unwrap().write_all(&request.body);
    let mut output = std::io::BufReader::new(backend.stdout.take().unwrap());
    let (mut headers, mut body) = (http::headers(&mut output), Vec::new());
    output.read_to_end(&mut body).unwrap();
    backend.wait().unwrap();
    let status = headers
        .remove("status")
        .map_or(200, |status| status[..3].parse().unwrap());
    Response {
        status,
        headers: headers.into_iter().collect(),
        body,
        cut_at: None,
    }
}
