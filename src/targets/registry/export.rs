//! Writes the connectable providers as a list in the registry's format.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};
use url::Url;

use super::{Versions, remote};
use crate::model::{Availability, Mode, Review, Slug};
use crate::review::{Ground, MethodStatus, ProviderStatus, Use};
use crate::store::Entry;
use crate::store::output::File;
use crate::targets::{Export, Request};
use crate::{json, text};

pub const FILE: &str = "servers.json";
const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";

/// The only part of `_meta` that the official registry keeps, and our key within it.
pub const PUBLISHER: &str = "io.modelcontextprotocol.registry/publisher-provided";
const OURS: &str = "catalog";
const MAX_PUBLISHER_BYTES: usize = 4096;

/// The schema's limit on a title and a description.
const MAX_CHARACTERS: usize = 100;

/// What the registry gets of one entry.
struct Part {
    slug: Slug,
    server: Option<Value>,
    /// Each reason, with the provider or method that it keeps out.
    left_out: Vec<(String, String)>,
}

impl Part {
    fn of(entry: &Entry, namespace: &str, versions: &Versions) -> Self {
        let slug = entry.slug.clone();
        let Some(provider) = ProviderStatus::of(entry) else {
            let blocked = Availability::of_vendor(None, entry.research.as_deref());
            let left_out = blocked.map(|_| (Ground::Blocked.to_string(), slug.to_string()));
            return Self { slug, server: None, left_out: Vec::from_iter(left_out) };
        };
        let (mut offered, mut left_out) = (Vec::new(), Vec::new());
        for status in &provider.methods {
            match offer(status) {
                Ok((review, remote)) => offered.push((status, review, remote)),
                Err(why) => left_out.push((why, status.method.to_string())),
            }
        }
        if offered.is_empty() && left_out.iter().all(|(why, _)| *why == left_out[0].0) {
            let why = left_out.first().map_or(remote::NOT_REMOTE, |(why, _)| why);
            left_out = vec![(why.to_owned(), slug.to_string())];
        }
        Self { slug, server: server(&provider, offered, namespace, versions), left_out }
    }
}

pub fn export(request: &Request, namespace: &str, versions: &Versions) -> Result<Export> {
    let (mut servers, mut oversized) = (Vec::new(), Vec::new());
    let mut left_out = BTreeMap::<String, Vec<String>>::new();
    for part in request.visit(|entry| Part::of(entry, namespace, versions))? {
        part.left_out
            .into_iter()
            .for_each(|(why, what)| left_out.entry(why).or_default().push(what));
        let Some(server) = part.server else { continue };
        if server["_meta"][PUBLISHER].to_string().len() > MAX_PUBLISHER_BYTES {
            oversized.push(part.slug);
        }
        servers.push(Value::from_iter([("server", server)]));
    }

    let mut export = Export { providers: servers.len(), ..Export::default() };
    let metadata = json!({"count": servers.len()});
    let list = Value::from_iter([("servers", servers.into()), ("metadata", metadata)]);
    let file = File::data(FILE, json::inert(&json::pretty(&list)));
    export.files.push(File { replaces: is_our_list, ..file });
    let left_out = left_out.iter().map(|(why, names)| (why, text::listed(names, 50)));
    export.notes.extend(left_out.map(|(why, names)| format!("Left out, as {why}: {names}.")));
    if !oversized.is_empty() {
        export.notes.push(format!(
            "The official registry refuses a `_meta` of over {MAX_PUBLISHER_BYTES} bytes: {}.",
            text::listed(oversized, 50)
        ));
    }
    export.notes.push(
        "Scopes, tool modes and fixed arguments are only stated, under `_meta`: no client enforces them."
            .to_owned(),
    );
    Ok(export)
}

/// The review and the remote, or why there is none. A client that is given a remote serves it, so
/// this asks what the gate asks.
fn offer<'a>(status: &MethodStatus<'a>) -> Result<(&'a Review, Value), String> {
    let admitted = status.admit(Use::Serve { features: &[] }).and(status.admit(Use::Publish));
    admitted.map_err(|refused| refused.ground.to_string())?;
    Ok((status.review.expect("only a reviewed method is admitted"), remote::of(status.method)?))
}

