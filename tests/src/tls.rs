use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use crate::{Outcome, User};

/// nginx in front of a server, speaking TLS and HTTP/2 with a certificate from a private CA.
pub struct TlsProxy {
    pub url: String,
    /// The CA's certificate, for `SSL_CERT_FILE`.
    pub authority: PathBuf,
    process: Child,
    _operator: User,
}

impl TlsProxy {
    pub fn start(upstream: &str) -> Self {
        Self::start_with(upstream, "")
    }

    /// With more of nginx's settings. Its own `cert.pem` and `key.pem` lie beside the CA's certificate.
    pub fn start_with(upstream: &str, settings: &str) -> Self {
        let operator = User::new();
        let certify = |options: &str| {
            let request = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 {options}"
            );
            Outcome::from(
                operator
                    .program("openssl")
                    .args(request.split(' '))
                    .output()
                    .expect("openssl is installed"),
            )
            .succeeds();
        };
        certify("-subj /CN=test-ca -keyout ca.key -out ca.pem");
        certify(
            "-subj /CN=registry -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        );
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let temporary: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path tmp;"))
            .concat();
        let config = format!(
            "user root; daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary} server {{
                listen {address} ssl; http2 on; ssl_certificate cert.pem; ssl_certificate_key key.pem; client_max_body_size 0; {settings}
                location / {{ proxy_pass {upstream}; proxy_buffering off; proxy_request_buffering off; proxy_http_version 1.1; }} }} }}"
        );
        operator.write("nginx.conf", config);
        let process = operator
            .program("nginx")
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(&operator.project)
            .spawn()
            .expect("nginx is installed");
        let proxy = Self {
            url: format!("https://{address}"),
            authority: operator.project.join("ca.pem"),
            process,
            _operator: operator,
        };
        let deadline = Instant::now() + Duration::from_secs(30);
        while TcpStream::connect(address).is_err() {
            assert!(Instant::now() < deadline, "nginx did not start");
            std::thread::sleep(Duration::from_millis(20));
        }
        proxy
    }
}

impl Drop for TlsProxy {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
