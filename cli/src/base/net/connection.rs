//! The extra headers and the client certificate that the user's config gives one origin.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::OnceLock;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use skillpkg_formats::{Error, Reason, Result};

use super::origin;
use super::tls::ClientIdentity;
use crate::base::home::{Connection, HeaderSetting};
use crate::base::{Config, Home, variable};

pub struct Extras {
    origin: String,
    headers: BTreeMap<String, HeaderSetting>,
    /// The files of the certificate and of its key.
    certificate: Option<(PathBuf, PathBuf)>,
    pub client: OnceLock<Result<reqwest::Client>>,
}

impl Extras {
    /// By origin, so that a redirect elsewhere gets none of them.
    pub fn by_origin(config: &Config, home: &Home) -> BTreeMap<String, Self> {
        let file = |path: &String| home.config_file.with_file_name("").join(home.expand(path));
        let extras = |(url, connection): (&String, &Connection)| {
            let (origin, certificate) = (
                origin(&url.parse().ok()?),
                connection.client_certificate.as_ref(),
            );
            let certificate = certificate.map(|path| {
                (
                    file(path),
                    file(connection.client_key.as_ref().unwrap_or(path)),
                )
            });
            let headers = connection.headers.clone();
            Some((
                origin.clone(),
                Self {
                    origin,
                    headers,
                    certificate,
                    client: OnceLock::new(),
                },
            ))
        };
        config.connections.iter().filter_map(extras).collect()
    }

    pub fn headers(&self) -> Result<HeaderMap> {
        let header = |(name, setting): (&String, &HeaderSetting)| {
            let text = match setting {
                HeaderSetting::Text(text) => text.clone(),
                HeaderSetting::Variable { env } => variable(env).ok_or_else(|| {
                    self.invalid(format!(
                        "the header `{name}` needs the variable `{env}`, which is not set"
                    ))
                })?,
            };
            let parsed = HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::try_from(text).ok());
            let (name, mut value) = parsed.ok_or_else(|| {
                self.invalid(format!(
                    "`{name}` or its value has characters that a header cannot carry"
                ))
            })?;
            value.set_sensitive(true);
            Ok((name, value))
        };
        self.headers.iter().map(header).collect()
    }

    pub fn has_certificate(&self) -> bool {
        self.certificate.is_some()
    }

    pub fn identity(&self) -> Result<Option<ClientIdentity>> {
        let Some((chain_file, key_file)) = &self.certificate else {
            return Ok(None);
        };
        let unreadable = |what, file: &PathBuf, cause| {
            self.invalid(format!(
                "`{}` has no {what} in PEM ({cause})",
                file.display()
            ))
        };
        let chain = CertificateDer::pem_file_iter(chain_file).and_then(Iterator::collect);
        let chain = chain.map_err(|cause| unreadable("certificate", chain_file, cause))?;
        let key = PrivateKeyDer::from_pem_file(key_file)
            .map_err(|cause| unreadable("unencrypted private key", key_file, cause))?;
        Ok(Some((chain, key)))
    }

    pub fn invalid(&self, why: impl Display) -> Error {
        let message = format!("the connection to {} cannot be set up: {why}", self.origin);
        Reason::InvalidConfig.error(
            message,
            "Correct its entry under `[connections]` in your `config.toml`.",
        )
    }
}
