//! Everything that changes the registry. Each operation checks its caller, and logs what it did.

pub mod accounts;
pub mod change;
pub mod licensing;
pub mod owners;
pub mod publish;
pub mod upload;

/// Runs file or CPU work off the threads that serve requests.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .expect("no thread panics")
}
