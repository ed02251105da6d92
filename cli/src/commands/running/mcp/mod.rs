//! Serves skills over MCP: cards as tools, and `SKILL.md` skills as prompts and resources.

mod documents;
mod served;
mod tools;

use std::sync::Arc;

use clap::Args;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse,
    Implementation, ListPromptsResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use skillpkg_formats::{Error, Result};

use self::documents::Documents;
use self::served::Served;
use self::tools::Tools;
use crate::context::Context;
use crate::executor::catalog;
use crate::executor::job::{Options, Runner};
use crate::ui::words;

#[derive(Args)]
pub struct Mcp {
    #[command(flatten)]
    options: Options,
}

struct Server {
    tools: Tools,
    documents: Arc<Documents>,
}

impl Mcp {
    pub fn run(self, context: &Context) -> Result<()> {
        // Standard output is the protocol's, so there is no JSON report.
        context.ui.raw(b"");
        let mut tools = Tools::new(Runner::new(context, &self.options)?);
        let mut documents = Documents::default();
        for entry in catalog::entries(context)? {
            let served = entry.load(context).and_then(|skills| {
                let serve = |skill| Served::new(context, &entry, skill);
                skills.iter().for_each(|skill| tools.add(serve(skill)));
                documents.add(&entry.name, &skills[0], serve(&skills[0]))
            });
            if let Err(error) = served {
                (context.ui).warn(error.about(format!("`{}` is not served", entry.name)));
            }
        }
        context.ui.status(format!(
            "Serving {} and {} on standard input and output",
            words::count(tools.list().len(), "tool"),
            words::count(documents.prompts().len(), "prompt"),
        ));
        let failed = |cause: &dyn std::fmt::Display| {
            let message = format!("the MCP session failed: {cause}");
            Error::new(
                "mcp_failed",
                message,
                "Have an MCP client start this command.",
            )
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime.map_err(|cause| failed(&cause))?;
        let documents = Arc::new(documents);
        let ended = runtime.block_on(async {
            match (Server { tools, documents })
                .serve(rmcp::transport::stdio())
                .await
            {
                Ok(session) => session.waiting().await.map(drop).map_err(|c| failed(&c)),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(cause) => Err(failed(&cause)),
            }
        });
        // Cancels the runs that are left, and gives them time to clear up.
        runtime.shutdown_timeout(std::time::Duration::from_secs(3));
        ended
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ErrorData> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|cause| ErrorData::internal_error(cause.to_string(), None))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_prompts()
            .enable_resources();
        ServerConfig::new(capabilities.enable_tools().build())
            .with_server_info(Implementation::new("skillpkg", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.list()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = self
            .tools
            .call(&request.name, request.arguments.unwrap_or_default());
        let result = context.ct.run_until_cancelled(call).await;
        let cancelled = || Err(ErrorData::internal_error("the call was cancelled", None));
        result.unwrap_or_else(cancelled).map(Into::into)
    }

    async fn list_prompts(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(self.documents.prompts()))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let documents = self.documents.clone();
        blocking(move || documents.prompt(&request.name))
            .await?
            .map(Into::into)
    }

    async fn list_resources(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(
            self.documents.resources(),
        ))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let documents = self.documents.clone();
        blocking(move || documents.resource(&request.uri))
            .await?
            .map(Into::into)
    }
}
