//! Ties a credential to what a review covers, so that an edit cannot lead it elsewhere.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Failure;
use crate::json;
use crate::model::{Auth, FieldLocation, Issuer, KeyLocation, Method, MethodKey, SignIn, Slug};
use crate::review::MethodStatus;

/// What a token is good for: provider, method, user, endpoint, issuer and scopes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub(super) provider: Slug,
    pub(super) method: MethodKey,
    pub(super) user: String,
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
        require_review(status)?;
        Ok(Self {
            provider: method.slug().clone(),
            method: method.key.clone(),
            user: user.to_owned(),
            endpoint_sha256: json::sha256(server(&method, endpoint).as_str().as_bytes()),
            authority: (method.auth == Auth::Oauth).then(|| authority(status)).transpose()?,
            scopes: method.scopes().iter().cloned().collect(),
        })
    }
}

/// The sign-in that the review accepted.
pub(super) fn baseline<'a>(status: &MethodStatus<'a>) -> Option<&'a SignIn> {
    Some(&status.review?.baseline.as_ref()?.sign_in)
}

fn require_review(status: &MethodStatus) -> Result<(), Failure> {
    let method = status.method;
    let (refresh, review) = (method.command("refresh"), method.command("review"));
    let can_be_observed = method.unprobeable.is_none() && !method.generated_url;
    Err(Failure::Unreviewed(if !status.holds() {
        format!("{method} awaits review ({}); run `{review}`", status.awaiting().join(", "))
    } else if status.awaits_baseline() {
        format!("nobody has accepted what {method} was seen to need; run `{review} --baseline`")
    } else if baseline(status).is_none() && can_be_observed {
        format!("{method} was never observed; run `{refresh}`, then `{review} --baseline`")
    } else {
        return Ok(());
    }))
}

fn authority(status: &MethodStatus) -> Result<Authority, Failure> {
    let method = status.method;
    let accepted = baseline(status).and_then(|sign_in| sign_in.issuer.as_ref());
    let endpoint = |key: &str, pinned: &Option<String>, seen: fn(&Issuer) -> &String| {
        let (file, seen) = (crate::store::paths::provider(method.slug()), accepted.map(seen));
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
    Ok(Authority {
        issuer: accepted.map(|issuer| issuer.id.clone()),
        authorization_endpoint: endpoint(
            "authorization_endpoint",
            &method.authorization_endpoint,
            |issuer| &issuer.authorization_endpoint,
        )?,
        token_endpoint: endpoint("token_endpoint", &method.token_endpoint, |issuer| {
            &issuer.token_endpoint
        })?,
    })
}

/// `endpoint` without the parameters that carry a field or a key: they choose no other server.
fn server(method: &Method, endpoint: &Url) -> Url {
    let fields = method.config_fields().filter_map(|field| field.transport.as_ref());
    let fields = fields.filter(|t| t.location == FieldLocation::Query).map(|t| &*t.name);
    let key = method.key_placement.iter().filter(|p| p.location == KeyLocation::Query);
    without_parameters(endpoint, &fields.chain(key.map(|p| &*p.name)).collect::<Vec<_>>())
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
