//! The tool table as an MCP server. Nothing else in Duddy knows the protocol.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::{Arguments, Caller, Nature, Output, Tool};

/// Carries a client's own policy settings, as a JSON object, to tighten the server's.
pub const POLICY_HEADER: &str = "duddy-policy";

const INSTRUCTIONS: &str = "\
Duddy edits the ComfyUI canvas that the person has open, by plans that they can review, stop and undo.
1. Look first: duddy_canvas_state, or get_selection for \"this node\". Take names from duddy_search_nodes, \
duddy_node_info and duddy_list_models; do not guess them.
2. Put the whole request in ONE duddy_plan_workflow call. Leave out `pos`: nodes are laid out.
3. In auto mode (see duddy_ping) a plan that only edits the canvas or runs it for free applies at once, so first tell it in the chat and wait for a yes. \
A plan that is `proposed` waits: ask the person to click Approve in ComfyUI, and follow it with duddy_plan_status. \
You cannot approve.
4. `invalid_steps` lists every problem: fix all and propose again. On `stale`, read the canvas again. \
On `rejected`, read reject_reason and ask; never send the same plan again.
5. To fix a node pack: duddy_get_logs, then node_pack search, read, patch, reload; `next` says if it needs a `restart`.";

/// Where a door's calls go.
pub trait Backend: Send + Sync + 'static {
    fn list(&self) -> impl Future<Output = Vec<rmcp::model::Tool>> + Send;
    fn call(&self, name: &str, arguments: Arguments)
    -> impl Future<Output = CallToolResult> + Send;
}

pub struct Door<B>(pub B);

impl<B: Backend> ServerHandler for Door<B> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("duddy", crate::VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.list().await))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(self.0.call(&request.name, request.arguments.unwrap_or_default()).await.into())
    }
}

impl Backend for Caller {
    async fn list(&self) -> Vec<rmcp::model::Tool> {
        super::listed(&self.policy).into_iter().map(Into::into).collect()
    }

    async fn call(&self, name: &str, arguments: Arguments) -> CallToolResult {
        self.engine.note_agent();
        Caller::call(self, name, arguments).await.unwrap_or_else(Output::from).into()
    }
}

impl From<&Tool> for rmcp::model::Tool {
    fn from(tool: &Tool) -> Self {
        let schema = tool.schema();
        let hints = ToolAnnotations::new()
            .read_only(tool.nature == Nature::Reads)
            .destructive(matches!(tool.nature, Nature::Changes | Nature::Reaches))
            .idempotent(matches!(tool.nature, Nature::Reads | Nature::Steers))
            .open_world(tool.nature == Nature::Reaches);
        Self::new(tool.name, schema.description, schema.input).with_annotations(hints)
    }
}

impl From<Output> for CallToolResult {
    fn from(output: Output) -> Self {
        let images = output.images.into_iter().map(|jpeg| ContentBlock::image(jpeg, "image/jpeg"));
        let content =
            [ContentBlock::text(output.json.to_string())].into_iter().chain(images).collect();
        if output.is_error { Self::error(content) } else { Self::success(content) }
    }
}
