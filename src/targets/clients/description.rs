//! The terms in which a client is described.

use serde_json::Value;

use super::Route;
use super::server::Server;
use crate::model::Mode;

pub struct Client {
    pub(super) name: &'static str,
    pub(super) title: &'static str,
    pub(super) summary: &'static str,
    pub(super) entry: EntryKeys,
    pub(super) variables: Variables,
    /// The names that no server may have.
    pub(super) reserved_names: &'static [&'static str],
    /// What a rule calls a server's tool.
    pub(super) tool_name: fn(server: &str, tool: &str) -> String,
    pub(super) project: Layout,
    /// The files that an administrator deploys.
    pub(super) managed: Option<Layout>,
}

/// The keys of a server's entry. One with dots leads into tables.
pub struct EntryKeys {
    /// The `type` of a command.
    pub command_type: Option<&'static str>,
    /// Without it, `command` is one list of the program and its arguments.
    pub arguments: Option<&'static str>,
    pub env: &'static str,
    pub http: UrlKeys,
    /// For a server that speaks HTTP+SSE, if the client does.
    pub sse: Option<UrlKeys>,
    pub headers: &'static str,
    pub scopes: Scopes,
    pub own_client: Option<OwnClient>,
}

/// The `type` of a remote server, and the key of its URL.
#[derive(Clone, Copy)]
pub struct UrlKeys(pub Option<&'static str>, pub &'static str);

pub enum Scopes {
    List(&'static str),
    Spaced(&'static str),
}

/// The keys for an OAuth client that the user registered.
pub struct OwnClient {
    pub id: &'static str,
    pub secret: &'static str,
    /// Scopes can be given only beside a client's ID.
    pub is_needed_for_scopes: bool,
}

/// How an entry takes a value from the environment.
pub enum Variables {
    /// It refers to a variable inside any text. Each spelling has `{}` for the name.
    InText {
        required: &'static str,
        /// Gives an empty text if the variable is not set.
        optional: &'static str,
        /// How the client's references start. It has no way to escape them.
        openings: &'static [&'static str],
    },
    /// It names variables under keys of their own, and a command inherits no others.
    Listed { passed: &'static str, bearer: &'static str, headers: &'static str },
}

impl Variables {
    /// Whether a variable that is not set leaves no trace in a request.
    pub fn vanish_when_unset(&self) -> bool {
        !matches!(self, Self::InText { required, optional, .. } if required != optional)
    }
}

/// A table or a list in one of the client's files, by its dotted keys.
#[derive(Clone, Copy)]
pub struct Place(pub &'static str, pub &'static str);

/// What one audience's files hold.
pub struct Layout {
    /// The table of entries. An allow-list may do without.
    pub servers: Option<Place>,
    pub always: &'static [Rule],
    pub gated: &'static [Rule],
    pub direct: &'static [Rule],
}

impl Layout {
    pub(super) fn rules(&self, route: Route) -> impl Iterator<Item = &Rule> {
        self.always.iter().chain(if route == Route::Gated { self.gated } else { self.direct })
    }

    pub(super) fn notes(&self, route: Route) -> impl Iterator<Item = &'static str> {
        self.rules(route).filter_map(|rule| match rule {
            Rule::Note(note) => Some(*note),
            _ => None,
        })
    }
}

/// Something to write. What is written for a server is written for each.
pub enum Rule {
    /// Sets a key of a server's entry.
    Set(&'static str, fn(&Server) -> Value),
    /// Adds names to a list.
    Items(Place, Names),
    /// Gives names a value in a table of patterns, where the last match wins.
    Patterns(Place, Names, &'static str),
    /// Adds an item to a list, given the server and its entry.
    Item(Place, fn(&Server, &Value) -> Value),
    /// Sets the server's name in a table, given its entry.
    Member(Place, fn(&Value) -> Value),
    /// Adds a name to a list if there is no server.
    ItemIfNone(Place, &'static str),
    /// Turns a setting on.
    Enable(Place),
    /// A list that must be there, even if it is empty.
    List(Place),
    /// A table that must be there, even if it is empty.
    Table(Place),
    /// A list in which the project's owner may restrict servers or tools. A rule for a server whose
    /// slug is spelled otherwise is repeated for that.
    Restrictions(Place, Naming),
    /// The same in a file that is one user's own, and which the export therefore does not write.
    OwnRestrictions(Place, Naming),
    /// Tells whoever exports what the files cannot do.
    Note(&'static str),
}

/// What a restriction names.
#[derive(Clone, Copy)]
pub enum Naming {
    Server,
    /// With what stands before and after their server's name.
    Tools {
        before: &'static str,
        after: &'static str,
    },
}

/// Each has a spelling, with `{}` for the name.
pub enum Names {
    Server(&'static str),
    Tools(&'static [Mode], &'static str),
}

impl Rule {
    pub fn place(&self) -> Option<Place> {
        match self {
            Self::Set(..) | Self::OwnRestrictions(..) | Self::Note(_) => None,
            Self::Items(place, _)
            | Self::Patterns(place, ..)
            | Self::Item(place, _)
            | Self::Member(place, _)
            | Self::ItemIfNone(place, _)
            | Self::Enable(place)
            | Self::Restrictions(place, ..)
            | Self::List(place)
            | Self::Table(place) => Some(*place),
        }
    }
}
