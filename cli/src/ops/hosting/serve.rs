//! `serve`.

use std::io;
use std::time::Duration;

use skillpkg_formats::limits::MIB;
use skillpkg_formats::package::Manifest;
use skillpkg_formats::{Reason, Result};
use skillpkg_registry_server::{App, Limits, Oidc, Settings, Storage, Upstream, admin, serve};
use tokio::net::TcpListener;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use url::Url;

use super::storage::StorageOptions;
use crate::base::{Context, Tone, disk, variable};
use crate::client::base_url;
use crate::trust::Policies;

const OPEN_PROVIDERS: [&str; 9] = [
    "accounts.google.com",
    "appleid.apple.com",
    "codeberg.org",
    "gitlab.com",
    "huggingface.co",
    "slack.com",
    "www.linkedin.com",
    "login.microsoftonline.com/consumers",
    // The tenant of personal Microsoft accounts.
    "login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad",
];

#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on, or a port of 127.0.0.1
    #[arg(
        long,
        value_name = "ADDR",
        default_value = "127.0.0.1:8420",
        env = "SKILLPKG_LISTEN"
    )]
    listen: String,
    /// Let anyone read public packages, and make new packages public
    #[arg(long)]
    public: bool,
    /// Where users reach the registry, with any path prefix
    #[arg(long, value_name = "URL", env = "SKILLPKG_PUBLIC_URL")]
    public_url: Option<String>,
    /// Take clients' addresses from the `X-Forwarded-For` that your proxy adds
    #[arg(long)]
    behind_proxy: bool,
    /// Mirror this registry; its token, if it needs one, is in SKILLPKG_UPSTREAM_TOKEN
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// How long to serve a mirrored package before asking the upstream again
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    upstream_refresh: u64,
    /// `debug` also logs reads
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    #[command(flatten)]
    sign_in: SignIn,
    #[command(flatten)]
    limits: LimitOptions,
    #[command(flatten)]
    storage: StorageOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Single sign-on")]
struct SignIn {
    /// The OpenID Connect provider; the client's secret is in SKILLPKG_OIDC_CLIENT_SECRET
    #[arg(long, value_name = "URL", requires = "oidc_client_id")]
    oidc_issuer: Option<String>,
    /// The client whose redirect URI is the public URL with `/login/callback`
    #[arg(long, value_name = "ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    /// Admit only verified email addresses at this domain, or with '*' anyone else as a guest; may be repeated
    #[arg(long, value_name = "DOMAIN", requires = "oidc_issuer")]
    oidc_domain: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits (0 is none)")]
struct LimitOptions {
    /// The most that one publish request may send
    #[arg(long, value_name = "MIB", default_value_t = 2048)]
    upload_limit: u32,
    /// Failed sign-ins a minute from one address
    #[arg(long, value_name = "N", default_value_t = 30)]
    sign_in_limit: u32,
    /// Writes a minute by one token
    #[arg(long, value_name = "N", default_value_t = 3000)]
    write_limit: u32,
    /// Reads a minute by one token or address
    #[arg(long, value_name = "N", default_value_t = 0)]
    read_limit: u32,
}

impl Serve {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut settings = self.settings()?;
        if let Some(upstream) = &settings.upstream {
            Policies::new(context, &Manifest::default())?.check_source(&upstream.url)?;
        }
        if let Some(upstream) = &mut settings.upstream
            && upstream.token.is_some()
        {
            let url = upstream.url.parse().expect("it was parsed before");
            upstream.avoids_proxy = context.net.plain_http().check(&url)?;
        }
        disk::raise_file_limit();
        super::allocator::limit_heaps();
        // Libraries' own events can hold queries and signed URLs.
        let own = Targets::new().with_target("skillpkg_registry_server", self.log_level);
        let log = tracing_subscriber::fmt()
            .json()
            .flatten_event(true)
            .with_target(false)
            .with_writer(io::stderr);
        log.with_max_level(self.log_level).finish().with(own).init();

