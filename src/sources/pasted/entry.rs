//! One server's entry, in the field names of any client.

use std::collections::HashSet;

use serde_json::Value;

use super::headers::{self, Header};
use super::local::Config;
use super::variables::Variables;
use super::{Credential, Endpoint, Location, Server, address, proxy};
use crate::packages::Launcher;
use crate::secrets::is_secret_name;
use crate::text::split_command;

/// Gemini has `httpUrl`, which wins over its `url`; Windsurf has `serverUrl`, and Goose `uri`.
pub const URL_FIELDS: [&str; 4] = ["httpUrl", "serverUrl", "url", "uri"];
/// Docker has `transport_type`.
const TRANSPORT_FIELDS: [&str; 3] = ["type", "transport", "transport_type"];
/// Codex has `http_headers`, and Continue `requestOptions`.
const HEADER_FIELDS: [&str; 3] = ["/headers", "/http_headers", "/requestOptions/headers"];
/// Fields whose mere presence means a bearer token.
const BEARER_FIELDS: [&str; 3] = ["bearer_token_env_var", "bearer_token", "apiKey"];
/// opencode has `environment`, Goose `envs` and `env_keys`, and Codex `env_vars`.
const ENV_FIELDS: [&str; 6] =
    ["/env", "/environment", "/envs", "/env_keys", "/env_vars", "/command/env"];

/// The entry's fields that change what a server is given, and that no provider file can state.
pub fn unread_fields(entry: &Value) -> impl Iterator<Item = &'static str> {
    let fields = ["cwd", "envFile", "env_file", "headersHelper"];
    fields.into_iter().filter(|field| !entry[field].is_null())
}

/// The server that an entry describes, given the variables that its document marks as secret.
pub fn server(
    name: Option<&str>,
    entry: &Value,
    declared_secret: &HashSet<&str>,
) -> Option<Server> {
    let env: Vec<_> = fields(entry, &ENV_FIELDS).flat_map(pairs).collect();
    let values: Vec<_> = env.iter().map(|(name, value)| (&**name, &**value)).collect();
    let variables = Variables::new(&values, declared_secret);
    if let Some(url) = URL_FIELDS.iter().find_map(|field| text(&entry[field])) {
        let is_sse = TRANSPORT_FIELDS
            .iter()
            .filter_map(|field| text(&entry[field]))
            .any(|kind| kind.trim().eq_ignore_ascii_case("sse"));
        return Some(Server { is_sse, ..remote(name, url, &headers_of(entry), &variables)? });
    }
    let command = command_of(entry)?;
    let wrapped = proxy::wrapped_remote(&command, &variables);
    wrapped.and_then(|(url, headers)| remote(name, &url, &headers, &variables)).or_else(|| {
        let declared_secret = declared_secret.clone();
        let config =
            Config { name, command, env: env.clone(), declared_secret, ..Config::default() };
        let mut program = config.read()?;
        program.left_out.extend(unread_fields(entry).map(|field| format!("`{field}`")));
        Some(Server::new(name, Endpoint::Stdio(program)))
    })
}

fn remote(
    name: Option<&str>,
    url: &str,
    headers: &[Header],
    variables: &Variables,
) -> Option<Server> {
    let (endpoint, in_url) = address::parse(url, variables)?;
    let (mut credentials, settings) = headers::sorted(headers, variables);
    let is_new = |new: &Credential| credentials.iter().all(|known| known.name != new.name);
    credentials.extend(in_url.into_iter().filter(is_new).collect::<Vec<_>>());
    // A secret in the path comes first, since the URL is useless without it.
    credentials.sort_by_key(|credential| credential.location != Location::Path);
    Some(Server { credentials, settings, ..Server::new(name, endpoint) })
}

fn headers_of(entry: &Value) -> Vec<Header> {
    let mut headers = Vec::new();
    for field in fields(entry, &HEADER_FIELDS) {
        if field.is_object() {
            headers
                .extend(pairs(field).into_iter().map(|(name, value)| Header::new(&name, &value)));
        }
        headers.extend(items(field).iter().filter_map(listed_header));
    }
    for (name, variable) in pairs(&entry["env_http_headers"]) {
        headers.push(Header::new(&name, &format!("${{{variable}}}")));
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
    let (name, declared_secret) = (text(&item["name"])?, item["isSecret"] == true);
    // A secret's placeholder shows its prefix.
    let shown = text(&item["placeholder"]).filter(|_| declared_secret || is_secret_name(name));
    let described = || headers::described_value(name, text(&item["description"])?);
    let value = text(&item["value"]).or(text(&item["default"])).or(shown).or_else(described);
    Some(Header {
        declared_secret,
        is_optional: item["isRequired"] != true,
        is_default: item["value"].is_null(),
        ..Header::new(name, value.unwrap_or_default())
    })
}

/// The program and its arguments. opencode has one list, Goose `cmd`, and older Zed an object.
pub fn command_of(entry: &Value) -> Option<Vec<String>> {
    let program = fields(entry, &["/command/path", "/command", "/cmd"]).next()?;
    let mut arguments = fields(entry, &["/args", "/command/args"]).flat_map(items).peekable();
    let mut command: Vec<String> = match text(program) {
        Some(line) if is_whole_line(line, arguments.peek().is_some()) => {
            split_command(line).unwrap_or_else(|| vec![line.to_owned()])
        }
        Some(path) => vec![path.to_owned()],
        None => items(program).iter().filter_map(word).collect(),
    };
    if let [line] = &command[..]
        && line.split_once(' ').is_some_and(|(program, _)| Launcher::is_named(program))
    {
        command = split_command(line).unwrap_or(command);
    }
    command.first()?;
    command.extend(arguments.filter_map(word));
    Some(command)
}

/// Install links give a whole line as the `command`. Beside `args` it is one program, unless it
/// starts with a launcher. A path is one word, whatever its spaces.
fn is_whole_line(command: &str, has_arguments: bool) -> bool {
    let first = command.split(' ').next().unwrap_or(command);
    let has_flag = command.contains(" -") && !command.contains(" - ");
    let is_path = first.contains('\\') || (first.contains('/') && !has_flag);
    !has_arguments && !is_path
}

pub fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(word) => Some(word.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Names and values, from a map or from a list of `NAME` or `NAME=value`.
fn pairs(value: &Value) -> Vec<(String, String)> {
    let mapped = members(value).map(|(name, value)| (name, word(value).unwrap_or_default()));
    let listed = items(value).iter().filter_map(text).map(|item| {
        let (name, value) = item.split_once('=').unwrap_or((item, ""));
        (name, value.to_owned())
    });
    mapped.chain(listed).map(|(name, value)| (name.to_owned(), value)).collect()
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
