//! One way to connect to a provider.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Ai, Auth, AuthorizationParams, CapabilityProfile, ChannelProvider, ClientRegistration,
    ConfigRequirements, ConsoleLinks, CredentialSources, Field, FieldList, FieldPlace, FieldValue,
    GrantKind, KeyPlacement, MethodKey, Nullable, OauthStrategy, Omitted, Ownership, Pin, Purpose,
    Tier, ToolRule, Transport, Variant, is_default, key_roles, with_nulls,
};
use crate::secrets::{is_secret_name, looks_secret};

/// One way to connect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Method {
    /// Permanent: connections and reviews refer to it.
    pub key: MethodKey,
    pub label: Option<String>,
    /// Absent means `tool`.
    pub purpose: Option<Purpose>,
    /// The chat service of a channel.
    #[serde(rename = "provider")]
    pub channel: Option<ChannelProvider>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transport: Transport,
    pub auth: Auth,
    pub ai: Option<Ai>,
    /// Who owns the OAuth client or key. Defaults to `dcr` for OAuth, else `customer`.
    pub ownership_modes: Option<Vec<Ownership>>,
    pub oauth_strategy: Option<OauthStrategy>,
    pub connector_profile: Option<String>,
    pub oauth_client_secret_required: Option<bool>,
    pub oauth_client_registration: Option<ClientRegistration>,
    pub capability_profile: Option<CapabilityProfile>,
    pub grant_kinds: Option<Vec<GrantKind>>,
    pub risk_tier: Tier,

    pub server_url: Option<String>,
    /// A URL with `{field}` slots, which tenant fields fill.
    pub server_url_template: Option<String>,
    /// Each user pastes a URL of their own, which may hold a secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generated_url: bool,
    /// The server speaks HTTP+SSE, and not Streamable HTTP. An observation overrules this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sse: bool,
    /// The program and arguments of a local server. It runs only under `--allow-command`. Fields
    /// and keys fill its `{slots}`.
    pub command: Option<Vec<String>>,
    /// What `ingest` and `upgrade` learned of the packages that the command names.
    pub pins: Option<Vec<Pin>>,
    /// The environment variables that the command may see.
    pub env: Option<Vec<String>>,
    /// Variables that the command always gets, whatever the caller's are. They may hold `{slots}`.
    pub fixed_env: Option<BTreeMap<String, String>>,
    /// Why `refresh` cannot observe this server, such as a bot wall.
    pub unprobeable: Option<String>,
    /// Why the scheduled check cannot list this server's tools, such as that it has no test account.
    pub unwatched: Option<String>,
    pub discovery_url: Option<Nullable>,
    pub service_host: Option<String>,
    pub template_key: Option<String>,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub metadata_url: Option<String>,
    /// Exactly the OAuth scopes to request.
    pub scopes: Option<Vec<String>>,
    /// The scopes that each scope includes. Without this table, that is guessed from their names.
    pub scope_includes: Option<BTreeMap<String, Vec<String>>>,
    pub oauth_authorization_params: Option<AuthorizationParams>,
    /// Leaves `resource` out of OAuth requests, for an issuer that refuses it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub oauth_omit_resource: bool,
    /// Arguments added to every call. `{ "$null" = true }` stands for null.
    pub tool_argument_defaults: Option<Map<String, Value>>,
    pub mcp_session_required: Option<bool>,

    #[serde(default)]
    pub when_to_use: String,
    /// How to connect, in Markdown.
    #[serde(default)]
    pub guidance: String,
    pub warnings: Option<Vec<String>>,
    pub key_placement: Option<KeyPlacement>,
    pub console_links: Option<ConsoleLinks>,
    pub required_resource_filters: Option<Vec<String>>,
    pub config_requirements: Option<ConfigRequirements>,
    /// Keys to leave out of the definition, where they would otherwise get their default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omit: Vec<Omitted>,
    /// Imported values that this program does not know, by their place in the method.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass_through: PassThrough,
    pub credential_sources: Option<CredentialSources>,
    /// Each defaults to a required, secret password.
    pub credential_fields: Option<Vec<Field>>,
    pub tenant_fields: Option<Vec<Field>>,
    pub extension_fields: Option<Vec<Field>>,
    pub variants: Option<Vec<Variant>>,
    /// Classes and marks to suggest when a tool is reviewed, and the scopes that tools need.
    pub tool_rules: Option<Vec<ToolRule>>,
}

key_roles!(Method {
    key: Apart,
    label: Prose,
    purpose: Access,
    channel as "provider": Access,
    transport: Route,
    auth: Route,
    ai: Access,
    ownership_modes: Access,
    oauth_strategy: Route,
    connector_profile: Route,
    oauth_client_secret_required: Access,
    oauth_client_registration: Access,
    capability_profile: Table(CapabilityProfile::KEY_ROLES),
    grant_kinds: Access,
    risk_tier: Access,
    server_url: Route,
    server_url_template: Route,
    generated_url: Route,
    sse: Display,
    command: Route,
    pins: Route,
    env: Route,
    fixed_env: Route,
    unprobeable: Access,
    unwatched: Safety,
    discovery_url: Route,
    service_host: Route,
    template_key: Route,
    authorization_endpoint: Route,
    token_endpoint: Route,
    metadata_url: Route,
    scopes: Apart,
    scope_includes: Access,
    oauth_authorization_params: Access,
    oauth_omit_resource: Route,
    tool_argument_defaults: Access,
    mcp_session_required: Access,
    when_to_use: Prose,
    guidance: Prose,
    warnings: Safety,
    key_placement: Route,
    console_links: Table(ConsoleLinks::KEY_ROLES),
    required_resource_filters: Access,
    config_requirements: Route,
    omit: Display,
    pass_through: Route,
    credential_sources: Route,
    credential_fields: Table(Field::KEY_ROLES),
    tenant_fields: Table(Field::KEY_ROLES),
    extension_fields: Table(Field::KEY_ROLES),
    variants: Table(Variant::KEY_ROLES),
    tool_rules: Access,
});

