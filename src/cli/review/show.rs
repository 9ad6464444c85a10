//! Shows a reviewer what they are about to vouch for: all of it at first, later only the changes.

use std::collections::HashSet;

use serde_json::Value;

use super::show_tools;
use crate::cli::Console;
use crate::cli::console::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW};
use crate::json::{self, Change};
use crate::model::{Review, SafetyText, SignIn};
use crate::review::{Objection, Proposal};
use crate::tools::concerns::concerns;
use crate::{secrets, text, tools};

pub fn proposal(out: &Console, proposal: &Proposal, full: bool) {
    let (status, review) = (&proposal.status, &proposal.review);
    let occasion = match status.review {
        Some(last) => format!("since the review of {}", last.date),
        None if status.objections.contains(&Objection::Unsealed) => {
            "the last review was edited, or made for another slug or method, so only its stricter decisions are offered again".to_owned()
        }
        None => "first review".to_owned(),
    };
    out.spans(&[(BOLD, &status.method.to_string()), (PLAIN, &format!(": {occasion}"))]);
    match status.review {
        Some(last) => changed_access(out, proposal, last),
        None => whole_access(out, review),
    }
    safety(out, proposal);
    instructions(out, proposal);
    show_tools::all(out, proposal, full);
    statement(out, status.review, review);
    out.line("");
}

pub fn heading(out: &Console, text: &str) {
    out.line("");
    out.styled(BOLD, text);
}

fn whole_access(out: &Console, review: &Review) {
    heading(out, "Access");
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
    observed(out, review);
}

fn observed(out: &Console, review: &Review) {
    let seen = review.baseline.as_ref().map(|baseline| sign_in_line(&baseline.sign_in));
    out.line(format!("  observed: {}", seen.as_deref().unwrap_or("never")));
}

pub fn sign_in_line(sign_in: &SignIn) -> String {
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

fn changed_access(out: &Console, proposal: &Proposal, last: &Review) {
    let (status, review) = (&proposal.status, &proposal.review);
    // The issuer's own scope list is on record only as far as it is requested.
    let facts = |sign_in: &SignIn| {
        let mut sign_in = sign_in.clone().sorted();
        sign_in.issuer.iter_mut().for_each(|issuer| issuer.scopes.clear());
        json::compact(&sign_in)
    };
    let now = status.method.observation().map(|seen| &seen.sign_in);
    let drift =
        status.reference().zip(now).map(|(before, now)| json::changes(&facts(before), &facts(now)));
    let drift = drift.unwrap_or_default();
    let newly_seen = last.baseline.is_some() != now.is_some();
    if status.holds() && drift.is_empty() && !newly_seen {
        return;
    }

    heading(out, "Access");
    for objection in &status.objections {
        match objection {
            Objection::Changed(changes) => {
                changes.iter().for_each(|c| change(out, "  ", &c.path[1..].join("."), c))
            }
            Objection::Scopes { gained, lost } => {
                gained.iter().for_each(|scope| out.styled(GREEN, format!("  + scope {scope}")));
                lost.iter().for_each(|scope| out.styled(RED, format!("  - scope {scope}")));
            }
            _ => {}
        }
    }
    drift.iter().for_each(|c| change(out, "  ", &format!("observed {}", c.place()), c));
    if newly_seen {
        observed(out, review);
    }
    let is_dropped = |(step, proof)| review.live_proof.get(step) != Some(proof);
    if !status.holds()
        && (last.live_proof.iter().any(is_dropped) || last.imported_proof != review.imported_proof)
    {
        out.styled(YELLOW, "  The live proof was of the old access, and is dropped.");
    }
}

/// One change: a word-level diff for prose, and both values for anything else.
pub fn change(out: &Console, indent: &str, place: &str, change: &Change) {
    let label = format!("{indent}{place}: ");
    let (Some(Value::String(before)), Some(Value::String(after))) = (&change.before, &change.after)
    else {
        return out.spans(&[(DIM, &label), (PLAIN, &change.summary())]);
    };
    let pieces: Vec<_> = (tools::diff::words(before, after).into_iter())
        .map(|piece| match piece {
            tools::diff::Words::Same(text) => (PLAIN, text),
            tools::diff::Words::Removed(text) => (RED, format!("[-{text}-]")),
            tools::diff::Words::Added(text) => (GREEN, format!("{{+{text}+}}")),
        })
        .collect();
    let spans = pieces.iter().map(|(style, text)| (*style, text.as_str()));
    out.spans(&[(DIM, label.as_str())].into_iter().chain(spans).collect::<Vec<_>>());
}

/// A server's text, behind a bar, so that none of its lines passes for ours.
pub fn quote(out: &Console, indent: &str, text: &str) {
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        out.spans(&[(DIM, &format!("{indent}| ")), (PLAIN, line.trim())]);
    }
}

/// All of the safety text where it is accepted for the first time, and later its changes.
fn safety(out: &Console, proposal: &Proposal) {
    let (status, review) = (&proposal.status, &proposal.review);
    let is_first = status.review.is_none_or(|last| last.safety.is_none());
    let whole = review.safety.as_ref().filter(|text| is_first && **text != SafetyText::default());
    if whole.is_some() || !status.safety_changes.is_empty() {
        heading(out, "Safety text");
    }
    whole.into_iter().for_each(|text| safety_text(out, text));
    status.safety_changes.iter().for_each(|c| change(out, "  ", &c.place(), c));
}

pub fn safety_text(out: &Console, safety: &SafetyText) {
    for (place, texts) in &safety.text {
        texts.iter().for_each(|text| out.spans(&[(DIM, &format!("  {place}: ")), (PLAIN, text)]));
    }
    if !safety.link_hosts.is_empty() {
        let hosts = text::listed(&safety.link_hosts, usize::MAX);
        out.spans(&[(DIM, "  links lead to: "), (PLAIN, &hosts)]);
    }
}

fn instructions(out: &Console, proposal: &Proposal) {
    let status = &proposal.status;
    if !status.instructions_changed() {
        return;
    }
    heading(out, "Server instructions");
    let after = status.instructions().unwrap_or_default();
    let before = proposal
        .reviewed
        .instructions
        .as_deref()
        .filter(|text| status.reviewed_instructions_are(Some(text)));
    match before {
        Some(before) => {
            let edit =
                Change { path: Vec::new(), before: Some(before.into()), after: Some(after.into()) };
            change(out, "  ", "changed", &edit);
        }
        None if after.is_empty() => out.line("  removed"),
        None => quote(out, "  ", after),
    }
    concerns(&after.into(), &HashSet::new())
        .iter()
        .for_each(|concern| show_tools::concern(out, concern));
}

fn statement(out: &Console, last: Option<&Review>, review: &Review) {
    let lines = |review: &Review| {
        let proofs =
            review.live_proof.iter().map(|(step, proof)| format!("{step}: {}", proof.note));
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
        ]
    };
    heading(out, "Statement");
    let before = last.map(lines);
    for line in lines(review).into_iter().filter(|(_, text)| !text.is_empty()) {
        let kept = before.as_ref().is_some_and(|before| before.contains(&line));
        out.styled(if kept { DIM } else { PLAIN }, format!("  {}: {}", line.0, line.1));
    }
}
