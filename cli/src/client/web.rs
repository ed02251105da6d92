//! Downloads from any site.

use std::io::Read;

use skillpkg_formats::{Reason, Result, limits};
use tempfile::NamedTempFile;
use url::Url;

use crate::base::net::{Reply, Request};
use crate::base::{Context, net};
use crate::trust::Policies;
pub struct Web<'a> {
    pub context: &'a Context,
    pub policies: &'a Policies,
}

impl Web<'_> {
    /// Policy judges `source` in the place of `url`, which belongs to it, and then each redirect.
    fn get(&self, url: &Url, source: &Url) -> Result<Reply> {
        let permit = |next: &Url| {
            self.policies
                .check_url(if next == url { source } else { next })
        };
        self.context.net.send(&Request::get(url.clone(), &permit))
    }

    pub fn download(&self, url: &Url) -> Result<NamedTempFile> {
        let shown = format!("{}{}", net::origin(url), url.path());
        let _spinner = self.context.ui.spinner(&format!("Downloading {shown}"));
        let reply = self.get(url, url)?;
        // A page that was not asked for is a sign-in form, or a site's way to say "not found".
        let wants_html = [".html", ".htm"].iter().any(|end| shown.ends_with(end));
        let is_wrong_page = reply.is_html() && !wants_html;
        if !reply.status.is_success() || is_wrong_page {
            let answer = if reply.status.is_success() {
                "an HTML page".to_owned()
            } else {
                format!("HTTP {}", reply.status)
            };
            return Err(Reason::DownloadFailed.error(
                format!("{shown} answered with {answer}"),
                "Check the URL, and that it needs no sign-in.",
            ));
        }
        let mut body = reply.body.take(limits::ARCHIVE_BYTES + 1);
        let file = self.context.cache.download(&mut body)?;
        if body.limit() == 0 {
            Err(limits::too_large())
        } else {
            Ok(file)
        }
    }

    /// `None` where a site has no such file, which some say with a 403 or a page.
    pub fn get_if_present(&self, url: &Url, source: &Url) -> Result<Option<Reply>> {
        let reply = self.get(url, source)?;
        // Taking a failure for absence would install a signed archive as an unsigned one.
        if matches!(reply.status.as_u16(), 408 | 429 | 500..) {
            let message = format!("{} answered with HTTP {}", net::origin(url), reply.status);
            return Err(Reason::DownloadFailed.error(message, "Try again later."));
        }
        Ok((reply.status.is_success() && !reply.is_html()).then_some(reply))
    }
}
