//! Search and lists, from an index in memory that follows the database.
//!
//! Each use first reads the packages that changed since the last, so every replica's is current.

use std::cmp::Reverse;
use std::collections::HashMap;

use skillpkg_formats::protocol::TokenTarget;
use skillpkg_formats::tools::search::{Index, Ranked};
use skillpkg_formats::{PackageName, Result};
use tokio::sync::RwLock;

use super::listings::{self, Listing};
use super::view::View;

#[derive(Default)]
pub struct Catalogue(RwLock<State>);

#[derive(Default)]
struct State {
    revision: i64,
    index: Index,
    /// By their number in the index. A changed package is added anew.
    entries: Vec<Indexed>,
    current: HashMap<PackageName, usize>,
}

struct Indexed {
    name: PackageName,
    is_current: bool,
    public: bool,
    deprecated: bool,
    published: i64,
}

#[derive(Default)]
pub struct Query<'a> {
    /// Blank lists every package, newest first.
    pub text: &'a str,
    pub within: Option<&'a TokenTarget>,
    pub skip: usize,
    pub take: usize,
}

impl Catalogue {
    /// The number of matches, and the names on the page that was asked for.
    pub async fn find(
        &self,
        query: &Query<'_>,
        may_read: impl Fn(&PackageName, bool) -> bool,
    ) -> (usize, Vec<PackageName>) {
        self.0.read().await.find(query, may_read)
    }

    pub async fn catch_up(&self, view: &View) -> Result<()> {
        let revision = view.revision;
        if self.0.read().await.revision >= revision {
            return Ok(());
        }
        let mut state = self.0.write().await;
        if state.entries.len() > 2 * state.current.len() + 1000 {
            *state = State::default();
        }
        let mut after = (state.revision, None);
        while state.revision < revision {
            let changed = listings::changed_after(&mut *view.read().await?, &after).await?;
            let Some((last_revision, last_name, _)) = changed.last() else {
                state.revision = revision.max(after.0);
                break;
            };
            after = (*last_revision, Some(last_name.clone()));
            for (_, name, listing) in changed {
                state.replace(&name, listing);
            }
        }
        Ok(())
    }
}

impl State {
    fn replace(&mut self, name: &PackageName, listing: Option<Listing>) {
        if let Some(old) = self.current.remove(name) {
            self.entries[old].is_current = false;
        }
        if let Some(Listing { hit, .. }) = listing {
            let number = self.index.add(name.as_str(), &hit.tags, &hit.description);
            self.current.insert(hit.name.clone(), number);
            self.entries.push(Indexed {
                name: hit.name,
                is_current: true,
                public: hit.public,
                deprecated: hit.deprecated,
                published: hit.published,
            });
        }
    }

    fn find(
        &self,
        query: &Query,
        may_read: impl Fn(&PackageName, bool) -> bool,
    ) -> (usize, Vec<PackageName>) {
        let shows = |entry: &Indexed| {
            let is_within = query.within.is_none_or(|target| target.covers(&entry.name));
            entry.is_current && is_within && may_read(&entry.name, entry.public)
        };
        let visible: Vec<bool> = self.entries.iter().map(shows).collect();
        let text = query.text.trim().to_lowercase();
        let hits = if text.is_empty() {
            let documents = (0..visible.len()).filter(|document| visible[*document]);
            Vec::from_iter(documents.map(|document| Ranked { document, score: 0 }))
        } else {
            self.index.rank(&text, &visible)
        };
        let named = text.parse().ok().and_then(|name| self.current.get(&name));
        let key = |Ranked { document, score }| {
            let entry = &self.entries[document];
            let score = match entry.deprecated {
                _ if named == Some(&document) => u32::MAX,
                true => score / 4,
                false => score,
            };
            (Reverse(score), Reverse(entry.published), &entry.name)
        };
        let mut keys: Vec<_> = hits.into_iter().map(key).collect();
        let (total, end) = (keys.len(), query.skip.saturating_add(query.take));
        if end < total {
            keys.select_nth_unstable(end);
            keys.truncate(end);
        }
        keys.sort_unstable();
        let page = keys.into_iter().skip(query.skip);
        (total, page.map(|(_, _, name)| name.clone()).collect())
    }
}
