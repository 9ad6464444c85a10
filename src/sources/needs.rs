//! What a drafted method needs beside its address: keys, fixed values, and fields to fill in.

use super::pasted::{
    Blank, Credential, Endpoint, Location, Program, Server, Setting, SettingValue, field_key,
};
use crate::model::{
    Auth, Field, FieldLocation, FieldTransport, FieldValue, KeyLocation, KeyPlacement, Method,
    Transport,
};

/// One of a server's keys.
pub struct Key {
    pub placement: KeyPlacement,
    is_optional: bool,
}

/// Every key that a config shows, but for a secret in the URL's path.
pub fn keys(server: &Server) -> Vec<Key> {
    if let Endpoint::Stdio(program) = &server.endpoint {
        let keys = program.keys.iter().map(|key| Key {
            placement: KeyPlacement {
                location: key.location,
                name: key.name.clone(),
                prefix: None,
            },
            is_optional: key.is_optional,
        });
        return keys.collect();
    }
    let credentials = server.credential.iter().chain(&server.further_credentials).cloned();
    let keys = credentials.filter_map(|Credential { location, name, prefix, is_optional }| {
        let location = match location {
            Location::Header => KeyLocation::Header,
            Location::Query => KeyLocation::Query,
            Location::Path => return None,
        };
        let placement = KeyPlacement { location, name: name?, prefix: Some(prefix.into()) };
        Some(Key { placement, is_optional })
    });
    keys.collect()
}

/// Adds all that `server` needs beside the method's own sign-in.
pub fn add(method: &mut Method, server: &Server) {
    let mut fields: Vec<_> = server.settings.iter().map(setting).collect();
    let mut keys = keys(server);
    if let Endpoint::Stdio(Program { command, passed, fixed, blanks, .. }) = &server.endpoint {
        method.transport = Transport::LocalStdio;
        method.command = Some(command.clone());
        method.env = (!passed.is_empty()).then(|| passed.clone());
        method.fixed_env = (!fixed.is_empty()).then(|| fixed.clone());
        fields.extend(blanks.iter().map(blank));
        if keys.first().is_some_and(|key| key.is_optional) {
            method.credential_fields.iter_mut().flatten().for_each(|f| f.required = Some(false));
        }
    }
    match method.auth {
        Auth::ApiKey => drop(keys.drain(..keys.len().min(1))),
        // Another sign-in was chosen in place of the config's one key.
        _ if keys.len() == 1 && method.command.is_none() && !method.generated_url => keys.clear(),
        _ => keys.retain(|key| {
            !key.placement.name.eq_ignore_ascii_case("authorization") || method.generated_url
        }),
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

fn further_key(Key { placement, is_optional }: Key) -> Field {
    Field {
        key: field_key(&placement.name),
        label: placement.name.clone(),
        required: is_optional.then_some(false),
        placeholder: Some("Paste the key".to_owned()),
        help: Some("Give the key only the permissions that your agents need.".to_owned()),
        placement: Some(placement),
        ..Field::default()
    }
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
