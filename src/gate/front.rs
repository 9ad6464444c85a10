//! The MCP server that clients see: tools, and the resources that their results link to.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;

use super::Route;
use super::peer::{self, Dialect, Outbox, Peer, Request};
use super::upstream::Unavailable;
use crate::json::{self, Raw};
use crate::mcp::HANDSHAKE_VERSIONS;
use crate::mcp::message::{self, Answer, INTERNAL_ERROR, METHOD_NOT_FOUND, Message};

const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";
const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

impl Route {
    /// Deals with a notification or a response, and gives a request back with its id.
    pub(super) fn receive(&self, peer: &Peer, message: Message) -> Option<(Raw, Message)> {
        match (message.method.as_deref(), &message.id, &message.params) {
            (None, ..) => peer.take_response(message),
            (_, Some(id), _) => return Some((id.clone(), message)),
            (Some("notifications/initialized"), ..) => peer.initialized.cancel(),
            (Some("notifications/cancelled"), _, Some(params)) => peer.cancel(params),
            (Some("notifications/roots/list_changed"), ..) => self.announce_roots(peer),
            _ => {}
        }
        None
    }

    /// `None` if the client cancelled the request, which then gets no answer.
    pub(super) async fn answer(self: &Arc<Self>, request: &mut Request) -> Option<Answer> {
        let answer = match &*request.method {
            "tools/call" => self.call_tool(request).await,
            // Boxed, so that a call does not carry the weight of every other method.
            _ => Box::pin(self.answer_other(request)).await,
        };
        (!request.cancelled.is_cancelled()).then_some(answer)
    }

    async fn answer_other(self: &Arc<Self>, request: &Request) -> Answer {
        let dialect = request.profile.dialect;
        let mut result = match (&*request.method, dialect) {
            ("initialize", Dialect::Handshake) | ("server/discover", Dialect::Stateless) => {
                self.greeting(request).await
            }
            ("ping", Dialect::Handshake) => json!({}),
            ("tools/list", _) => json!({"tools": self.tools(request).await?}),
            ("resources/read", _) => return self.read_resource(request).await,
            // No review covers what the server's own lists say.
            ("resources/list", _) => json!({"resources": []}),
            ("resources/templates/list", _) => json!({"resourceTemplates": []}),
            ("subscriptions/listen", Dialect::Stateless) => return Ok(self.listen(request).await),
            _ => return Err(message::error(METHOD_NOT_FOUND, "Method not found")),
        };
        if dialect == Dialect::Stateless {
            result["resultType"] = "complete".into();
            (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        }
        Ok(json::raw(&result))
    }

    /// A server that cannot be asked just now does not keep a client from connecting.
    async fn greeting(self: &Arc<Self>, request: &Request) -> Value {
        let menu = self.menu_for_greeting(&self.upstream(request)).await.ok();
        let mut greeting = json!({"capabilities": {"tools": {"listChanged": true}}});
        if menu.as_ref().is_none_or(|menu| menu.has_resources) {
            greeting["capabilities"]["resources"] = json!({});
        }
        if let Some(instructions) = menu.and_then(|menu| menu.instructions.clone()) {
            greeting["instructions"] = instructions.into();
        }
        let name = format!("catalog-gate-{}", self.name.provider);
        let server = json!({"name": name, "version": env!("CARGO_PKG_VERSION")});
        if request.profile.dialect == Dialect::Handshake {
            let wanted = request.params.protocol_version.as_deref();
            let version = wanted.filter(|version| HANDSHAKE_VERSIONS.contains(version));
            greeting["protocolVersion"] = version.unwrap_or(HANDSHAKE_VERSIONS[0]).into();
            greeting["serverInfo"] = server;
        } else {
            greeting["supportedVersions"] = peer::supported_versions().into();
            greeting["_meta"] = json!({SERVER_KEY: server});
        }
        greeting
    }

    async fn tools(self: &Arc<Self>, request: &Request) -> Result<Vec<Value>, Raw> {
        match self.menu_for_listing(&self.upstream(request)).await {
            Ok(menu) => {
                Ok(menu.offered.values().map(|tool| tool.listed(request.profile.dialect)).collect())
            }
            Err(Unavailable::Closed(_)) => Ok(Vec::new()),
            Err(other) => Err(message::error(INTERNAL_ERROR, other.to_string())),
        }
    }

    /// Serves a stateless client's subscription until it, or the gate, ends.
    async fn listen(&self, request: &Request) -> Raw {
        let meta = json!({SUBSCRIPTION_KEY: request.id});
        let wanted = request.params.notifications.as_ref();
        let wants_tools = wanted.is_some_and(|wanted| wanted["toolsListChanged"] == true);
        let accepted = if wants_tools { json!({"toolsListChanged": true}) } else { json!({}) };
        let params = Some(json::raw(&json!({"notifications": accepted, "_meta": meta})));
        let acknowledgment =
            message::notification("notifications/subscriptions/acknowledged", params);

        let announcing =
            self.announce_changes(&request.peer, &request.outbox, json!({"_meta": meta}));
        let _ = request.outbox.send(acknowledgment).await;
        tokio::select! {
            () = announcing, if wants_tools => {}
            () = request.cancelled.cancelled() => {}
            () = request.peer.ended.cancelled() => {}
            () = self.gate.stopping.cancelled() => {}
        }
        json::raw(&json!({"resultType": "complete", "_meta": meta}))
    }

    /// Tells `outbox` of each change to the tools of `peer`'s user, from now until either ends.
    pub(super) fn announce_changes(
        &self,
        peer: &Peer,
        outbox: &Outbox,
        params: Value,
    ) -> impl Future<Output = ()> + use<> {
        let notice =
            message::notification("notifications/tools/list_changed", Some(json::raw(&params)));
        let (mut changes, user, outbox) =
            (self.changes.subscribe(), peer.user.clone(), outbox.clone());
        let (ended, stopping) = (peer.ended.clone(), self.gate.stopping.clone());
        async move {
            loop {
                let change = tokio::select! {
                    change = changes.recv() => change,
                    () = outbox.closed() => return,
                    () = ended.cancelled() => return,
                    () = stopping.cancelled() => return,
                };
                match change {
                    Err(RecvError::Closed) => return,
                    Ok(other) if other != user => {}
                    Ok(_) | Err(RecvError::Lagged(_)) => _ = outbox.send(notice.clone()).await,
                }
            }
        }
    }
}
