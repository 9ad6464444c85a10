//! `providers/<slug>.toml`: what we intend to offer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Method, Omitted, PassThrough, Research, Status, Tier, is_default, key_roles, words};

/// A provider. Its slug is the name of its file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub name: String,
    /// What agents can do with it, in plain words.
    pub description: String,
    /// What everyone should know first, such as that it is available but does not work yet.
    pub notice: Option<String>,
    #[serde(default)]
    pub categories: Vec<Category>,
    pub tags: Option<Vec<String>>,
    /// Defaults to false.
    pub featured: Option<bool>,
    pub suggestable: Option<bool>,
    /// Keeps the provider out of the store; it can still be connected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: bool,
    /// Keeps the provider off until an instance turns this feature on.
    pub experimental_feature_key: Option<String>,
    pub branding: Option<Branding>,
    /// The URLs that belong to this provider, such as `https://mcp.example.com/*`.
    #[serde(default)]
    pub url_patterns: Vec<String>,
    pub docs_url: Option<String>,
    pub setup_prerequisite: Option<SetupPrerequisite>,
    /// Set by default when a method uses OAuth.
    pub redirect_constraints: Option<RedirectConstraints>,
    pub availability: Option<Offer>,
    pub ownership_availability: Option<OwnershipAvailability>,
    pub agent_instructions: Option<AgentInstructions>,
    pub ai_connection_router: Option<AiConnectionRouter>,
    /// Keys to leave out of the definition, where they would otherwise get their default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omit: Vec<Omitted>,
    /// Imported values that this program does not know, by their place in the definition.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass_through: PassThrough,
    /// The ways to connect.
    #[serde(default)]
    pub methods: Vec<Method>,
    /// Your own Markdown for the sections of the generated page.
    pub page: Option<PageProse>,
}

key_roles!(Provider {
    name: Prose,
    description: Prose,
    notice: Prose,
    categories: Listing,
    tags: Listing,
    featured: Listing,
    suggestable: Listing,
    hidden: Listing,
    experimental_feature_key: Access,
    branding: Display,
    // A URL that a user supplies must match one of the patterns.
    url_patterns: Route,
    docs_url: Prose,
    setup_prerequisite: Table(SetupPrerequisite::KEY_ROLES),
    redirect_constraints: Access,
    availability: Table(Offer::KEY_ROLES),
    ownership_availability: Access,
    agent_instructions: Access,
    ai_connection_router: Access,
    omit: Display,
    pass_through: Route,
    methods: Apart,
    page: Display,
});

pub const MAX_METHODS: usize = 200;

impl Provider {
    /// The highest tier among the methods.
    pub fn tier(&self) -> Option<Tier> {
        self.methods.iter().map(|method| method.risk_tier).max()
    }

    pub fn is_unavailable(&self) -> bool {
        self.availability.as_ref().is_some_and(|offer| !offer.available)
    }
}

words!(Category {
    Ai = "ai",
    Analytics = "analytics",
    Commerce = "commerce",
    Communication = "communication",
    Content = "content",
    Data = "data",
    Developer = "developer",
    Productivity = "productivity",
    Other = "other",
});

words!(RedirectConstraints {
    HttpsOrLoopbackHttp = "https-or-loopback-http"
});

/// Colours, and logos that do not come from the brand folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Branding {
    /// When set, both logos come from here instead of `brands/<slug>/`.
    pub logo_url: Option<String>,
    pub dark_logo_url: Option<String>,
    pub background_color: Option<String>,
    pub accent_color: Option<String>,
}

/// What an administrator must do before anyone can connect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetupPrerequisite {
    pub title: String,
    pub description: String,
    pub steps: Option<Vec<String>>,
    pub action_label: String,
    pub action_url: String,
}

key_roles!(SetupPrerequisite {
    title: Prose,
    description: Prose,
    steps: Prose,
    action_label: Prose,
    action_url: Access,
});

/// With `available = false`, nobody can connect to the provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Offer {
    pub available: bool,
    pub reason: Option<String>,
    pub robot_email: Option<String>,
}

key_roles!(Offer { available: Access, reason: Prose, robot_email: Access });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnershipAvailability {
    pub platform_shared: Option<bool>,
    pub platform_provisioned: Option<bool>,
    pub customer: Option<bool>,
    pub dcr: Option<bool>,
}

/// Text that is given to every agent that uses the provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentInstructions {
    pub id: String,
    pub version: u32,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AiConnectionRouter {
    pub plugin_key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PageProse {
    pub status: Option<String>,
    pub auth: Option<String>,
    pub setup: Option<String>,
    pub capabilities: Option<String>,
    pub resource_filters: Option<String>,
    pub manifest: Option<String>,
    pub brand: Option<String>,
    pub verification: Option<String>,
}

/// Who can find and connect a provider. The first that applies, in this order, is the answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Availability {
    Blocked {
        reason: String,
    },
    #[serde(rename = "withheld")]
    Unavailable {
        reason: Option<String>,
    },
    Feature {
        key: String,
    },
    Hidden,
    Store,
}

impl Availability {
    pub fn of(provider: &Provider, research: Option<&Research>) -> Self {
        if let Some(blocked) = Self::blocked(research) {
            blocked
        } else if provider.is_unavailable() {
            let reason = (provider.availability.as_ref()).and_then(|offer| offer.reason.clone());
            Self::Unavailable { reason }
        } else if let Some(key) = provider.experimental_feature_key.clone() {
            Self::Feature { key }
        } else if provider.hidden {
            Self::Hidden
        } else {
            Self::Store
        }
    }

    /// A vendor without a provider has an availability only if research blocks it.
    pub fn of_vendor(provider: Option<&Provider>, research: Option<&Research>) -> Option<Self> {
        (provider.map(|provider| Self::of(provider, research))).or_else(|| Self::blocked(research))
    }

    fn blocked(research: Option<&Research>) -> Option<Self> {
        let row = research.filter(|row| row.status == Status::Blocked)?;
        Some(Self::Blocked { reason: row.prerequisite.clone() })
    }

    /// Whether anyone can connect it under default settings.
    pub fn is_connectable(&self) -> bool {
        matches!(self, Self::Hidden | Self::Store)
    }
}

impl std::fmt::Display for Availability {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Blocked { .. } => write!(f, "blocked by research"),
            Self::Unavailable { .. } => write!(f, "unavailable"),
            Self::Feature { key } => write!(f, "off by default, behind {key}"),
            Self::Hidden => write!(f, "hidden from the store, but connectable"),
            Self::Store => write!(f, "in the store"),
        }
    }
}
