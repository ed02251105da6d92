//! Sign-in through an OpenID Connect provider: the authorization code flow, with PKCE.
//!
//! The provider is discovered anew for each sign-in, so its keys may rotate at any time.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use openidconnect::core::CoreClientAuthMethod::{ClientSecretBasic, ClientSecretPost};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreIdToken, CoreIdTokenClaims, CoreProviderMetadata,
    CoreUserInfoClaims,
};
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
};
use reqwest::redirect::Policy;
use serde::Deserialize;
use serde_json::Value;
use skillpkg_formats::protocol::UserName;
use skillpkg_formats::{Digest, Error, Reason, Result};
use tokio::sync::OnceCell;
use url::Url;

use crate::Oidc;
use crate::base::outbound;

/// How far our clock may be ahead of the provider's.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub struct Identity {
    /// The issuer and its subject, which never change.
    pub subject: String,
    /// What to call them if they are new.
    pub name: UserName,
    pub is_verified_email: bool,
    /// Only `--oidc-domain '*'` lets them in.
    pub is_guest: bool,
}

/// What Google and Microsoft say beyond the standard claims.
#[derive(Default, Deserialize)]
struct Extras {
    /// The Google Workspace domain that manages the account. A personal account has none.
    hd: Option<String>,
    /// Entra ID's word that the address's domain is verified, in place of `email_verified`.
    xms_edov: Option<Value>,
}

impl Extras {
    fn of(verified: &CoreIdToken) -> Self {
        let token = verified.to_string();
        let payload = token.split('.').nth(1).unwrap_or_default();
        let json = URL_SAFE_NO_PAD.decode(payload).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    fn is_domain_verified(&self) -> Option<bool> {
        let word = self.xms_edov.as_ref()?.to_string().to_lowercase();
        Some(matches!(word.trim_matches('"'), "true" | "1"))
    }

    /// Google verifies any address once, and vouches only for those that it still hosts.
    fn vouches_for(&self, issuer: &str, email: &str) -> bool {
        let is_google =
            Url::parse(issuer).is_ok_and(|url| url.host_str() == Some("accounts.google.com"));
        !is_google || self.hd.is_some() || email.to_lowercase().ends_with("@gmail.com")
    }
}

/// One sign-in. Its state, nonce and verifier all derive from a secret that only the browser keeps,
/// so any replica can finish it.
pub struct Attempt<'a> {
    pub settings: &'a Oidc,
    pub callback: String,
    pub secret: &'a str,
}

fn failure(cause: impl std::error::Error) -> Error {
    Reason::Upstream.error(
        format!("the sign-in provider failed: {}", outbound::causes(&cause)),
        "Try again. If it persists, the registry's operator should check its `--oidc-` options.",
    )
}

fn flawed(why: &str) -> Error {
    failure(std::io::Error::other(why))
}

async fn send(request: HttpRequest) -> Result<HttpResponse, reqwest::Error> {
    // Kept, since making one reads all the system's certificates.
    static CLIENT: OnceCell<reqwest::Client> = OnceCell::const_new();
    let build = async || outbound::client().redirect(Policy::none()).build();
    let client = CLIENT.get_or_try_init(build).await?;
    let reply = client.execute(request.try_into()?).await?;
    let mut response = HttpResponse::default();
    (*response.status_mut(), *response.headers_mut()) = (reply.status(), reply.headers().clone());
    *response.body_mut() = reply.bytes().await?.into();
    Ok(response)
}

