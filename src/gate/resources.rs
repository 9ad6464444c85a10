//! Lets a client read the resources that its allowed calls have linked to, and no others.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use serde_json::json;
use serde_json::value::RawValue;

use super::dispatch::{Dispatch, Sent};
use super::peer::{Dialect, Request};
use super::state::{Decision, Subject};
use super::upstream::Freshness;
use super::{Route, locked};
use crate::json::Object;
use crate::mcp::Action;
use crate::mcp::message::{self, Answer, INTERNAL_ERROR, INVALID_PARAMS};
use crate::{json, secrets, text};

/// The name under which the log counts a read among the tools.
const READ: &str = "(resource)";
/// The code for an unknown resource before 2026-07-28.
const RESOURCE_NOT_FOUND: i64 = -32002;
const MAX_LINKS: usize = 10_000;

/// The latest links that one session was given, as digests, each with the tool that gave it.
#[derive(Default)]
pub struct LinkedResources {
    tools: HashMap<String, String>,
    order: VecDeque<String>,
}

impl LinkedResources {
    pub fn remember(&mut self, tool: &str, result: &Object) {
        const LINK: &str = "resource_link";
        if !result.get("content").is_some_and(|content| content.get().contains(LINK)) {
            return;
        }
        let blocks: Vec<&RawValue> = result.read("content").unwrap_or_default();
        let blocks = blocks.into_iter().filter_map(Object::of);
        let links = blocks.filter(|block| block.read::<String>("type").as_deref() == Some(LINK));
        for uri in links.filter_map(|link| link.read::<String>("uri")) {
            let digest = json::sha256(uri.as_bytes());
            if self.tools.insert(digest.clone(), tool.to_owned()).is_none() {
                self.order.push_back(digest);
            }
            if self.order.len() > MAX_LINKS {
                self.order.pop_front().and_then(|oldest| self.tools.remove(&oldest));
            }
        }
    }

    fn tool(&self, uri: &str) -> Option<String> {
        self.tools.get(&json::sha256(uri.as_bytes())).cloned()
    }
}

impl Route {
    pub(super) async fn read_resource(self: &Arc<Self>, request: &Request) -> Answer {
        let uri = request.params.uri.as_deref().unwrap_or_default();
        let upstream = self.upstream(request);
        let held = upstream.link().map(|link| link.session.redactor().redact(uri).into_owned());
        let logged = secrets::redact_strictly(held.as_deref().unwrap_or(uri));
        let arguments = Some(json::raw(&json!({"uri": text::shorten(&logged, 200)})));
        let subject = Subject { arguments, ..self.subject(&request.peer.user, READ) };
        let refuse = |code, reason: &str| {
            self.gate.note(&subject, Decision::Refused, reason);
            message::error(code, format!("The resource was not read: {reason}."))
        };
        let unknown = match request.profile.dialect {
            Dialect::Handshake => RESOURCE_NOT_FOUND,
            Dialect::Stateless => INVALID_PARAMS,
        };

        let name = locked(&upstream.resources).tool(uri);
        let name =
            name.ok_or_else(|| refuse(unknown, "no allowed call has returned a link to it"))?;
        let in_turn = async {
            let view = self.view(&upstream, Freshness::Recent).await?;
            self.await_turn(&upstream, view, request).await
        };
        let (view, turn) = in_turn.await.map_err(|why| refuse(INTERNAL_ERROR, &why.to_string()))?;
        let tool = view.menu.offered.get(&name);
        let tool =
            tool.ok_or_else(|| refuse(unknown, "the tool that linked to it is now withheld"))?;
        let reason = format!("`{name}` returned a link to it");
        let unrecorded =
            |error| refuse(INTERNAL_ERROR, &format!("it could not be recorded: {error:#}"));
        let (entry, _) =
            self.gate.record(&subject, Decision::Allowed, &reason).map_err(unrecorded)?;

        let action = Action::Read { uri };
        let dispatch = Dispatch { request, upstream: &upstream, view: &view, tool, action };
        match self.dispatch(&dispatch, turn, entry).await {
            Sent::Answered(answer, _) => answer,
            Sent::Failed { why, .. } => {
                Err(message::error(INTERNAL_ERROR, format!("The read failed: {why}.")))
            }
        }
    }
}
