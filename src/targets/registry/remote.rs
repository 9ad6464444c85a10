//! A method as one of a server.json's `remotes`.

use serde_json::{Map, Value, json};
use url::form_urlencoded::byte_serialize;

use crate::json;
use crate::model::{Auth, Field, FieldLocation, KeyLocation, Method, Transport, slots};
use crate::render::markdown::is_web_address;

const KEY_SLOT: &str = "api_key";

/// The remote, or why the format cannot hold the method.
pub fn of(method: &Method) -> Result<Value, &'static str> {
    if method.transport != Transport::McpRemote {
        return Err("not remote MCP");
    }
    let address = method.server_url.as_ref().or(method.server_url_template.as_ref());
    let address = address.filter(|url| is_web_address(url) && !url.contains(char::is_whitespace));
    let address = address.ok_or("without a URL that is the same for every user")?;

    let mut remote = Remote { url: address.clone(), headers: Vec::new(), variables: Map::new() };
    for field in method.config_fields() {
        remote.add_field(field, slots(address).any(|slot| slot == field.key));
    }
    if let Some(key) = method.key_placement.as_ref().filter(|_| method.auth == Auth::ApiKey) {
        let mut input = json!({"isRequired": true, "isSecret": true});
        let help = method.credential_fields.iter().flatten().find_map(|field| field.help.as_ref());
        input["description"] = json!(help);
        match key.location {
            KeyLocation::Query => remote.add_parameter(&key.name, key.prefix(), KEY_SLOT, input),
            KeyLocation::Header => remote.headers.push(json!({
                "name": key.name,
                "value": format!("{}{{{KEY_SLOT}}}", key.prefix()),
                "isRequired": true,
                "isSecret": true,
                "variables": {KEY_SLOT: input},
            })),
            KeyLocation::Env | KeyLocation::BodyJson => {
                return Err("with a key that goes into neither a header nor the URL");
            }
        }
    }

    let is_sse = address.split('?').next().is_some_and(|path| path.ends_with("/sse"));
    let Remote { url, headers, variables } = remote;
    Ok(json::compact(&json!({
        "type": if is_sse { "sse" } else { "streamable-http" },
        "url": url,
        "headers": (!headers.is_empty()).then_some(headers),
        "variables": (!variables.is_empty()).then_some(variables),
    })))
}

struct Remote {
    url: String,
    headers: Vec<Value>,
    variables: Map<String, Value>,
}

impl Remote {
    /// Fields often narrow the access, to one project or to reading, so they are carried along.
    fn add_field(&mut self, field: &Field, is_slot: bool) {
        let omits_false = field.transport.as_ref().is_some_and(|t| t.omit_false == Some(true));
        let default = field.default_value.as_ref().map(ToString::to_string);
        let default = default.filter(|value| !(omits_false && value == "false"));
        let is_required = is_slot || field.required == Some(true);
        let choices = (field.options.as_ref())
            .map(|options| options.iter().map(|option| &option.value).collect::<Vec<_>>());
        let mut input = json!({
            "description": field.help.as_ref().unwrap_or(&field.label),
            "isRequired": is_required,
            "choices": choices,
        });
        // A user may change a `default`, and not a `value`.
        input[if field.hidden == Some(true) { "value" } else { "default" }] = json!(default);

        if is_slot {
            self.variables.insert(field.key.clone(), input.clone());
        }
        match &field.transport {
            Some(place) if place.location == FieldLocation::Header => {
                input["name"] = json!(place.name);
                self.headers.push(input);
            }
            // A URL has no optional parts.
            Some(place) if is_required || default.is_some() => {
                self.add_parameter(&place.name, "", &field.key, input)
            }
            _ => {}
        }
    }

    fn add_parameter(&mut self, name: &str, prefix: &str, slot: &str, input: Value) {
        let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let separator = if self.url.contains('?') { '&' } else { '?' };
        self.url += &format!("{separator}{}={}{{{slot}}}", encoded(name), encoded(prefix));
        self.variables.insert(slot.to_owned(), input);
    }
}
