//! The documents that registries publish: server.json, and Docker's server.yaml.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::entry::{self, items, members, text};
use super::{SECRET_SLOT, Server};

const DOCKER_RUN: [&str; 4] = ["docker", "run", "-i", "--rm"];

/// The servers of a registry's own document.
pub fn servers(document: &Value) -> Vec<Server> {
    let name = text(&document["name"]);
    let remotes = items(&document["remotes"]).iter();
    let mut servers: Vec<_> = remotes
        .filter_map(|remote| entry::server(name, remote, &secret_variables(remote)))
        .collect();
    if servers.is_empty() {
        let packages = items(&document["packages"]).iter().filter_map(package_entry);
        servers.extend(packages.filter_map(|entry| entry::server(name, &entry, &HashSet::new())));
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

/// A server.json package, as the entry that a client would write for it.
fn package_entry(package: &Value) -> Option<Value> {
    let identifier = text(&package["identifier"])?;
    let (runner, versioned): (&[&str], bool) = match text(&package["registryType"])? {
        "npm" => (&["npx", "-y"], true),
        "pypi" => (&["uvx"], true),
        "nuget" => (&["dnx"], true),
        "oci" => (&DOCKER_RUN, false),
        _ => return None,
    };
    let mut arguments = package_arguments(&package["runtimeArguments"]);
    arguments.retain(|argument| !runner.contains(&argument.as_str()));
    arguments.push(match text(&package["version"]).filter(|_| versioned) {
        Some(version) => format!("{identifier}@{version}"),
        None => identifier.to_owned(),
    });
    arguments.extend(package_arguments(&package["packageArguments"]));
    let env: Vec<_> = field_of_each(&package["environmentVariables"], "name").collect();
    Some(json!({ "command": runner, "args": arguments, "env": env }))
}

fn package_arguments(arguments: &Value) -> Vec<String> {
    let words = items(arguments).iter().flat_map(|argument| {
        let flag = text(&argument["name"]).filter(|_| argument["type"] == "named");
        let given = text(&argument["value"]).or(text(&argument["default"]));
        let value = match (given, text(&argument["valueHint"])) {
            _ if argument["isSecret"] == true => Some(SECRET_SLOT.to_owned()),
            (None, Some(hint)) => Some(format!("{{{hint}}}")),
            _ => given.map(str::to_owned),
        };
        flag.map(str::to_owned).into_iter().chain(value)
    });
    words.collect()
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
    entry::server(name, &entry, &HashSet::new())
}

fn field_of_each<'a>(list: &'a Value, field: &'a str) -> impl Iterator<Item = &'a str> {
    items(list).iter().filter_map(move |item| text(&item[field]))
}
