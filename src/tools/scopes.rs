//! The OAuth scopes that a tool says it needs, and which scopes include others.

use std::collections::{BTreeMap, BTreeSet};

use crate::json::Node;

use super::risk::vocabulary::is_among;

/// The ways to be allowed a call. Any one is enough, and each needs all of its scopes.
pub type Alternatives<'a> = Vec<BTreeSet<&'a str>>;

/// `None` if the definition does not say, or says it in a form that cannot be read.
pub fn stated(definition: &Node) -> Option<Alternatives<'_>> {
    fn set(list: &Node) -> Option<BTreeSet<&str>> {
        list.as_array()?.iter().map(Node::as_str).collect()
    }
    let meta = &definition["_meta"];
    if let Some(required) = set(&meta["requiredScopes"]) {
        return Some(vec![required]);
    }
    let schemes = definition["securitySchemes"].as_array().or(meta["securitySchemes"].as_array())?;
    let alternatives = schemes.iter().map(|scheme| match scheme["type"].as_str()? {
        "noauth" => Some(BTreeSet::new()),
        "oauth2" => set(&scheme["scopes"]),
        _ => None,
    });
    alternatives.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

/// Whether the scope serves signing in and staying signed in, and so needs no tool.
pub fn is_for_identity(scope: &str) -> bool {
    is_among(
        scope,
        "openid profile email address phone offline_access offline offline.access refresh_token",
    ) || scope.starts_with("https://www.googleapis.com/auth/userinfo.")
}

/// Whether `table` leads from `wider` to `narrower`, in any number of steps.
pub fn is_declared_to_include(
    table: &BTreeMap<String, Vec<String>>,
    wider: &str,
    narrower: &str,
) -> bool {
    let (mut reached, mut open) = (BTreeSet::new(), vec![wider]);
    while let Some(scope) = open.pop() {
        let included = table.get(scope).into_iter().flatten().map(String::as_str);
        open.extend(included.filter(|scope| reached.insert(*scope)));
    }
    reached.contains(narrower)
}

/// Whether the names suggest it: `admin:org` and `read:org`, or `drive` and `drive.readonly`.
pub fn seems_to_include(wider: &str, narrower: &str) -> bool {
    const SEPARATORS: [char; 2] = [':', '.'];
    /// What the scope is about, and how much it allows there.
    fn parts(scope: &str) -> (Vec<&str>, u8) {
        let level = |part: &str| match part.to_ascii_lowercase().as_str() {
            "read" | "readonly" | "view" => Some(1),
            "write" | "readwrite" | "edit" => Some(2),
            "admin" | "manage" => Some(3),
            _ => None,
        };
        let subject = scope.split(SEPARATORS).filter(|part| level(part).is_none());
        (subject.collect(), scope.split(SEPARATORS).find_map(level).unwrap_or(u8::MAX))
    }
    let ((subject, level), (other_subject, other_level)) = (parts(wider), parts(narrower));
    let is_parent = match wider.strip_suffix('*') {
        Some(stem) => narrower.starts_with(stem),
        None => narrower.strip_prefix(wider).is_some_and(|rest| rest.starts_with(':')),
    };
    // GitHub's widest scope includes some that are not named after it.
    let is_githubs =
        wider == "repo" && is_among(narrower, "public_repo security_events repo_deployment");
    is_parent || is_githubs || (subject == other_subject && level > other_level)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_show_which_scope_is_wider() {
        for (wider, narrower) in [
            ("admin:org", "read:org"),
            ("project", "read:project"),
            ("user", "user:email"),
            ("repo", "public_repo"),
            ("okta.users.manage", "okta.users.read"),
            ("Mail.ReadWrite", "Mail.Read"),
            ("https://example.com/auth/drive", "https://example.com/auth/drive.readonly"),
            ("notes:*", "notes:share"),
        ] {
            assert!(seems_to_include(wider, narrower), "{wider}");
            assert!(!seems_to_include(narrower, wider), "{narrower}");
        }
        for (one, other) in [
            ("update:clients", "read:clients"),
            ("notes:write", "notes:share"),
            ("notes:write", "files:read"),
            ("users:read", "users:read.email"),
        ] {
            assert!(!seems_to_include(one, other), "{one}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_unknown_and_not_nothing() {
        for definition in [
            json!({}),
            json!({"_meta": {"requiredScopes": ["a", 1]}}),
            json!({"securitySchemes": []}),
            json!({"securitySchemes": [{"type": "oauth2"}]}),
        ] {
            assert_eq!(stated(&definition.clone().into()), None, "{definition}");
        }
    }
}
