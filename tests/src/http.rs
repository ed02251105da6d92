//! A small HTTP server on loopback, to stand for web sites, git hosts, proxies and hostile registries.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

#[derive(Clone, Default)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub target: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

#[derive(Clone)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// Closes the connection after this many bytes of the body, having promised all of it.
    pub cut_at: Option<usize>,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
            cut_at: None,
        }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Rewrites a JSON body.
    pub fn edit_json(mut self, edit: impl FnOnce(&mut serde_json::Value)) -> Self {
        let mut value = serde_json::from_slice(&self.body).unwrap();
        edit(&mut value);
        self.body = value.to_string().into();
        self
    }
}

impl Request {
    /// Sends this request on to the server at `base`.
    pub fn forward(&self, base: &str) -> Response {
        let mut stream = TcpStream::connect(base.trim_start_matches("http://")).unwrap();
        let mut head = format!(
            "{} {} HTTP/1.0\r\ncontent-length: {}\r\n",
            self.method,
            self.target,
            self.body.len()
        );
        let kept = self
            .headers
            .iter()
            .filter(|(name, _)| !["content-length", "transfer-encoding"].contains(&name.as_str()));
        head.extend(kept.map(|(name, value)| format!("{name}: {value}\r\n")));
        stream
            .write_all(&[head.as_bytes(), b"\r\n", &self.body].concat())
            .unwrap();
        let mut reader = BufReader::new(stream);
        let status = line(&mut reader)
            .split(' ')
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        let headers = headers(&mut reader)
            .into_iter()
            .filter(|(name, _)| name != "content-length")
            .collect();
        let mut body = Vec::new();
        reader.read_to_end(&mut body).unwrap();
        Response {
            status,
            headers,
            body,
            cut_at: None,
        }
    }
}

/// Stops on drop.
pub struct Site {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    stopped: Arc<AtomicBool>,
}

impl Site {
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
            stopped: Arc::default(),
        };
        let (handler, requests, stopped) = (
            Arc::new(handler),
            site.requests.clone(),
            site.stopped.clone(),
        );
        std::thread::spawn(move || {
            for stream in listener
                .incoming()
                .flatten()
                .take_while(|_| !stopped.load(Ordering::SeqCst))
            {
                let (handler, requests) = (handler.clone(), requests.clone());
                std::thread::spawn(move || {
                    let request = read_request(&stream);
                    requests.lock().unwrap().push(Request {
                        body: Vec::new(),
                        ..request.clone()
                    });
                    let _ = write_response(&stream, &handler(&request));
                });
            }
        });
        site
    }

    /// Serves `files` by path, and 404 for the rest.
    pub fn of_files(files: impl IntoIterator<Item = (impl Into<String>, Vec<u8>)>) -> Self {
        let files: BTreeMap<String, Vec<u8>> = files
            .into_iter()
            .map(|(path, content)| (path.into(), content))
            .collect();
        Self::start(
            move |request| match files.get(request.target.split('?').next().unwrap()) {
                Some(content) => Response::new(200, content.clone()),
                None => Response::new(404, "no such file"),
            },
        )
    }

    /// The requests since the last call, without their bodies.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

fn line(reader: &mut impl BufRead) -> String {
    let mut line = String::new();
    let _ = reader.read_line(&mut line);
    line.trim_end().to_owned()
}

pub(crate) fn headers(reader: &mut impl BufRead) -> BTreeMap<String, String> {
    let lines = std::iter::repeat_with(|| line(reader));
    lines
        .map_while(|line| {
            line.split_once(':')
                .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        })
        .collect()
}

fn read_request(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let first = line(&mut reader);
    let mut words = first.split(' ').map(str::to_owned);
    let (method, target) = (
        words.next().unwrap_or_default(),
        words.next().unwrap_or_default(),
    );
    let (headers, mut body) = (headers(&mut reader), Vec::new());
    let length = headers
        .get("content-length")
        .map_or(0, |length| length.parse().unwrap());
    let _ = reader.by_ref().take(length).read_to_end(&mut body);
    while headers.contains_key("transfer-encoding")
        && let Ok(length @ 1..) = u64::from_str_radix(&line(&mut reader), 16)
    {
        let _ = reader.by_ref().take(length).read_to_end(&mut body);
        line(&mut reader);
    }
    Request {
        method,
        target,
        headers,
        body,
    }
}

fn write_response(mut stream: &TcpStream, response: &Response) -> std::io::Result<()> {
    let mut head = format!(
        "HTTP/1.1 {} Status\r\nconnection: close\r\ncontent-length: {}\r\n",
        response.status,
        response.body.len()
    );
    head.extend(
        response
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n")),
    );
    let body = &response.body[..response.cut_at.unwrap_or(response.body.len())];
    stream.write_all(&[head.as_bytes(), b"\r\n", body].concat())
}
