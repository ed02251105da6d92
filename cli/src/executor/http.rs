//! Makes the request of an `http` card, checking the host at every redirect.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use futures_util::future::{Either, select};
use reqwest::header::HeaderValue;
use reqwest::redirect::Policy;
use skillpkg_formats::package::card::HttpRequest;
use skillpkg_formats::protocol::execution::{Limits, Outcome, Request};
use skillpkg_formats::{HostRule, Result};
use url::Url;

use super::watch;
use crate::base::interrupt::Cancel;
use crate::base::net;

const MOST_REDIRECTS: usize = 10;

pub fn execute(request: &Request, call: &HttpRequest, cancel: &Cancel) -> Result<Outcome> {
    let denied = Arc::new(OnceLock::new());
    let admits = {
        let (hosts, sandbox, denied) = (request.hosts.clone(), request.sandbox, denied.clone());
        move |url: &Url| {
            HostRule::of_url(url).is_some_and(|host| {
                let admitted = !sandbox || hosts.iter().any(|rule| rule.covers(&host));
                if !admitted {
                    denied.get_or_init(|| host);
                }
                admitted
            })
        }
    };
    let mut outcome = Outcome::default();
    if admits(&call.url) {
        let redirects = Policy::custom(move |attempt| match admits(attempt.url()) {
            true => Policy::limited(MOST_REDIRECTS).redirect(attempt),
            false => attempt.stop(),
        });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .expect("the system can start a runtime");
        let exchange = Box::pin(exchange(call, redirects, &request.limits));
        let stopped = Box::pin(until_stopped(&request.limits, cancel));
        let (Either::Left((result, _)) | Either::Right((result, _))) =
            runtime.block_on(select(exchange, stopped));
        // A name look-up cannot be cancelled, and is not waited for.
        runtime.shutdown_background();
        outcome = result?;
    }
    outcome.denied_hosts.extend(denied.get().cloned());
    Ok(outcome)
}

async fn until_stopped(limits: &Limits, cancel: &Cancel) -> Result<Outcome> {
    let started = Instant::now();
    loop {
        tokio::time::sleep(watch::TICK).await;
        watch::check_clock(started, limits, cancel)?;
    }
}

async fn exchange(call: &HttpRequest, redirects: Policy, limits: &Limits) -> Result<Outcome> {
    let failure = |cause| net::failure(&call.url, cause);
    let client = reqwest::Client::builder()
        .user_agent(concat!("skillpkg/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(net::tls::config(None).expect("it has no certificate"))
        .referer(false)
        .redirect(redirects);
    let method = call.method.parse().expect("a card's method is checked");
    let mut builder = (client.build().map_err(failure)?).request(method, call.url.clone());
    for (name, value) in &call.headers {
        let value = HeaderValue::from_bytes(value.as_bytes());
        builder = builder.header(name, value.expect("a card's headers are checked"));
    }
    if let Some(body) = &call.body {
        builder = builder.body(body.clone());
    }
    let mut response = builder.send().await.map_err(failure)?;
    let mut outcome = Outcome::default();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        watch::append(&mut outcome.stdout, &chunk, limits)?;
    }
    let status = response.status();
    outcome.exit_code = Some(match status.is_success() {
        true => 0,
        false => status.as_u16().into(),
    });
    Ok(outcome)
}
