//! Every entry of a client's config, even one that cannot be read as a server.

use std::collections::BTreeSet;

use serde_json::Value;

use super::entry::{self, items, text};
use super::{Server, limits, suspect};

/// Where clients keep the scopes that they request.
const SCOPE_FIELDS: [&str; 4] = ["/scopes", "/oauth/scopes", "/oauth/scope", "/auth/scopes"];

/// It has no `Debug`, since `command` may hold a secret.
#[derive(Default)]
pub struct Configured {
    /// Absent too where the name looks like a secret.
    pub name: Option<String>,
    pub server: Option<Server>,
    /// The program and its arguments, exactly as they are written. It is empty for a URL.
    pub command: Vec<String>,
    pub scopes: Vec<String>,
    pub description: Option<String>,
    /// Its fields that `server` cannot stand for.
    pub unread: Vec<&'static str>,
    pub is_disabled: bool,
}

impl Configured {
    /// `None` for what has neither a URL nor a command, such as a switch for another file's entry.
    pub(super) fn of(name: Option<&str>, fields: &Value, server: Option<Server>) -> Option<Self> {
        let urls: BTreeSet<_> = entry::URL_FIELDS.iter().filter_map(|f| text(&fields[f])).collect();
        let command = entry::command_of(fields);
        // Clients differ in which of several they would use.
        let addresses = urls.len() + usize::from(command.is_some());
        let scopes = SCOPE_FIELDS.iter().filter_map(|pointer| fields.pointer(pointer));
        let scopes =
            scopes.flat_map(|scopes| items(scopes).iter().chain([scopes])).filter_map(text);
        (server.is_some() || addresses > 0).then(|| Self {
            name: name.and_then(suspect::safe_name),
            server: server.filter(|_| addresses <= 1),
            command: command.filter(|_| addresses == 1).unwrap_or_default(),
            scopes: scopes.flat_map(str::split_whitespace).map(str::to_owned).collect(),
            description: text(&fields["description"]).map(str::to_owned),
            unread: entry::unread_fields(fields).collect(),
            is_disabled: limits::is_disabled(fields),
        })
    }
}

impl From<Server> for Configured {
    fn from(server: Server) -> Self {
        Self { name: server.name.clone(), server: Some(server), ..Self::default() }
    }
}
