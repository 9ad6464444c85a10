//! Shows a reviewer what they are about to vouch for: all of it at first, later only the changes.

use serde_json::Value;

use crate::change::{self, Outline, Report};
use crate::cli::Console;
use crate::cli::changes::{self, Depth, Owners};
use crate::cli::console::{BOLD, DIM, PLAIN};
use crate::model::{Mode, Review, SafetyText, SignIn};
use crate::review::{Covered, MethodStatus, Objection, Proposal};
use crate::{secrets, text};

/// The most tools for which a refusal is suggested. The plan has them all.
const SUGGESTIONS: usize = 2;

pub fn proposals(out: &Console, proposals: &[Proposal], depth: Depth) {
    let mut report = Report::default();
    for proposal in proposals {
        introduce(out, proposal);
        proposal.report(&mut report);
    }
    let outline = Outline::of(&report);
    if !outline.open.is_empty() {
        if proposals.iter().any(|proposal| proposal.status.review.is_none()) {
            out.line("");
        }
        out.line(&outline.summary);
    }
    changes::show(out, &outline, owners(proposals), depth);
    advice(out, proposals);
    least_privilege(out, proposals);
    statements(out, proposals);
}

/// What the decisions come to, after the plan has been edited.
pub fn decisions(out: &Console, proposals: &[Proposal]) {
    let mut report = Report::default();
    proposals.iter().for_each(|proposal| proposal.report_decisions(&mut report));
    out.heading("The result");
    let entries = change::merged(&report);
    entries.iter().for_each(|entry| changes::entry(out, entry, owners(proposals)));
    for Proposal { status, review, pending, .. } in proposals {
        let flagged = pending.upgrade.tools.iter().filter(|(_, tool)| tool.is_flagged());
        let allowed = flagged.filter(|(name, _)| review.tools[*name].mode == Mode::Allow);
        let allowed = text::listed(allowed.map(|(name, _)| name), usize::MAX);
        if !allowed.is_empty() {
            out.wrapped(4, &[(PLAIN, &format!("! flagged, and allowed by you: {allowed}"))]);
        }
        let counts = [Mode::Allow, Mode::Ask, Mode::Deny].map(|mode| {
            let listed = status.tools.keys().filter(|name| review.tools[**name].mode == mode);
            format!("{} at {mode}", listed.count())
        });
        out.line(format!("  {} would have {}.", status.method, counts.join(", ")));
    }
    least_privilege(out, proposals);
    out.line("");
}

fn owners(proposals: &[Proposal]) -> Owners {
    if proposals.len() > 1 { Owners::Named } else { Owners::Implied }
}

/// The method, with whatever no review has recorded of it before.
fn introduce(out: &Console, Proposal { status, review, .. }: &Proposal) {
    let occasion = match status.review {
        Some(last) => format!("since the review of {}", last.date),
        None if status.objections.contains(&Objection::Unsealed) => {
            "the last review was edited, or made for another slug or method, so only its stricter decisions are offered again".to_owned()
        }
        None => "first review".to_owned(),
    };
    out.spans(&[(BOLD, &status.method.to_string()), (PLAIN, &format!(": {occasion}"))]);
    match status.review {
        None => whole_access(out, review),
        Some(last) if last.baseline.is_none() && review.baseline.is_some() => observed(out, review),
        Some(_) => {}
    }
    let is_first = status.review.is_none_or(|last| last.safety.is_none());
    if let Some(safety) =
        review.safety.as_ref().filter(|text| is_first && **text != SafetyText::default())
    {
        out.heading("Safety text");
        safety_text(out, safety);
    }
}

/// What the reviewer may want to decide otherwise, with the flag that does it.
fn advice(out: &Console, proposals: &[Proposal]) {
    let (mut is_held, mut refusals) = (false, std::collections::BTreeSet::new());
    for proposal in proposals {
        for (name, tool) in &proposal.pending.upgrade.tools {
            let decision = &proposal.review.tools[name];
            let was_allowed =
                proposal.status.recorded().get(name).is_some_and(|d| d.mode == Mode::Allow);
            is_held |= tool.is_flagged()
                && decision.mode == Mode::Ask
                && (was_allowed || decision.default_mode() == Mode::Allow);
            let refusal =
                proposal.suggested_refusal(name).filter(|_| proposal.adopted_from(name).is_none());
            refusals
                .extend(refusal.map(|condition| (name.replace('*', r"\*"), condition.to_toml())));
        }
    }
    if is_held || !refusals.is_empty() {
        out.line("");
    }
    if is_held {
        out.line("A flagged tool asks until you allow it by name, in the plan or with `--tool`.");
    }
    if !refusals.is_empty() {
        let tools = text::count(refusals.len(), "tool");
        out.line(format!(
            "To refuse only the destructive operations of {tools}, see the plan, or pass:"
        ));
    }
    for (name, table) in refusals.into_iter().take(SUGGESTIONS) {
        let flags = ["--tool", &format!("{name}=ask"), "--deny-when", &format!("{name}={table}")];
        out.line(format!("  {}", shell_words::join(flags)));
    }
}

