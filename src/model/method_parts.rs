//! The words and small tables that a method is made of.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Field, Mark, Mode, Nullable, Risk, is_default, key_roles, words};
use crate::json::Node;
use crate::text::matches_glob;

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

key_roles!(CapabilityProfile { key: Access, label: Prose, description: Prose });

words!(AccessType { Offline = "offline" });
words!(Prompt { Consent = "consent" });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthorizationParams {
    pub access_type: Option<AccessType>,
    pub prompt: Option<Prompt>,
}

/// The bytes that a package's version stood for when it was pinned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// Its name and version, such as `notes-mcp@1.2.0`.
    pub package: String,
    /// The hash of each of its files.
    pub integrity: Vec<String>,
    /// No dependency that was published after this time is installed.
    pub dependencies_as_of: Option<String>,
}

words!(KeyLocation {
    Header = "header",
    Query = "query",
    Env = "env",
    /// The slot `{NAME}` in the command
    Argument = "argument",
    BodyJson = "body_json",
});

/// Where a key goes in a request or a command.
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

key_roles!(ConsoleLinks { register: Access, keys: Access, settings: Access, docs: Prose });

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

key_roles!(Variant {
    key: Access,
    label: Prose,
    when_to_use: Prose,
    tenant_fields: Table(Field::KEY_ROLES),
});

/// What is known of the tools that match. The first rule with a `risk` decides it; marks and scopes
/// add up. A matching tool still awaits its review.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolRule {
    /// Tool names, in which `*` stands for anything.
    pub names: Option<Vec<String>>,
    /// The names of tools that the rule leaves out, written in the same way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub except: Vec<String>,
    /// Matches only the tools that the server marks read-only, or only those that it does not.
    pub read_only_hint: Option<bool>,
    pub risk: Option<Risk>,
    /// The loosest mode at which the tools start.
    pub mode: Option<Mode>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub marks: Vec<Mark>,
    /// The scopes that the tools need, where the server does not say. Empty means none.
    pub scopes: Option<Vec<String>>,
}

impl ToolRule {
    /// The pattern or key by which the rule applies to a tool, if it does.
    pub fn matching(&self, name: &str, definition: Option<&Node>) -> Option<&str> {
        let hint = definition.map(|tool| tool["annotations"]["readOnlyHint"] == true);
        match (&self.names, self.read_only_hint) {
            (_, Some(wanted)) if hint != Some(wanted) => None,
            _ if self.except.iter().any(|pattern| matches_glob(pattern, name)) => None,
            (Some(names), _) => names.iter().map(String::as_str).find(|p| matches_glob(p, name)),
            (None, wanted) => wanted.map(|_| "read_only_hint"),
        }
    }
}
