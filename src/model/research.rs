//! `ledger/<slug>/research.toml`: whether and how a vendor can be connected.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Auth, Method, Nullable, Ownership, PassThrough, Tier, is_default, words};

/// What research found out about a vendor. A blocked vendor may have this and no provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Research {
    /// Defaults to the provider's name.
    pub name: Option<String>,
    /// The wave in which the provider is rolled out.
    pub wave: Option<Wave>,
    pub status: Status,
    pub docs_url: String,
    /// Absent for a server that has no URL.
    pub server_url: Option<String>,
    pub auth_mode: AuthMode,
    /// What a user needs before connecting, or why the vendor is blocked.
    pub prerequisite: String,
    /// The highest tier among the provider's methods.
    pub risk_tier: Tier,
    pub verified_at: Option<String>,
    pub browser_onboarding: Option<String>,
    pub live_read: Option<String>,
    pub live_write: Option<String>,
    pub blocker: Option<Nullable>,
    pub evidence_limit: Option<String>,
    /// Imported values of the row that this program does not know.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass_through: PassThrough,
}

words!(Status { SelfServe = "self_serve", Blocked = "blocked" });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a number, or a word such as \"blocked\"")]
pub enum Wave {
    Number(u32),
    Word(String),
}

words!(AuthMode {
    Dcr = "dcr",
    DcrCimd = "dcr_cimd",
    DcrOrApiKey = "dcr_or_api_key",
    CustomerOauth = "customer_oauth",
    ApiKey = "api_key",
    GeneratedUrl = "generated_url",
    Public = "public",
    ProviderApproval = "provider_approval",
});

impl AuthMode {
    /// Whether `methods` offer every way in that this mode names.
    pub fn is_met_by(self, methods: &[Method]) -> bool {
        let any = |test: &dyn Fn(&Method) -> bool| methods.iter().any(test);
        let oauth = |owner| any(&|m| m.auth == Auth::Oauth && m.is_owned(owner));
        let key = || any(&|m| m.auth == Auth::ApiKey);
        match self {
            Self::Dcr | Self::DcrCimd => oauth(Ownership::Dcr),
            Self::DcrOrApiKey => oauth(Ownership::Dcr) && key(),
            Self::CustomerOauth => oauth(Ownership::Customer),
            Self::ApiKey => key(),
            Self::GeneratedUrl => any(&|m| m.generated_url),
            Self::Public => any(&|m| m.auth == Auth::None),
            Self::ProviderApproval => true,
        }
    }

    /// The mode that describes `methods` best.
    pub fn of(methods: &[Method]) -> Self {
        use AuthMode::*;
        [DcrOrApiKey, Dcr, CustomerOauth, ApiKey, GeneratedUrl, Public]
            .into_iter()
            .find(|mode| mode.is_met_by(methods))
            .unwrap_or(ProviderApproval)
    }
}
