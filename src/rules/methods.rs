//! The invariants that tie a method's keys to each other.

use std::collections::HashSet;

use super::{Found, Subject};
use crate::access::Address;
use crate::finding::Code;
use crate::model::{
    AiMethod, AiProvider, Auth, Category, ChannelProvider, Ownership, Purpose, Transport, slots,
};
use crate::store::MethodEntry;

/// Each invariant: whether it is broken, the key to point at, and what it demands.
fn demand(method: MethodEntry, found: &mut Found, invariants: &[(bool, &str, &str)]) {
    let broken = invariants.iter().filter(|(is_broken, ..)| *is_broken);
    found.extend(broken.map(|(_, key, message)| method.flag(Code::MethodInvalid, key, message)));
}

pub fn provider(subject: &Subject, found: &mut Found) {
    let Some(provider) = &subject.entry.provider else { return };
    let is_router = provider.ai_connection_router.is_some();
    if is_router && !(provider.methods.is_empty() && provider.categories.contains(&Category::Ai)) {
        let message = "a router has no methods, and has the category `ai`";
        found.push(provider.flag(Code::MethodInvalid, "/ai_connection_router", message));
    } else if !is_router && provider.methods.is_empty() {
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

pub fn oauth(method: MethodEntry, found: &mut Found) {
    let (oauth, remote) = (method.auth == Auth::Oauth, method.transport == Transport::McpRemote);
    let vercel = method.credential_sources.as_ref().is_some_and(|s| s.vercel_connect.is_some());
    let registers = oauth && remote && method.is_owned(Ownership::Dcr);
    #[rustfmt::skip]
    demand(method, found, &[
        (method.oauth_strategy.is_some() && !oauth, "oauth_strategy",
            "`oauth_strategy` needs `auth = \"oauth\"`"),
        (method.oauth_omit_resource && !oauth, "oauth_omit_resource",
            "`oauth_omit_resource` needs `auth = \"oauth\"`"),
        (method.oauth_strategy.is_some() != method.connector_profile.is_some(), "connector_profile",
            "`oauth_strategy` and `connector_profile` need each other"),
        (method.oauth_client_registration.is_some() && !registers, "oauth_client_registration",
            "`oauth_client_registration` needs remote MCP, OAuth and the ownership mode `dcr`"),
        (vercel && (!remote || method.auth == Auth::None), "credential_sources",
            "`vercel_connect` needs a remote MCP method that takes credentials"),
    ]);
}

pub fn runtime_auth(method: MethodEntry, found: &mut Found) {
    let for_ai = method.purpose == Some(Purpose::Ai);
    let together =
        for_ai == method.ai.is_some() && for_ai == (method.transport == Transport::RuntimeAuth);
    let subscription = method.ai.as_ref().filter(|ai| ai.method == AiMethod::Subscription);
    let auth = if subscription.is_some() { Auth::Oauth } else { Auth::ApiKey };
    let keys_only = |provider| matches!(provider, AiProvider::Openrouter | AiProvider::Google);
    #[rustfmt::skip]
    demand(method, found, &[
        (!together, "purpose",
            "`purpose = \"ai\"`, `transport = \"runtime_auth\"` and `ai` come together"),
        (method.ai.is_some() && method.auth != auth, "auth",
            "a subscription signs in with `oauth`, and an AI key with `api_key`"),
        (subscription.is_some_and(|ai| keys_only(ai.provider)), "ai/method",
            "this AI provider has no subscription sign-in"),
    ]);
}

pub fn channel(method: MethodEntry, found: &mut Found) {
    let is_channel = method.purpose == Some(Purpose::Channel);
    let fits = match (method.channel, method.transport) {
        (Some(ChannelProvider::Speko), transport) => transport == Transport::Voice,
        (Some(ChannelProvider::Agentmail), Transport::RestApi) => true,
        (_, transport) => transport == Transport::ChatSdk,
    };
    let only_for_channels = matches!(method.transport, Transport::ChatSdk | Transport::Voice);
    #[rustfmt::skip]
    demand(method, found, &[
        (is_channel && method.channel.is_none(), "provider", "a channel must name its `provider`"),
        (is_channel && !fits, "transport",
            "a channel uses `chat_sdk`; Speko uses `voice`, and AgentMail may use `rest_api`"),
        (!is_channel && only_for_channels, "transport",
            "this transport needs `purpose = \"channel\"`"),
    ]);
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
