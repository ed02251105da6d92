//! One registry, served or embedded. Only its [`Client`] makes requests.

mod api;
mod frames;
mod transport;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use axum::Router;
use skillpkg_formats::{Reason, Remote, Result};

use super::ReleaseStore;
use crate::base::Context;
use crate::trust::Policies;

#[derive(Clone)]
pub struct Registry {
    endpoint: Arc<Endpoint>,
    context: Context,
    policies: Policies,
    /// The URL that policy judges, which for a mirror is that of the registry that it stands in for.
    judged_as: Option<String>,
    mirror: Option<Arc<Registry>>,
    /// The user's own flag, environment or config names it, and not only a project.
    pub is_users_choice: bool,
    license_tokens: Arc<Mutex<Vec<String>>>,
}

/// A registry that policy allows.
#[derive(Clone)]
pub struct Client(Registry);

enum Endpoint {
    Served {
        url: String,
        token: Option<String>,
    },
    /// The one in the user's home, opened at its first request.
    Embedded(OnceLock<Result<Router>>),
}

/// A registry's URL in the one spelling that tokens and pins are stored under.
pub fn base_url(text: &str) -> Result<String> {
    let Some(url) = text.trim().parse().ok().filter(Remote::is_http) else {
        return Err(Reason::Usage.error(
            "a registry's URL must start with `https://` or `http://`",
            "Write it as in `https://skills.example.com`.",
        ));
    };
    let address = url.as_str().split(['?', '#']).next().unwrap_or_default();
    Ok(address.trim_end_matches('/').to_owned())
}

impl Registry {
    pub(super) fn embedded(context: &Context, policies: &Policies) -> Self {
        Self {
            endpoint: Endpoint::Embedded(OnceLock::new()).into(),
            context: context.clone(),
            policies: policies.clone(),
            judged_as: None,
            mirror: None,
            is_users_choice: true,
            license_tokens: Arc::default(),
        }
    }

    /// Another registry, under the same policy. `url` comes from [`base_url`].
    pub(super) fn served(&self, url: &str, token: Option<String>) -> Self {
        let url = url.to_owned();
        Self {
            endpoint: Endpoint::Served { url, token }.into(),
            ..Self::embedded(&self.context, &self.policies)
        }
    }

    pub(super) fn set_mirror(&mut self, mut mirror: Self) {
        mirror.judged_as = Some(self.key().to_owned());
        self.mirror = Some(mirror.into());
    }

    /// Where to read its packages: its mirror, if the user has one.
    pub fn reader(&self) -> &Self {
        self.mirror.as_deref().unwrap_or(self)
    }

    /// Decides whether the registry may be contacted. It makes no request.
    pub fn connect(&self) -> Result<Client> {
        let source = self.judged_as.as_deref().unwrap_or(self.key());
        self.policies.check_source(source)?;
        Ok(Client(self.clone()))
    }

    pub fn store(&self) -> Result<Box<dyn ReleaseStore>> {
        Ok(Box::new(self.connect()?))
    }

    pub fn is_embedded(&self) -> bool {
        self.url().is_none()
    }

    fn login_hint(&self) -> String {
        format!(
            "Run `skillpkg login {0}`, or in CI set `SKILLPKG_TOKEN` together with `SKILLPKG_REGISTRY={0}`.",
            self.key()
        )
    }

    /// `None` for the embedded registry.
    pub fn url(&self) -> Option<&str> {
        match &*self.endpoint {
            Endpoint::Served { url, .. } => Some(url),
            Endpoint::Embedded(_) => None,
        }
    }

    /// Sends a licence's download token with every later request.
    pub fn add_license_token(&self, token: String) {
        self.license_tokens().push(token);
    }

    fn license_tokens(&self) -> MutexGuard<'_, Vec<String>> {
        self.license_tokens.lock().expect("no thread panics")
    }

    /// What the trust store and reports call this registry.
    pub fn key(&self) -> &str {
        self.url().unwrap_or("local")
    }
}

impl fmt::Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.url() {
            Some(url) => write!(f, "the registry at {url}"),
            None => f.write_str("this machine's registry"),
        }
    }
}
