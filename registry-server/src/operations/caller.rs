//! One request's principal, and its view of the registry. Packages are read only through this.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use skillpkg_formats::tools::search::QUERY_BYTES;
use skillpkg_formats::{Digest, PackageName, Result};

use crate::App;
use crate::auth::licensee::Licensee;
use crate::auth::{Action, Permit, allows, authorize, token};
use crate::base::error::{no_such, over_limit, unauthorized};
use crate::model::catalogue::Query;
use crate::model::listings::Listing;
use crate::model::view::View;
use crate::model::{Account, Package, Principal, listings};

#[derive(Clone)]
pub struct Caller {
    pub app: Arc<App>,
    pub view: Arc<View>,
    pub principal: Arc<Principal>,
    /// Set only for the routes that download tokens count for.
    pub licensee: Option<Arc<Licensee>>,
}

impl Caller {
    /// Identifies the holder of `secret`. With none, only a public registry or a download token lets the caller in.
    pub async fn new(
        app: &Arc<App>,
        secret: Option<&str>,
        download_tokens: Option<&str>,
    ) -> Result<Self> {
        let view = app.view().await?;
        let licensee = match download_tokens {
            Some(tokens) => Licensee::of(&view, tokens).await?.map(Arc::new),
            None => None,
        };
        let principal = match secret {
            _ if app.settings.embedded => Arc::new(Principal::Operator),
            Some(secret) => token::identify(&view, secret).await?,
            None if app.settings.public => Arc::new(Principal::Visitor),
            None if licensee.is_some() => Arc::new(Principal::Buyer),
            None => return Err(unauthorized("a token is needed")),
        };
        Ok(Self {
            app: app.clone(),
            view,
            principal,
            licensee,
        })
    }

    pub fn authorize(&self, action: Action) -> Result<Permit> {
        authorize(&self.principal, action)
    }

    pub fn may(&self, action: Action) -> bool {
        allows(&self.principal, action)
    }

    /// The caller's own account, if they may do this with it.
    pub fn account_for(&self, action: Action) -> Result<(&Account, Permit)> {
        let account = self.principal.account();
        let account = account.ok_or_else(|| unauthorized("this needs a token"))?;
        Ok((account, self.authorize(action)?))
    }

    /// Those of `names` that exist and that the caller may read.
    pub async fn packages(
        &self,
        names: &[PackageName],
    ) -> Result<BTreeMap<PackageName, Arc<Package>>> {
        let mut packages = self.view.packages(names).await?;
        packages.retain(|name, package| {
            self.may(Action::Read(name, package.public)) || self.opened(name).is_some()
        });
        Ok(packages)
    }

    pub async fn package(&self, name: &PackageName) -> Result<Arc<Package>> {
        let mut packages = self.packages(std::slice::from_ref(name)).await?;
        packages.remove(name).ok_or_else(|| no_such(name))
    }

    fn opened(&self, name: &PackageName) -> Option<&BTreeSet<Digest>> {
        self.licensee.as_ref()?.opened.get(name)
    }

    /// A licence lists all of a package's releases, but opens only some.
    pub fn may_download(&self, package: &Package, blob: Digest) -> bool {
        let is_opened = |blobs: &BTreeSet<Digest>| blobs.contains(&blob);
        self.may(Action::Read(&package.name, package.public))
            || self.opened(&package.name).is_some_and(is_opened)
    }

    /// How many of the packages that the caller may read match, and one page of them.
    pub async fn search(&self, query: Query<'_>) -> Result<(usize, Vec<Listing>)> {
        if query.text.len() > QUERY_BYTES {
            return Err(over_limit("the search", format!("{QUERY_BYTES} bytes")));
        }
        let may_read = |name: &PackageName, public| self.may(Action::Read(name, public));
        let catalogue = self.app.catalogue(&self.view).await?;
        let (total, names) = catalogue.find(&query, may_read).await;
        self.refreshed(&names).await?;
        let mut listings = listings::load(&mut *self.app.read().await?, &names).await?;
        listings.retain(|Listing { hit, .. }| may_read(&hit.name, hit.public));
        Ok((total - (names.len() - listings.len()), listings))
    }
}
