//! Reads a checkout of docker/mcp-registry, which has a `servers/<name>/server.yaml` an entry.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::listed::{Listed, Listing, SignInHint};
use super::pasted::{self, parse_yaml};
use crate::links;
use crate::model::Category;
use crate::store::Store;

const SERVERS: &str = "servers";

pub fn read(checkout: &Store) -> Result<Listing> {
    let root = checkout.root().display();
    ensure!(
        checkout.has(SERVERS),
        "{root} has no {SERVERS}/ folder; name the root of a checkout of docker/mcp-registry"
    );
    let folders =
        checkout.list(SERVERS).with_context(|| format!("cannot read {root}/{SERVERS}"))?;
    let mut listing = Listing::of("Docker's MCP registry");
    for folder in folders {
        let path = format!("{SERVERS}/{folder}/server.yaml");
        let text = checkout.read_text(&path, pasted::MAX_BYTES).map_err(anyhow::Error::from);
        match text.and_then(|text| Ok(parse_yaml(&text)?)) {
            Ok(document) if document["remote"].is_object() => {
                let readme = format!("{SERVERS}/{folder}/readme.md");
                let readme = checkout.read_text(&readme, pasted::MAX_BYTES).unwrap_or_default();
                listing.entries.push(listed(folder, &document, &readme))
            }
            Ok(_) => listing.skip(&folder, "it has no remote server"),
            Err(why) => listing.skip(&path, why),
        }
    }
    Ok(listing)
}

fn listed(id: String, document: &Value, readme: &str) -> Listed {
    let text = |pointer| document.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    let remote = &document["remote"];
    let alone = json!({"name": id, "remote": remote, "config": document["config"]});
    let has = |pointer| document.pointer(pointer).and_then(|list| list.get(0)).is_some();
    let tags = pasted::items(&document["meta"]["tags"]).iter();
    // Most readmes are the one line `Docs: URL`.
    let labelled = readme.lines().filter(|line| line.starts_with("Docs:"));
    let links = labelled.chain([readme]).flat_map(links::targets);
    Listed {
        notice: None,
        id,
        title: text("/about/title"),
        description: text("/about/description"),
        links: links.chain(text("/source/project")).collect(),
        category: category(&text("/meta/category").unwrap_or_default().to_lowercase()),
        tags: tags.filter_map(Value::as_str).map(str::to_owned).collect(),
        remotes: vec![pasted::servers_in(&alone).into_iter().next()],
        sign_in: match (has("/oauth"), has("/config/secrets")) {
            (true, _) => SignInHint::Oauth,
            (false, true) => SignInHint::Key,
            (false, false) => SignInHint::Nothing,
        },
    }
}

/// Docker's categories are free text.
fn category(theirs: &str) -> Category {
    match theirs {
        "database" => Category::Data,
        "devops" | "developer-tools" | "development" | "monitoring" => Category::Developer,
        "documentation" | "knowledge" | "media" => Category::Content,
        "fintech" | "payments" => Category::Commerce,
        same => serde_json::from_value(json!(same)).unwrap_or(Category::Other),
    }
}
