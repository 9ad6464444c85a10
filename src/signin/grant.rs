//! What a sign-in leaves behind. Nothing here has `Debug`, since it all holds secrets.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::client::OauthClient;
use crate::text;

/// A token is given up this much early at most, so that it outlives its request.
const LONGEST_MARGIN: Duration = Duration::from_secs(30);

/// An access token, or a key.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub token: String,
    /// What the issuer granted beyond the reviewed scopes.
    #[serde(default)]
    pub(super) extra_scopes: BTreeSet<String>,
    /// In seconds since 1970. Absent when no end was named.
    pub(super) usable_until: Option<i64>,
    pub(super) renewal: Option<Renewal>,
    /// The client that can revoke a token which has no `renewal`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) issued_to: Option<OauthClient>,
    /// It outlasts every refresh, and changes with each sign-in, which may be to another account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_in_id: Option<String>,
    /// Whether its server refused it when it was last used, with no way to get another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_refused: bool,
}

/// What it takes to get the next token.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Renewal {
    pub means: Means,
    pub resource: Option<String>,
    pub client: OauthClient,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Means {
    RefreshToken(String),
    ClientCredentials,
}

impl Grant {
    pub fn key(key: String) -> Self {
        Self { token: key, ..Self::default() }
    }

    /// A token that was issued just now.
    pub(super) fn issued(
        token: String,
        lifetime: Option<Duration>,
        renewal: Option<Renewal>,
    ) -> Self {
        let margin = |time: Duration| (time / 10).min(LONGEST_MARGIN).as_secs();
        let usable = lifetime.map(|time| time.as_secs() - margin(time));
        let usable_until = usable.map(|seconds| now().saturating_add_unsigned(seconds));
        Self { token, usable_until, renewal, ..Self::default() }
    }

    /// What stands in for a grant that the issuer refused, so that it is not sent again.
    pub(super) fn ended() -> Self {
        Self { usable_until: Some(0), ..Self::default() }
    }

    /// Notes that the server refused the token, so that the next use refreshes it first. What
    /// cannot be refreshed, such as a key, stays in use: the refusal may be a passing fault.
    pub fn refuse(&mut self) {
        match self.renewal {
            Some(_) => self.usable_until = Some(0),
            None => self.was_refused = true,
        }
    }

    pub fn is_live(&self) -> bool {
        self.usable_until.is_none_or(|end| now() < end)
    }

    /// Whether it is live, or a new token can be asked for without the user.
    pub fn is_usable(&self) -> bool {
        self.is_live() || self.renewal.is_some()
    }

    pub(super) fn client(&self) -> Option<&OauthClient> {
        self.renewal.as_ref().map(|renewal| &renewal.client).or(self.issued_to.as_ref())
    }

    /// A warning, if the token can do more than was reviewed.
    pub fn excess(&self) -> Option<String> {
        let extra = Some(&self.extra_scopes).filter(|extra| !extra.is_empty()).map(text::quoted)?;
        Some(format!("more scopes were granted than were requested or reviewed: {extra}"))
    }

    /// How many whole days it has left, if it ends at a known time with no way to get another.
    pub fn days_left(&self) -> Option<i64> {
        let end = self.usable_until.filter(|_| self.renewal.is_none())?;
        Some(end.saturating_sub(now()) / (24 * 60 * 60))
    }
}

fn now() -> i64 {
    Timestamp::now().as_second()
}
