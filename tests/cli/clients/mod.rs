//! One review reaches each agent client. `tests/clients` runs the clients themselves.

mod direct;
mod gated;
mod managed;
mod scan;
mod whole_config;

use serde_json::Value;

use crate::support::{DRAFT, Provider, STATEMENT, Sandbox};

/// Each client, with its project file and the key under which that lists servers.
const CLIENTS: [(&str, &str, &str); 5] = [
    ("claude", "../.mcp.json", "mcpServers"),
    ("codex", "../.codex/config.toml", "mcp_servers"),
    ("cursor", "../.cursor/mcp.json", "mcpServers"),
    ("gemini", "../.gemini/settings.json", "mcpServers"),
    ("opencode", "../opencode.json", "mcp"),
];

/// A green catalog with `provider` as `notes`, in a folder of a project's repository.
fn in_project(provider: &Provider, flags: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.write("../.git/HEAD", "");
    sandbox.set("CATALOG_TOKEN", crate::support::provider::KEY);
    sandbox.ok(&format!("ingest {} {DRAFT} {flags}", provider.url));
    sandbox.env.remove("CATALOG_TOKEN");
    sandbox.approve("");
    sandbox
}

/// The same for the server of a pasted `entry`, which is never contacted, with one tool.
fn pasted_in_project(entry: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("../.git/HEAD", "");
    sandbox.write("../pasted", serde_json::json!({"mcpServers": {"notes": entry}}).to_string());
    let tools = [crate::support::tool("get_note", "Returns one note.")];
    sandbox.write("../tools", serde_json::json!({"tools": tools}).to_string());
    sandbox.ok(&format!("ingest ../pasted {DRAFT} --offline --tools ../tools"));
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox
}

#[track_caller]
fn document(sandbox: &Sandbox, path: &str) -> Value {
    match path.ends_with(".toml") {
        true => toml::from_str(&sandbox.read(path)).unwrap(),
        false => sandbox.json(path),
    }
}

/// The entry of `notes` that `client` is given by an export with `flags`.
#[track_caller]
fn exported(sandbox: &Sandbox, client: &str, flags: &str) -> Value {
    let (_, file, key) = CLIENTS.iter().find(|(name, ..)| *name == client).unwrap();
    sandbox.ok(&format!("export {client} .. {flags}"));
    document(sandbox, file)[key]["notes"].clone()
}

fn retire(sandbox: &Sandbox) {
    let retired = "availability = { available = false, reason = 'Retired.' }\ndescription =";
    let text = sandbox.read("providers/notes.toml").replacen("description =", retired, 1);
    sandbox.write("providers/notes.toml", text);
    sandbox.ok(&format!("review notes {STATEMENT}"));
}
