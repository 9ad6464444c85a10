//! The values that a review is bound to, picked from a provider file by the role of each key.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::json::{self, Change};
use crate::links;
use crate::model::{
    Auth, KeyRole, KeyRoles, Method, Ownership, Provider, SafetyText, SignIn, Status, role_of,
};
use crate::store::{Entry, MethodEntry};

/// What a review vouches for in a provider, in a method, or in both.
#[derive(Clone, Default)]
pub struct Covered {
    /// The values whose keys have the roles access and route.
    pub access: Value,
    pub safety: SafetyText,
}

impl Covered {
    pub fn of(method: MethodEntry) -> Self {
        Self::of_provider(method.entry).with_method(&method, &json::compact(method.declared))
    }

    pub fn of_provider(entry: &Entry) -> Self {
        let provider = entry.provider.as_deref().cloned().unwrap_or_default();
        Self::in_provider(entry, &json::compact(&Provider { methods: Vec::new(), ..provider }))
    }

    pub fn of_method(method: &Method) -> Self {
        Self::in_method(method, &json::compact(method))
    }

    /// `keys` is the provider of `entry`, as [`json::compact`] gives it.
    pub(super) fn in_provider(entry: &Entry, keys: &Value) -> Self {
        let mut covered = Self::pick(keys, Provider::KEY_ROLES);
        if let Some(patterns) = covered.access["url_patterns"].as_array_mut() {
            patterns.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
        }
        if entry.research.as_ref().is_some_and(|row| row.status == Status::Blocked) {
            covered.access["blocked"] = true.into();
        }
        covered
    }

    fn in_method(method: &Method, keys: &Value) -> Self {
        let mut covered = Self::pick(keys, Method::KEY_ROLES);
        // A spelled-out default, or an empty list, grants nothing.
        if let Some(keys) = covered.access.as_object_mut() {
            keys.retain(|key, value| *value != json!([]) && (key != "purpose" || value != "tool"));
        }
        for secret in method.secret_values() {
            json::rewrite_strings(&mut covered.access, &|text| {
                if text == secret {
                    *text = format!("sha256:{}", json::sha256(text.as_bytes()));
                }
            });
        }
        covered
    }

    /// A provider's values together with those of one of its methods, which has these `keys`.
    pub(super) fn with_method(mut self, method: &Method, keys: &Value) -> Self {
        if let Some(access) = self.access.as_object_mut().filter(|_| method.auth != Auth::Oauth) {
            access.shift_remove("redirect_constraints");
        }
        let own = Self::in_method(method, keys);
        self.safety.text.extend(own.safety.text);
        self.safety.link_hosts.extend(own.safety.link_hosts);
        let access = Value::from_iter([("provider", self.access), ("method", own.access)]);
        Self { access, safety: self.safety }
    }

    fn pick(keys: &Value, roles: KeyRoles) -> Self {
        let mut safety = SafetyText::default();
        Self { access: sift(keys, roles, "", &mut safety), safety }
    }
}

/// The access and the route in `value`. Its safety text is added to `safety`.
fn sift(value: &Value, roles: KeyRoles, place: &str, safety: &mut SafetyText) -> Value {
    if let Value::Array(items) = value {
        let place = |item: &Value| format!("{place}{}.", item["key"].as_str().unwrap_or_default());
        return items.iter().map(|item| sift(item, roles, &place(item), safety)).collect();
    }
    let Value::Object(table) = value else { return value.clone() };
    let mut kept = |key: &str, value: &Value| match role_of(roles, key) {
        KeyRole::Access | KeyRole::Route => Some(value.clone()),
        KeyRole::Display | KeyRole::Listing | KeyRole::Apart => None,
        KeyRole::Table(inner) => Some(sift(value, inner, &format!("{place}{key}."), safety))
            .filter(|rest| *rest != json!({})),
        role @ (KeyRole::Prose | KeyRole::Safety) => {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let texts = || items.iter().filter_map(Value::as_str);
            safety.link_hosts.extend(texts().flat_map(links::hosts));
            if role == KeyRole::Safety && !items.is_empty() {
                safety.text.insert(format!("{place}{key}"), texts().map(str::to_owned).collect());
            }
            None
        }
    };
    table.iter().filter_map(|(key, value)| Some((key, kept(key, value)?))).collect()
}

/// Whether a change to [`Covered::access`] could lead a credential somewhere else.
pub(super) fn moves_credential(change: &Change) -> bool {
    const BOTH: KeyRoles = &[
        ("provider", KeyRole::Table(Provider::KEY_ROLES)),
        ("method", KeyRole::Table(Method::KEY_ROLES)),
    ];
    KeyRole::Table(BOTH).routes_credential(&change.path)
}

/// How safety text differs from what was reviewed. A link that is gone endangers nobody.
pub fn safety_changes(reviewed: &SafetyText, now: &SafetyText) -> Vec<Change> {
    if reviewed == now {
        return Vec::new();
    }
    let comparable = |text: &BTreeMap<String, Vec<String>>| -> Value {
        text.iter().map(|(place, texts)| (place, texts.join("\n"))).collect()
    };
    let mut changes = json::changes(&comparable(&reviewed.text), &comparable(&now.text));
    let new_hosts: Vec<_> = now.link_hosts.difference(&reviewed.link_hosts).collect();
    changes.extend((!new_hosts.is_empty()).then(|| Change {
        path: vec!["link_hosts".to_owned()],
        before: Some(json!([])),
        after: Some(json!(new_hosts)),
    }));
    changes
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
