//! The values that a review is bound to: everything that is not listed here as display text.

use serde_json::{Value, json};

use crate::json::{self, Change};
use crate::model::{Auth, Method, Ownership, SignIn, Status};
use crate::store::{Entry, MethodEntry};

const PROVIDER_DISPLAY: &[&str] = &[
    "name",
    "description",
    "categories",
    "tags",
    "branding",
    "docs_url",
    "page",
    "omit",
    "availability/reason",
    "setup_prerequisite/title",
    "setup_prerequisite/description",
    "setup_prerequisite/steps",
    "setup_prerequisite/action_label",
];

const METHOD_DISPLAY: &[&str] = &[
    "label",
    "when_to_use",
    "guidance",
    "warnings",
    "omit",
    "console_links/docs",
    "capability_profile/label",
    "capability_profile/description",
    "variants/label",
    "variants/when_to_use",
];

const FIELD_LISTS: &[&str] =
    &["credential_fields", "tenant_fields", "extension_fields", "variants/tenant_fields"];

const FIELD_DISPLAY: &[&str] = &["label", "placeholder", "help", "omit", "options/label"];

/// The keys of a method that decide where a credential goes.
const CREDENTIAL_ROUTE: &[&str] = &[
    "auth",
    "transport",
    "server_url",
    "server_url_template",
    "generated_url",
    "command",
    "env",
    "key_placement",
    "tenant_fields",
    "extension_fields",
];

/// The provider's and the method's values that a review of `access` vouches for.
pub fn covered(method: MethodEntry) -> Value {
    let mut provider = covered_provider(method.entry);
    if method.auth != Auth::Oauth {
        remove(&mut provider, "redirect_constraints");
    }
    Value::from_iter([("provider", provider), ("method", covered_method(method.declared))])
}

pub fn covered_provider(entry: &Entry) -> Value {
    let mut provider = entry.provider.as_deref().cloned().unwrap_or_default();
    provider.methods.clear();
    provider.url_patterns.sort();
    let mut provider = json::compact(&provider);
    if entry.research.as_ref().is_some_and(|row| row.status == Status::Blocked) {
        provider["blocked"] = true.into();
    }
    for path in PROVIDER_DISPLAY.iter().chain(&["methods"]) {
        remove(&mut provider, path);
    }
    provider
}

/// Without the key, under which a review is filed, and the scopes, which it lists itself.
pub fn covered_method(method: &Method) -> Value {
    let secrets: Vec<_> = method.secret_values().collect();
    let mut method = json::compact(method);
    // A spelled-out default, or an empty list, grants nothing.
    if let Some(keys) = method.as_object_mut() {
        keys.retain(|key, value| *value != json!([]) && (key != "purpose" || value != "tool"));
    }
    json::rewrite_strings(&mut method, &|text| {
        if secrets.contains(&text.as_str()) {
            *text = format!("sha256:{}", json::sha256(text.as_bytes()));
        }
    });
    for path in METHOD_DISPLAY.iter().chain(&["key", "scopes"]) {
        remove(&mut method, path);
    }
    for list in FIELD_LISTS {
        if method.get(list.split('/').next().unwrap_or(list)).is_some() {
            (FIELD_DISPLAY.iter()).for_each(|key| remove(&mut method, &format!("{list}/{key}")));
        }
    }
    method
}

/// Removes `path` from each item of the lists on its way, and any table that this empties.
fn remove(value: &mut Value, path: &str) {
    match (value, path.split_once('/')) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| remove(item, path)),
        (Value::Object(map), None) => drop(map.shift_remove(path)),
        (Value::Object(map), Some((key, rest))) => {
            let Some(child) = map.get_mut(key) else { return };
            remove(child, rest);
            if child.as_object().is_some_and(serde_json::Map::is_empty) {
                map.shift_remove(key);
            }
        }
        _ => {}
    }
}

pub(super) fn moves_credential(change: &Change) -> bool {
    match change.path.as_slice() {
        [table, key, ..] if table == "method" => CREDENTIAL_ROUTE.contains(&key.as_str()),
        // A URL that users supply is held against the patterns.
        [_, key, ..] => key == "url_patterns",
        _ => true,
    }
}

/// The changes in a server's sign-in that matter to `method`, and so void its review.
pub fn sign_in_changes(method: &Method, before: &SignIn, after: &SignIn) -> Vec<Change> {
    let registers = |sign_in: &SignIn| {
        (sign_in.issuer.as_ref()).is_some_and(|issuer| issuer.registration_endpoint.is_some())
    };
    // A registration endpoint that appears is news, and one that vanishes has a rule of its own.
    let compare_registration =
        method.is_owned(Ownership::Dcr) && registers(before) && registers(after);
    let relevant = |sign_in: &SignIn| match (method.auth, &sign_in.issuer) {
        (Auth::ApiKey, _) => json!({"needs_credentials": sign_in.auth != Auth::None}),
        (Auth::None, _) => json!({"auth": sign_in.auth, "open": sign_in.open}),
        (Auth::Oauth, None) => json!({"auth": sign_in.auth}),
        (Auth::Oauth, Some(issuer)) => json!({
            "auth": sign_in.auth,
            "issuer": issuer.id,
            "authorization_endpoint": issuer.authorization_endpoint,
            "token_endpoint": issuer.token_endpoint,
            "registration_endpoint":
                issuer.registration_endpoint.as_ref().filter(|_| compare_registration),
        }),
    };
    json::changes(&json::compact(&relevant(before)), &json::compact(&relevant(after)))
}
