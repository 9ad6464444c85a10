//! Writes the connectable providers as a list in the registry's format.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use url::Url;

use super::remote;
use crate::model::{Availability, Mode, Review};
use crate::review::{MethodStatus, ProviderStatus};
use crate::store::{Catalog, Store};
use crate::targets::Export;
use crate::{json, text};

pub const FILE: &str = "servers.json";
const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";

/// The only part of `_meta` that the official registry keeps, and our key within it.
const PUBLISHER: &str = "io.modelcontextprotocol.registry/publisher-provided";
const OURS: &str = "catalog";
const MAX_PUBLISHER_BYTES: usize = 4096;

/// The schema's limit on a title and a description.
const MAX_CHARACTERS: usize = 100;

/// Accepts what may precede the slash in a server's name.
pub fn namespace(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-".contains(c);
    let fits = (1..100).contains(&text.len()) && text.chars().all(is_allowed);
    fits.then(|| text.to_owned()).ok_or("expected a reversed domain, such as com.example")
}

/// `target` is read only to learn whether its list is one of ours.
pub fn export(catalog: &Catalog, target: &Store, namespace: &str) -> Result<Export> {
    ensure!(
        !target.has(FILE) || holds_earlier_export(target),
        "{} was not written by an export; move it, or name another folder",
        target.root().join(FILE).display()
    );
    let (mut servers, mut oversized) = (Vec::new(), Vec::new());
    let mut left_out = BTreeMap::<&str, Vec<String>>::new();
    for entry in &catalog.entries {
        let mut leave_out = |why, what: String| left_out.entry(why).or_default().push(what);
        let dossier = ProviderStatus::of(entry);
        let availability =
            Availability::of_vendor(entry.provider.as_deref(), entry.research.as_deref());
        let why = match (&dossier, availability) {
            (_, Some(Availability::Blocked { .. })) => "blocked",
            (_, Some(Availability::Withheld { .. })) => "withheld",
            (_, Some(Availability::Feature { .. })) => "behind a feature key",
            (None, _) => continue,
            (Some(dossier), _) if !dossier.is_published() => "unreviewed",
            (Some(dossier), _) if dossier.methods.is_empty() => "not remote MCP",
            (Some(dossier), _) => {
                let remotes = dossier.methods.iter().filter_map(|status| {
                    let remote = remote::of(status.method.declared);
                    let remote = remote.map_err(|why| leave_out(why, status.method.to_string()));
                    Some((status, status.review?, remote.ok()?))
                });
                if let Some(server) = server(dossier, remotes.collect(), namespace) {
                    if server["_meta"][PUBLISHER].to_string().len() > MAX_PUBLISHER_BYTES {
                        oversized.push(&entry.slug);
                    }
                    servers.push(json!({"server": server}));
                }
                continue;
            }
        };
        leave_out(why, entry.slug.to_string());
    }

    let mut export = Export { providers: servers.len(), ..Export::default() };
    let list = json!({"servers": servers, "metadata": {"count": servers.len()}});
    export.batch.write(FILE, json::inert(&json::pretty(&list)));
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

fn holds_earlier_export(target: &Store) -> bool {
    let saved = target.read(FILE, json::MAX_BYTES).ok().and_then(|bytes| json::parse(&bytes).ok());
    let is_ours = |item: &Value| item["server"]["_meta"][PUBLISHER][OURS].is_object();
    saved.is_some_and(|list| list["servers"].as_array().is_some_and(|all| all.iter().all(is_ours)))
}

/// `None` if no method has a remote.
fn server(
    dossier: &ProviderStatus,
    offered: Vec<(&MethodStatus, &Review, Value)>,
    namespace: &str,
) -> Option<Value> {
    let (slug, provider) = (&dossier.entry.slug, dossier.provider);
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
            "tier": provider.tier(),
            "availability": dossier.availability(),
            "methods": methods,
        }}},
    }));
    // A registry never lets a version's content change, so the content is part of the version.
    let day: Vec<_> = reviewed_on.split('-').map(|part| part.trim_start_matches('0')).collect();
    let digest = json::sha256(&json::canonical(&server));
    server["version"] = format!("{}+{}", day.join("."), &digest[..12]).into();
    Some(server)
}

fn method(status: &MethodStatus, review: &Review, remote: usize) -> Value {
    let method = status.method.declared;
    let count = |mode| status.tools_in_force().filter(|(_, tool)| tool.mode == mode).count();
    let tools = (!review.tools.is_empty()).then(
        || json!({"allow": count(Mode::Allow), "ask": count(Mode::Ask), "deny": count(Mode::Deny)}),
    );
    json!({
        "key": method.key,
        "remote": remote,
        "auth": method.auth,
        "tier": method.risk_tier,
        "policy": review.policy,
        "scopes": review.scopes,
        "capability": review.capability,
        "tools": tools,
        "toolArguments": method.tool_argument_defaults,
        "review": {
            "date": review.date,
            "reviewer": review.reviewer,
            "importedFrom": review.imported_from,
            "digest": review.digest,
            "evidence": review.evidence,
            "metadataAccepted": review.baseline.is_some(),
            "liveProof": review.live_proof.keys().collect::<Vec<_>>(),
        },
    })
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
