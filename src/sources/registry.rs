//! Reads a `server.json` or a saved list. Of `_meta` it reads only the status and what describes
//! the server, and any failed proof, so nobody's claim of a review comes along.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{Category, ProofStep};
use crate::sources::listed::{Listed, Listing, SignInHint};
use crate::sources::pasted::{items, members, servers_in};
use crate::targets::registry::{FILE, PUBLISHER};
use crate::{json, packages, store, text};

const OFFICIAL: &str = "io.modelcontextprotocol.registry/official";

/// One published version of a server.
struct Version<'a> {
    server: &'a Value,
    official: &'a Value,
}

/// `path` is a file, or a folder that an export wrote.
pub fn read(path: &Path) -> Result<Listing> {
    let file = if path.is_dir() { &path.join(FILE) } else { path };
    let cannot = || format!("cannot read {}", file.display());
    let text = store::read_file(file, json::MAX_BYTES).and_then(store::decode);
    let document = json::parse(text.with_context(cannot)?.as_bytes()).with_context(cannot)?;
    // ToolHive wraps the list in `data`.
    let list = document.get("servers").or(document.pointer("/data/servers"));
    let published = match list.unwrap_or(&document) {
        Value::Array(all) => all.as_slice(),
        one if Version::of(one).name().is_some() => std::slice::from_ref(one),
        _ => bail!(
            "{} is neither a server.json, which has a `name`, nor a list of `servers`",
            file.display()
        ),
    };

    let (mut listing, mut by_name) = (Listing::of("an MCP registry"), BTreeMap::<_, Vec<_>>::new());
    for (version, number) in published.iter().map(Version::of).zip(1..) {
        match version.name() {
            Some(name) => by_name.entry(name).or_default().push(version),
            None => listing.skip(&format!("entry {number}"), "it has no name"),
        }
    }
    for (name, mut versions) in by_name {
        versions.sort_by_cached_key(Version::recency);
        let Some(latest) = versions.pop() else { continue };
        if !versions.is_empty() {
            let others = format!("{} of {name}", text::count(versions.len(), "other version"));
            listing.skip(&others, "only the latest counts");
        }
        match latest.status() {
            "active" if latest.official["isLatest"] == false => {
                listing.skip(name, "the registry has a later version, perhaps on the next page")
            }
            "active" => listing.entries.push(latest.listed(name)),
            status => listing.skip(name, format!("its status is {}", text::shorten(status, 40))),
        }
    }
    let cursors = ["nextCursor", "next_cursor"].map(|key| document["metadata"][key].as_str());
    if cursors.into_iter().flatten().any(|cursor| !cursor.is_empty()) {
        listing.skip("the list's further pages", "save and import each of them too");
    }
    Ok(listing)
}

impl<'a> Version<'a> {
    /// Lists wrap each server beside its `_meta`; older ones did not.
    fn of(item: &'a Value) -> Self {
        Self { server: item.get("server").unwrap_or(item), official: &item["_meta"][OFFICIAL] }
    }

    fn name(&self) -> Option<&'a str> {
        self.server["name"].as_str().filter(|name| !name.is_empty())
    }

    fn status(&self) -> &'a str {
        self.official["status"].as_str().or(self.server["status"].as_str()).unwrap_or("active")
    }

    /// The registry's own word counts before the version.
    fn recency(&self) -> (bool, packages::Rank) {
        let version = self.server["version"].as_str().unwrap_or_default();
        (self.official["isLatest"] == true, packages::rank(version))
    }

    /// A claim that a proof failed is the one claim of a review that is safe to believe.
    fn failed_proof(&self) -> Option<String> {
        let methods = self.server["_meta"][PUBLISHER]["catalog"]["methods"].as_array()?;
        let steps = methods.iter().filter_map(|method| method["review"]["failedProof"].as_array());
        let steps: BTreeSet<_> = steps.flatten().flat_map(ProofStep::deserialize).collect();
        (!steps.is_empty()).then(|| {
            let steps = text::listed(steps, usize::MAX);
            format!(
                "The catalog that published this entry reports that live proof failed: {steps}."
            )
        })
    }

    fn listed(&self, name: &str) -> Listed {
        let text = |key: &str| self.server[key].as_str().map(str::to_owned);
        let mut remotes: Vec<_> = items(&self.server["remotes"]).iter().collect();
        // Beside Streamable HTTP, SSE is only the older way to the same server.
        if remotes.iter().any(|remote| remote["type"] == "streamable-http") {
            remotes.retain(|remote| remote["type"] != "sse");
        }
        let remote = |remote: &Value| servers_in(&json!({"remotes": [remote]})).into_iter().next();
        let links = [&self.server["websiteUrl"], &self.server["repository"]["url"]];
        // ToolHive keeps its own keys under a namespace, and then under the remote's URL.
        let extensions =
            members(&self.server["_meta"][PUBLISHER]).flat_map(|(_, own)| members(own));
        let extensions: Vec<_> = extensions.map(|(_, keys)| keys).collect();
        let tags = extensions.iter().find_map(|keys| keys["tags"].as_array()).into_iter().flatten();
        let says_oauth = extensions.iter().any(|keys| keys["oauth_config"].is_object());
        Listed {
            id: name.to_owned(),
            title: text("title"),
            description: text("description"),
            notice: self.failed_proof(),
            links: links.into_iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            tags: tags.filter_map(Value::as_str).map(str::to_owned).collect(),
            category: Category::Other,
            remotes: remotes.into_iter().map(remote).collect(),
            sign_in: if says_oauth { SignInHint::Oauth } else { SignInHint::Nothing },
        }
    }
}
