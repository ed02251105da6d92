//! Counts requests, and writes the counts in Prometheus's text format. No label names a package.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

const BUCKET_SECONDS: [f64; 9] = [0.001, 0.005, 0.02, 0.05, 0.1, 0.5, 1.0, 5.0, f64::INFINITY];

#[derive(Default)]
pub struct Metrics(Mutex<BTreeMap<&'static str, Route>>);

#[derive(Default)]
struct Route {
    statuses: BTreeMap<u16, u64>,
    /// Each counts the requests that took at most its time.
    buckets: [u64; BUCKET_SECONDS.len()],
    seconds: f64,
}

impl Metrics {
    pub fn record(&self, route: &'static str, status: u16, took: Duration) {
        let mut routes = self.0.lock().expect("no thread panics");
        let (route, seconds) = (routes.entry(route).or_default(), took.as_secs_f64());
        *route.statuses.entry(status).or_default() += 1;
        route.seconds += seconds;
        for (count, bound) in route.buckets.iter_mut().zip(BUCKET_SECONDS) {
            *count += u64::from(seconds <= bound);
        }
    }

    pub fn render(&self, revision: i64) -> String {
        let routes = self.0.lock().expect("no thread panics");
        let heading = |name: &str, kind: &str, help: &str| {
            format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")
        };

        let name = "skillpkg_requests_total";
        let mut text = heading(name, "counter", "Requests answered.");
        for (route, counts) in &*routes {
            for (status, count) in &counts.statuses {
                text += &format!("{name}{{route=\"{route}\",status=\"{status}\"}} {count}\n");
            }
        }
        let name = "skillpkg_request_duration_seconds";
        text += &heading(name, "histogram", "Time until the reply began.");
        for (
            route,
            Route {
                buckets, seconds, ..
            },
        ) in &*routes
        {
            for (count, bound) in buckets.iter().zip(BUCKET_SECONDS) {
                let bound = bound.to_string().replace("inf", "+Inf");
                text += &format!("{name}_bucket{{route=\"{route}\",le=\"{bound}\"}} {count}\n");
            }
            text += &format!("{name}_sum{{route=\"{route}\"}} {seconds}\n");
            text += &format!(
                "{name}_count{{route=\"{route}\"}} {}\n",
                buckets[buckets.len() - 1]
            );
        }
        let name = "skillpkg_revision";
        text + &heading(name, "gauge", "Writes that the registry has committed.")
            + &format!("{name} {revision}\n")
    }
}
