//! A sandboxed script's only way out: an HTTP proxy that opens the granted hosts and no others.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use hyper_util::client::proxy::matcher::Matcher;
use skillpkg_formats::HostRule;
use url::{Position, Url};

const HEAD_BYTES: u64 = 64 * 1024;
const MOST_CONNECTIONS: usize = 128;
const MOST_DENIALS: usize = 16;

pub struct Proxy {
    hosts: Vec<HostRule>,
    denied: Mutex<Vec<HostRule>>,
}

/// What leads curl, Python, Node and most other programs to a proxy on this port.
pub fn variables(port: u16, hosts: &[HostRule]) -> BTreeMap<String, String> {
    let names = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
    let address = format!("http://127.0.0.1:{port}");
    let mut variables = BTreeMap::from(names.map(|name| (name.to_owned(), address.clone())));
    // With this set Node 22 prints a warning at every start, so it is kept for when it can help.
    if !hosts.is_empty() {
        variables.insert("NODE_USE_ENV_PROXY".to_owned(), "1".to_owned());
    }
    variables
}

impl Proxy {
    pub fn new(hosts: &[HostRule]) -> Arc<Self> {
        Arc::new(Self {
            hosts: hosts.to_vec(),
            denied: Mutex::default(),
        })
    }

    pub fn denied(&self) -> Vec<HostRule> {
        self.denied.lock().expect("no thread panics").clone()
    }

    /// Serves one connection in the background.
    pub fn serve(self: &Arc<Self>, client: TcpStream) {
        // Each connection holds one reference.
        if Arc::strong_count(self) <= MOST_CONNECTIONS {
            let proxy = self.clone();
            thread::spawn(move || proxy.forward(&client));
        }
    }

    /// A failure closes the connection with no reply, which no client can take for the host's own.
    fn forward(&self, mut client: &TcpStream) -> io::Result<()> {
        let mut from_client = BufReader::new(client);
        let head = read_head(&mut from_client)?;
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;
        let (method, target) = (request.method.zip(request.path)).ok_or(io::ErrorKind::Other)?;
        let is_tunnel = method == "CONNECT";
        let scheme = if is_tunnel { "https://" } else { "" };
        let url = Url::parse(&format!("{scheme}{target}")).map_err(io::Error::other)?;
        let host = HostRule::of_url(&url).ok_or(io::ErrorKind::InvalidInput)?;
        if !self.admits(&host) {
            let refusal = "HTTP/1.1 403 Not allowed by skillpkg\r\ncontent-length: 0\r\n\r\n";
            return client.write_all(if is_tunnel { refusal.as_bytes() } else { b"" });
        }
        let mut server = &connect(url.scheme(), &host)?;
        if is_tunnel {
            client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
        } else {
            server.write_all(&origin_head(method, &url, request.headers))?;
        }
        // Without these, each short write waits for the one before it to be acknowledged.
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        thread::scope(|scope| {
            scope.spawn(move || {
                let _ = io::copy(&mut from_client, &mut server);
                // The script is done with it, so a silent server must not keep the other thread.
                server.shutdown(Shutdown::Both)
            });
            let _ = io::copy(&mut server, &mut client);
            client.shutdown(Shutdown::Both)
        })
    }

    fn admits(&self, host: &HostRule) -> bool {
        let admitted = self.hosts.iter().any(|rule| rule.covers(host));
        let mut denied = self.denied.lock().expect("no thread panics");
        if !admitted && !denied.contains(host) && denied.len() < MOST_DENIALS {
            denied.push(host.clone());
        }
        admitted
    }
}

fn read_head(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut head, mut stream) = (Vec::new(), stream.take(HEAD_BYTES));
    while !head.ends_with(b"\r\n\r\n") {
        if stream.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// The request as its host expects it. The connection then closes, since the next may be for another.
fn origin_head(method: &str, url: &Url, headers: &[httparse::Header]) -> Vec<u8> {
    let path = &url[Position::BeforePath..Position::AfterQuery];
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let mut head =
        format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n").into_bytes();
    for header in headers {
        let name = header.name.to_ascii_lowercase();
        if !matches!(&*name, "host" | "connection") && !name.starts_with("proxy-") {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    head.extend(b"\r\n");
    head
}

/// Connects directly, or through the user's own proxy if they have one for this host.
fn connect(scheme: &str, host: &HostRule) -> io::Result<TcpStream> {
    let address = host.to_string();
    let destination = format!("{scheme}://{address}").parse();
    let Some(proxy) = Matcher::from_env().intercept(&destination.map_err(io::Error::other)?) else {
        return TcpStream::connect(address);
    };
    let uri = proxy.uri();
    if uri.scheme_str() != Some("http") {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let (name, port) = (uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80));
    let mut stream = TcpStream::connect(format!("{name}:{port}"))?;
    let credentials = proxy.basic_auth().and_then(|value| value.to_str().ok());
    let credentials = credentials.map(|value| format!("Proxy-Authorization: {value}\r\n"));
    let credentials = credentials.unwrap_or_default();
    let request = format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{credentials}\r\n");
    stream.write_all(request.as_bytes())?;
    // One byte at a time, so that nothing of the tunnel is left in a buffer.
    let reply = read_head(&mut BufReader::with_capacity(1, &stream))?;
    match reply.split(|byte| *byte == b' ').nth(1) {
        Some([b'2', ..]) => Ok(stream),
        _ => Err(io::ErrorKind::ConnectionRefused.into()),
    }
}
