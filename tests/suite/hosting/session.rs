//! A browser without the browser. `tests/load` uses it too.

use reqwest::blocking::RequestBuilder;
use skillpkg_tests::{Answer, Server};

/// A browser's cookie and form token.
pub struct Session<'a> {
    server: &'a Server,
    cookie: String,
    pub csrf: String,
}

impl<'a> Session<'a> {
    /// Signs in, unless `token` is empty.
    pub fn new(server: &'a Server, token: &str) -> Self {
        let visitor = Self::from(server, &server.get("/login", ""));
        match token {
            "" => visitor,
            _ => Self::from(server, &visitor.post("/login", &format!("token={token}"))),
        }
    }

    fn from(server: &'a Server, answer: &Answer) -> Self {
        let cookie = answer
            .header("set-cookie")
            .split(';')
            .next()
            .unwrap()
            .to_owned();
        let page = Answer::to(
            server
                .request("GET", "/login", "")
                .header("cookie", &cookie),
        )
        .text();
        let csrf = page.split("name=\"csrf\" value=\"").nth(1).unwrap()[..64].to_owned();
        Self {
            server,
            cookie,
            csrf,
        }
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request = self.server.request(method, path, "");
        request.header("cookie", &self.cookie)
    }

    pub fn form(&self, path: &str, fields: &str) -> RequestBuilder {
        let request = self.request("POST", path);
        let request = request.header("sec-fetch-site", "same-origin");
        request.body(format!("csrf={}&{fields}", self.csrf))
    }

    pub fn get(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", path))
    }

    pub fn post(&self, path: &str, fields: &str) -> Answer {
        Answer::to(self.form(path, fields))
    }
}