        let (storage, _temporary) = self.storage.resolve()?;
        let runtime = tokio::runtime::Runtime::new().expect("the system can start a thread");
        let outcome = runtime.block_on(run(context, &storage, settings, &self.listen));
        runtime.shutdown_timeout(Duration::from_secs(1));
        outcome
    }

    fn settings(&self) -> Result<Settings> {
        let url = |text: &Option<String>| text.as_deref().map(base_url).transpose();
        let sign_in = &self.sign_in;
        if let Some(provider) = sign_in.oidc_issuer.as_deref().and_then(open_provider)
            && sign_in.oidc_domain.is_empty()
        {
            return Err(Reason::Usage.error(
                format!(
                    "anyone can make an account at {provider}, and would then read this registry's packages"
                ),
                "Pass `--oidc-domain example.com` to admit only your own people, or `--oidc-domain '*'` to admit anyone as a guest.",
            ));
        }
        let oidc = || {
            Some(Oidc {
                issuer: sign_in.oidc_issuer.clone()?,
                client_id: sign_in.oidc_client_id.clone()?,
                client_secret: variable("SKILLPKG_OIDC_CLIENT_SECRET"),
                domains: sign_in.oidc_domain.clone(),
            })
        };
        Ok(Settings {
            embedded: false,
            public: self.public,
            public_url: url(&self.public_url)?.and_then(|url| url.parse().ok()),
            behind_proxy: self.behind_proxy,
            limits: Limits {
                upload_bytes: u64::from(self.limits.upload_limit) * MIB,
                failed_sign_ins: self.limits.sign_in_limit,
                writes: self.limits.write_limit,
                reads: self.limits.read_limit,
            },
            oidc: oidc(),
            upstream: url(&self.upstream)?.map(|url| Upstream {
                url,
                token: variable("SKILLPKG_UPSTREAM_TOKEN"),
                refresh: Duration::from_secs(self.upstream_refresh),
                avoids_proxy: false,
            }),
        })
    }
}

/// The issuer's name, if it is one of the providers that let anyone sign up.
fn open_provider(issuer: &str) -> Option<&'static str> {
    let issuer = Url::parse(issuer).ok()?;
    let place = format!("{}{}/", issuer.host_str()?, issuer.path());
    OPEN_PROVIDERS
        .into_iter()
        .find(|open| place.starts_with(&format!("{open}/")))
}

async fn run(context: &Context, storage: &Storage, settings: Settings, listen: &str) -> Result<()> {
    let cannot_listen = |cause: io::Error| {
        let suggestion = "Pass a free address, as in `--listen 127.0.0.1:8421`.";
        Reason::Listen.error(format!("cannot listen on {listen}: {cause}"), suggestion)
    };
    let address = listen
        .parse()
        .map_or(listen.to_owned(), |port: u16| format!("127.0.0.1:{port}"));
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    let public_url = settings.public_url.as_ref();
    let url = public_url.map_or(format!("http://{address}"), ToString::to_string);
    let app = App::open(storage, settings).await?;
    let stop = stop_signal();

    let users = admin::users(&app).await?;
    if !users.iter().any(|user| user.admin && !user.disabled) {
        let options = match storage.database {
            Some(_) => "--database URL --storage URL".to_owned(),
            None => format!("--data {}", storage.data.display()),
        };
        context.ui.note(format!(
            "this registry has no administrator yet. To become one, run\n  \
             skillpkg admin token YOUR_NAME --admin {options}\n\
             and give the token to `skillpkg login {url}`."
        ));
    }
    let listening = format!("Listening on http://{address}");
    context.ui.message(&[(Tone::Plain, &listening)]);
    serve(app, listener, stop).await;
    Ok(())
}

/// Ctrl-C, or the signal that service managers stop a process with.
fn stop_signal() -> impl Future<Output = ()> {
    cfg_select! {
        unix => {{
            use tokio::signal::unix::{SignalKind, signal};
            let watch = |kind| signal(kind).expect("a process may handle these signals");
            let (mut interrupt, mut terminate) = (watch(SignalKind::interrupt()), watch(SignalKind::terminate()));
            async move {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
            }
        }}
        _ => { async { drop(tokio::signal::ctrl_c().await) } }
    }
}
