//! A URL that keeps its credentials out of everything printed or stored.

use std::fmt;
use std::str::FromStr;

use url::Url;

use crate::{Error, Reason, Result};

/// A URL, or git's `user@host:path`. Displaying, serialising and comparing all omit credentials.
#[derive(Clone)]
pub struct Remote {
    public: String,
    as_given: String,
}

impl Remote {
    pub fn as_str(&self) -> &str {
        &self.public
    }

    /// For `git`, which gets a web address's user and password by another way.
    pub fn without_user(&self) -> String {
        let Ok(mut url) = self.web_address() else {
            // In a `file:` URL, git would read a query as more of the path.
            let end = self.public.find(['?', '#']).filter(|_| self.is_file());
            return self.public[..end.unwrap_or(self.public.len())].to_owned();
        };
        let _ = url.set_password(None);
        let _ = url.set_username("");
        url.into()
    }

    /// With its credentials, for the request that needs them.
    pub fn web_address(&self) -> Result<Url> {
        let url = Url::parse(&self.as_given).ok().filter(|_| self.is_http());
        url.ok_or_else(|| {
            let message = format!("{self} is not a web address");
            Reason::InvalidUrl.error(message, "Use an https URL.")
        })
    }

    pub fn is_http(&self) -> bool {
        self.public.starts_with("http://") || self.public.starts_with("https://")
    }

    pub fn is_file(&self) -> bool {
        self.public.starts_with("file:")
    }

    /// Removes the credentials from text that may quote them, such as git's messages.
    pub fn redact(&self, text: &str) -> String {
        let mut text = text.replace(&self.as_given, &self.public);
        if let Ok(url) = Url::parse(&self.as_given) {
            let user = self.is_http().then(|| url.username());
            if let Some(secret) = url.password().or(user).filter(|secret| !secret.is_empty()) {
                text = text.replace(secret, "***");
            }
        }
        text
    }
}

fn is_secret_parameter(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    [
        "token",
        "key",
        "sig",
        "auth",
        "pass",
        "secret",
        "credential",
    ]
    .iter()
    .any(|word| name.contains(word))
}

impl FromStr for Remote {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The text is not quoted: a URL that does not parse may still hold a password.
        let invalid = |why: &str| {
            Reason::InvalidUrl.error(format!("the URL is not usable: {why}"),
                "Use https, http, ssh, git or file, or `git@host:path`, with special characters percent-encoded.",
            )
        };
        if text.starts_with('-') || text.contains(char::is_control) {
            return Err(invalid("it begins with `-` or has a control character"));
        }
        let as_given = text.to_owned();
        if !text.contains("://") {
            let is_host = |host: &str| {
                let is_allowed = |c: char| c.is_alphanumeric() || "@._-".contains(c);
                !host.is_empty() && !host.contains("@-") && host.chars().all(is_allowed)
            };
            return match text.split_once(':') {
                Some((host, path))
                    if is_host(host) && !path.starts_with([':', '-']) && !path.contains('@') =>
                {
                    Ok(Self {
                        public: as_given.clone(),
                        as_given,
                    })
                }
                _ => Err(invalid("it has no scheme")),
            };
        }
        let mut url = Url::parse(text).map_err(|cause| invalid(&cause.to_string()))?;
        if !["https", "http", "ssh", "git", "file"].contains(&url.scheme()) {
            return Err(invalid(&format!(
                "the scheme `{}` is not supported",
                url.scheme()
            )));
        }
        if url.host_str().is_some_and(|host| host.starts_with('-')) {
            return Err(invalid("its host begins with `-`"));
        }
        // These fail only for URLs that cannot have a user.
        let _ = url.set_password(None);
        if url.scheme() != "ssh" {
            let _ = url.set_username("");
        }
        let parameters = url.query().into_iter().flat_map(|query| query.split('&'));
        let kept =
            parameters.filter(|pair| !is_secret_parameter(pair.split('=').next().unwrap_or(pair)));
        let query = kept.collect::<Vec<_>>().join("&");
        url.set_query(Some(&*query).filter(|query| !query.is_empty()));
        Ok(Self {
            public: url.into(),
            as_given,
        })
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.public)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.public, f)
    }
}

impl PartialEq for Remote {
    fn eq(&self, other: &Self) -> bool {
        self.public == other.public
    }
}

impl Eq for Remote {}

serde_as_text!(Remote);
