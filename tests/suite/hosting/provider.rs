//! An OpenID Connect provider that says what a test tells it to. `tests/load` uses it too.

use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use reqwest::blocking::RequestBuilder;
use rustls::SignatureScheme::ED25519;
use serde_json::{Value, json};
use skillpkg_formats::Digest;
use skillpkg_tests::Server;
use skillpkg_tests::http::{Response, Site};

pub struct Provider {
    site: Site,
    issuer: String,
    /// By path.
    documents: Arc<Mutex<Value>>,
}

impl Provider {
    /// It takes the client's secret only as `method` says.
    pub fn start(method: &'static str) -> Self {
        Self::start_as("", method)
    }

    /// With another's name as its issuer, which a registry reaches by having it as its proxy.
    pub fn start_as(issuer: &'static str, method: &'static str) -> Self {
        let documents = Arc::new(Mutex::new(json!({})));
        let served = documents.clone();
        let site = Site::start(move |request| {
            let is_client = match method {
                "client_secret_post" => {
                    String::from_utf8_lossy(&request.body).contains("client_secret=secret")
                }
                _ => request.headers.contains_key("authorization"),
            };
            let (status, body) = match request.target.trim_start_matches(issuer) {
                "/token" if !is_client => (401, json!({ "error": "invalid_client" })),
                path => (200, served.lock().unwrap()[path].clone()),
            };
            Response::new(status, body.to_string()).with_header("content-type", "application/json")
        });
        let url = if issuer.is_empty() { &site.url } else { issuer }.to_owned();
        *documents.lock().unwrap() = json!({
            "/jwks": { "keys": [] },
            "/.well-known/openid-configuration": {
                "issuer": url,
                "authorization_endpoint": format!("{url}/authorize"),
                "token_endpoint": format!("{url}/token"),
                "userinfo_endpoint": format!("{url}/userinfo"),
                "jwks_uri": format!("{url}/jwks"),
                "response_types_supported": ["code"],
                "subject_types_supported": ["public"],
                "id_token_signing_alg_values_supported": ["EdDSA"],
                "token_endpoint_auth_methods_supported": [method],
            },
        });
        Self {
            site,
            issuer: url,
            documents,
        }
    }

    /// A registry whose users sign in here.
    pub fn registry(&self, options: &[&str]) -> Server {
        let operator = Server::operator().with_env("SKILLPKG_OIDC_CLIENT_SECRET", "secret");
        Server::start_as(
            operator
                .with_env("HTTP_PROXY", &self.site.url)
                .with_env("NO_PROXY", "127.0.0.1"),
            &self.options(options),
        )
    }

    pub fn options<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        [
            &[
                "--oidc-issuer",
                &self.issuer,
                "--oidc-client-id",
                "registry",
            ],
            more,
        ]
        .concat()
    }

    /// Starts a sign-in, and gives the request that finishes it. `claims` are laid over those of a
    /// valid ID token, which a new key signs each time.
    pub fn sign_in(&self, server: &Server, claims: Value, user_info: Value) -> RequestBuilder {
        let started = server.get("/login/oidc", "");
        let location = Url::parse(started.header("location")).unwrap();
        let field = |name| {
            location
                .query_pairs()
                .find(|pair| pair.0 == name)
                .unwrap()
                .1
        };
        let mut all = json!({
            "iss": self.issuer, "aud": "registry", "sub": "1", "nonce": field("nonce"), "iat": now(), "exp": now() + 300,
        });
        all.as_object_mut()
            .unwrap()
            .extend(claims.as_object().unwrap().clone());
        let (key, id_token) = signed(&field("nonce"), &all);
        let mut documents = self.documents.lock().unwrap();
        documents["/jwks"] = json!({ "keys": [key] });
        documents["/token"] =
            json!({ "access_token": "a", "token_type": "Bearer", "id_token": id_token });
        documents["/userinfo"] = user_info;
        let path = format!("/login/callback?code=c&state={}", field("state"));
        let cookie = started.header("set-cookie").split(';').next().unwrap();
        server.request("GET", &path, "").header("cookie", cookie)
    }
}

pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// The key that derives from `seed`, as a JWK, and a JWT that it has signed.
fn signed(seed: &str, claims: &Value) -> (Value, String) {
    const PKCS8_HEAD: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
    let private = [PKCS8_HEAD, &Digest::of(seed).hex().as_bytes()[..32]].concat();
    let key = rustls::crypto::ring::sign::any_eddsa_type(&private.into()).unwrap();
    let public = key.public_key().unwrap();
    let encode = |bytes: &[u8]| URL_SAFE_NO_PAD.encode(bytes);
    let parts = [&json!({ "alg": "EdDSA", "kid": seed }), claims];
    let message = parts
        .map(|part| encode(part.to_string().as_bytes()))
        .join(".");
    let signature = key
        .choose_scheme(&[ED25519])
        .unwrap()
        .sign(message.as_bytes());
    let jwk = json!({ "kty": "OKP", "crv": "Ed25519", "kid": seed, "x": encode(&public[public.len() - 32..]) });
    (jwk, format!("{message}.{}", encode(&signature.unwrap())))
}
