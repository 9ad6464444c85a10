//! Form fields, and the credentials that they collect.

use std::collections::HashSet;

use super::Found;
use crate::finding::Code;
use crate::model::{Auth, FieldKind, FieldList, FieldValue, KeyLocation, Purpose};
use crate::secrets;
use crate::store::MethodEntry;

pub fn forms(method: MethodEntry, found: &mut Found) {
    let mut keys = HashSet::new();
    for (place, field) in method.fields() {
        let mut flag = |code, key: &str, problem: &str| {
            let message = format!("the field `{}` {problem}", field.key);
            found.push(method.flag(code, &format!("{place}/{key}"), message).about(&field.key));
        };
        let variant = match place.list {
            FieldList::Variant(variant) => Some(variant),
            _ => None,
        };
        if !keys.insert((variant, &field.key)) {
            flag(Code::FieldInvalid, "key", "is declared twice");
        }
        let has_placeholder = field.placeholder.as_ref().is_some_and(|text| !text.is_empty());
        // Only a store shows a form.
        if method.entry.is_for_store
            && field.required == Some(true)
            && field.kind != Some(FieldKind::Checkbox)
            && !has_placeholder
        {
            flag(Code::FieldInvalid, "placeholder", "is required, so it needs a `placeholder`");
        }
        if field.hidden == Some(true) && field.default_value.is_none() {
            flag(Code::FieldInvalid, "hidden", "is hidden, so it needs a `default_value`");
        }
        if field.kind == Some(FieldKind::Select) {
            let options = field.options.as_deref().unwrap_or_default();
            let is_option =
                |value: &FieldValue| options.iter().any(|o| o.value == value.to_string());
            if options.is_empty() {
                flag(Code::FieldInvalid, "options", "is a select, so it needs `options`");
            } else if !field.default_value.as_ref().is_none_or(is_option) {
                flag(Code::FieldInvalid, "default_value", "has a default that is not an option");
            }
        }
        let Some(validation) = &field.validation else { continue };
        match validation.pattern.as_deref().map(regress::Regex::new) {
            Some(Err(error)) => {
                let problem = format!("has a pattern that does not compile: {error}");
                flag(Code::FieldInvalid, "validation/pattern", &problem);
            }
            Some(Ok(_)) if validation.max_length.is_none() => {
                flag(
                    Code::FieldUnbounded,
                    "validation/pattern",
                    "has a pattern and no `max_length`",
                );
            }
            _ => {}
        }
    }
}

pub fn credentials(method: MethodEntry, found: &mut Found) {
    let flag = |key: &str, message: &str| method.flag(Code::CredentialInvalid, key, message);
    if method.auth == Auth::ApiKey && method.unknown_route().is_none() {
        if method.credential_fields.as_ref().is_none_or(Vec::is_empty) {
            found.push(flag("credential_fields", "an API-key method needs a credential field"));
        }
        if method.key_placement.is_none() && method.purpose != Some(Purpose::Channel) {
            found.push(flag("key_placement", "an API-key method needs a `key_placement`"));
        }
    }
    if let Some(placement) =
        method.key_placement.as_ref().filter(|p| p.location == KeyLocation::Header)
        && (reqwest::header::HeaderName::try_from(&placement.name).is_err()
            || placement.prefix().contains(char::is_control))
    {
        let finding = flag("key_placement/name", "this name and prefix do not make an HTTP header");
        found.push(finding.help("give the header's bare name, such as `X-API-Key`"));
    }

    for (place, field) in method.fields() {
        let flag = |key: &str, problem: &str| {
            let message = format!("the field `{}` {problem}", field.key);
            flag(&format!("{place}/{key}"), &message)
        };
        let takes_text = !matches!(field.kind, Some(FieldKind::Checkbox | FieldKind::Select));
        let problem = if place.list != FieldList::Credentials {
            (field.is_secret() || (takes_text && secrets::is_secret_name(&field.key)))
                .then_some("holds a secret, and would be stored as plain configuration")
        } else {
            (field.kind == Some(FieldKind::Password) && field.secret == Some(false))
                .then_some("is a password, and is marked as not secret")
        };
        found.extend(problem.map(|problem| flag("key", problem)));
    }
}
