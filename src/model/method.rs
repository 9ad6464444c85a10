//! One way to connect to a provider.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Field, FieldValue, Mark, MethodKey, Nullable, Omitted, Risk, is_default, words};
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
    /// The program and arguments of a stdio server. It runs only under `--allow-command`.
    pub command: Option<Vec<String>>,
    /// The environment variables that the command may see.
    pub env: Option<Vec<String>>,
    /// Why `refresh` cannot observe this server, such as a bot wall.
    pub unprobeable: Option<String>,
    pub discovery_url: Option<Nullable>,
    pub service_host: Option<String>,
    pub template_key: Option<String>,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub metadata_url: Option<String>,
    /// Exactly the OAuth scopes to request.
    pub scopes: Option<Vec<String>>,
    pub oauth_authorization_params: Option<AuthorizationParams>,
    /// Arguments added to every call. `{ "$null" = true }` stands for null.
    pub tool_argument_defaults: Option<Map<String, Value>>,
    pub mcp_session_required: Option<bool>,

    pub when_to_use: String,
    /// How to connect, in Markdown.
    pub guidance: String,
    pub warnings: Option<Vec<String>>,
    pub key_placement: Option<KeyPlacement>,
    pub console_links: Option<ConsoleLinks>,
    pub required_resource_filters: Option<Vec<String>>,
    pub config_requirements: Option<ConfigRequirements>,
    /// Keys to leave out of the definition, where they would otherwise get their default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omit: Vec<Omitted>,
    pub credential_sources: Option<CredentialSources>,
    /// Each defaults to a required, secret password.
    pub credential_fields: Option<Vec<Field>>,
    pub tenant_fields: Option<Vec<Field>>,
    pub extension_fields: Option<Vec<Field>>,
    pub variants: Option<Vec<Variant>>,
    /// Classes and marks to suggest when a tool is reviewed.
    pub tool_rules: Option<Vec<ToolRule>>,
}

impl Method {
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

    /// The values among `tool_argument_defaults` that both name and shape show to be credentials.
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
        found
    }

    /// Where the server is, as one line of text.
    pub fn endpoint(&self) -> Option<String> {
        (self.server_url.clone())
            .or_else(|| self.server_url_template.clone())
            .or_else(|| self.command.as_ref().map(shell_words::join))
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

words!(Purpose { Tool = "tool", Channel = "channel", Ai = "ai" });

words!(ChannelProvider {
    Slack = "slack",
    Github = "github",
    Discord = "discord",
    MicrosoftTeams = "microsoft-teams",
    Telegram = "telegram",
    Agentmail = "agentmail",
    ImessagePhoton = "imessage-photon",
    Speko = "speko",
});

words!(
    #[derive(Default)]
    Transport {
        #[default]
        McpRemote = "mcp_remote",
        LocalStdio = "local_stdio",
        RestApi = "rest_api",
        RuntimeAuth = "runtime_auth",
        ChatSdk = "chat_sdk",
        Voice = "voice",
    }
);

words!(Auth { Oauth = "oauth", ApiKey = "api_key", None = "none" });

words!(Ownership {
    Customer = "customer",
    Dcr = "dcr",
    PlatformShared = "platform_shared",
    PlatformProvisioned = "platform_provisioned",
});

words!(OauthStrategy {
    CloudConnector = "paperclip_cloud_connector",
    IdConnector = "paperclip_id_connector",
});

words!(ClientRegistration { Dcr = "dcr" });

words!(GrantKind { Organization = "organization", User = "user", Agent = "agent" });

words!(
    /// How much harm the access can do.
    Tier {
        /// Harmless reads
        S1 = "S1",
        /// Business data, with narrow writes
        S2 = "S2",
        /// Wide content or operations
        S3 = "S3",
        /// Money, outbound messages, production changes, deletion or tenant administration
        S4 = "S4",
    }
);

words!(AiProvider {
    Anthropic = "anthropic",
    Openai = "openai",
    Openrouter = "openrouter",
    Xai = "xai",
    Google = "google",
});

words!(AiMethod { Subscription = "subscription", ApiKey = "api_key" });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ai {
    pub provider: AiProvider,
    pub method: AiMethod,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CapabilityProfile {
    pub key: String,
    pub label: String,
    pub description: Option<String>,
}

words!(AccessType { Offline = "offline" });
words!(Prompt { Consent = "consent" });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthorizationParams {
    pub access_type: Option<AccessType>,
    pub prompt: Option<Prompt>,
}

words!(KeyLocation { Header = "header", Query = "query", Env = "env", BodyJson = "body_json" });

/// Where the key goes in a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyPlacement {
    pub location: KeyLocation,
    pub name: String,
    /// Text before the key, such as "Bearer ", or `false` for none.
    pub prefix: Option<Nullable>,
}

impl KeyPlacement {
    pub fn bearer() -> Self {
        Self {
            location: KeyLocation::Header,
            name: "Authorization".to_owned(),
            prefix: Some(Nullable::Text("Bearer ".to_owned())),
        }
    }

    pub fn prefix(&self) -> &str {
        (self.prefix.as_ref().and_then(Nullable::text)).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConsoleLinks {
    /// Where to register an OAuth client.
    pub register: Option<String>,
    /// Where to create a key.
    pub keys: Option<String>,
    pub settings: Option<String>,
    pub docs: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigRequirements {
    pub at_least_one_of: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CredentialSources {
    pub vercel_connect: Option<VercelConnect>,
}

words!(PrincipalMode { App = "app", User = "user" });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VercelConnect {
    pub services: Vec<String>,
    pub principal_modes: Vec<PrincipalMode>,
    pub scopes: Vec<String>,
    pub header: VercelHeader,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VercelHeader {
    pub name: String,
    pub prefix: Option<Nullable>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub key: String,
    pub label: String,
    pub when_to_use: String,
    pub tenant_fields: Option<Vec<Field>>,
}

/// A suggestion for the tools whose names match. The first rule with a `risk` decides it; marks
/// add up. A matching tool still awaits its review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolRule {
    /// Tool names, in which `*` stands for anything.
    pub names: Vec<String>,
    pub risk: Option<Risk>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub marks: Vec<Mark>,
}