impl Attempt<'_> {
    fn derived(&self, purpose: &str) -> String {
        Digest::of(format!("{purpose} {}", self.secret)).hex()
    }

    async fn client(&self) -> Result<Client> {
        let issuer = IssuerUrl::new(self.settings.issuer.clone()).map_err(failure)?;
        let provider = CoreProviderMetadata::discover_async(issuer, &send).await;
        let provider = provider.map_err(failure)?;
        let id = ClientId::new(self.settings.client_id.clone());
        let secret = self.settings.client_secret.clone().map(ClientSecret::new);
        let callback = RedirectUrl::new(self.callback.clone()).map_err(failure)?;
        let ways = provider.token_endpoint_auth_methods_supported();
        let takes = |way| ways.is_some_and(|ways| ways.contains(&way));
        let auth_type = match takes(ClientSecretPost) && !takes(ClientSecretBasic) {
            true => AuthType::RequestBody,
            false => AuthType::BasicAuth,
        };
        let client = CoreClient::from_provider_metadata(provider, id, secret);
        Ok(client.set_redirect_uri(callback).set_auth_type(auth_type))
    }

    /// Where to send the browser.
    pub async fn start(&self) -> Result<Url> {
        let state = CsrfToken::new(self.derived("state"));
        let nonce = Nonce::new(self.derived("nonce"));
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let verifier = PkceCodeVerifier::new(self.derived("verifier"));
        let client = self.client().await?;
        let request = client
            .authorize_url(flow, || state, || nonce)
            .add_scopes(["email", "profile"].map(|scope| Scope::new(scope.to_owned())))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier));
        Ok(request.url().0)
    }

    pub async fn finish(&self, state: &str, code: String) -> Result<Identity> {
        if Digest::of(state) != Digest::of(self.derived("state")) {
            let message = "this sign-in was not started in this browser";
            return Err(Reason::Forbidden.error(message, "Sign in again."));
        }
        let client = self.client().await?;
        let exchange = client.exchange_code(AuthorizationCode::new(code));
        let verifier = PkceCodeVerifier::new(self.derived("verifier"));
        let exchange = exchange.map_err(failure)?.set_pkce_verifier(verifier);
        let tokens = exchange.request_async(&send).await.map_err(failure)?;
        let Some(id_token) = tokens.id_token() else {
            return Err(flawed("it sent no ID token"));
        };
        let (claims, extras) = (self.verify(&client, id_token)?, Extras::of(id_token));

        let mut email =
            (claims.email()).zip(claims.email_verified().or(extras.is_domain_verified()));
        let mut chosen = claims.preferred_username();
        let info: CoreUserInfoClaims;
        let (access, subject) = (tokens.access_token().clone(), claims.subject().clone());
        // A provider may keep anything but the subject for its UserInfo endpoint.
        if email.is_none()
            && let Ok(request) = client.user_info(access, Some(subject))
        {
            info = request.request_async(&send).await.map_err(failure)?;
            email = info.email().zip(info.email_verified());
            chosen = chosen.or(info.preferred_username());
        }
        let subject = format!("{} {}", claims.issuer().as_str(), claims.subject().as_str());
        let email = email.and_then(|(email, is_verified)| is_verified.then_some(email.as_str()));
        let email = email.filter(|email| extras.vouches_for(claims.issuer(), email));
        self.identity(subject, email, extras.hd, chosen.map(|name| name.as_str()))
    }

    /// A token may have other audiences too, if it says that it was issued to us.
    fn verify<'a>(&self, client: &Client, token: &'a CoreIdToken) -> Result<&'a CoreIdTokenClaims> {
        let verifier = client
            .id_token_verifier()
            .set_other_audience_verifier_fn(|_| true)
            .set_time_fn(|| (SystemTime::now() - CLOCK_SKEW).into());
        let nonce = Nonce::new(self.derived("nonce"));
        let claims = token.claims(&verifier, &nonce).map_err(failure)?;
        let is_ours = match claims.authorized_party() {
            Some(party) => party == client.client_id(),
            None => claims.audiences().len() == 1,
        };
        match is_ours {
            true => Ok(claims),
            false => Err(flawed("its ID token's `azp` does not name this registry")),
        }
    }

    fn identity(
        &self,
        subject: String,
        email: Option<&str>,
        workspace: Option<String>,
        chosen: Option<&str>,
    ) -> Result<Identity> {
        let (settings, domains) = (self.settings, &self.settings.domains);
        let is_listed = email.is_some_and(|email| settings.lists_address(email))
            && workspace.is_none_or(|domain| settings.lists(&domain));
        let is_guest = !domains.is_empty() && !is_listed;
        if is_guest && !settings.admits_everyone() {
            let domains = domains.join(" or ");
            let message = format!("this registry needs a verified email address at {domains}");
            return Err(Reason::Forbidden.error(message, "Sign in with another account."));
        }
        let email: Option<UserName> = email.and_then(|email| email.parse().ok());
        let is_verified_email = email.is_some();
        // A name of one's own choosing must not pass for an address, which an administrator would trust.
        let name = match email.or_else(|| chosen?.replace('@', "-").parse().ok()) {
            Some(name) => name,
            None => format!("user-{}", &Digest::of(&subject).hex()[..12]).parse()?,
        };
        Ok(Identity {
            subject,
            name,
            is_verified_email,
            is_guest,
        })
    }
}
