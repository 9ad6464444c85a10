//! Reads a checkout of docker/mcp-registry, which has a `servers/<name>/server.yaml` an entry.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::listed::{Listed, Listing, Remote};
use super::pasted::{self, parse_yaml};
use crate::model::Category;
use crate::store::Store;

pub const NAME: &str = "Docker's MCP registry";
const SERVERS: &str = "servers";

pub fn read(checkout: &Store) -> Result<Listing> {
    let root = checkout.root().display();
    ensure!(
        checkout.has(SERVERS),
        "{root} has no {SERVERS}/ folder; name the root of a checkout of docker/mcp-registry"
    );
    let folders =
        checkout.list(SERVERS).with_context(|| format!("cannot read {root}/{SERVERS}"))?;
    let mut listing = Listing::default();
    for folder in folders {
        let path = format!("{SERVERS}/{folder}/server.yaml");
        let text = checkout.read_text(&path, pasted::MAX_BYTES).map_err(anyhow::Error::from);
        match text.and_then(|text| Ok(parse_yaml(&text)?)) {
            Ok(document) if document["remote"].is_object() => {
                listing.entries.push(listed(folder, &document))
            }
            Ok(_) => listing.skip(&folder, "it has no remote server"),
            Err(why) => listing.skip(&path, why),
        }
    }
    Ok(listing)
}

fn listed(id: String, document: &Value) -> Listed {
    let text = |pointer| document.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    let remote = &document["remote"];
    let alone = json!({"name": id, "remote": remote, "config": document["config"]});
    Listed {
        id,
        title: text("/about/title"),
        description: text("/about/description"),
        website: None,
        category: category(document["meta"]["category"].as_str().unwrap_or_default()),
        remotes: vec![Remote::of(&alone)],
        says_oauth: document["oauth"].as_array().is_some_and(|providers| !providers.is_empty()),
    }
}

/// Docker's categories are free text.
fn category(theirs: &str) -> Category {
    match theirs {
        "database" => Category::Data,
        "devops" | "developer-tools" | "monitoring" => Category::Developer,
        "documentation" => Category::Content,
        same => serde_json::from_value(json!(same)).unwrap_or(Category::Other),
    }
}
