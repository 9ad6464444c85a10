//! Shows the tools that await a reviewer, grouped by weight, with each shared change only once.

use std::collections::BTreeMap;

use clap::builder::styling::Style;
use serde_json::Value;

use super::show::{change, heading, quote};
use crate::cli::Console;
use crate::cli::console::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW};
use crate::json::{self, Change};
use crate::model::{Risk, ToolReview};
use crate::review::{PendingTool, Proposal, Weight};
use crate::text;
use crate::tools::concerns::Concern;

/// A change that this many tools have is shown once for all of them.
const SHARED_BY: usize = 3;

/// More tools than this get a summary first.
const SUMMARY_FROM: usize = 8;

/// What a new tool's summary covers, or what a call cannot depend on. Any other key is printed.
const SUMMARISED: [&str; 7] =
    ["name", "title", "description", "inputSchema", "outputSchema", "annotations", "icons"];

pub fn risk_style(risk: Risk) -> Style {
    match risk {
        Risk::Read => GREEN,
        Risk::Write => YELLOW,
        Risk::Destructive => RED,
    }
}

pub fn all(out: &Console, proposal: &Proposal, full: bool) {
    let (mut pending, decisions) = (proposal.pending_tools(), &proposal.review.tools);
    if pending.len() > SUMMARY_FROM {
        summary(out, &pending, decisions);
    }
    let shared = take_shared_changes(&mut pending);
    pending.retain(|tool| {
        let plain = matches!(tool.weight, Weight::Schema | Weight::Wording)
            && tool.previous.map(verdict) == Some(verdict(&decisions[tool.name]));
        !(plain && tool.changes.is_empty() && tool.concerns.is_empty() && tool.defect.is_none())
    });
    for group in pending.chunk_by(|a, b| a.weight == b.weight) {
        heading(out, &format!("{} ({})", caption(group[0].weight), group.len()));
        for tool in group {
            one(out, tool, &decisions[tool.name]);
            if full && tool.is_whole {
                quote(out, "      ", &json::pretty(tool.definition));
            }
        }
    }
    if !shared.is_empty() {
        heading(out, "The same change in several tools");
    }
    for (edit, names) in &shared {
        out.styled(BOLD, format!("  {}", text::listed(names, usize::MAX)));
        definition_change(out, edit);
    }
    decisions_alone(out, proposal);
}

fn caption(weight: Weight) -> &'static str {
    match weight {
        Weight::New => "New tools",
        Weight::RaisedRisk => "Raised risk",
        Weight::Schema => "Changed schema",
        Weight::Wording => "Changed wording",
    }
}

/// A long review at a glance: what would run, and what deserves a closer look.
fn summary(out: &Console, pending: &[PendingTool], decisions: &BTreeMap<String, ToolReview>) {
    heading(out, "At a glance");
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for tool in pending {
        groups.entry((tool.weight, decisions[tool.name].mode)).or_default().push(tool.name);
    }
    for ((weight, mode), names) in groups {
        let label = format!("  {}, at {mode} ({}): ", caption(weight), names.len());
        out.spans(&[(DIM, &label), (PLAIN, &text::listed(names, 20))]);
    }
    let flagged = pending.iter().filter(|tool| !tool.concerns.is_empty() || tool.defect.is_some());
    let flagged = text::listed(flagged.map(|tool| tool.name), usize::MAX);
    if !flagged.is_empty() {
        out.styled(YELLOW, format!("  Marked with ! below: {flagged}"));
    }
}

/// Takes the changes that several tools have out of those tools.
fn take_shared_changes<'a>(pending: &mut [PendingTool<'a>]) -> Vec<(Change, Vec<&'a str>)> {
    let identity = |edit: &Change| (edit.place(), edit.summary());
    // Servers that move to a newer SDK copy each tool's title to its new place.
    for tool in pending.iter_mut() {
        let annotated = tool.definition.pointer("/annotations/title");
        let copied = |edit: &&mut Change| {
            edit.path == ["title"] && edit.before.is_none() && edit.after.as_ref() == annotated
        };
        tool.changes
            .iter_mut()
            .filter(copied)
            .for_each(|edit| edit.after = Some("(a copy of annotations.title)".into()));
    }
    let mut shared: BTreeMap<_, (Change, Vec<_>)> = BTreeMap::new();
    for tool in pending.iter() {
        for edit in &tool.changes {
            shared
                .entry(identity(edit))
                .or_insert_with(|| (edit.clone(), Vec::new()))
                .1
                .push(tool.name);
        }
    }
    shared.retain(|_, (_, names)| names.len() >= SHARED_BY);
    for tool in pending {
        tool.changes.retain(|edit| !shared.contains_key(&identity(edit)));
    }
    shared.into_values().collect()
}

