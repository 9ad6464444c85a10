//! The MCP server that clients see: tools and nothing else, with a prompt where one can be shown.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, DiscoverResult,
    ElicitRequest, ElicitRequestParams, ElicitationAction, ElicitationSchema, Extensions,
    Implementation, InitializeRequestParams, InitializeResult, InputRequest, InputRequiredResult,
    ListToolsResult, PaginatedRequestParams, ProtocolVersion, ServerCapabilities,
    SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio::task::JoinSet;

use super::arguments::Ambiguity;
use super::call::{Answer, Call, Reply};
use super::state::Approval;
use super::upstream::{Freshness, Unavailable};
use super::{Gate, locked};
use crate::mcp::OnProgress;
use crate::{json, text};

/// The key of the one question in an input-required result.
const QUESTION: &str = "approval";

type Context = RequestContext<RoleServer>;

/// What the transport knows about a message. Nothing in the message can change it.
#[derive(Clone)]
pub struct Caller {
    pub user: Arc<str>,
    pub ambiguity: Option<Ambiguity>,
}

impl Caller {
    fn of(extensions: &Extensions) -> Result<&Self, ErrorData> {
        let over_http = || extensions.get::<axum::http::request::Parts>()?.extensions.get();
        (extensions.get().or_else(over_http))
            .ok_or_else(|| ErrorData::internal_error("the caller is unknown", None))
    }
}

/// One client's session.
pub struct Front {
    gate: Arc<Gate>,
    /// Tells the client of changes, and ends with the session.
    announcer: Mutex<JoinSet<()>>,
}

impl Front {
    pub fn new(gate: Arc<Gate>) -> Self {
        Self { gate, announcer: Mutex::default() }
    }

    /// The server's instructions if they are the reviewed ones; none while it cannot be asked.
    async fn instructions(&self, context: &Context) -> Result<Option<String>, ErrorData> {
        let view = self.gate.view(&Caller::of(&context.extensions)?.user, Freshness::Recent).await;
        Ok(view.ok().and_then(|view| view.menu.instructions.clone()))
    }

    fn can_prompt(&self, context: &Context) -> bool {
        let elicitation = context.client_capabilities().and_then(|client| client.elicitation);
        self.gate.settings.prompts && elicitation.is_some_and(|modes| modes.supports_form())
    }

    /// `None` if the client gave no answer, which leaves the call held.
    async fn ask(&self, approval: &Approval, context: &Context) -> Option<Answer> {
        let patience = Some(self.gate.settings.approval_lifetime);
        let asking = context.peer.create_elicitation_with_timeout(prompt(approval), patience);
        let action = context.ct.run_until_cancelled(asking).await?.ok()?.action;
        Some(Answer { approval: approval.id.clone(), yes: action == ElicitationAction::Accept })
    }
}

impl ServerHandler for Front {
    fn get_info(&self) -> InitializeResult {
        let tools = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        let name = format!("catalog-gate-{}", self.gate.policy.target.slug);
        InitializeResult::new(tools.build())
            .with_server_info(Implementation::new(name, env!("CARGO_PKG_VERSION")))
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        let mut greeting = self.negotiate_initialize(&request)?;
        context.peer.set_peer_info(request);
        greeting.instructions = self.instructions(&context).await?;
        Ok(greeting)
    }

    async fn discover(&self, context: Context) -> Result<DiscoverResult, ErrorData> {
        let mut greeting = self.get_info();
        greeting.instructions = self.instructions(&context).await?;
        Ok(DiscoverResult::from_server_info(self.supported_protocol_versions().into(), greeting))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let user = &Caller::of(&context.extensions)?.user;
        let tools = match self.gate.view(user, Freshness::Now).await {
            Ok(view) => view.menu.offered.values().map(|tool| tool.listed.clone()).collect(),
            Err(Unavailable::Closed(_)) => Vec::new(),
            Err(Unavailable::Upstream(why)) => return Err(ErrorData::internal_error(why, None)),
        };
        Ok(ListToolsResult::with_all_items(tools))
    }

