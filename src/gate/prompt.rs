//! Asks about a held call at the client's prompt, and tells the agent what else can be done.
//!
//! The gate cannot see who answers. Some clients accept a form without fields by themselves, so
//! the form has one that must be set. Some show only three lines, each cut at the terminal's
//! edge, so those hold the call.

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::peer::Request;
use super::state::Approval;
use super::{Portal, arguments, results};
use crate::json::{self, Raw};
use crate::text;

const METHOD: &str = "elicitation/create";
/// The key of the question in an input-required result.
const QUESTION: &str = "approval";
const FIELD: &str = "approve";
/// The columns that a client leaves for a line in a terminal of 80.
const COLUMNS: usize = 72;

/// What a client answered about one approval.
pub struct Verdict {
    pub approval: String,
    pub confirmed: bool,
}

impl Verdict {
    fn of(approval: String, response: &str) -> Self {
        let response = json::parse(response.as_bytes()).unwrap_or_default();
        let confirmed = response["action"] == "accept" && response["content"][FIELD] == true;
        Self { approval, confirmed }
    }
}

/// `None` if the client gave no answer, which leaves the call held.
pub async fn ask(
    request: &Request,
    approval: &Approval,
    stopping: &CancellationToken,
) -> Option<Verdict> {
    let patience = approval.expires.duration_since(jiff::Timestamp::now()).try_into().ok()?;
    let form = form(approval);
    let asking = request.peer.ask(&request.outbox, (METHOD, &form), patience, &request.cancelled);
    let response = stopping.run_until_cancelled(asking).await??.ok()?;
    Some(Verdict::of(approval.id.clone(), response.get()))
}

/// The question for a stateless client, which answers by repeating its call.
pub fn as_result(approval: &Approval) -> Raw {
    let question = json!({"method": METHOD, "params": form(approval)});
    results::input_required(QUESTION, question, Some(&approval.id))
}

/// The state is only an approval's id: what that binds is stored, and checked when it is used.
pub fn returned_verdict(request: &Request) -> Option<Verdict> {
    Some(Verdict::of(request.params.request_state.clone()?, request.input(QUESTION)?.get()))
}

fn form(approval: &Approval) -> Value {
    let field = json!({"type": "boolean", "title": "Run this call once"});
    let schema = json!({"type": "object", "properties": {FIELD: field}, "required": [FIELD]});
    json!({"mode": "form", "message": message(approval), "requestedSchema": schema})
}

/// The exact arguments, and no word of the server's own.
fn message(approval: &Approval) -> String {
    let (subject, id) = (&approval.subject, &approval.id);
    let (tool, provider) = (text::visible(&subject.tool), &subject.provider);
    let endpoint = text::visible(&approval.endpoint);
    let Some(payload) = &approval.payload else { return format!("Run `{tool}` on {provider}?") };
    match on_two_lines(&payload.compact()) {
        Some(lines) => format!(
            "Run `{tool}` on {provider} with these arguments?\n{lines}\nIt goes to {endpoint}."
        ),
        None => format!(
            "Run `{tool}` on {provider}? Its arguments are too long to show here.\n{}\n\
             See them whole below, or with `catalog approvals show {id}`.\n\n{}\n\nIt goes to {endpoint}.",
            outline(payload.exact()),
            approval.pretty_arguments(),
        ),
    }
}

/// Any character past Latin and Cyrillic may take two columns.
fn fits(line: &str) -> bool {
    line.chars().map(|c| if c < '\u{1100}' || c == '…' { 1 } else { 2 }).sum::<usize>() <= COLUMNS
}

/// `json` on one line or two, broken only between values, if it fits.
fn on_two_lines(json: &str) -> Option<String> {
    if fits(json) {
        return Some(json.to_owned());
    }
    let commas = json::tokens(json.as_bytes()).filter(|token| &json[token.clone()] == ",");
    let halves = commas.map(|comma| json.split_at(comma.end));
    let (first, second) = halves.take_while(|(first, _)| fits(first)).last()?;
    fits(second).then(|| format!("{first}\n{second}"))
}

/// As much of each argument as fits on a line, so that a long one does not hide the others.
fn outline(arguments: &Value) -> String {
    let cut = |limit| json::inert(&arguments::shortened(arguments.clone(), limit).to_string());
    let fitting = [48, 32, 24, 16].into_iter().map(cut).find(|line| fits(line));
    fitting.unwrap_or_else(|| text::shorten(&cut(12), COLUMNS - 1).into_owned())
}

/// What the agent reads of a call that awaits a person.
pub fn held(approval: &Approval, portal: Option<&Portal>) -> String {
    let how = match portal {
        Some(portal) => format!(
            "Give the user the link {} for that. Then repeat this call with the same arguments, before {:.0}.",
            portal.approval(approval),
            approval.expires
        ),
        None => how_to_approve(approval),
    };
    format!("`{}` did not run: it is held until a person approves it. {how}", approval.subject.tool)
}

/// What the agent reads of a call that its client declined.
pub fn declined(approval: &Approval) -> String {
    format!(
        "`{}` did not run: the client declined it. If a person said no, leave it at that. \
         If nobody was asked, the call is still held. {}",
        approval.subject.tool,
        how_to_approve(approval)
    )
}

fn how_to_approve(Approval { id, expires, .. }: &Approval) -> String {
    format!(
        "Ask a person to look at approval {id} with `catalog approvals approve {id}`, and do not run that \
         yourself. Then repeat this call with the same arguments, before {expires:.0}."
    )
}
