//! `skillpkg search`.

use std::cmp::Reverse;

use clap::Args;
use serde::Serialize;
use serde_json::json;
use skillpkg_formats::hosting::search::{Index, QUERY_BYTES, Results};
use skillpkg_formats::skill::Skill;
use skillpkg_formats::{Error, Result, Version};

use crate::context::Context;
use crate::project::Project;
use crate::source::registry::Registry;
use crate::source::{Sources, browse};
use crate::ui::Tone;
use crate::ui::words::count;

const DESCRIPTION_COLUMNS: usize = 160;

#[derive(Args)]
pub struct Search {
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
struct Found {
    name: String,
    version: Option<Version>,
    description: String,
    tags: Vec<String>,
    deprecated: bool,
    /// Its URL or `local`; none under `--in`.
    registry: Option<String>,
    /// What follows `skillpkg install` to install it.
    spec: String,
}

#[derive(Default)]
struct Page {
    total: usize,
    hits: Vec<Found>,
    has_more: bool,
    /// Of the registries that could not be searched.
    failures: Vec<Error>,
}

impl Search {
    pub fn run(self, context: &Context) -> Result<()> {
        let (query, ui) = (self.words.join(" "), context.ui);
        if query.len() > QUERY_BYTES {
            let message = format!("the search is over the limit of {QUERY_BYTES} bytes");
            return Err(Error::new(
                "limit_exceeded",
                message,
                "Search for a few words.",
            ));
        }
        let page = match &self.source {
            Some(source) => self.in_source(context, source, &query)?,
            None => self.in_registries(context, &query)?,
        };
        ui.report(json!({ "total": page.total, "page": self.page, "more": page.has_more, "hits": page.hits }));
        for hit in &page.hits {
            let version = hit
                .version
                .as_ref()
                .map(|version| format!(" {version}"))
                .unwrap_or_default();
            let warning = if hit.deprecated { " (deprecated)" } else { "" };
            ui.result_in(&[
                (Tone::Strong, &hit.name),
                (Tone::Plain, &version),
                (Tone::Warning, &warning),
            ]);
            let description = Vec::from_iter(hit.description.split_whitespace()).join(" ");
            ui.result(format!(
                "  {}",
                console::truncate_str(&description, DESCRIPTION_COLUMNS, "…")
            ));
            ui.result_in(&[(Tone::Dim, &format!("  skillpkg install {}", hit.spec))]);
        }
        let more = page
            .has_more
            .then(|| format!("; `--page {}` shows more", u64::from(self.page) + 1));
        ui.status(format!(
            "Found {}{}",
            count(page.total, "skill"),
            more.unwrap_or_default()
        ));
        Error::combine(page.failures).map_or(Ok(()), Err)
    }

    /// Scores do not compare across registries, so their hits are dealt out in turn.
    fn in_registries(&self, context: &Context, query: &str) -> Result<Page> {
        let registries = super::registries(context)?;
        let words: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let path = format!(
            "/v1/search?q={words}&page={}&limit={}",
            self.page, self.limit
        );
        let (mut page, mut ranked) = (Page::default(), Vec::new());
        // The embedded registry is there unasked, so a policy that leaves it out is no failure.
        let is_asked = |registry: &&Registry| {
            registry.url().is_some()
                || registry.check_policy().is_ok()
                || registries.all().count() == 1
        };
        for registry in registries.all().filter(is_asked) {
            let results: Results = match registry.get(&path) {
                Ok(results) => results,
                Err(error) => {
                    page.failures.push(error);
                    continue;
                }
            };
            page.total += results.total;
            page.has_more |= results.total > self.page as usize * usize::from(self.limit);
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
        let sources = Sources::new(context, &project)?;
        let (mut index, mut skills) = (Index::default(), Vec::new());
        for browsed in browse(&sources, &project, source, &[])? {
            let skill = Skill::load(&browsed.files)?;
            index.add(browsed.id.as_str(), &skill.tags(), &skill.description);
            skills.push(Some(Found {
                name: browsed.id.to_string(),
                version: browsed.locked.version,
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
            has_more: order.len() > skip + limit,
            hits: order
                .iter()
                .skip(skip)
                .take(limit)
                .filter_map(|number| skills[*number].take())
                .collect(),
            failures: Vec::new(),
        })
    }
}
