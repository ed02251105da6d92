//! `search`.

use std::cmp::Reverse;

use serde::Serialize;
use skillpkg_formats::package::Skill;
use skillpkg_formats::tools::search::{Index, QUERY_BYTES};
use skillpkg_formats::{Error, Reason, Result, Version};

use crate::base::Context;
use crate::client::{Client, Registries, Registry};
use crate::project::Project;
use crate::source::{Sources, browse};

#[derive(clap::Args)]
pub struct SearchRequest {
    /// With none, every skill is listed
    words: Vec<String>,
    /// Search a git repository, folder or site in place of the registries
    #[arg(long = "in", value_name = "SOURCE")]
    source: Option<String>,
    /// Hits a page, from each registry
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u8).range(1..=100))]
    limit: u8,
    /// Which page to show
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    page: u32,
}

#[derive(Serialize)]
pub struct Found {
    pub name: String,
    pub version: Option<Version>,
    pub description: String,
    pub tags: Vec<String>,
    pub deprecated: bool,
    /// Its URL or `local`; none under `--in`.
    pub registry: Option<String>,
    /// What follows `skillpkg install` to install it.
    pub spec: String,
}

#[derive(Default, Serialize)]
pub struct Page {
    pub total: usize,
    pub page: u32,
    pub more: bool,
    pub hits: Vec<Found>,
    /// Of the registries that could not be searched.
    #[serde(skip)]
    pub failures: Vec<Error>,
}

impl SearchRequest {
    pub fn search(&self, context: &Context) -> Result<Page> {
        let query = self.words.join(" ");
        if query.len() > QUERY_BYTES {
            let message = format!("the search is over the limit of {QUERY_BYTES} bytes");
            return Err(Reason::LimitExceeded.error(message, "Search for a few words."));
        }
        let page = match &self.source {
            Some(source) => self.in_source(context, source, &query)?,
            None => self.in_registries(context, &query)?,
        };
        Ok(Page {
            page: self.page,
            ..page
        })
    }

    /// Scores do not compare across registries, so their hits alternate.
    fn in_registries(&self, context: &Context, query: &str) -> Result<Page> {
        let registries = Registries::here(context)?;
        let (mut page, mut ranked) = (Page::default(), Vec::new());
        // The embedded registry is there unasked, so a policy that leaves it out is no failure.
        let is_asked = |registry: &&Registry| {
            registry.url().is_some() || registry.connect().is_ok() || registries.all().count() == 1
        };
        for registry in registries.all().filter(is_asked) {
            let search = |client: Client| client.search(query, self.page, self.limit);
            let results = match registry.connect().and_then(search) {
                Ok(results) => results,
                Err(error) => {
                    page.failures.push(error);
                    continue;
                }
            };
            page.total += results.total;
            page.more |= results.total > self.page as usize * usize::from(self.limit);
            for (rank, hit) in results.hits.into_iter().enumerate() {
                // A bare name would install another registry's package of that name.
                let is_mapped = registries.of(&hit.name.namespace()).key() == registry.key();
                let spec = match registry.url() {
                    Some(url) if !is_mapped || context.flags.registry.is_some() => {
                        format!("{} --registry {url}", hit.name)
                    }
                    None if !is_mapped => continue,
                    _ => hit.name.to_string(),
                };
                let found = Found {
                    name: hit.name.to_string(),
                    version: Some(hit.version),
                    description: hit.description,
                    tags: hit.tags,
                    deprecated: hit.deprecated,
                    registry: Some(registry.key().to_owned()),
                    spec,
                };
                ranked.push((rank, found));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        page.hits = ranked.into_iter().map(|(_, found)| found).collect();
        Ok(page)
    }

    fn in_source(&self, context: &Context, source: &str, query: &str) -> Result<Page> {
        let project = Project::open(context, false)?;
        let sources = Sources::new(&project)?;
        let (mut index, mut skills) = (Index::default(), Vec::new());
        for browsed in browse(&sources, &project, source, &[])? {
            let skill = Skill::load(&browsed.files)?;
            index.add(browsed.id.as_str(), &skill.tags(), &skill.description);
            skills.push(Some(Found {
                name: browsed.id.to_string(),
                version: browsed.locked.version().cloned(),
                tags: skill.tags(),
                description: skill.description,
                deprecated: false,
                registry: None,
                spec: browsed.spec,
            }));
        }
        let mut order = Vec::from_iter(0..skills.len());
        if !query.trim().is_empty() {
            let mut hits = index.rank(query, &vec![true; skills.len()]);
            hits.sort_by_key(|hit| Reverse(hit.score));
            order = hits.into_iter().map(|hit| hit.document).collect();
        }
        let (limit, skip) = (
            usize::from(self.limit),
            (self.page as usize - 1) * usize::from(self.limit),
        );
        Ok(Page {
            total: order.len(),
            more: order.len() > skip + limit,
            hits: order
                .iter()
                .skip(skip)
                .take(limit)
                .filter_map(|number| skills[*number].take())
                .collect(),
            ..Page::default()
        })
    }
}
