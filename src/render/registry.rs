//! The machine-readable outputs besides the definitions: the registries and the tool policies.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;

use super::view::EntryView;
use crate::json;
use crate::model::{Condition, Mark, MethodKey, Mode, Risk, Slug};
use crate::review::{MethodStatus, ProviderStatus, ReviewState};

/// An entry's line in `registry.json`; `None` for one that is neither provider nor blocked vendor.
pub fn line(view: &EntryView, status: Option<&ProviderStatus>) -> Option<String> {
    let line = json!({
        "slug": view.slug,
        "name": view.name,
        "published": view.published,
        "review": status.map(|status| status.state().unwrap_or(ReviewState::Current)),
        "availability": view.availability.as_ref()?,
        "notice": view.provider.and_then(|provider| provider.notice.as_ref()),
        "tier": view.tier,
        "urlPatterns": view.provider.map(|provider| &provider.url_patterns),
        "definition": status.filter(|status| status.entry.is_for_store).map(|_| format!("app-definitions/{}.json", view.slug)),
    });
    Some(json::compact(&line).to_string())
}

/// The line of an entry that did not load.
pub fn unloadable_line(slug: &Slug) -> String {
    json!({"slug": slug, "published": false, "unloadable": true}).to_string()
}

pub fn json_file<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let lines: Vec<_> = lines.map(|line| format!("\n    {line}")).collect();
    format!("{{\n  \"version\": 1,\n  \"providers\": [{}\n  ]\n}}\n", lines.join(","))
}

/// The slug on each line of a `registry.json`. Line by line, so that a merge conflict hides none.
pub fn lines_of(file: &str) -> impl Iterator<Item = (&str, &str)> {
    file.lines().filter_map(|line| {
        let line = line.trim().trim_end_matches(',');
        Some((line.strip_prefix("{\"slug\":\"")?.split_once('"')?.0, line))
    })
}

pub(super) fn is_published(line: &str) -> bool {
    line.contains(",\"published\":true")
}

#[derive(Serialize)]
struct ToolPolicy<'a> {
    version: u64,
    provider: &'a Slug,
    unlisted: Mode,
    methods: Vec<MethodPolicy<'a>>,
}

#[derive(Serialize)]
struct MethodPolicy<'a> {
    key: &'a MethodKey,
    reviewed: bool,
    tools: Vec<Decision<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Decision<'a> {
    name: &'a str,
    fingerprint: &'a str,
    risk: Risk,
    mode: Mode,
    marks: &'a BTreeSet<Mark>,
    run_when: &'a [Condition],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    deny_when: &'a [Condition],
}

/// The decisions in force. Whatever this does not list is denied.
pub fn tool_policy(status: &ProviderStatus) -> String {
    let (provider, methods) = (&status.entry.slug, status.methods.iter().map(MethodPolicy::of));
    json::pretty(&ToolPolicy {
        version: 1,
        provider,
        unlisted: Mode::Deny,
        methods: methods.collect(),
    })
}

impl<'a> MethodPolicy<'a> {
    fn of(status: &MethodStatus<'a>) -> Self {
        let in_force = status.tools_in_force().filter(|_| status.holds());
        let tools = in_force.map(|(name, tool)| Decision {
            name,
            fingerprint: &tool.fingerprint,
            risk: tool.risk,
            mode: tool.mode,
            marks: &tool.marks,
            run_when: &tool.run_when,
            deny_when: &tool.deny_when,
        });
        Self { key: &status.method.declared.key, reviewed: status.holds(), tools: tools.collect() }
    }
}
