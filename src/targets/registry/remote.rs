//! A method as one of a server.json's `remotes`.

use serde_json::{Map, Value, json};
use url::form_urlencoded::byte_serialize;

use crate::access::{
    Access, Address, Carrier, Credential, FurtherKey, Parameter, Placement, Unusable,
};
use crate::json;
use crate::render::markdown::is_web_address;
use crate::store::MethodEntry;

pub const NOT_REMOTE: &str = "not remote MCP";
const KEY_SLOT: &str = "api_key";

/// The remote, or why the format cannot hold the method.
pub fn of(method: MethodEntry) -> Result<Value, &'static str> {
    let access = Access::of(method).map_err(|why| match why {
        Unusable::NotMcp | Unusable::KeyOutsideEnvironment => NOT_REMOTE,
        Unusable::KeyOutsideRequest(_) => "with a key that goes into neither a header nor the URL",
        _ => "with a connection that only its own product can make",
    })?;
    let address = match access.address {
        Address::Url(url) | Address::Template(url) if is_web_address(url) => url,
        Address::Command(_) => return Err(NOT_REMOTE),
        _ => return Err("without a URL that is the same for every user"),
    };
    let is_always_set = |p: &Parameter| p.is_required() || p.default().is_some();
    let mut choices =
        access.parameters.iter().filter(|p| access.at_least_one_of.contains(&p.field.key));
    if !access.at_least_one_of.is_empty() && !choices.any(is_always_set) {
        return Err("with a choice of required fields, which the format cannot demand");
    }

    let mut remote = Remote { url: address.to_owned(), headers: Vec::new(), variables: Map::new() };
    access.parameters.iter().for_each(|parameter| remote.add_field(parameter));
    if let Credential::Key(key) = access.credential {
        let help = method.credential_fields.iter().flatten().find_map(|field| field.help.as_ref());
        remote.add_key(key, KEY_SLOT, json!({"isRequired": true, "description": help}));
    }
    for FurtherKey { field, placement } in &access.further_keys {
        let input = json!({"isRequired": field.required != Some(false), "description": field.help});
        remote.add_key(*placement, &field.key, input);
    }

    let Remote { url, headers, variables } = remote;
    Ok(json::compact(&json!({
        "type": if method.speaks_sse() { "sse" } else { "streamable-http" },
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
    fn add_field(&mut self, parameter: &Parameter) {
        let (field, is_required) = (parameter.field, parameter.is_required());
        let default = parameter.default().and_then(|value| parameter.spelled(&value));
        let choices = (field.options.as_ref())
            .map(|options| options.iter().map(|option| &option.value).collect::<Vec<_>>());
        let mut input = json!({
            "description": field.help.as_ref().unwrap_or(&field.label),
            "isRequired": is_required,
            "choices": choices,
        });
        // A user may change a `default`, and not a `value`.
        input[if parameter.is_fixed() { "value" } else { "default" }] = json!(default);

        if parameter.fills_slot {
            self.variables.insert(field.key.clone(), input.clone());
        }
        match parameter.placement {
            Some(place) if place.carrier == Carrier::Header => {
                input["name"] = json!(place.name);
                self.headers.push(input);
            }
            // A URL has no optional parts.
            Some(place) if is_required || default.is_some() => {
                self.add_parameter(place.name, "", &field.key, input)
            }
            _ => {}
        }
    }

    fn add_key(&mut self, at: Placement, slot: &str, about: Value) {
        let (is_required, description) = (&about["isRequired"], &about["description"]);
        let input =
            json!({"isRequired": is_required, "isSecret": true, "description": description});
        match at.carrier {
            Carrier::Query => self.add_parameter(at.name, at.prefix, slot, input),
            _ => self.headers.push(json!({
                "name": at.name,
                "value": format!("{}{{{slot}}}", at.prefix),
                "isRequired": is_required,
                "isSecret": true,
                "variables": {slot: input},
            })),
        }
    }

    fn add_parameter(&mut self, name: &str, prefix: &str, slot: &str, input: Value) {
        let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let separator = if self.url.contains('?') { '&' } else { '?' };
        self.url += &format!("{separator}{}={}{{{slot}}}", encoded(name), encoded(prefix));
        self.variables.insert(slot.to_owned(), input);
    }
}
