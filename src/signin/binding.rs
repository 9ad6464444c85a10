//! Ties a credential to what a review covers, so that an edit cannot lead it elsewhere.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Failure;
use crate::access::{Access, Carrier};
use crate::json;
use crate::model::{Auth, MethodKey, Slug};
use crate::review::{MethodStatus, Use};

/// What a token is good for: provider, method, user, endpoint, issuer and scopes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub provider: Slug,
    pub method: MethodKey,
    pub user: String,
    /// Only a digest, since a user's own URL may be a secret.
    pub(super) endpoint_sha256: String,
    /// Absent for a key.
    pub(super) authority: Option<Authority>,
    pub(super) scopes: BTreeSet<String>,
}

/// Where a review lets a sign-in go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Authority {
    /// Absent when nothing is published, and the provider file pins the endpoints.
    pub issuer: Option<String>,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
}

impl Binding {
    /// Fails unless the method's review holds and has accepted what the server was seen to need.
    pub fn of(status: &MethodStatus, endpoint: &Url, user: &str) -> Result<Self> {
        let method = status.method;
        anyhow::ensure!(method.auth != Auth::None, "{method} takes no credentials");
        let features = method.provider.experimental_feature_key.as_slice();
        let admitted = status.admit(Use::Login { features });
        admitted.map_err(|refused| Failure::Unreviewed(refused.to_string()))?;
        let server = server(&Access::of(method)?, endpoint);
        Ok(Self {
            provider: method.slug().clone(),
            method: method.key.clone(),
            user: user.to_owned(),
            endpoint_sha256: json::sha256(server.as_str().as_bytes()),
            authority: (method.auth == Auth::Oauth).then(|| authority(status)).transpose()?,
            scopes: method.scopes().iter().cloned().collect(),
        })
    }

    pub(super) fn authority(&self) -> Result<&Authority, Failure> {
        self.authority.as_ref().ok_or_else(|| Failure::Refused("the method takes a key".into()))
    }
}

fn authority(status: &MethodStatus) -> Result<Authority, Failure> {
    let method = status.method;
    let accepted = status.accepted_sign_in().and_then(|sign_in| sign_in.issuer.as_ref());
    let endpoint = |key: &str, pinned: &Option<String>, seen: Option<&String>| {
        let file = crate::store::paths::provider(method.slug());
        let parsed = |url: &str| Url::parse(url.trim_end_matches('/')).ok();
        match (pinned, seen) {
            (Some(pinned), Some(seen)) if parsed(pinned) != parsed(seen) => Err(format!(
                "{file} pins `{key}` to {pinned}, and the review accepted {seen}; correct the pin"
            )),
            (_, Some(url)) | (Some(url), None) => Ok(url.clone()),
            (None, None) => Err(format!(
                "the review of {method} covers no issuer, and endpoints are never guessed; pin \
                 `authorization_endpoint` and `token_endpoint` in {file}, and review them"
            )),
        }
        .map_err(Failure::Unreviewed)
    };
    let seen = accepted.map(|issuer| &issuer.authorization_endpoint);
    let authorization_endpoint =
        endpoint("authorization_endpoint", &method.authorization_endpoint, seen)?;
    let seen = accepted.map(|issuer| &issuer.token_endpoint);
    let token_endpoint = endpoint("token_endpoint", &method.token_endpoint, seen)?;
    let issuer = accepted.map(|issuer| issuer.id.clone());
    Ok(Authority { issuer, authorization_endpoint, token_endpoint })
}

/// `endpoint` without the parameters that carry a field or a key: they choose no other server.
fn server(access: &Access, endpoint: &Url) -> Url {
    let placements = access.parameters.iter().filter_map(|parameter| parameter.placement);
    let placements = placements.chain(access.key_placements());
    let names = placements.filter(|at| at.carrier == Carrier::Query).map(|at| at.name);
    without_parameters(endpoint, &names.collect::<Vec<_>>())
}

pub(super) fn without_parameters(url: &Url, names: &[&str]) -> Url {
    let mut bare = url.clone();
    bare.set_query(None);
    bare.set_fragment(None);
    for (name, value) in url.query_pairs().filter(|(name, _)| !names.contains(&&**name)) {
        bare.query_pairs_mut().append_pair(&name, &value);
    }
    bare
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_dropped_parameter_leaves_no_trace(own in "(\\?[ab]=[a-c%+]{0,4})?", value in ".{0,8}") {
            let public = Url::parse(&format!("https://mcp.example.com/mcp{own}")).unwrap();
            let mut dialled = public.clone();
            dialled.query_pairs_mut().append_pair("key", &value);
            let bare = without_parameters(&dialled, &["key"]);
            prop_assert_eq!(&bare, &without_parameters(&public, &["key"]));
            prop_assert!(bare.query_pairs().eq(public.query_pairs()));
        }
    }
}
