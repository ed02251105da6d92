//! Checks the way to each registry and git host.

use std::collections::BTreeSet;

use skillpkg_formats::package::GitSource;
use skillpkg_formats::protocol::wire::WhoAmI;
use skillpkg_formats::{IoContext, Remote};

use super::Doctor;
use crate::base::variable;
use crate::client::Registry;
use crate::project::Project;
use crate::source::Sources;

impl Doctor<'_> {
    pub(super) fn proxy(&mut self) {
        let set = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
        let names = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];
        let proxies = Vec::from_iter(names.iter().filter_map(|name| Some((name, set(name)?))));
        if proxies.is_empty() {
            self.pass("network", "no proxy is set");
        }
        let except = set("NO_PROXY").map_or(String::new(), |hosts| format!(", except for {hosts}"));
        for (name, value) in proxies {
            let scheme = if value.contains("://") { "" } else { "http://" };
            match format!("{scheme}{value}").parse::<Remote>() {
                Ok(url) => self.pass(
                    "network",
                    format!("`{name}` sends requests through {url}{except}"),
                ),
                Err(error) => {
                    let error = error.suggest("Set it to an http or https proxy's URL.");
                    self.fail("network", error.about(format!("`{name}`")));
                }
            }
        }
        if let Some(file) = variable("SSL_CERT_FILE") {
            let read = std::fs::File::open(&file).cannot("read `SSL_CERT_FILE`,", &file);
            self.check(
                "network",
                read.map(|_| format!("certificates are checked against `{file}`")),
            );
        }
    }

    pub(super) fn registries(&mut self, sources: &Sources) {
        for registry in sources.registries.all() {
            if registry.url().is_none() {
                self.pass(
                    "registry",
                    "there is no default, so `publish` keeps releases on this machine",
                );
            } else if self.context.flags.offline {
                self.warn(
                    "registry",
                    format!("{registry} was not asked"),
                    "Leave out `--offline`.",
                );
            } else {
                self.registry(sources, registry);
            }
        }
    }

    fn registry(&mut self, sources: &Sources, registry: &Registry) {
        let answering = registry
            .connect()
            .and_then(|client| client.check_health().map(|()| client));
        let client = match answering {
            Err(error) if error.reason.is_unreachable() => return self.fail("network", error),
            Err(error) => return self.fail("registry", error),
            Ok(client) => client,
        };
        self.pass("registry", format!("{registry} answers"));
        let refusal = match client.who_am_i() {
            Ok(WhoAmI { user }) => return self.pass("token", format!("you are `{user}` there")),
            Err(error) => error,
        };
        if client.may_read() {
            let message = "you are not signed in, and can only read public packages";
            self.warn("token", message, &refusal.suggestion);
        } else if sources.wallet.sign_in(registry, None).is_ok() && client.may_read() {
            self.pass("token", "your licences stand in for one");
        } else {
            self.fail("token", refusal);
        }
    }

    pub(super) fn repositories(&mut self, sources: &Sources, project: &Project) {
        let (context, mut seen) = (self.context, BTreeSet::new());
        let locked = project.lock.iter().flat_map(|lock| lock.skills.values());
        for skill in locked.filter(|_| !context.flags.offline) {
            if let Some(GitSource { url, .. }) = skill.git()
                && seen.insert(url.as_str())
            {
                let listed = sources
                    .trees
                    .repository(url)
                    .and_then(|git| git.refs(&["--heads"]));
                self.check("git", listed.map(|_| format!("{url} answers")));
            }
        }
    }
}
