//! The one walk over a parsed document.
//!
//! Settings files are full of other URLs and commands, so an entry counts only under a key that
//! clients list servers in, or when the document is nothing but entries.

use std::collections::HashSet;

use serde_json::Value;

use super::entry::{self, items, members, text};
use super::{Configured, Server, ToolLimits, published};

/// The keys under which clients list servers, alone or at the end of a dotted setting.
const LISTS: [&str; 8] = [
    "context_servers",
    "extensions",
    "mcp",
    "mcp-servers",
    "mcpServers",
    "mcp_servers",
    "modelContextProtocolServers",
    "servers",
];
/// No client keeps its servers deeper than this.
const MAX_DEPTH: usize = 16;

/// The servers in a client's config, a fragment of one, a server.json or Docker's server.yaml.
///
/// A server.json gives its remotes, or its packages when it has none.
pub fn servers_in(document: &Value) -> Vec<Server> {
    servers_named(None, document)
}

/// The same for a config whose name is given beside it, as in a command or a link.
pub fn servers_named(name: Option<&str>, document: &Value) -> Vec<Server> {
    let walk = Walk::over(name, document);
    if walk.servers.is_empty() { walk.fragment(document) } else { walk.servers }
}

/// The entries of a client's config, in its lists of servers.
pub fn configured(document: &Value) -> Vec<Configured> {
    Walk::over(None, document).entries
}

struct Walk<'a> {
    /// The name of a server that has none of its own.
    name: Option<&'a str>,
    declared_secret: HashSet<&'a str>,
    servers: Vec<Server>,
    entries: Vec<Configured>,
}

impl<'a> Walk<'a> {
    fn over(name: Option<&'a str>, document: &'a Value) -> Self {
        // VS Code asks for these with a password prompt.
        let inputs = items(&document["inputs"]).iter().chain(items(&document["mcp"]["inputs"]));
        let passwords = inputs.filter(|input| input["password"] == true);
        let declared_secret = passwords.filter_map(|input| text(&input["id"])).collect();
        let mut walk = Self { name, declared_secret, servers: Vec::new(), entries: Vec::new() };
        walk.visit(document, 0);
        walk
    }

    fn visit(&mut self, value: &Value, depth: usize) {
        if depth > MAX_DEPTH {
            return;
        }
        let published = published::servers(value);
        if !published.is_empty() {
            return self.servers.extend(published);
        }
        for item in items(value) {
            self.visit(item, depth + 1);
        }
        for (key, child) in members(value) {
            if !key.rsplit('.').next().is_some_and(|last| LISTS.contains(&last)) {
                self.visit(child, depth + 1);
                continue;
            }
            let count = self.servers.len();
            // OpenAPI has a `servers` list too, of URLs without names.
            for (name, entry) in entries(child).filter(|(n, _)| n.is_some() || key != "servers") {
                let server = self.server(name, entry);
                self.entries.extend(Configured::of(name, entry, server.clone()));
                self.servers.extend(server);
            }
            if self.servers.len() == count {
                self.visit(child, depth + 1);
            }
        }
    }

    /// A lone entry, or entries cut out of their list.
    fn fragment(&self, document: &Value) -> Vec<Server> {
        if let Some(server) = self.server(text(&document["name"]), document) {
            return vec![server];
        }
        let servers = entries(document).map(|(name, entry)| self.server(name, entry));
        servers.collect::<Option<_>>().unwrap_or_default()
    }

    fn server(&self, name: Option<&str>, entry: &Value) -> Option<Server> {
        // Older Continue nests the fields under `transport`, and Goose may under `config`.
        let mut places = [entry, &entry["transport"], &entry["config"]].into_iter();
        let server = places
            .find_map(|fields| entry::server(name.or(self.name), fields, &self.declared_secret))?;
        Some(Server { limits: ToolLimits::of(entry), ..server })
    }
}

/// The entries of a map, named by their keys, or of a list, named by a field.
fn entries(list: &Value) -> impl Iterator<Item = (Option<&str>, &Value)> {
    let keyed = members(list).map(|(name, entry)| (Some(name), entry));
    keyed.chain(items(list).iter().map(|entry| (text(&entry["name"]), entry)))
}
