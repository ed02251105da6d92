//! Search, and the indexes that other installers read.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};
use skillpkg_formats::Result;
use skillpkg_formats::protocol::TokenTarget;
use skillpkg_formats::protocol::wire::Results;
use utoipa::IntoParams;

use super::Reply;
use super::extract::{Path, Query};
use crate::base::error::no_such;
use crate::model::catalogue;
use crate::model::listings::Listing;
use crate::operations::Caller;

const MOST_HITS: usize = 100;
/// These indexes have no pages, and the `skills` installer downloads all that one lists.
const MOST_LISTED: usize = 1000;
const PORTABLE_NAME_BYTES: usize = 64;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Search {
    /// Blank lists every package, newest first.
    #[serde(default)]
    q: String,
    /// Counts from 1.
    page: Option<usize>,
    /// Hits per page: 20 by default, and at most 100.
    limit: Option<usize>,
}

/// Searches names, tags and descriptions, best match first.
#[utoipa::path(get, path = "/v1/search", params(Search), responses((status = 200, body = Results)))]
pub async fn search(caller: Caller, Query(search): Query<Search>) -> Reply<Json<Results>> {
    let take = search.limit.unwrap_or(20).min(MOST_HITS);
    let page = search.page.unwrap_or(1);
    let skip = page.saturating_sub(1).saturating_mul(take);
    let query = catalogue::Query {
        text: &search.q,
        within: None,
        skip,
        take,
    };
    let (total, listings) = caller.search(query).await?;
    let hits = listings.into_iter().map(|listing| listing.hit).collect();
    Ok(Json(Results { total, hits }))
}

/// The newest packages, under names that have no scope. At the root, `@acme/pdf` is `acme-pdf`,
/// unless a package has that very name.
async fn flat(caller: &Caller, within: Option<&TokenTarget>) -> Result<BTreeMap<String, Listing>> {
    let query = catalogue::Query {
        within,
        take: MOST_LISTED,
        ..Default::default()
    };
    let (_, mut listings) = caller.search(query).await?;
    if let Some(scope) = within.filter(|_| listings.is_empty()) {
        return Err(no_such(scope));
    }
    // Other installers cannot decrypt.
    listings.retain(|listing| !listing.licensed);
    // `@` sorts before letters but after digits, so the order is spelled out.
    listings
        .sort_by_key(|Listing { hit, .. }| (!hit.name.namespace().is_scope(), hit.name.clone()));
    let mut named = BTreeMap::new();
    for listing in listings {
        let name = match within {
            Some(_) => listing.hit.name.base().to_owned(),
            None => flattened(listing.hit.name.as_str()),
        };
        if name.len() <= PORTABLE_NAME_BYTES {
            named.insert(name, listing);
        }
    }
    Ok(named)
}

fn flattened(name: &str) -> String {
    name.trim_start_matches('@').replace('/', "-")
}

/// The Agent Skills discovery index.
#[utoipa::path(get, path = "/.well-known/agent-skills/index.json", responses((status = 200, body = Object)))]
pub async fn skills(caller: Caller) -> Reply<Json<Value>> {
    skills_index(caller, None).await
}

/// The same for one scope or package.
#[utoipa::path(get, path = "/{scope}/.well-known/agent-skills/index.json", params(("scope" = TokenTarget, Path)), responses((status = 200, body = Object)))]
pub async fn scope_skills(caller: Caller, Path(scope): Path<TokenTarget>) -> Reply<Json<Value>> {
    skills_index(caller, Some(scope)).await
}

async fn skills_index(caller: Caller, within: Option<TokenTarget>) -> Reply<Json<Value>> {
    let prefix = caller.app.settings.prefix();
    let listings = flat(&caller, within.as_ref()).await?.into_iter();
    let skills = listings.map(|(name, Listing { hit, blob, .. })| {
        json!({
            "name": name,
            "type": "archive",
            "description": hit.description,
            "url": format!("{prefix}/v1/packages/{}/blobs/{blob}", hit.name),
            "digest": blob,
        })
    });
    Ok(Json(json!({
        "$schema": "https://schemas.agentskills.io/discovery/0.2.0/schema.json",
        "skills": Vec::from_iter(skills),
    })))
}

/// A Claude Code plugin marketplace.
#[utoipa::path(get, path = "/marketplace.json", responses((status = 200, body = Object)))]
pub async fn marketplace(caller: Caller, headers: HeaderMap) -> Reply<Json<Value>> {
    marketplace_index(caller, None, headers).await
}

/// The same for one scope or package.
#[utoipa::path(get, path = "/{scope}/marketplace.json", params(("scope" = TokenTarget, Path)), responses((status = 200, body = Object)))]
pub async fn scope_marketplace(
    caller: Caller,
    Path(scope): Path<TokenTarget>,
    headers: HeaderMap,
) -> Reply<Json<Value>> {
    marketplace_index(caller, Some(scope), headers).await
}

async fn marketplace_index(
    caller: Caller,
    within: Option<TokenTarget>,
    headers: HeaderMap,
) -> Reply<Json<Value>> {
    let url = caller.app.settings.url_for(&headers);
    let listings = flat(&caller, within.as_ref()).await?.into_iter();
    let plugins = listings.map(|(name, Listing { hit, blob, .. })| {
        json!({
            "name": name,
            "description": hit.description,
            "version": hit.version,
            "keywords": hit.tags,
            "source": {
                "source": "archive",
                "url": format!("{url}/v1/packages/{}/plugins/{}.zip", hit.name, blob.hex()),
            },
        })
    });
    let scope = within.map(|scope| format!("-{}", flattened(scope.as_str())));
    Ok(Json(json!({
        "name": format!("skillpkg{}", scope.unwrap_or_default()),
        "owner": { "name": url },
        "plugins": Vec::from_iter(plugins),
    })))
}
