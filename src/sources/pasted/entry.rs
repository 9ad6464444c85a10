//! One server's entry, in the field names of any client.

use std::collections::HashSet;

use serde_json::Value;

use super::headers::{self, Header};
use super::variables::Variables;
use super::{Credential, Endpoint, Location, Server, address, stdio, suspect};

/// Gemini has `httpUrl`, which wins over its `url`; Windsurf has `serverUrl`, and Goose `uri`.
const URL_FIELDS: [&str; 4] = ["httpUrl", "serverUrl", "url", "uri"];
/// Codex has `http_headers`, and Continue `requestOptions`.
const HEADER_FIELDS: [&str; 3] = ["/headers", "/http_headers", "/requestOptions/headers"];
/// Fields whose mere presence means a bearer token.
const BEARER_FIELDS: [&str; 3] = ["bearer_token_env_var", "bearer_token", "apiKey"];
/// opencode has `environment`, Goose `envs` and `env_keys`, and Codex `env_vars`.
const ENV_FIELDS: [&str; 6] =
    ["/env", "/environment", "/envs", "/env_keys", "/env_vars", "/command/env"];

/// The server that an entry describes, given the variables that its document marks as secret.
pub fn server(
    name: Option<&str>,
    entry: &Value,
    declared_secret: &HashSet<&str>,
) -> Option<Server> {
    let env: Vec<_> = fields(entry, &ENV_FIELDS).flat_map(pairs).collect();
    let variables = Variables::new(&env, declared_secret);
    let (endpoint, credential) = match URL_FIELDS.iter().find_map(|field| text(&entry[field])) {
        Some(url) => remote(url, &headers_of(entry), &variables)?,
        None => {
            let command = command_of(entry)?;
            let wrapped = stdio::wrapped_remote(&command, &variables);
            wrapped.and_then(|(url, headers)| remote(&url, &headers, &variables)).unwrap_or_else(
                || {
                    let command = stdio::without_secrets(&command, &variables);
                    let env = env.iter().filter_map(|(name, _)| suspect::safe_name(name)).collect();
                    (Endpoint::Stdio { command, env }, None)
                },
            )
        }
    };
    Some(Server { name: name.and_then(suspect::safe_name), endpoint, credential })
}

fn remote(
    url: &str,
    headers: &[Header],
    variables: &Variables,
) -> Option<(Endpoint, Option<Credential>)> {
    let (endpoint, in_url) = address::parse(url, variables)?;
    // A secret in the path comes first, since the URL is useless without it.
    let credential = match in_url {
        Some(Credential { location: Location::Path, .. }) => in_url,
        _ => headers::credential(headers, variables).or(in_url),
    };
    Some((endpoint, credential))
}

fn headers_of(entry: &Value) -> Vec<Header> {
    let mut headers = Vec::new();
    for field in fields(entry, &HEADER_FIELDS) {
        if field.is_object() {
            headers.extend(pairs(field).into_iter().map(|(name, value)| Header::new(name, value)));
        }
        headers.extend(items(field).iter().filter_map(listed_header));
    }
    for (name, variable) in pairs(&entry["env_http_headers"]) {
        headers.push(Header::new(name, &format!("${{{variable}}}")));
    }
    if BEARER_FIELDS.iter().any(|field| entry[field].is_string()) {
        headers.push(Header::bearer());
    }
    headers
}

/// A `Name: value` line, or a header as server.json describes it.
fn listed_header(item: &Value) -> Option<Header> {
    if let Some(line) = item.as_str() {
        return Header::parse(line);
    }
    let value = ["value", "default", "placeholder"].iter().find_map(|field| text(&item[field]));
    let header = Header::new(text(&item["name"])?, value.unwrap_or_default());
    Some(Header { declared_secret: item["isSecret"] == true, ..header })
}

/// The program and its arguments. opencode has one list, Goose `cmd`, and older Zed an object.
fn command_of(entry: &Value) -> Option<Vec<String>> {
    let program = fields(entry, &["/command/path", "/command", "/cmd"]).next()?;
    let arguments = fields(entry, &["/args", "/command/args"]).flat_map(items);
    let mut command: Vec<String> = match text(program) {
        // Install links give the whole line. A path with spaces is one word.
        Some(line) if !line.starts_with('/') && !line.contains(":\\") => {
            shell_words::split(line).unwrap_or_else(|_| vec![line.to_owned()])
        }
        Some(path) => vec![path.to_owned()],
        None => items(program).iter().filter_map(word).collect(),
    };
    command.first()?;
    command.extend(arguments.filter_map(word));
    Some(command)
}

fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(word) => Some(word.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Names and values, from a map or from a list of `NAME` or `NAME=value`.
fn pairs(value: &Value) -> Vec<(&str, &str)> {
    let mapped = members(value).map(|(name, value)| (name, value.as_str().unwrap_or_default()));
    let listed = items(value).iter().filter_map(text);
    mapped.chain(listed.map(|item| item.split_once('=').unwrap_or((item, "")))).collect()
}

fn fields<'a>(entry: &'a Value, pointers: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    pointers.iter().filter_map(|pointer| entry.pointer(pointer))
}

pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}
