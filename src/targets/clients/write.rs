//! Follows a client's rules, to make the parts of its files that are ours.

use serde_json::json;

use super::description::{Layout, Names, Place, Rule};
use super::entry::Entry;
use super::server::Server;
use super::{Route, restrictions};
use crate::store::Store;
use crate::store::shared::{Content, Part, Parts};

/// `list` is the file in `folder` that claims the parts.
pub fn parts(
    layout: &Layout,
    route: Route,
    servers: &[(Server, Entry)],
    folder: &Store,
    list: String,
) -> Parts {
    let mut parts = Vec::new();
    parts.extend(layout.servers.map(|place| place.part(Content::Container(json!({})))));
    parts.extend(layout.rules(route).filter_map(|rule| match rule {
        Rule::Enable(place) => Some(place.part(Content::Value(json!(true)))),
        Rule::List(place) => Some(place.part(Content::Container(json!([])))),
        Rule::Table(place) => Some(place.part(Content::Container(json!({})))),
        Rule::ItemIfNone(place, name) if servers.is_empty() => {
            Some(place.part(Content::Item(json!(name))))
        }
        _ => None,
    }));
    for (server, entry) in servers {
        let mut entry = entry.clone();
        for rule in layout.rules(route) {
            apply(rule, server, &mut entry, &mut parts);
        }
        parts.extend(layout.servers.map(|place| place.member(&server.name, Content::Value(entry))));
    }
    for rule in layout.rules(route) {
        if let Rule::Restrictions(place, naming) = *rule {
            let repeated = restrictions::for_slugs(&place.texts(folder), naming, servers);
            parts.extend(repeated.into_iter().map(|rule| place.part(Content::Item(rule.into()))));
        }
    }

    // The files of both routes, since a copy can change from one to the other.
    let rules = [layout.always, layout.gated, layout.direct].into_iter().flatten();
    let places = layout.servers.into_iter().chain(rules.filter_map(Rule::place));
    let files = places.map(|Place(file, _)| file).collect();
    Parts { list, files, parts }
}

fn apply(rule: &Rule, server: &Server, entry: &mut Entry, parts: &mut Vec<Part>) {
    match rule {
        Rule::Set(key, value) => entry[*key] = value(server),
        Rule::Items(place, names) => {
            parts.extend(names.of(server).into_iter().map(|n| place.part(Content::Item(n.into()))));
        }
        Rule::Patterns(place, names, value) => {
            let pattern = |name: &String| place.member(name, Content::Pattern(json!(value)));
            parts.extend(names.of(server).iter().map(pattern));
        }
        Rule::Item(place, item) => parts.push(place.part(Content::Item(item(server, entry)))),
        Rule::Member(place, value) => {
            parts.push(place.member(&server.name, Content::Value(value(entry))));
        }
        Rule::ItemIfNone(..)
        | Rule::Enable(_)
        | Rule::List(_)
        | Rule::Table(_)
        | Rule::Restrictions(..)
        | Rule::OwnRestrictions(..)
        | Rule::Note(_) => {}
    }
}

impl Names {
    fn of(&self, server: &Server) -> Vec<String> {
        match self {
            Self::Server(spelling) => vec![spelling.replace("{}", &server.name)],
            Self::Tools(modes, spelling) => {
                server.tools_with(modes).map(|tool| spelling.replace("{}", &tool.rule)).collect()
            }
        }
    }
}

impl Place {
    fn part(self, content: Content) -> Part {
        let Self(file, keys) = self;
        Part { file, keys: keys.split('.').map(str::to_owned).collect(), content }
    }

    fn member(self, name: &str, content: Content) -> Part {
        let mut part = self.part(content);
        part.keys.push(name.to_owned());
        part
    }
}
