//! The invariants that tie a method's keys to each other.

use std::collections::HashSet;

use super::{Found, Subject};
use crate::access::{Access, Address, Environment, Unusable};
use crate::finding::Code;
use crate::model::{Auth, FieldList, Transport, slots};
use crate::store::MethodEntry;

/// Each invariant: whether it is broken, the key to point at, and what it demands.
pub fn demand(method: MethodEntry, found: &mut Found, invariants: &[(bool, &str, &str)]) {
    let broken = invariants.iter().filter(|(is_broken, ..)| *is_broken);
    found.extend(broken.map(|(_, key, message)| method.flag(Code::MethodInvalid, key, message)));
}

pub fn provider(subject: &Subject, found: &mut Found) {
    let Some(provider) = &subject.entry.provider else { return };
    if provider.ai_connection_router.is_none() && provider.methods.is_empty() {
        let finding = provider.flag(Code::MethodInvalid, "/methods", "there is no method");
        found.push(finding.help("add a `[[methods]]` table"));
    }
    if let Some(key) = &provider.experimental_feature_key
        && subject.config.is_some_and(|config| !config.features.contains(key))
    {
        let message = format!("`{key}` is not among the `features` in catalog.toml");
        found.push(provider.flag(Code::FeatureUnknown, "/experimental_feature_key", message));
    }

    // A key also names ledger files and variables, where case, dots and dashes may be lost.
    let mut keys = HashSet::new();
    for method in subject.entry.methods() {
        let repeated = !keys.insert(method.key.as_variable());
        demand(
            method,
            found,
            &[(repeated, "key", "another method has the same key, but for case and punctuation")],
        );
    }
}

pub fn endpoint(method: MethodEntry, found: &mut Found) {
    let remote = method.transport == Transport::McpRemote;
    let addresses = Address::declared(&method).count();
    let stdio = method.transport == Transport::LocalStdio;
    #[rustfmt::skip]
    demand(method, found, &[
        (addresses > 1, "server_url_template",
            "`server_url`, `server_url_template`, `generated_url` and `command` exclude each other"),
        (remote && addresses == 0, "server_url",
            "a remote method needs `server_url`, `server_url_template` or `generated_url = true`"),
        (method.command.as_ref().is_some_and(|command| command.is_empty() || !stdio), "command",
            "`command` needs a program, and `transport = \"local_stdio\"`"),
        (method.env.iter().flatten().any(|name| Environment::is_ours(name)), "env",
            "a command may not see the `CATALOG_…` variables, which hold other servers' secrets"),
        (method.fixed_env.is_some() && method.command.is_none(), "fixed_env",
            "`fixed_env` needs a `command`"),
        (method.fixed_env.iter().flatten().any(|(name, _)| name.is_empty() || name.contains('=')), "fixed_env",
            "a variable's name cannot be empty, or hold `=`"),
        (method.fields().any(|(at, f)| f.placement.is_some() && at.list != FieldList::Credentials), "tenant_fields",
            "`placement` belongs to a credential field; other fields have a `transport` or a slot"),
        (method.mcp_session_required.is_some() && !remote, "mcp_session_required",
            "`mcp_session_required` applies only to remote MCP"),
        (method.unprobeable.as_ref().is_some_and(|why| why.trim().is_empty()), "unprobeable",
            "`unprobeable` must give the reason"),
    ]);

    let in_template = (method.server_url_template.iter())
        .flat_map(|template| slots(template))
        .map(|name| ("server_url_template", name));
    let in_requirements = (method.config_requirements.iter())
        .flat_map(|requirements| requirements.at_least_one_of.iter().flatten())
        .map(|name| ("config_requirements", name.as_str()));
    for (key, name) in in_template.chain(in_requirements) {
        if !method.config_fields().any(|field| field.key == name) {
            let message = format!("`{name}` is not one of the method's fields");
            let finding = method.flag(Code::MethodInvalid, key, message).about(name);
            found.push(finding.help(format!("declare a tenant field with `key = \"{name}\"`")));
        }
    }
}

/// The gate would refuse the method, since a key or a placeholder has no way to its server.
pub fn placements(method: MethodEntry, found: &mut Found) {
    let has_further_keys = method.fields().any(|(_, field)| field.placement.is_some());
    let (why, key, help) = match Access::of(method) {
        Err(why @ Unusable::UnfilledPlaceholder(_)) => (
            why,
            "command",
            "write it as a slot `{NAME}`, and declare a tenant field with that `key`, or a key with `location = \"argument\"` and that `name`",
        ),
        Err(why @ Unusable::KeyWithoutSlot(_)) => {
            (why, "command", "put the slot where the server expects its key")
        }
        Err(why @ (Unusable::KeyOutsideEnvironment | Unusable::KeyOutsideRequest(_)))
            if has_further_keys =>
        {
            (why, "credential_fields", "correct the `location`")
        }
        _ => return,
    };
    found.push(method.flag(Code::MethodInvalid, key, why.to_string()).help(help));
}

pub fn tool_rules(method: MethodEntry, found: &mut Found) {
    for (index, rule) in method.tool_rules.iter().flatten().enumerate() {
        if rule.names.is_none() && rule.read_only_hint.is_none() {
            let message = "this rule matches no tool, since it has no `names` or `read_only_hint`";
            found.push(method.flag(Code::MethodInvalid, &format!("tool_rules/{index}"), message));
        }
    }
}

pub fn scopes(method: MethodEntry, found: &mut Found) {
    let mut seen = HashSet::new();
    for (index, scope) in method.scopes().iter().enumerate() {
        // RFC 6749, section 3.3.
        let is_allowed = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\\');
        let problem = if method.auth != Auth::Oauth {
            "is requested by a method that does not use OAuth"
        } else if scope.is_empty() || !scope.chars().all(is_allowed) {
            "is blank, or holds a space or another character that a scope cannot"
        } else if !seen.insert(scope) {
            "is listed twice"
        } else {
            continue;
        };
        let message = format!("the scope `{scope}` {problem}");
        found.push(method.flag(Code::ScopeInvalid, &format!("scopes/{index}"), message));
    }
}
