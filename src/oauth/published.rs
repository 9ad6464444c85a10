//! What an issuer that is already trusted publishes about itself.

use anyhow::{Result, bail};
use serde::Deserialize;
use url::Url;

use super::documents::{Documents, Miss};
use crate::model::Issuer;
use crate::net::Client;

/// The parts of RFC 8414 and of OpenID Connect Discovery that no observation records.
#[derive(Deserialize)]
pub struct Published {
    issuer: String,
    pub jwks_uri: Option<Url>,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Option<Url>,
    pub userinfo_endpoint: Option<Url>,
    pub revocation_endpoint: Option<Url>,
    pub scopes_supported: Option<Vec<String>>,
}

/// One of the issuer's documents gave no answer, and no other had what was wanted.
#[derive(Debug, thiserror::Error)]
#[error("{url} could not be read: {why}")]
pub struct Unreachable {
    url: Url,
    why: String,
}

impl Published {
    /// What `pick` finds in the first of the issuer's documents that has it.
    pub async fn find<T>(
        client: &Client,
        issuer: &str,
        pick: impl Fn(Self) -> Option<T>,
    ) -> Result<Option<T>> {
        let (documents, mut unreachable) = (Documents::new(client.clone()), None);
        // OpenID's document comes first, since it says more where an issuer has both.
        for url in Issuer::metadata_urls(issuer).into_iter().rev() {
            let published = match documents.get(&url).await.content {
                Ok(document) => Self::deserialize(document).ok(),
                Err(Miss::Refused(refusal)) => bail!("{url} was not fetched: {refusal}"),
                Err(Miss::Unreachable { why, .. }) => {
                    unreachable = unreachable.or(Some(Unreachable { url, why }));
                    continue;
                }
                Err(_) => None,
            };
            if let Some(found) = published.filter(|own| own.issuer == issuer).and_then(&pick) {
                return Ok(Some(found));
            }
        }
        unreachable.map_or(Ok(None), |unreachable| Err(unreachable.into()))
    }
}