    /// The transport checks `Mcp-Param-*` headers against this.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        Tool::deserialize(self.gate.policy.current().ok()?.recorded_tool(name)?).ok()
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let can_prompt = self.can_prompt(&context);
        let is_stateless = (context.protocol_version())
            .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str());
        let answer = returned_answer(&request).filter(|_| can_prompt && is_stateless);
        let Caller { user, ambiguity } = Caller::of(&context.extensions)?.clone();
        let call = Call {
            user,
            tool: request.name.into_owned(),
            arguments: request.arguments.unwrap_or_default().into(),
            ambiguity,
            cancelled: context.ct.clone(),
            on_progress: progress_relay(&context),
        };

        let mut reply = self.gate.call(&call, answer).await;
        if let Reply::Held(approval) = &reply
            && can_prompt
        {
            if is_stateless {
                let question = InputRequest::Elicitation(ElicitRequest::new(prompt(approval)));
                let questions = [(QUESTION.to_owned(), question)].into();
                return Ok(
                    InputRequiredResult::new(Some(questions), Some(approval.id.clone())).into()
                );
            }
            if let Some(answer) = self.ask(approval, &context).await {
                reply = self.gate.call(&call, Some(answer)).await;
            }
        }
        let result = match reply {
            Reply::Result(result) => relayed(result),
            Reply::Held(approval) => Err(held(&approval)),
            Reply::Failed(why) => Err(why),
        };
        Ok(result.unwrap_or_else(|why| CallToolResult::error(vec![ContentBlock::text(why)])).into())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let Ok(Caller { user, .. }) = Caller::of(&context.extensions).cloned() else { return };
        let (mut changes, mut announcer) = (self.gate.changes.subscribe(), JoinSet::new());
        announcer.spawn(async move {
            while next_change(&mut changes, &user).await {
                let _ = context.peer.notify_tool_list_changed().await;
            }
        });
        *locked(&self.announcer) = announcer;
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        serde_json::from_value(json!({"toolsListChanged": true})).ok()
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let request = context.request_context();
        let (user, mut changes) =
            (&Caller::of(&request.extensions)?.user, self.gate.changes.subscribe());
        let announcing = async {
            while next_change(&mut changes, user).await {
                let _ = context.sink().notify_tool_list_changed().await;
            }
        };
        request.ct.run_until_cancelled(announcing).await;
        Ok(())
    }
}

/// Waits until `user`'s tools may have changed; false if they never will again.
async fn next_change(changes: &mut Receiver<Arc<str>>, user: &str) -> bool {
    loop {
        match changes.recv().await {
            Ok(other) if *other != *user => {}
            change => return change != Err(RecvError::Closed),
        }
    }
}

/// The exact payload, and no word of the server's own. The form has no fields: accepting is yes.
fn prompt(approval: &Approval) -> ElicitRequestParams {
    let (subject, endpoint) = (&approval.subject, text::visible(&approval.endpoint));
    let (tool, payload) = (text::visible(&subject.tool), json::pretty(approval.arguments()));
    let message = format!(
        "Run `{tool}` on {} ({endpoint}) once, with exactly these arguments?\n\n{}",
        subject.provider,
        json::inert(payload.trim_end())
    );
    let requested_schema = ElicitationSchema::new(Default::default());
    ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema }
}

/// The state is only an approval's id: what that binds is stored, and checked when it is used.
fn returned_answer(request: &CallToolRequestParams) -> Option<Answer> {
    let response = request.input_responses.as_ref()?.get(QUESTION)?;
    Some(Answer { approval: request.request_state.clone()?, yes: response["action"] == "accept" })
}

fn held(approval: &Approval) -> String {
    let (tool, id, expires) = (&approval.subject.tool, &approval.id, approval.expires);
    format!(
        "`{tool}` did not run: it is held until a person approves it. Ask them to look at approval {id} \
         with `catalog approvals`. Then repeat this call with the same arguments, before {expires:.0}."
    )
}

fn relayed(result: Value) -> Result<CallToolResult, String> {
    if let Some(kind) = result["resultType"].as_str().filter(|kind| *kind != "complete") {
        let kind = text::shorten(kind, 40);
        return Err(format!("The server answered `{kind}`, which the gate does not pass on."));
    }
    let mut result: CallToolResult = serde_json::from_value(result).map_err(|error| {
        format!("The call ran, but the server's answer is not a tool result: {error}.")
    })?;
    if let Some(meta) = &mut result.meta {
        meta.remove("io.modelcontextprotocol/serverInfo");
    }
    Ok(result)
}

/// Passes the server's progress reports on under the client's token, if it gave one.
fn progress_relay(context: &Context) -> Option<Box<OnProgress>> {
    let (token, peer) = (context.meta.get_progress_token()?, context.peer.clone());
    Some(Box::new(move |report| {
        let mut report: Value = serde_json::from_str(report.get()).unwrap_or_default();
        report["progressToken"] = json!(token);
        let peer = peer.clone();
        let relaying = async move {
            if let Ok(report) = serde_json::from_value(report) {
                let _ = peer.notify_progress(report).await;
            }
        };
        relaying.boxed()
    }))
}
