//! What a drafted method takes from a config: its address, keys, fixed values and fields.

use std::collections::BTreeSet;

use super::pasted::{
    Blank, Credential, Endpoint, Key, Location, Program, Server, Setting, SettingValue, ToolLimits,
    field_key,
};
use crate::model::{
    Auth, Field, FieldLocation, FieldTransport, FieldValue, KeyLocation, KeyPlacement, Method,
    Mode, ToolRule, Transport, slots,
};

pub fn has_secret_url(server: &Server) -> bool {
    server.credentials.iter().any(|credential| credential.location == Location::Path)
}

/// Every key that a config shows, but for a secret in the URL's path.
fn keys(server: &Server) -> Vec<Key> {
    if let Endpoint::Stdio(program) = &server.endpoint {
        return program.keys.clone();
    }
    let key = |Credential { location, name, prefix, is_optional }| {
        let location = match location {
            Location::Header => KeyLocation::Header,
            Location::Query => KeyLocation::Query,
            Location::Path => return None,
        };
        Some(Key { name: name?, location, prefix, is_optional })
    };
    server.credentials.iter().cloned().filter_map(key).collect()
}

fn placement(Key { name, location, prefix, .. }: Key) -> KeyPlacement {
    let is_in_request = matches!(location, KeyLocation::Header | KeyLocation::Query);
    KeyPlacement { location, name, prefix: is_in_request.then(|| prefix.into()) }
}

fn denials(ToolLimits { denied, only }: &ToolLimits) -> Vec<ToolRule> {
    let deny = |names, except| ToolRule {
        names: Some(names),
        except,
        mode: Some(Mode::Deny),
        ..ToolRule::default()
    };
    let listed = (!denied.is_empty()).then(|| deny(denied.clone(), Vec::new()));
    listed.into_iter().chain(only.clone().map(|only| deny(vec!["*".to_owned()], only))).collect()
}

pub fn add(method: &mut Method, server: &Server) {
    let (mut keys, mut fields) = (keys(server), Vec::new());
    method.sse = server.is_sse;
    method.tool_rules = Some(denials(&server.limits)).filter(|rules| !rules.is_empty());
    match &server.endpoint {
        Endpoint::Url(url) => method.server_url = Some(url.to_string()),
        Endpoint::Template(_) if has_secret_url(server) => method.generated_url = true,
        Endpoint::Template(template) => {
            method.server_url_template = Some(template.clone());
            let slot = |key: &str| blank(&Blank { key: key.into(), default: None, example: None });
            fields.extend(BTreeSet::from_iter(slots(template)).into_iter().map(slot));
        }
        Endpoint::Stdio(Program { command, passed, fixed, blanks, keys, .. }) => {
            method.transport = Transport::LocalStdio;
            method.command = Some(command.clone());
            method.env = (!passed.is_empty()).then(|| passed.clone());
            method.fixed_env = (!fixed.is_empty()).then(|| fixed.clone());
            fields.extend(blanks.iter().map(blank));
            if keys.first().is_some_and(|key| key.is_optional) {
                let own = method.credential_fields.iter_mut().flatten();
                own.for_each(|field| field.required = Some(false));
            }
        }
    }
    fields.extend(server.settings.iter().map(setting));
    match method.auth {
        Auth::ApiKey => {
            let first = (!keys.is_empty()).then(|| keys.remove(0));
            method.key_placement = Some(first.map_or_else(KeyPlacement::bearer, placement));
        }
        _ if method.generated_url => {}
        // Another sign-in was chosen in place of the config's one key.
        _ if keys.len() == 1 && method.command.is_none() => keys.clear(),
        _ => keys.retain(|key| !key.name.eq_ignore_ascii_case("authorization")),
    }
    for key in keys {
        method.credential_fields.get_or_insert_default().push(further_key(key));
    }
    for mut field in fields {
        // A header may be named like one of the URL's slots.
        while method.fields().any(|(_, known)| known.key == field.key) {
            field.key.push('_');
        }
        method.tenant_fields.get_or_insert_default().push(field);
    }
}

pub fn key_field(key: String, label: String) -> Field {
    let placeholder = Some("Paste the key".to_owned());
    let help = Some("Give the key only the permissions that your agents need.".to_owned());
    Field { key, label, placeholder, help, ..Field::default() }
}

fn further_key(key: Key) -> Field {
    let field = key_field(field_key(&key.name), key.name.clone());
    Field { required: key.is_optional.then_some(false), placement: Some(placement(key)), ..field }
}

fn blank(Blank { key, default, example }: &Blank) -> Field {
    Field {
        key: key.clone(),
        label: key.clone(),
        required: Some(true),
        placeholder: Some(example.as_ref().unwrap_or(key).clone()),
        default_value: default.clone().map(FieldValue::Text),
        ..Field::default()
    }
}

fn setting(Setting { header, value }: &Setting) -> Field {
    let transport = FieldTransport {
        location: FieldLocation::Header,
        name: header.clone(),
        format: None,
        omit_false: None,
    };
    let field = Field {
        key: field_key(header),
        label: header.clone(),
        transport: Some(transport),
        ..Field::default()
    };
    let text = |text: &String| Some(FieldValue::Text(text.clone()));
    match value {
        SettingValue::Fixed(value) => {
            Field { hidden: Some(true), default_value: text(value), ..field }
        }
        SettingValue::Default(value) => Field { default_value: text(value), ..field },
        SettingValue::Required => {
            Field { required: Some(true), placeholder: Some(header.clone()), ..field }
        }
        SettingValue::Optional => field,
    }
}