/// Values that go into a definition as they are. Each key is a place there, such as
/// `defaults/region`, and `{ "$null" = true }` stands for null.
pub type PassThrough = Map<String, Value>;

impl Method {
    /// The keys that say where a server is, for those who read a method as a review recorded it.
    pub const ADDRESS_KEYS: [&str; 3] = ["server_url", "server_url_template", "command"];

    /// Whether agents get tools through it, so that it needs a review. Calling an MCP method a
    /// channel does not spare it one.
    pub fn gives_tools(&self) -> bool {
        matches!(self.purpose, None | Some(Purpose::Tool)) || self.speaks_mcp()
    }

    pub fn speaks_mcp(&self) -> bool {
        matches!(self.transport, Transport::McpRemote | Transport::LocalStdio)
    }

    pub fn scopes(&self) -> &[String] {
        self.scopes.as_deref().unwrap_or_default()
    }

    pub fn is_owned(&self, mode: Ownership) -> bool {
        self.ownership_modes.iter().flatten().any(|m| *m == mode)
    }

    /// The fields that configure a connection, as opposed to its credentials.
    pub fn config_fields(&self) -> impl Iterator<Item = &Field> {
        (self.tenant_fields.iter().flatten()).chain(self.extension_fields.iter().flatten())
    }

    /// Every field, with its place in the method, such as `tenant_fields/0`.
    pub fn fields(&self) -> impl Iterator<Item = (FieldPlace, &Field)> {
        let own = [
            (FieldList::Credentials, &self.credential_fields),
            (FieldList::Tenant, &self.tenant_fields),
            (FieldList::Extension, &self.extension_fields),
        ];
        let variants = self.variants.iter().flatten().enumerate();
        let lists =
            own.into_iter().chain(variants.map(|(n, v)| (FieldList::Variant(n), &v.tenant_fields)));
        lists.flat_map(|(list, fields)| {
            let fields = fields.iter().flatten().enumerate();
            fields.map(move |(index, field)| (FieldPlace { list, index }, field))
        })
    }

    /// The first place where `pass_through` changes how the server is reached. The method's own
    /// key then holds only a stand-in.
    pub fn unknown_route(&self) -> Option<&str> {
        let is_route = |key| matches!(key, "auth" | "transport" | "keyPlacement");
        self.pass_through.keys().map(String::as_str).find(|place| place.split('/').any(is_route))
    }

    /// The `tool_argument_defaults` as JSON, nulls restored.
    pub fn fixed_arguments(&self) -> Value {
        with_nulls(self.tool_argument_defaults.clone().unwrap_or_default().into())
    }

    /// Credentials that were written into the method, and that nothing may repeat.
    pub fn secret_values(&self) -> impl Iterator<Item = &str> {
        let fields = self.credential_fields.iter().flatten().chain(self.config_fields());
        let defaults = fields.filter(|field| field.is_secret()).filter_map(|field| {
            match &field.default_value {
                Some(FieldValue::Text(text)) if !text.is_empty() => Some(text.as_str()),
                _ => None,
            }
        });
        defaults.chain(self.secret_arguments())
    }

    /// The fixed arguments and variables that both name and shape show to be credentials.
    pub fn secret_arguments(&self) -> Vec<&str> {
        fn collect<'a>(arguments: &'a Map<String, Value>, found: &mut Vec<&'a str>) {
            for (name, value) in arguments {
                match value {
                    Value::Object(nested) => collect(nested, found),
                    Value::String(text) if is_secret_name(name) && looks_secret(text) => {
                        found.push(text)
                    }
                    _ => {}
                }
            }
        }
        let mut found = Vec::new();
        self.tool_argument_defaults.iter().for_each(|arguments| collect(arguments, &mut found));
        let variables = self.fixed_env.iter().flatten();
        let secret = variables.filter(|(name, value)| is_secret_name(name) && looks_secret(value));
        found.extend(secret.map(|(_, value)| value.as_str()));
        found
    }

    /// The pinned URLs of the issuer's metadata, with their keys.
    pub fn discovery_pins(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let discovery = self.discovery_url.as_ref().and_then(Nullable::text);
        [("discovery_url", discovery), ("metadata_url", self.metadata_url.as_deref())]
            .into_iter()
            .filter_map(|(key, url)| Some((key, url?)))
    }
}

/// The names in the `{slots}` of a URL template.
pub fn slots(template: &str) -> impl Iterator<Item = &str> {
    (template.split('{').skip(1)).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// `template` with each slot replaced by what `value` gives for its name.
pub fn fill_slots(template: &str, value: impl Fn(&str) -> String) -> String {
    slots(template).fold(template.to_owned(), |filled, slot| {
        filled.replace(&format!("{{{slot}}}"), &value(slot))
    })
}

/// A URL that `template` could become, by which its fixed parts can be judged.
pub fn sample_url(template: &str) -> String {
    let is_port = |slot: &str| template.contains(&format!(":{{{slot}}}"));
    fill_slots(template, |slot| if is_port(slot) { "443" } else { "slot.example" }.to_owned())
}