fn is_our_list(saved: &[u8]) -> bool {
    let is_ours = |item: &Value| item["server"]["_meta"][PUBLISHER][OURS].is_object();
    let list = json::parse(saved).unwrap_or_default();
    list["servers"].as_array().is_some_and(|all| all.iter().all(is_ours))
}

/// `None` if no method has a remote.
fn server(
    provider_status: &ProviderStatus,
    offered: Vec<(&MethodStatus, &Review, Value)>,
    namespace: &str,
    versions: &Versions,
) -> Option<Value> {
    let (slug, provider) = (&provider_status.entry.slug, provider_status.provider);
    let reviewed_on = offered.iter().map(|(_, review, _)| &review.date).max()?;
    let (mut remotes, mut methods) = (Vec::new(), Vec::new());
    for (status, review, remote) in &offered {
        // Methods that differ only in their scopes share a remote.
        let index = remotes.iter().position(|known| *known == remote).unwrap_or_else(|| {
            remotes.push(remote);
            remotes.len() - 1
        });
        methods.push(method(status, review, index));
    }

    let website = provider.docs_url.as_deref().and_then(|url| Url::parse(url).ok());
    let mut server = json::compact(&json!({
        "$schema": SCHEMA,
        "name": format!("{namespace}/{slug}"),
        "title": fitted(&provider.name),
        "description": fitted(&provider.description),
        "version": "",
        "websiteUrl": website,
        "remotes": remotes,
        "_meta": {PUBLISHER: {OURS: {
            "slug": slug,
            "notice": provider.notice,
            "tier": provider.tier(),
            "availability": provider_status.availability(),
        }}},
    }));
    server["_meta"][PUBLISHER][OURS]["methods"] = methods.into();
    server["version"] = versions.of(&server, reviewed_on).into();
    Some(server)
}

fn method(status: &MethodStatus, review: &Review, remote: usize) -> Value {
    let method = status.method.declared;
    let count = |mode| status.tools_in_force().filter(|(_, tool)| tool.mode == mode).count();
    let tools = (!review.tools.is_empty()).then(
        || json!({"allow": count(Mode::Allow), "ask": count(Mode::Ask), "deny": count(Mode::Deny)}),
    );
    let failed: Vec<_> = review.failed_steps().map(|(step, _)| step).collect();
    let mut keys = json::compact(&json!({
        "key": method.key,
        "remote": remote,
        "auth": method.auth,
        "tier": method.risk_tier,
        "policy": review.policy,
        "scopes": review.scopes,
        "capability": review.capability,
        "tools": tools,
        "review": {
            "date": review.date,
            "reviewer": review.reviewer,
            "importedFrom": review.imported_from,
            "digest": review.digest,
            "evidence": review.evidence,
            "metadataAccepted": review.baseline.is_some(),
            "liveProof": review.passed_steps().map(|(step, _)| step).collect::<Vec<_>>(),
            "failedProof": (!failed.is_empty()).then_some(failed),
        },
    }));
    // A null among these is a value, so they are added after the absent keys are dropped.
    if method.tool_argument_defaults.is_some() {
        keys["toolArguments"] = method.fixed_arguments();
    }
    keys
}

/// `text` on one line within the schema's limit, cut after a word where it has to be.
fn fitted(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = text::visible(&line);
    if line.chars().count() <= MAX_CHARACTERS {
        return line.into_owned();
    }
    let start: String = line.chars().take(MAX_CHARACTERS - 1).collect();
    let words = start.rsplit_once(' ').map_or(&*start, |(words, _)| words);
    format!("{}…", words.trim_end_matches([',', ';', ':', '.']))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_fits_and_short_text_is_kept(text in "[aé字]{1,60}( [aé字,]{1,60}){0,4}") {
            let fit = fitted(&text);
            prop_assert!((1..=MAX_CHARACTERS).contains(&fit.chars().count()));
            prop_assert!(text.starts_with(fit.trim_end_matches('…')));
            prop_assert_eq!(fit == text, text.chars().count() <= MAX_CHARACTERS);
        }
    }
}
