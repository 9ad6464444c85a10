//! What each key of a provider file means for its review, and so what a change to it costs.

use serde_json::Value;

/// Each key of a table, with its role.
pub type KeyRoles = &'static [(&'static str, KeyRole)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyRole {
    /// Free to change, such as a label or a colour.
    Display,
    /// Text that users read. It is free to change, unless it links to a new host.
    Prose,
    /// Where the store shows the provider. It grants nothing, so it is free to change.
    Listing,
    /// Text that keeps users or the catalog safe. A change fails `check` until it is reviewed,
    /// and stops no call.
    Safety,
    /// What agents can do. A change voids the review.
    Access,
    /// Where a credential goes. A change voids the review, and no credential is sent until the
    /// next one.
    Route,
    /// A review keeps it in a place of its own.
    Apart,
    /// A table, or a list of them, whose keys have their own roles.
    Table(KeyRoles),
}

impl KeyRole {
    /// Whether a change at `path`, below a value of this role, could lead a credential elsewhere.
    pub fn routes_credential(self, path: &[String]) -> bool {
        let Self::Table(roles) = self else { return self == Self::Route };
        match path.split_first() {
            None => roles.iter().any(|(_, role)| role.routes_credential(&[])),
            Some((index, rest)) if index.parse::<usize>().is_ok() => self.routes_credential(rest),
            Some((key, rest)) => role_of(roles, key).routes_credential(rest),
        }
    }
}

/// Each text in `value` that users read, with its JSON pointer.
pub fn prose<'a>(value: &'a Value, role: KeyRole, pointer: &str) -> Vec<(String, &'a str)> {
    let below = |step: &dyn std::fmt::Display, value, role| {
        prose(value, role, &format!("{pointer}/{step}"))
    };
    match (value, role) {
        (Value::String(text), KeyRole::Prose | KeyRole::Safety) => vec![(pointer.to_owned(), text)],
        (Value::Array(items), KeyRole::Prose | KeyRole::Safety | KeyRole::Table(_)) => {
            items.iter().enumerate().flat_map(|(index, item)| below(&index, item, role)).collect()
        }
        (Value::Object(table), KeyRole::Table(roles)) => (table.iter())
            .map(|(key, value)| (key, value, role_of(roles, key)))
            .filter(|(.., role)| {
                matches!(role, KeyRole::Prose | KeyRole::Safety | KeyRole::Table(_))
            })
            .flat_map(|(key, value, role)| below(key, value, role))
            .collect(),
        _ => Vec::new(),
    }
}

/// An unknown key gets the strictest role.
pub fn role_of(roles: KeyRoles, key: &str) -> KeyRole {
    roles.iter().find(|(known, _)| *known == key).map_or(KeyRole::Route, |(_, role)| *role)
}

/// Gives a struct its `KEY_ROLES`. The struct does not compile until each of its fields has one.
macro_rules! key_roles {
    ($name:ident { $($field:ident $(as $key:literal)?: $role:expr),+ $(,)? }) => {
        impl $name {
            pub const KEY_ROLES: $crate::model::KeyRoles = {
                use $crate::model::KeyRole::*;
                let _exhaustive = |$name { $($field: _),+ }: $name| ();
                &[$(([$($key,)? stringify!($field)][0], $role)),+]
            };
        }
    };
}
pub(super) use key_roles;