/// The scopes that the tools would need, once the review is recorded.
fn least_privilege(out: &Console, proposals: &[Proposal]) {
    for Proposal { status, review, .. } in proposals {
        let Some(fit) = status.scope_fit_under(review) else { continue };
        method_heading(out, "Scopes", status, proposals);
        let say = |line: String| out.wrapped(4, &[(PLAIN, &format!("  {line}"))]);
        let set = if fit.sufficient.is_empty() { "none".into() } else { fit.sufficient.join(" ") };
        if fit.unknown.is_empty() {
            say(format!("smallest sufficient set: {set}"));
        } else {
            say(format!("known to be needed: {set}"));
            say(format!("needs unknown: {}", text::listed(&fit.unknown, 6)));
        }
        for (scope, tools) in &fit.lacking {
            say(format!("lacking: {scope}, for {}", text::listed(tools, 6)));
        }
        if !fit.unneeded.is_empty() {
            say(format!("unneeded: {}", fit.unneeded.join(" ")));
        }
        for (needed, wider) in &fit.included_in {
            say(format!("{wider} is taken to include {needed}"));
        }
        for (scope, tools) in &fit.freed_by_denying {
            say(format!("{scope} could go by denying {}", text::listed(tools, 6)));
        }
    }
}

pub fn statements(out: &Console, proposals: &[Proposal]) {
    for Proposal { status, review, .. } in proposals {
        method_heading(out, "Statement", status, proposals);
        statement(out, status.review, review);
    }
    out.line("");
}

fn method_heading(out: &Console, title: &str, status: &MethodStatus, among: &[Proposal]) {
    match among {
        [_] => out.heading(title),
        _ => out.heading(&format!("{title} for {}", status.method.key)),
    }
}

fn whole_access(out: &Console, review: &Review) {
    out.heading("Access");
    let tables =
        ["method", "provider"].into_iter().filter_map(|table| review.covers[table].as_object());
    for (key, value) in tables.flatten() {
        let tables = value.as_array().filter(|items| items.iter().any(Value::is_object));
        for item in tables.map_or(std::slice::from_ref(value), Vec::as_slice) {
            out.line(secrets::redact(&format!("  {key}: {item}")));
        }
    }
    if !review.scopes.is_empty() {
        out.line(format!("  scopes: {}", review.scopes.join(" ")));
    }
    // A local server has no sign-in to observe.
    if review.covers["method"].get("command").is_none() {
        observed(out, review);
    }
}

fn observed(out: &Console, review: &Review) {
    let seen = review.baseline.as_ref().map(|baseline| sign_in_line(&baseline.sign_in));
    out.line(format!("  observed: {}", seen.as_deref().unwrap_or("never")));
}

/// What accepting a baseline would add to the review.
pub fn baseline(out: &Console, status: &MethodStatus) {
    out.styled(BOLD, status.method.to_string());
    if let Some(seen) = status.method.observation().filter(|_| status.awaits_baseline()) {
        out.line(format!("  observed: {}", sign_in_line(&seen.sign_in)));
    }
    if status.review.is_some_and(|review| review.safety.is_none()) {
        safety_text(out, &Covered::of(status.method).safety);
    }
}

fn sign_in_line(sign_in: &SignIn) -> String {
    match &sign_in.issuer {
        Some(issuer) => format!(
            "OAuth through {} (authorize at {}, tokens from {}; {})",
            issuer.id,
            issuer.authorization_endpoint,
            issuer.token_endpoint,
            issuer.registration_in_words()
        ),
        None if sign_in.open => "an open server".to_owned(),
        None => "credentials are required, and there is no OAuth".to_owned(),
    }
}

fn safety_text(out: &Console, safety: &SafetyText) {
    for (place, texts) in &safety.text {
        texts.iter().for_each(|text| out.spans(&[(DIM, &format!("  {place}: ")), (PLAIN, text)]));
    }
    if !safety.link_hosts.is_empty() {
        let hosts = text::listed(&safety.link_hosts, usize::MAX);
        out.spans(&[(DIM, "  links lead to: "), (PLAIN, &hosts)]);
    }
}

fn statement(out: &Console, last: Option<&Review>, review: &Review) {
    let lines = |review: &Review| {
        let proofs = review.passed_steps().map(|(step, proof)| format!("{step}: {}", proof.note));
        let failures = review.failed_steps().map(|(step, proof)| format!("{step}: {}", proof.note));
        [
            ("policy", review.policy.to_string()),
            ("capability", review.capability.to_string()),
            ("actions", review.actions.clone()),
            ("reason", review.reason.clone().unwrap_or_default()),
            ("key permissions", review.key_permissions.clone().unwrap_or_default()),
            ("evidence", review.evidence.join(" ")),
            ("evidence limit", review.evidence_limit.clone().unwrap_or_default()),
            ("instructions", if review.instructions_denied { "denied" } else { "" }.to_owned()),
            ("live proof", text::listed(proofs, usize::MAX)),
            ("live proof FAILED", text::listed(failures, usize::MAX)),
        ]
    };
    let before = last.map(lines);
    for line in lines(review).into_iter().filter(|(_, text)| !text.is_empty()) {
        let kept = before.as_ref().is_some_and(|before| before.contains(&line));
        out.styled(if kept { DIM } else { PLAIN }, format!("  {}: {}", line.0, line.1));
    }
}
