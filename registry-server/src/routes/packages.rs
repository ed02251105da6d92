//! Reads of packages and owner chains.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use bytes::Bytes;
use skillpkg_formats::protocol::wire::{
    self, BATCH_ITEMS, Owners, ResolveReply, ResolveRequest, Wanted,
};
use skillpkg_formats::{Digest, Namespace, PackageName, Version};

use super::extract::{Body, Path, Query, WithLicenses, split_package};
use super::{Reply, RouteName, blobs};
use crate::auth::Action;
use crate::base::error::{no_such, not_found, over_limit};
use crate::model::packages;
use crate::operations::Caller;

/// Past this, a reply leaves further dependencies for the client's next request.
const MOST_RESOLVED: usize = 5 * BATCH_ITEMS;

/// A scoped name has a slash of its own, so one route serves the package and its files.
pub async fn package_or_file(
    WithLicenses(mut caller): WithLicenses,
    Path(path): Path<String>,
    headers: HeaderMap,
) -> Reply<Response> {
    let (name, rest) = split_package(&path)?;
    match rest.split_once('/') {
        Some(("blobs", digest)) => {
            let reply = async { blobs::blob(caller, name, digest.parse()?).await };
            Ok((Extension(RouteName("blobs")), reply.await).into_response())
        }
        Some(("plugins", file)) => {
            caller.licensee = None;
            blobs::plugin(caller, name, file.trim_end_matches(".zip")).await
        }
        None if rest.is_empty() => package(caller, name, headers).await,
        _ => Err(not_found("this route").into()),
    }
}

/// A package's releases and owner chain, with an ETag.
#[utoipa::path(get, path = "/v1/packages/{name}", params(("name" = PackageName, Path)), responses((status = 200, body = wire::Package), (status = 304)))]
async fn package(mut caller: Caller, name: PackageName, headers: HeaderMap) -> Reply<Response> {
    caller.pull(std::slice::from_ref(&name)).await?;
    let package = caller.package(&name).await?;
    let documents = &caller.view.documents;
    // It is rendered once per revision, for everyone who may read the package.
    let (etag, body) = match documents.get(&name) {
        Some(known) => known,
        None => {
            let owners = caller.view.namespace(&name.namespace()).await?;
            let reply = wire::Package {
                name: name.clone(),
                chain: owners.unwrap_or_default().chain.clone(),
                releases: package.listed(),
            };
            let body = Bytes::from(serde_json::to_vec(&reply).expect("replies are JSON"));
            let etag = Bytes::from(format!("\"{}\"", &Digest::of(&body).hex()[..32]));
            documents.insert(name, (etag.clone(), body.clone()), body.len());
            (etag, body)
        }
    };
    let lines = headers.get_all(IF_NONE_MATCH).iter();
    let mut tags = lines.flat_map(|line| line.to_str().unwrap_or_default().split(','));
    let is_held = tags.any(|tag| tag == "*" || tag.trim().trim_start_matches("W/") == etag);
    let etag = HeaderValue::from_maybe_shared(etag).expect("hexadecimal digits");
    let caching = HeaderValue::from_static("private, no-cache");
    let kind = HeaderValue::from_static("application/json");
    let head = [(ETAG, etag), (CACHE_CONTROL, caching), (CONTENT_TYPE, kind)];
    Ok(match is_held {
        true => (StatusCode::NOT_MODIFIED, head).into_response(),
        false => (head, body).into_response(),
    })
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct MirrorChoice {
    /// `false` keeps a mirror from asking its upstream, for names that are about to be published.
    pull: Option<bool>,
}

/// Many packages and their owner chains, and optionally all that they depend on.
#[utoipa::path(post, path = "/v1/resolve", params(MirrorChoice), request_body = ResolveRequest, responses((status = 200, body = ResolveReply)))]
pub async fn resolve(
    WithLicenses(mut caller): WithLicenses,
    Query(choice): Query<MirrorChoice>,
    Body(request): Body<ResolveRequest>,
) -> Reply<Json<ResolveReply>> {
    if request.packages.len() > BATCH_ITEMS {
        return Err(over_limit("the number of packages", BATCH_ITEMS).into());
    }
    // `None` among a name's versions stands for all of them.
    let mut wanted: BTreeMap<PackageName, BTreeSet<Option<Version>>> = BTreeMap::new();
    for Wanted { name, version } in request.packages {
        wanted.entry(name).or_default().insert(version);
    }
    let mut reply = ResolveReply::default();
    let mut round: Vec<PackageName> = wanted.keys().cloned().collect();
    while !round.is_empty() && reply.packages.len() < MOST_RESOLVED {
        let mut required = BTreeSet::new();
        if choice.pull != Some(false) {
            caller.pull(&round).await?;
        }
        for (name, package) in caller.packages(&round).await? {
            let versions = &wanted[&name];
            let releases = package.releases.iter().filter(|release| {
                versions.contains(&None) || versions.contains(&Some(release.version().clone()))
            });
            required.extend(releases.clone().flat_map(|it| it.requires.clone()));
            let listed = releases.map(|it| it.listed.clone()).collect();
            reply.packages.insert(name, listed);
        }
        required.retain(|name| request.dependencies && !wanted.contains_key(name));
        wanted.extend(required.iter().map(|name| (name.clone(), [None].into())));
        round = Vec::from_iter(required);
    }
    let shown = wanted.keys().filter_map(|name| {
        let namespace = name.namespace();
        (reply.packages.contains_key(name) || caller.may(Action::See(&namespace)))
            .then_some(namespace)
    });
    let shown: Vec<Namespace> = shown.collect();
    for (name, owners) in caller.view.namespaces(&shown).await? {
        if !owners.chain.is_empty() {
            reply.chains.insert(name, owners.chain.clone());
        }
    }
    Ok(Json(reply))
}

/// A namespace's owner chain and its valid releases.
#[utoipa::path(get, path = "/v1/owners/{namespace}", params(("namespace" = Namespace, Path)), responses((status = 200, body = Owners)))]
pub async fn owners(caller: Caller, Path(namespace): Path<Namespace>) -> Reply<Json<Owners>> {
    let names = packages::names_in(&mut *caller.app.read().await?, &namespace).await?;
    let caller = caller.refreshed(&names).await?;
    let packages = caller.packages(&names).await?;
    let owners = caller.view.namespace(&namespace).await?;
    let owners = owners
        .filter(|owners| !owners.chain.is_empty())
        .filter(|_| !packages.is_empty() || caller.may(Action::See(&namespace)))
        .ok_or_else(|| no_such(&namespace))?;
    let releases = packages.into_iter().map(|(name, package)| {
        let valid = package.releases.iter().filter(|release| !release.disowned);
        (name, valid.map(|release| release.listed.clone()).collect())
    });
    Ok(Json(Owners {
        chain: owners.chain.clone(),
        releases: releases.collect(),
    }))
}
