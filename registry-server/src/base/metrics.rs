//! Counts requests for Prometheus. No label names a package.

use std::time::Duration;

use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

const BUCKET_SECONDS: [f64; 8] = [0.001, 0.005, 0.02, 0.05, 0.1, 0.5, 1.0, 5.0];

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answered {
    route: &'static str,
    status: u16,
}

pub struct Metrics {
    requests: Family<Answered, Counter>,
    durations: Family<[(&'static str, &'static str); 1], Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(BUCKET_SECONDS)),
        }
    }
}

impl Metrics {
    pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

    pub fn record(&self, route: &'static str, status: u16, took: Duration) {
        let (answered, seconds) = (Answered { route, status }, took.as_secs_f64());
        self.requests.get_or_create(&answered).inc();
        let labels = [("route", route)];
        self.durations.get_or_create(&labels).observe(seconds);
    }

    pub fn render(&self, revision: i64) -> String {
        let writes = <Gauge>::default();
        writes.set(revision);
        let mut all = Registry::with_prefix("skillpkg");
        all.register("requests", "Requests answered", self.requests.clone());
        let help = "Time until the reply began";
        all.register("request_duration_seconds", help, self.durations.clone());
        all.register("revision", "Writes that the registry has committed", writes);
        let mut text = String::new();
        encode(&mut text, &all).expect("a string takes any text");
        text
    }
}
