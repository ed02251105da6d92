//! Who is asking, and what they may do.

mod admission;
mod caller;
pub mod oidc;
pub mod token;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use admission::{Admitted, download_token};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
pub use caller::{Caller, OPERATOR, forbidden};
use skillpkg_formats::{Digest, PackageName, Result};

use crate::App;
use crate::db::accounts::{self, Kind};
use crate::error::{Refusal, not_found, unauthorized};
use crate::package::Package;
use crate::view::View;

/// One request's caller and its view of the registry. Packages are read only through this.
#[derive(Clone)]
pub struct Visit {
    pub app: Arc<App>,
    pub view: Arc<View>,
    pub caller: Arc<Caller>,
    /// Set only by [`Admitted`].
    pub licensee: Option<Arc<admission::Licensee>>,
}

impl Visit {
    /// Identifies the holder of `secret`. With none, only a public registry lets the caller in.
    pub async fn new(app: &Arc<App>, secret: Option<&str>) -> Result<Self> {
        let view = app.views.current(&app.db).await?;
        let caller = match secret {
            _ if app.settings.embedded => Arc::new(Caller::operator()),
            Some(secret) => identify(app, &view, Digest::of(secret)).await?,
            None if app.settings.public => Arc::new(Caller::anonymous()),
            None => return Err(unauthorized("a token is needed")),
        };
        Ok(Self {
            app: app.clone(),
            view,
            caller,
            licensee: None,
        })
    }

    /// Those of `names` that exist and that the caller may read.
    pub async fn packages(
        &self,
        names: &[PackageName],
    ) -> Result<BTreeMap<PackageName, Arc<Package>>> {
        let mut packages = self.view.packages(names).await?;
        packages.retain(|name, package| {
            self.caller.may_read(name, package.public) || self.opened(name).is_some()
        });
        Ok(packages)
    }

    fn opened(&self, name: &PackageName) -> Option<&BTreeSet<Digest>> {
        self.licensee.as_ref()?.opened.get(name)
    }

    /// A licence lists all of a package's releases, but opens only some.
    pub fn may_download(&self, package: &Package, blob: Digest) -> bool {
        self.caller.may_read(&package.name, package.public)
            || self
                .opened(&package.name)
                .is_some_and(|blobs| blobs.contains(&blob))
    }

    pub async fn package(&self, name: &PackageName) -> Result<Arc<Package>> {
        let mut packages = self.packages(std::slice::from_ref(name)).await?;
        packages
            .remove(name)
            .ok_or_else(|| not_found(format!("`{name}`")))
    }
}

async fn identify(app: &App, view: &View, hash: Digest) -> Result<Arc<Caller>> {
    let caller = match view.callers.get(&hash) {
        Some(caller) => caller,
        None => {
            let mut connection = app.db.read().await?;
            let unknown = || unauthorized("the token is unknown or revoked");
            let token = accounts::with_hash(&mut connection, hash)
                .await?
                .ok_or_else(unknown)?;
            let user = Caller::of_user(&mut connection, token.user.as_str()).await?;
            let caller = Arc::new(Caller {
                token: token.id,
                is_session: token.kind == Kind::Session,
                grant: token.grant,
                ..user.ok_or_else(unknown)?
            });
            view.callers
                .insert(hash, caller.clone(), 256 + 64 * caller.roles.len());
            caller
        }
    };
    if caller
        .grant
        .expires
        .is_some_and(|expires| expires <= crate::now())
    {
        return Err(unauthorized("the token has expired"));
    }
    Ok(caller)
}

/// The API takes only a bearer token, never a session, so another site cannot act through a browser.
impl FromRequestParts<Arc<App>> for Visit {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        Ok(Self::new(app, bearer(&parts.headers)).await?)
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?;
    match value.to_str().unwrap_or_default().split_once(' ') {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => Some(secret.trim()),
        _ => Some(""),
    }
}
