//! Made-up inputs of any size: a Paperclip checkout, and a tool list.

use std::path::Path;

use catalog::targets::paperclip::DEFINITIONS;
use serde_json::{Value, json};

pub const SCOPES: [&str; 2] = ["records:read", "records:write"];

pub fn put(root: &Path, path: &str, content: impl ToString) {
    let path = root.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content.to_string()).unwrap();
}

fn definition(slug: &str, url: &str) -> Value {
    let method = json!({
        "key": "oauth", "label": "Sign in", "transport": "mcp_remote", "auth": "oauth",
        "ownershipModes": ["dcr"], "riskTier": "S3", "whenToUse": "When agents need the team's records.",
        "defaults": {"serverUrl": url, "scopesHint": SCOPES},
        "guidanceMd": "Connect an account that can see only what the agents should, and nothing more.",
        "consoleLinks": {"docs": "https://docs.example.com/"},
    });
    json!({
        "schemaVersion": 1, "slug": slug, "name": slug.to_uppercase(), "description": "Find and edit records.",
        "categories": ["data"], "featured": false, "branding": {"logoUrl": format!("/brands/apps/{slug}.svg")},
        "urlPatterns": [format!("{url}*")], "methods": [method],
    })
}

/// A flower of forty curves, different for each provider.
fn logo(seed: usize) -> String {
    let point = |step: usize| {
        let (angle, radius) =
            (step as f64 / 120.0 * std::f64::consts::TAU, 20 + (seed * 7 + step * 13) % 28);
        format!(
            "{:.3} {:.3} ",
            50.0 + radius as f64 * angle.cos(),
            50.0 + radius as f64 * angle.sin()
        )
    };
    let curves: String = (1..=120).map(point).collect();
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 100 100' id='l{seed}'><path fill='teal' d='M80 50C{curves}z'/></svg>"
    )
}

/// A checkout with a provider at each URL. Each has a logo, a research row and a reviewed method.
pub fn checkout(root: &Path, urls: impl Iterator<Item = String>) {
    let (mut rows, mut reviews, mut brands) = (Vec::new(), Vec::new(), Vec::new());
    for (n, url) in urls.enumerate() {
        let slug = format!("p{n}");
        let definition = definition(&slug, &url);
        put(root, &format!("{DEFINITIONS}/{slug}.json"), &definition);
        put(root, &format!("ui/public/brands/apps/{slug}.svg"), logo(n));
        let (name, asset) = (&definition["name"], &definition["branding"]["logoUrl"]);
        brands.push(
            json!({"slug": slug, "provider": name, "catalogVisible": true, "localAsset": asset}),
        );
        rows.push(json!({
            "slug": slug, "name": name, "wave": 1, "status": "self_serve", "docsUrl": "https://docs.example.com/",
            "serverUrl": url, "authMode": "dcr", "prerequisite": "An account with the vendor.", "riskTier": "S3",
        }));
        reviews.push(json!({
            "app": slug, "method": "oauth", "auth": "oauth", "policy": "explicit", "requestedScopes": SCOPES,
            "capability": "write", "supportedActions": "Read and edit the team's records.",
            "evidence": ["https://docs.example.com/"], "reviewedAt": "2026-09-30", "liveProof": "not-run",
        }));
    }
    let day = "2026-09-30";
    put(
        root,
        "packages/shared/src/self-serve-mcp-research.json",
        json!({"schemaVersion": 1, "verifiedAt": day, "entries": rows}),
    );
    put(
        root,
        "doc/connections/tool-method-permission-reviews.json",
        json!({"reviewedAt": day, "evidenceLevel": "Docs.", "methods": reviews}),
    );
    put(
        root,
        "ui/public/brands/apps/manifest.json",
        json!({"schemaVersion": 1, "providers": brands}),
    );
}

/// Tools of two to ten arguments, which no other `provider` has. A tenth of them differ from one
/// `version` to the next.
pub fn tools(provider: usize, count: usize, version: usize) -> Value {
    let tool = |n: usize| {
        let verb = ["get", "list", "create", "update", "delete"][n % 5];
        let thing = format!("record of kind {n} in workspace {provider}");
        let argument = |a: usize| {
            let mut schema = match (a + n) % 6 {
                0 => json!({"type": "integer", "minimum": 1, "maximum": 100}),
                1 => json!({"type": "string", "enum": ["open", "closed", "archived"]}),
                2 => json!({"type": "array", "items": {"type": "string"}}),
                _ => json!({"type": "string"}),
            };
            schema["description"] =
                format!("Part {a} of the {thing}, as its form shows it.").into();
            (format!("field_{a}"), schema)
        };
        let revision = if n.is_multiple_of(10) { version } else { 0 };
        json!({
            "name": format!("{verb}_record_{n}"),
            "description": format!(
                "Use this to {verb} a {thing}. It acts as the account that signed in, and fails if \
                 that account cannot see the record. Revision {revision}."
            ),
            "inputSchema": {
                "type": "object",
                "properties": (0..2 + n % 9).map(argument).collect::<Value>(),
                "required": ["field_0"],
            },
            "annotations": {"title": format!("{verb} record {n}"), "readOnlyHint": n % 5 < 2},
        })
    };
    (0..count).map(tool).collect()
}
