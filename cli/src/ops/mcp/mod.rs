//! Serves skills over MCP: cards as tools, and `SKILL.md` skills as prompts and resources.

mod documents;
mod served;
mod server;
mod skills;
mod tools;

use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::service::ServerInitializeError;
use rmcp::{ErrorData, ServiceExt};
use skillpkg_formats::{Error, Reason, Result};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

use self::server::Server;
use self::skills::ServedSkills;
use crate::base::{Context, words};
use crate::executor::job::{Options, Runner};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Serves on standard input and output, until the client closes them.
pub fn serve_skills(context: &Context, options: &Options) -> Result<()> {
    let runner = Arc::new(Runner::new(context, options)?);
    let skills = Arc::new(ServedSkills::new(context)?);
    context.ui.status(format!(
        "Serving {} and {} on standard input and output",
        words::count(skills.known().tools.list().len(), "tool"),
        words::count(skills.known().documents.prompts().len(), "prompt"),
    ));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(session_failed)?;
    runtime.spawn(look_for_changes(skills.clone()));
    let ended = runtime.block_on(serve(Server {
        skills,
        runner,
        input_closed: CancellationToken::new(),
    }));
    // Cancels the runs that are left, and gives them time to clear up.
    runtime.shutdown_timeout(Duration::from_secs(3));
    ended
}

async fn serve(server: Server) -> Result<()> {
    let ((input, output), closed) = (rmcp::transport::stdio(), server.input_closed.clone());
    let input = InspectReader::new(input, move |bytes| {
        if bytes.is_empty() {
            closed.cancel();
        }
    });
    match server.serve((input, output)).await {
        Ok(session) => session.waiting().await.map(drop).map_err(session_failed),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(cause) => Err(session_failed(cause)),
    }
}

/// Spends about a hundredth of the time on it, however many skills there are.
async fn look_for_changes(skills: Arc<ServedSkills>) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        tokio::time::sleep(pause).await;
        let (skills, start) = (skills.clone(), Instant::now());
        // The next request reports any failure.
        let _ = tokio::task::spawn_blocking(move || skills.current()).await;
        pause = (start.elapsed() * 100).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }
}

fn session_failed(cause: impl std::fmt::Display) -> Error {
    Reason::McpFailed.error(
        format!("the MCP session failed: {cause}"),
        "Have an MCP client start this command.",
    )
}

/// One of our errors as the answer to a request.
fn failed(error: Error) -> ErrorData {
    ErrorData::internal_error(error.message.clone(), Some(serde_json::json!(error)))
}
