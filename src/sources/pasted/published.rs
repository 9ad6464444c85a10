//! The documents that registries publish: server.json, and Docker's server.yaml.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::entry::{self, items, members, text};
use super::package::{self, DOCKER_RUN};
use super::{Endpoint, Server};

/// The servers of a registry's own document.
pub fn servers(document: &Value) -> Vec<Server> {
    let name = text(&document["name"]);
    let remotes = items(&document["remotes"]).iter();
    let mut servers: Vec<_> = remotes
        .filter_map(|remote| entry::server(name, remote, &secret_variables(remote)))
        .collect();
    if servers.is_empty() {
        let packages = items(&document["packages"]).iter();
        let programs = packages.filter_map(|listed| package::program(name, listed));
        servers.extend(programs.map(|program| Server::new(name, Endpoint::Stdio(program))));
    }
    servers.extend(docker_server(document));
    servers
}

/// The variables that a server.json remote, or one of its headers, marks as secret.
fn secret_variables(remote: &Value) -> HashSet<&str> {
    let owners = items(&remote["headers"]).iter().chain([remote]);
    let variables = owners.flat_map(|owner| members(&owner["variables"]));
    variables.filter(|(_, input)| input["isSecret"] == true).map(|(name, _)| name).collect()
}

fn docker_server(document: &Value) -> Option<Server> {
    let name = Some(text(&document["name"])?);
    let secrets = || field_of_each(&document["config"]["secrets"], "env");
    if document["remote"].is_object() {
        return entry::server(name, &document["remote"], &secrets().collect());
    }
    let image = text(&document["image"]).filter(|_| document["type"] == "server")?;
    let env: Vec<_> = secrets().chain(field_of_each(&document["config"]["env"], "name")).collect();
    let mut arguments: Vec<_> = env.iter().flat_map(|name| ["-e", name]).chain([image]).collect();
    arguments.extend(items(&document["run"]["command"]).iter().filter_map(text));
    let entry = json!({ "command": DOCKER_RUN, "args": arguments, "env": env });
    entry::server(name, &entry, &secrets().collect())
}

fn field_of_each<'a>(list: &'a Value, field: &'a str) -> impl Iterator<Item = &'a str> {
    items(list).iter().filter_map(move |item| text(&item[field]))
}
