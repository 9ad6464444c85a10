//! The invariants by which Paperclip's schema ties one key to another.

use crate::finding::Code;
use crate::model::{
    AiMethod, AiProvider, Auth, Category, ChannelProvider, Ownership, Purpose, Transport,
};
use crate::rules::methods::demand;
use crate::rules::{Found, Subject};
use crate::store::MethodEntry;

pub fn router(subject: &Subject, found: &mut Found) {
    let Some(provider) = &subject.entry.provider else { return };
    let is_plain = provider.methods.is_empty() && provider.categories.contains(&Category::Ai);
    if provider.ai_connection_router.is_some() && !is_plain {
        let message = "a router has no methods, and has the category `ai`";
        found.push(provider.flag(Code::MethodInvalid, "/ai_connection_router", message));
    }
}

/// A method that passes something through was written for invariants that we do not know.
pub fn method(method: MethodEntry, found: &mut Found) {
    if method.pass_through.is_empty() {
        [oauth, runtime_auth, channel].iter().for_each(|rule| rule(method, found));
    }
}

fn oauth(method: MethodEntry, found: &mut Found) {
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

fn runtime_auth(method: MethodEntry, found: &mut Found) {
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

fn channel(method: MethodEntry, found: &mut Found) {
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
