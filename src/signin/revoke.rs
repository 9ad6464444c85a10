//! Asks an issuer to end a grant (RFC 7009).

use std::fmt::{self, Display};

use anyhow::{Context, Result, anyhow, ensure};
use url::Url;

use super::Binding;
use super::grant::Means;
use super::record::Record;
use crate::net::Client;
use crate::oauth::Published;

/// What became, at its provider, of a credential that was removed.
pub enum Revocation {
    Revoked,
    /// It may still work, for this reason.
    Remains(String),
}

impl Display for Revocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Revoked => f.write_str("The provider has revoked the token."),
            Self::Remains(why) => {
                write!(f, "At the provider, it remains until you revoke it, because {why}.")
            }
        }
    }
}

/// A credential that was removed.
pub struct Forgotten {
    /// Absent if its file could not be read.
    pub binding: Option<Binding>,
    pub revocation: Revocation,
}

impl Forgotten {
    /// Asks the issuer to end the grant, if there is a client to ask with.
    pub(super) async fn of(record: Option<Record>, http: Option<&Client>) -> Self {
        let revoked = match (http, &record) {
            (None, _) => Err(anyhow!("its issuer was not asked")),
            (_, None) => Err(anyhow!("its file was damaged")),
            (Some(http), Some(record)) => revoke(http, record).await,
        };
        let remains = |why| Revocation::Remains(format!("{why:#}"));
        let revocation = revoked.map_or_else(remains, |()| Revocation::Revoked);
        Self { binding: record.map(|record| record.binding), revocation }
    }
}

async fn revoke(http: &Client, Record { binding, grant, .. }: &Record) -> Result<()> {
    let authority = binding.authority.as_ref().context("it is a key")?;
    let client = grant.client().context("the client that it was issued to is not known")?;
    let issuer = authority.issuer.as_deref().context("its issuer publishes no metadata")?;
    let endpoint = Published::find(http, issuer, |published| published.revocation_endpoint);
    let endpoint = endpoint.await?.context("its issuer offers no way to revoke a token")?;
    // No review covers this address, so it gets a token only on a host that a review does cover.
    let is_beside = |url: &str| Url::parse(url).is_ok_and(|url| url.origin() == endpoint.origin());
    ensure!(
        is_beside(&authority.token_endpoint) || is_beside(issuer),
        "its issuer revokes tokens at {endpoint}, a host that no review covers"
    );

    let end = async |token: &str, kind: &str| {
        let form = [("token", token), ("token_type_hint", kind)];
        client.post(http, endpoint.as_str(), &form).await.map(drop)
    };
    let Some(Means::RefreshToken(token)) = grant.renewal.as_ref().map(|renewal| &renewal.means)
    else {
        return Ok(end(&grant.token, "access_token").await?);
    };
    end(token, "refresh_token").await?;
    // Most issuers have ended this one with the other, and some cannot revoke its kind at all.
    let _ = end(&grant.token, "access_token").await;
    Ok(())
}
