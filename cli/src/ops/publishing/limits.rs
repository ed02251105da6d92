//! The options that limit a licence, and what they mean for a new one and for a renewal.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use skillpkg_formats::protocol::license::License;
use skillpkg_formats::{Range, Reason, Result};
use skillpkg_keys::Recipient;

use crate::base::now;
use crate::publish::Terms;

#[derive(clap::Args)]
pub struct LicenseLimits {
    /// The versions that it covers [default: all]
    #[arg(long, value_name = "RANGE")]
    range: Option<Range>,
    /// Its last day in UTC (2030-12-31), a timestamp, a span such as 30d or 1y, or never
    #[arg(long, value_name = "DATE")]
    expires: Option<String>,
    /// How many machines may use it at once [default: any number]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seats: Option<u32>,
}

impl LicenseLimits {
    pub fn into_terms(self, recipient: Option<Recipient>, order: Option<String>) -> Result<Terms> {
        Ok(Terms {
            recipient,
            range: self.range,
            expires: self.expires.map_or(Ok(None), |text| expiry(&text, now()))?,
            seats: self.seats,
            order,
        })
    }

    pub fn renew(&self, license: &mut License) -> Result<()> {
        if license.revoked {
            let message = format!("{} has been revoked", license.id);
            return Err(Reason::LicenseRevoked.error(message, "Issue a new licence."));
        }
        let is_bare = self.range.is_none() && self.seats.is_none() && license.expires.is_some();
        if let Some(text) = self.expires.as_deref().or(is_bare.then_some("1y")) {
            // A span is added to the time that is left.
            license.expires = expiry(text, license.expires.unwrap_or_default().max(now()))?;
        }
        license.range = self.range.clone().or(license.range.take());
        license.seats = self.seats.or(license.seats);
        Ok(())
    }
}

/// The first second at which a licence no longer holds; a span counts from `start`.
fn expiry(text: &str, start: i64) -> Result<Option<i64>> {
    let text = text.trim();
    let end_of_day = || {
        // The parser would also take a time of day, and drop it.
        let day: Date = text.parse().ok().filter(|_| text.len() == 10)?;
        day.tomorrow().ok()?.to_zoned_datetime(TimeZone::UTC).ok()
    };
    let after_span = || {
        let start = Timestamp::from_second(start).ok()?;
        let start = start.to_zoned_datetime(TimeZone::UTC);
        start.checked_add(text.parse::<Span>().ok()?).ok()
    };
    let counted = || Some(end_of_day().or_else(after_span)?.timestamp());
    match text.parse().ok().or_else(counted) {
        Some(time) => Ok(Some(Timestamp::as_second(time))),
        None if text.eq_ignore_ascii_case("never") => Ok(None),
        None => Err(Reason::Usage.error(
            format!("`{text}` is not a date"),
            "Write YYYY-MM-DD, a timestamp with its zone, a span such as `30d`, `6mo` or `1y`, or `never`.",
        )),
    }
}
