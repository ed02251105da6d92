use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::User;

/// `skillpkg serve` on a free loopback port, stopped on drop.
pub struct Server {
    pub url: String,
    pub data: PathBuf,
    operator: User,
    process: Child,
}

impl Server {
    /// `options` are added to `serve`, such as `--public`.
    pub fn start(options: &[&str]) -> Self {
        let operator = User::new();
        let (data, log) = (operator.root.join("data"), operator.root.join("log"));
        let mut command = operator.command(&[
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--data",
            data.to_str().unwrap(),
        ]);
        let process = command
            .args(options)
            .stdout(Stdio::null())
            .stderr(File::create(&log).unwrap())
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

    pub fn token(&self, name: &str) -> String {
        let made = self.operator.run(&[
            "admin",
            "token",
            name,
            "--data",
            self.data.to_str().unwrap(),
        ]);
        made.succeeds().stdout.trim().to_owned()
    }

    /// A new machine whose environment names this registry and a token of `name`'s.
    pub fn user(&self, name: &str) -> User {
        User::new()
            .with_env("SKILLPKG_REGISTRY", &self.url)
            .with_env("SKILLPKG_TOKEN", self.token(name))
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
