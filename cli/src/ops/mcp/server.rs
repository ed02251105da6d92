//! Answers each of the protocol's requests from the served skills, and tells the client when its lists change.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse,
    Implementation, ListPromptsResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities,
    ServerConfig, ServerNotification, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio_util::sync::CancellationToken;

use super::failed;
use super::skills::{Lists, ServedSkills};
use crate::base::interrupt::Cancel;
use crate::executor::job::Runner;

/// Large, since some clients read only the first page; yet well below what they take in one message.
const PAGE: usize = 5_000;

pub struct Server {
    pub skills: Arc<ServedSkills>,
    pub runner: Arc<Runner>,
    /// Ends the subscriptions, which the server would wait for before it exits.
    pub input_closed: CancellationToken,
}

/// Ends the run when the call is dropped.
struct CancelOnDrop(Arc<Cancel>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.request();
    }
}

impl Server {
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ServedSkills) -> Result<T, ErrorData> + Send + 'static,
    ) -> Result<T, ErrorData> {
        let skills = self.skills.clone();
        let done = tokio::task::spawn_blocking(move || work(&skills)).await;
        done.map_err(|cause| ErrorData::internal_error(cause.to_string(), None))?
    }

    /// One page of a list, and the cursor of the next, which is its offset.
    async fn page<T: Send + 'static>(
        &self,
        request: Option<PaginatedRequestParams>,
        list: fn(&Lists) -> Vec<T>,
    ) -> Result<(Vec<T>, Option<String>), ErrorData> {
        let cursor = request.and_then(|request| request.cursor);
        let start: usize = (cursor.filter(|cursor| !cursor.is_empty()))
            .map_or(Ok(0), |cursor| cursor.parse())
            .map_err(|_| ErrorData::invalid_params("that is not a cursor of this list", None))?;
        let all = self.blocking(move |skills| Ok(list(&*skills.current().map_err(failed)?)));
        let mut rest = all.await?.into_iter().skip(start);
        let items = rest.by_ref().take(PAGE).collect();
        Ok((items, rest.next().map(|_| (start + PAGE).to_string())))
    }
}

/// Has `send` announce each list that changes.
async fn announce<F: Future>(skills: &ServedSkills, send: impl Fn(ServerNotification) -> F) {
    use ServerNotification::{
        PromptListChangedNotification as Prompts, ResourceListChangedNotification as Resources,
        ToolListChangedNotification as Tools,
    };
    let (mut listings, mut old) = (skills.listing.subscribe(), skills.known());
    while listings.changed().await.is_ok() {
        let new = skills.known();
        let (before, after) = (&old.documents, &new.documents);
        let changed = [
            (old.tools.list() != new.tools.list()).then(|| Tools(Default::default())),
            (before.prompts() != after.prompts()).then(|| Prompts(Default::default())),
            (before.resources() != after.resources()).then(|| Resources(Default::default())),
        ];
        for notification in changed.into_iter().flatten() {
            send(notification).await;
        }
        old = new;
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_tools()
            .enable_tool_list_changed();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("skillpkg", env!("CARGO_PKG_VERSION")))
    }

    /// A client that shook hands hears of every change.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (skills, peer) = (self.skills.clone(), context.peer);
        tokio::spawn(async move { announce(&skills, |news| peer.send_notification(news)).await });
    }

    fn accepted_subscription_filter(
        &self,
        asked: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(asked.clone())
    }

    /// A client with no handshake hears of what it asks for. The sink refuses the rest.
    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        tokio::select! {
            () = announce(&self.skills, |news| context.sink().send(news)) => {}
            () = context.cancelled() => {}
            () = self.input_closed.cancelled() => {}
        }
        Ok(())
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (items, next_cursor) = self.page(request, |all| all.tools.list()).await?;
        Ok(ListToolsResult {
            next_cursor,
            ..ListToolsResult::with_all_items(items)
        })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let guard = CancelOnDrop(Arc::default());
        let (runner, cancel) = (self.runner.clone(), guard.0.clone());
        let call = self.blocking(move |skills| {
            let (name, arguments) = (&request.name, request.arguments.unwrap_or_default());
            let listing = skills.current_for(|all| all.tools.find(name));
            (listing.map_err(failed)?.tools).call(&runner, name, arguments, &cancel)
        });
        let result = context.ct.run_until_cancelled(call).await;
        let cancelled = || Err(ErrorData::internal_error("the call was cancelled", None));
        result.unwrap_or_else(cancelled).map(Into::into)
    }

    async fn list_prompts(
        &self,
        request: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let (items, next_cursor) = self.page(request, |all| all.documents.prompts()).await?;
        Ok(ListPromptsResult {
            next_cursor,
            ..ListPromptsResult::with_all_items(items)
        })
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let get = move |skills: &ServedSkills| {
            let listing = skills.current_for(|all| all.documents.find(&request.name));
            listing.map_err(failed)?.documents.prompt(&request.name)
        };
        self.blocking(get).await.map(Into::into)
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let (items, next_cursor) = self.page(request, |all| all.documents.resources()).await?;
        Ok(ListResourcesResult {
            next_cursor,
            ..ListResourcesResult::with_all_items(items)
        })
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let read = move |skills: &ServedSkills| {
            let listing = skills.current_for(|all| all.documents.holder_of(&request.uri));
            listing.map_err(failed)?.documents.resource(&request.uri)
        };
        self.blocking(read).await.map(Into::into)
    }
}
