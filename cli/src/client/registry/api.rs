//! The routes of the registry's API, each with its types.

use std::path::PathBuf;

use axum::http::Method;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use skillpkg_formats::protocol::license::{
    KeyReply, KeyRequest, Ledger, LedgerRequest, REQUEST_TYPE, SignInReply, SignInRequest,
    SignedRequest, TimedRequest,
};
use skillpkg_formats::protocol::wire::{
    BlobRef, Owners, OwnersUpdate, PublishReply, PublishRequest, ResolveReply, ResolveRequest,
    Results, Wanted, WhoAmI,
};
use skillpkg_formats::protocol::{
    ChangeReply, ChangeRequest, CreatedToken, Events, LoginReply, LoginRequest, Members, SignIn,
    TokenRequest, Tokens, license, wire,
};
use skillpkg_formats::{Namespace, Result};
use skillpkg_keys::{SigningKey, dsse};

use super::frames::{self, Download};
use super::transport::LOGIN;
use crate::base::net::Body;
use crate::base::{Progress, now};
use crate::client::{Archives, Client, Purpose, ReleaseStore};

impl ReleaseStore for Client {
    fn list(&self, wanted: &[Wanted], purpose: Purpose) -> Result<ResolveReply> {
        let mut all = ResolveReply::default();
        let route = match purpose {
            Purpose::Publishing => "/v1/resolve?pull=false",
            _ => "/v1/resolve",
        };
        for batch in wanted.chunks(wire::BATCH_ITEMS) {
            let request = ResolveRequest {
                packages: batch.to_vec(),
                dependencies: purpose == Purpose::Solving,
            };
            let reply: ResolveReply = self.post(route, &request)?;
            all.packages.extend(reply.packages);
            all.chains.extend(reply.chains);
        }
        Ok(all)
    }

    fn fetch(&self, blobs: Vec<BlobRef>) -> Result<Box<dyn Archives>> {
        Ok(Box::new(Download::start(self.clone(), blobs)?))
    }

    fn publish(
        &self,
        request: &PublishRequest,
        archives: Vec<(PathBuf, u64)>,
        progress: &Progress,
    ) -> Result<()> {
        let body = frames::upload(request, archives, progress.clone());
        let reply = self.signed_in()?.send(Method::POST, "/v1/publish", body)?;
        self.json::<PublishReply>(reply).map(drop)
    }
}

impl Client {
    pub fn check_health(&self) -> Result<()> {
        self.send(Method::GET, "/healthz", Body::Empty).map(drop)
    }

    pub fn may_read(&self) -> bool {
        let nothing = ResolveRequest::default();
        self.post::<ResolveReply>("/v1/resolve", &nothing).is_ok()
    }

    pub fn search(&self, query: &str, page: u32, limit: u8) -> Result<Results> {
        let words: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
        self.get(&format!("/v1/search?q={words}&page={page}&limit={limit}"))
    }

    pub fn owners(&self, namespace: &Namespace) -> Result<Owners> {
        self.get(&format!("/v1/owners/{namespace}"))
    }

    pub fn set_owners(&self, namespace: &Namespace, update: &OwnersUpdate) -> Result<()> {
        let (route, body) = (format!("/v1/owners/{namespace}"), Body::json(update));
        self.signed_in()?.send(Method::PUT, &route, body).map(drop)
    }

    pub fn change(&self, request: &ChangeRequest) -> Result<ChangeReply> {
        self.signed_in()?.post("/v1/changes", request)
    }

    pub fn members(&self, scope: &Namespace) -> Result<Members> {
        self.get(&format!("/v1/members/{scope}"))
    }

    pub fn events(&self, scope: Option<&Namespace>, before: Option<i64>) -> Result<Events> {
        let scope = String::from_iter(scope.map(|scope| format!("&namespace={scope}")));
        let before = before.unwrap_or(i64::MAX);
        self.get(&format!("/v1/events?before={before}{scope}"))
    }

    pub fn who_am_i(&self) -> Result<WhoAmI> {
        self.get("/v1/whoami")
    }

    pub fn has_single_sign_on(&self) -> Result<bool> {
        Ok(self.get::<SignIn>(LOGIN)?.oidc)
    }

    /// The token, once the user has approved the login in a browser.
    pub fn collect_login(&self, request: &LoginRequest) -> Result<Option<String>> {
        Ok(self.post::<LoginReply>(LOGIN, request)?.token)
    }

    pub fn log_out(&self) -> Result<()> {
        self.revoke_token("current?logout=true")
    }

    pub fn create_token(&self, request: &TokenRequest) -> Result<CreatedToken> {
        self.post("/v1/tokens", request)
    }

    pub fn tokens(&self, of_everyone: bool) -> Result<Tokens> {
        self.get(&format!("/v1/tokens?all={of_everyone}"))
    }

    pub fn revoke_token(&self, id: &str) -> Result<()> {
        self.send(Method::DELETE, &format!("/v1/tokens/{id}"), Body::Empty)
            .map(drop)
    }

    pub fn sign_in_with_licenses(&self, request: &SignInRequest) -> Result<SignInReply> {
        self.post("/v1/licensing/sign-in", request)
    }

    pub fn release_key(&self, request: &KeyRequest) -> Result<KeyReply> {
        self.post("/v1/licensing/key", request)
    }

    pub fn ledger(&self, request: &LedgerRequest, key: &SigningKey) -> Result<Ledger> {
        self.post_signed("/v1/licensing/ledger", request, key)
    }

    pub fn commit_licenses(&self, commit: &license::Commit, key: &SigningKey) -> Result<()> {
        self.post_signed("/v1/licensing/commit", commit, key)
            .map(|IgnoredAny| ())
    }

    fn post_signed<T: DeserializeOwned>(
        &self,
        route: &str,
        request: impl Serialize,
        key: &SigningKey,
    ) -> Result<T> {
        let time = now();
        let order = dsse::sign(REQUEST_TYPE, &TimedRequest { time, request }, key);
        self.signed_in()?.post(route, &SignedRequest { order })
    }
}
