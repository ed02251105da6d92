use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;

use crate::{Outcome, User};

/// `skillpkg serve` on a free loopback port, stopped on drop.
pub struct Server {
    pub url: String,
    pub data: PathBuf,
    operator: User,
    process: Child,
}

/// A reply to a plain HTTP request.
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn to(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().unwrap().into(),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{}", self.text()))
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

/// Follows no redirect and uses no proxy.
#[expect(deprecated, reason = "ring is the one provider that this build has")]
pub fn client() -> &'static Client {
    static CLIENT: LazyLock<Client> = LazyLock::new(|| {
        let _already_set = rustls::crypto::ring::default_provider().install_default();
        let builder = Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(120));
        builder
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap()
    });
    &CLIENT
}

impl Server {
    /// `options` are added to `serve`, such as `--public`.
    pub fn start(options: &[&str]) -> Self {
        Self::start_as(Self::operator(), options)
    }

    /// A host for a new registry: on SQLite, or on the services if the environment names them.
    pub fn operator() -> User {
        match std::env::var_os("SKILLPKG_TEST_POSTGRES") {
            Some(_) => Self::operator_on_services(),
            None => User::new(),
        }
    }

    /// A host whose environment names a new PostgreSQL database and a new prefix in an S3 bucket.
    pub fn operator_on_services() -> User {
        let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
        let (postgres, operator) = (variable("SKILLPKG_TEST_POSTGRES"), User::new());
        let name = format!(
            "r{}",
            &skillpkg_formats::Digest::of(operator.root.to_str().unwrap()).hex()[..16]
        );
        let mut psql = Command::new("psql");
        psql.args([
            &format!("{postgres}/postgres"),
            "-c",
            &format!("CREATE DATABASE {name}"),
        ]);
        Outcome::from(psql.output().unwrap()).succeeds();
        [
            "AWS_ENDPOINT",
            "AWS_ALLOW_HTTP",
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
        ]
        .into_iter()
        .fold(operator, |operator, name| {
            operator.with_env(name, variable(name))
        })
        .with_env("SKILLPKG_DATABASE", format!("{postgres}/{name}"))
        .with_env(
            "SKILLPKG_STORAGE",
            format!("{}/{name}", variable("SKILLPKG_TEST_S3")),
        )
    }

    /// Serves the folder `data` in the operator's root, with the operator's environment.
    pub fn start_as(operator: User, options: &[&str]) -> Self {
        let data = operator.root.join("data");
        Self::spawn(operator, data, options)
    }

    /// Another process on the same database and blobs, and with no other state in common.
    pub fn replica(&self, options: &[&str]) -> Self {
        let mut operator = User::new();
        operator.env = self.operator.env.clone();
        match operator.env.contains_key("SKILLPKG_DATABASE") {
            true => Self::start_as(operator, options),
            false => Self::spawn(operator, self.data.clone(), options),
        }
    }

    fn spawn(operator: User, data: PathBuf, options: &[&str]) -> Self {
        let process = operator
            .command(&[
                "serve",
                "--listen",
                "127.0.0.1:0",
                "--data",
                data.to_str().unwrap(),
            ])
            .args(options)
            .stdout(Stdio::null())
            .stderr(File::create(operator.root.join("log")).unwrap())
            .spawn()
            .unwrap();
        let mut server = Self {
            url: String::new(),
            data,
            operator,
            process,
        };
        let deadline = Instant::now() + Duration::from_secs(60);
        while server.url.is_empty() {
            let log = server.log();
            assert!(
                server.process.try_wait().unwrap().is_none() && Instant::now() < deadline,
                "serve did not start: {log}"
            );
            let announced = log
                .split_inclusive('\n')
                .find_map(|line| line.strip_prefix("Listening on ")?.strip_suffix('\n'));
            server.url = announced.unwrap_or_default().to_owned();
            std::thread::sleep(Duration::from_millis(5));
        }
        server
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.operator.root.join("log")).unwrap()
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// The most that the process has had resident, in bytes. Only on Linux.
    pub fn peak_memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process_id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        line.unwrap()
            .trim_end_matches("kB")
            .trim()
            .parse::<u64>()
            .unwrap()
            * 1024
    }

    /// Runs `skillpkg admin` on this registry's storage.
    pub fn admin(&self, arguments: &[&str]) -> Outcome {
        self.operator.run(
            &[
                &["admin"],
                arguments,
                &["--data", self.data.to_str().unwrap()],
            ]
            .concat(),
        )
    }

    pub fn token(&self, name: &str) -> String {
        self.token_with(name, &[])
    }

    /// `options` are added to `admin token`.
    pub fn token_with(&self, name: &str, options: &[&str]) -> String {
        let made = self.admin(&[&["token", name], options].concat());
        made.succeeds().stdout.trim().to_owned()
    }

    /// A new machine whose environment names this registry and a token of `name`'s.
    pub fn user(&self, name: &str) -> User {
        self.user_with(name, &[])
    }

    pub fn user_with(&self, name: &str, options: &[&str]) -> User {
        User::new()
            .with_env("SKILLPKG_REGISTRY", &self.url)
            .with_env("SKILLPKG_TOKEN", self.token_with(name, options))
    }

    /// An empty token sends none.
    pub fn request(&self, method: &str, path: &str, token: &str) -> RequestBuilder {
        let request = client().request(method.parse().unwrap(), format!("{}{path}", self.url));
        if token.is_empty() {
            request
        } else {
            request.bearer_auth(token)
        }
    }

    pub fn get(&self, path: &str, token: &str) -> Answer {
        Answer::to(self.request("GET", path, token))
    }

    /// Asks it to stop, as a service manager would, and gives its exit code.
    pub fn terminate(&mut self) -> Option<i32> {
        let signal = Command::new("sh")
            .args(["-c", &format!("kill -TERM {}", self.process_id())])
            .output();
        Outcome::from(signal.unwrap()).succeeds();
        self.process.wait().unwrap().code()
    }

    pub fn stop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
