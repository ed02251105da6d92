//! Maps each name to exactly one registry, with no fall-through.

use std::collections::BTreeMap;

use skillpkg_formats::manifest::Manifest;
use skillpkg_formats::remote::Remote;
use skillpkg_formats::{Namespace, Result};

use super::{Registry, base_url};
use crate::context::{Context, variable};
use crate::home::Credentials;
use crate::policy::Gate;

pub const DEFAULT: &str = "default";

pub struct Registries<'a> {
    gate: Gate<'a>,
    /// The default that the user's own flag, environment or config gives.
    pub users_default: Option<String>,
    embedded: Registry<'a>,
    served: BTreeMap<String, Registry<'a>>,
    /// By the URL of the registry that each stands in for.
    mirrors: BTreeMap<String, Registry<'a>>,
    /// URLs by namespace, and under [`DEFAULT`] for the rest.
    routes: BTreeMap<String, String>,
}

impl<'a> Registries<'a> {
    /// A scope follows the user's config before the project's. Every other name follows
    /// `--registry`, `SKILLPKG_REGISTRY`, the project's default and the user's, in that order.
    pub fn new(context: &'a Context<'a>, project: &Manifest, gate: &Gate<'a>) -> Result<Self> {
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
        let connect = |url: &String| {
            // A cloned project can name any host, so the variable goes only where the user pointed.
            let is_own = own
                .get(DEFAULT)
                .map_or_else(|| own.values().any(|o| o == url), |o| o == url);
            let token = variable("SKILLPKG_TOKEN").filter(|_| is_own);
            let token = token.or_else(|| credentials.tokens.get(url).cloned());
            let mut registry = Registry::served(context, gate, url.clone(), token);
            registry.is_users_choice = own.values().any(|own| own == url);
            registry
        };
        let mirror = |(of, url): (String, String)| {
            let of = base_url(&of)?;
            Ok((of.clone(), connect(&url).mirroring(of)))
        };
        let mirrors = table(&context.config.mirrors)?.into_iter().map(mirror);
        Ok(Self {
            gate: gate.clone(),
            users_default: own.get(DEFAULT).cloned(),
            embedded: Registry::embedded(context, gate),
            served: routes
                .values()
                .map(|url| (url.clone(), connect(url)))
                .collect(),
            mirrors: mirrors.collect::<Result<_>>()?,
            routes,
        })
    }

    /// A registry that the user has named outright. `url` comes from [`base_url`].
    pub fn at(&self, url: &str, token: Option<String>) -> Registry<'a> {
        Registry::served(self.embedded.context, &self.gate, url.to_owned(), token)
    }

    pub fn of(&self, namespace: &Namespace) -> &Registry<'a> {
        self.routes
            .get(namespace.as_str())
            .map_or_else(|| self.default(), |url| &self.served[url])
    }

    pub fn default(&self) -> &Registry<'a> {
        self.routes
            .get(DEFAULT)
            .map_or(&self.embedded, |url| &self.served[url])
    }

    pub fn embedded(&self) -> &Registry<'a> {
        &self.embedded
    }

    /// Whether `namespace` has a registry of its own, rather than the default.
    pub fn is_routed(&self, namespace: &Namespace) -> bool {
        self.routes.contains_key(namespace.as_str())
    }

    /// Every registry that some name maps to.
    pub fn all(&self) -> impl Iterator<Item = &Registry<'a>> {
        self.served
            .values()
            .chain((!self.routes.contains_key(DEFAULT)).then_some(&self.embedded))
    }

    /// Where to read `registry`'s packages: its mirror, if the user has one.
    pub fn reader<'r>(&'r self, registry: &'r Registry<'a>) -> &'r Registry<'a> {
        self.mirrors.get(registry.key()).unwrap_or(registry)
    }
}