fn definition_change(out: &Console, edit: &Change) {
    let path: Vec<_> = edit.path.iter().map(String::as_str).collect();
    match (path.as_slice(), &edit.before, &edit.after) {
        (["inputSchema", "properties", name], None, Some(Value::Object(schema))) => {
            let mut rest = schema.clone();
            let mut take = |key| {
                rest.get(key)?.as_str().map(str::to_owned).inspect(|_| drop(rest.shift_remove(key)))
            };
            let (kind, description) =
                (take("type").unwrap_or_default(), take("description").unwrap_or_default());
            let rest =
                if rest.is_empty() { String::new() } else { format!(" {}", Value::Object(rest)) };
            out.spans(&[
                (GREEN, &format!("      + {name} {kind}")),
                (PLAIN, &format!("  {description}")),
                (DIM, &rest),
            ]);
        }
        (["inputSchema", "properties", name], Some(_), None) => {
            out.styled(RED, format!("      - {name}"))
        }
        (["inputSchema", "properties", name, rest @ ..], ..) => {
            let rest: String = rest
                .iter()
                .filter(|_| rest != ["description"])
                .map(|key| format!(".{key}"))
                .collect();
            change(out, "      ", &format!("~ {name}{rest}"), edit);
        }
        _ => change(out, "      ", &edit.place(), edit),
    }
}

fn verdict(decision: &ToolReview) -> String {
    let marks: String = decision.marks.iter().map(|mark| format!(", {mark}")).collect();
    let conditions: String =
        decision.run_when.iter().map(|c| format!(", at once with {c}")).collect();
    format!("{}{marks}: {}{conditions}", decision.risk, decision.mode)
}

fn title(out: &Console, name: &str, previous: Option<&ToolReview>, decision: &ToolReview) {
    let now = verdict(decision);
    let aside = match previous.map(verdict) {
        Some(before) if before == now => String::new(),
        Some(before) => format!("  (was {before}; {})", decision.reason),
        None => format!("  ({})", decision.reason),
    };
    out.spans(&[(BOLD, &format!("  {name}  ")), (risk_style(decision.risk), &now), (DIM, &aside)]);
}

pub fn one(out: &Console, tool: &PendingTool, decision: &ToolReview) {
    title(out, tool.name, tool.previous, decision);
    if tool.is_whole {
        quote(out, "      ", tool.definition["description"].as_str().unwrap_or_default());
        arguments(out, &tool.definition["inputSchema"]);
        let keys = tool.definition.as_object().into_iter().flatten();
        for (key, value) in keys.filter(|(key, _)| !SUMMARISED.contains(&key.as_str())) {
            out.spans(&[(DIM, &format!("      {key}: ")), (PLAIN, &value.to_string())]);
        }
    }
    tool.changes.iter().for_each(|edit| definition_change(out, edit));
    if let Some(defect) = &tool.defect {
        out.styled(YELLOW, format!("      ! {defect}"));
    }
    if tool.hint_conflict && tool.is_whole {
        out.styled(YELLOW, "      ! it is hinted as read-only, and named like a write");
    }
    tool.concerns.iter().for_each(|found| concern(out, found));
}

fn arguments(out: &Console, schema: &Value) {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let names = schema["properties"].as_object().into_iter().flatten().map(|(name, property)| {
        let optional = if required.iter().any(|known| known == name) { "" } else { "?" };
        match property["enum"].as_array() {
            Some(values) => {
                format!("{name}{optional} ({})", text::listed(values, 12).replace('"', ""))
            }
            None => format!("{name}{optional}"),
        }
    });
    let names = text::listed(names, usize::MAX);
    if !names.is_empty() {
        out.spans(&[(DIM, "      arguments: "), (PLAIN, &names)]);
    }
}

pub fn concern(out: &Console, concern: &Concern) {
    let place = if concern.place.is_empty() { "the text" } else { &concern.place };
    out.spans(&[
        (YELLOW, &format!("      ! {place}: {}: ", concern.kind)),
        (PLAIN, &concern.excerpt),
    ]);
}

/// Tools whose definitions stand, and whose decisions change or go.
fn decisions_alone(out: &Console, proposal: &Proposal) {
    let (status, decisions) = (&proposal.status, &proposal.review.tools);
    let revised: Vec<_> = (status.tools_in_force())
        .filter_map(|(name, previous)| {
            Some((name, previous, decisions.get(name).filter(|now| *now != previous)?))
        })
        .collect();
    if !revised.is_empty() {
        heading(out, &format!("Changed decisions ({})", revised.len()));
    }
    revised.into_iter().for_each(|(name, previous, now)| title(out, name, Some(previous), now));

    let gone: Vec<_> = status.gone_tools().collect();
    if !gone.is_empty() {
        let fate = if !decisions.contains_key(gone[0]) {
            "forgotten"
        } else {
            "their reviews are kept until `--prune`"
        };
        heading(out, &format!("No longer listed ({}; {fate})", gone.len()));
        out.line(format!("  {}", text::listed(gone, usize::MAX)));
    }
}
