//! Maps each name to exactly one registry, with no fall-through.

use std::collections::BTreeMap;

use skillpkg_formats::package::Manifest;
use skillpkg_formats::{Namespace, Remote, Result};

use super::{Registry, base_url};
use crate::base::{Context, Credentials, variable};
use crate::project::Project;
use crate::trust::Policies;

pub const DEFAULT: &str = "default";

#[derive(Clone)]
pub struct Registries {
    /// The default that the user's own flag, environment or config gives.
    pub users_default: Option<String>,
    embedded: Registry,
    served: BTreeMap<String, Registry>,

    /// URLs by namespace, and under [`DEFAULT`] for the rest.
    routes: BTreeMap<String, String>,
}

impl Registries {
    /// A scope follows the user's config before the project's. Every other name follows
    /// `--registry`, `SKILLPKG_REGISTRY`, the project's default and the user's, in that order.
    pub fn new(context: &Context, project: &Manifest, policies: &Policies) -> Result<Self> {
        let table = |table: &BTreeMap<String, Remote>| -> Result<BTreeMap<String, String>> {
            table
                .iter()
                .map(|(key, url)| Ok((key.to_lowercase(), base_url(url.as_str())?)))
                .collect()
        };
        let mut own = table(&context.config.registries)?;
        let mut routes = match context.flags.registry {
            Some(_) => BTreeMap::new(),
            None => table(&project.registries)?,
        };
        if let Some(url) = context
            .flags
            .registry
            .clone()
            .or_else(|| variable("SKILLPKG_REGISTRY"))
        {
            routes.remove(DEFAULT);
            own.insert(DEFAULT.to_owned(), base_url(&url)?);
        }
        let project_default = routes.remove_entry(DEFAULT);
        routes.extend(own.clone().into_iter().chain(project_default));

        let credentials: Credentials = context.home.load()?;
        let embedded = Registry::embedded(context, policies);
        let open = |url: &String| {
            // A cloned project can name any host, so the variable goes only where the user pointed.
            let is_own = own
                .get(DEFAULT)
                .map_or_else(|| own.values().any(|o| o == url), |o| o == url);
            let token = variable("SKILLPKG_TOKEN").filter(|_| is_own);
            let token = token.or_else(|| credentials.tokens.get(url).cloned());
            let mut registry = embedded.served(url, token);
            registry.is_users_choice = own.values().any(|own| own == url);
            registry
        };
        let mut served = BTreeMap::from_iter(routes.values().map(|url| (url.clone(), open(url))));
        for (of, mirror) in table(&context.config.mirrors)? {
            if let Some(registry) = served.get_mut(&base_url(&of)?) {
                registry.set_mirror(open(&mirror));
            }
        }
        Ok(Self {
            users_default: own.get(DEFAULT).cloned(),
            embedded,
            served,
            routes,
        })
    }

    /// Those of the surrounding project, whose lock is not read.
    pub fn here(context: &Context) -> Result<Self> {
        let manifest = Project::manifest_here(context)?;
        Self::new(context, &manifest, &Policies::new(context, &manifest)?)
    }

    /// A registry that the user has named outright. `url` comes from [`base_url`].
    pub fn at(&self, url: &str, token: Option<String>) -> Registry {
        self.embedded.served(url, token)
    }

    pub fn of(&self, namespace: &Namespace) -> &Registry {
        self.routes
            .get(namespace.as_str())
            .map_or_else(|| self.default(), |url| &self.served[url])
    }

    pub fn default(&self) -> &Registry {
        self.routes
            .get(DEFAULT)
            .map_or(&self.embedded, |url| &self.served[url])
    }

    pub fn embedded(&self) -> &Registry {
        &self.embedded
    }

    /// Whether `namespace` has a registry of its own, rather than the default.
    pub fn is_routed(&self, namespace: &Namespace) -> bool {
        self.routes.contains_key(namespace.as_str())
    }

    /// Every registry that some name maps to.
    pub fn all(&self) -> impl Iterator<Item = &Registry> {
        self.served
            .values()
            .chain((!self.routes.contains_key(DEFAULT)).then_some(&self.embedded))
    }
}
