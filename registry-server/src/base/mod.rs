//! Settings, common errors and small tools.

mod cache;
pub mod error;
pub mod metrics;
pub mod outbound;
pub mod settings;

pub use cache::Cache;

pub const DAY_SECONDS: i64 = 86_400;

/// In Unix seconds.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Runs file or CPU work off the threads that serve requests.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .expect("no thread panics")
}

/// Runs `work` as a task of its own, which goes on if the request stops waiting for it.
pub async fn detached<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    tokio::spawn(work).await.expect("no task panics")
}

pub fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system provides random bytes");
    hex::encode(bytes)
}
