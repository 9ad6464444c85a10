//! The flags that say who may call a listening gate, and who may use its pages.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ArgGroup;
use reqwest::header::HeaderName;

use super::seconds;
use crate::cli::context::variable;
use crate::gate::Gate;
use crate::gate::http::{
    Audience, Issuer, KeySource, Permissions, Rule, SelfApproval, SignIn, Sites, Verifier,
};
use crate::net::Client;
use crate::signin::OpenId;
use crate::store::{Store, paths};

const PAGE_CLIENT_SECRET: &str = "CATALOG_PAGE_CLIENT_SECRET";

#[derive(clap::Args)]
#[command(next_help_heading = "Signing in to the gate")]
#[command(group(ArgGroup::new("pages").requires("issuer")))]
pub struct Callers {
    /// The issuer of callers' tokens, exactly as their `iss` has it
    #[arg(long, value_name = "URL", requires = "address")]
    pub issuer: Option<String>,
    /// The `aud` that an agent's token must have [default: the gate's own address]
    #[arg(long, requires = "issuer")]
    audience: Option<String>,
    /// The keys that sign the tokens [default: those that the issuer publishes]
    #[arg(long, value_name = "URL|FILE", value_parser = key_source, requires = "issuer")]
    jwks: Option<KeySource>,
    /// How often the keys are read again, and so how long a withdrawn one still works
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    #[arg(requires = "issuer")]
    jwks_refresh: Duration,
    /// Where the token is, such as Cf-Access-Jwt-Assertion
    #[arg(long, value_name = "NAME", default_value = "authorization", requires = "issuer")]
    token_header: HeaderName,
    /// The claim that names the user
    #[arg(long, value_name = "NAME", default_value = "sub", requires = "issuer")]
    user_claim: String,
    /// The claim that lists the user's groups, or a JSON pointer such as /realm_access/roles
    #[arg(long, value_name = "NAME", default_value = "groups", requires = "issuer")]
    groups_claim: String,
    /// What a caller needs, such as `scope:mcp` or `linear=group:eng|group:support`; every rule must hold
    #[arg(long = "require", value_name = "RULE", requires = "issuer")]
    required: Vec<Rule>,

    /// Serve the Connections and Approvals pages, and sign people in as this OpenID client of the
    /// issuer [secret: CATALOG_PAGE_CLIENT_SECRET]
    #[arg(long, value_name = "ID", group = "pages", help_heading = "Pages")]
    page_client_id: Option<String>,
    /// Serve the pages to people whom a proxy has signed in, and whose tokens have this `aud`
    #[arg(long, value_name = "AUD", group = "pages", help_heading = "Pages")]
    page_audience: Option<String>,
    /// Where that proxy puts the token [default: `--token-header`]
    #[arg(long, value_name = "NAME", requires = "page_audience", help_heading = "Pages")]
    page_header: Option<HeaderName>,
    /// Who approves calls, written like `--require` [default: each user approves their own]
    #[arg(long = "approver", value_name = "RULE", requires = "pages", help_heading = "Pages")]
    approvers: Vec<Rule>,
    /// Let nobody approve their own call
    #[arg(long, requires = "approvers", help_heading = "Pages")]
    no_self_approval: bool,
}

fn key_source(text: &str) -> Result<KeySource, url::ParseError> {
    match text.contains("://") {
        true => text.parse().map(KeySource::Url),
        false => Ok(KeySource::File(text.into())),
    }
}

impl Callers {
    pub fn have_pages(&self) -> bool {
        self.page_client_id.is_some() || self.page_audience.is_some()
    }

    pub fn permissions(&self, store: &Store) -> Result<Permissions> {
        // A misspelt provider would leave the real one open to everyone.
        for slug in self.required.iter().chain(&self.approvers).flat_map(|rule| &rule.provider) {
            ensure!(
                store.has(&paths::provider(slug)),
                "a rule names `{slug}`, and the catalog has no such provider; correct or remove the rule"
            );
        }
        Ok(Permissions {
            to_use: self.required.clone(),
            to_approve: self.approvers.clone(),
            self_approval: match self.no_self_approval {
                true => SelfApproval::Forbidden,
                false => SelfApproval::Allowed,
            },
        })
    }

    fn audience(&self, sites: &Sites) -> Audience {
        self.audience
            .clone()
            .map_or_else(|| Audience::OwnAddress(sites.own_origins()), Audience::Named)
    }

    pub async fn verifier(&self, gate: &Arc<Gate>, sites: &Sites) -> Result<Option<Verifier>> {
        let Some(name) = self.issuer.clone() else { return Ok(None) };
        let issuer = Issuer {
            name,
            audience: self.audience(sites),
            keys: self.jwks.clone(),
            key_lifetime: self.jwks_refresh,
            header: self.token_header.clone(),
            user_claim: self.user_claim.clone(),
            groups_claim: self.groups_claim.clone(),
        };
        Verifier::new(issuer, gate).await.map(Some)
    }

    /// How the pages learn who a person is; `None` if there are none.
    pub async fn sign_in(
        &self,
        client: &Client,
        sites: &Sites,
        permissions: &Permissions,
    ) -> Result<Option<SignIn>> {
        if let Some(audience) = self.page_audience.clone() {
            ensure!(
                !self.audience(sites).includes(&audience),
                "`--page-audience` must differ from the audience of agents' tokens, or an agent could approve its own calls"
            );
            let header = self.page_header.as_ref().unwrap_or(&self.token_header).clone();
            return Ok(Some(SignIn::Proxy { header, audience }));
        }
        let Some((issuer, id)) = self.issuer.as_ref().zip(self.page_client_id.as_ref()) else {
            return Ok(None);
        };
        let (secret, scopes) = (variable(PAGE_CLIENT_SECRET), permissions.scopes_to_approve());
        let openid = OpenId::discover(client, issuer, (id, secret.as_deref()), &scopes).await?;
        Ok(Some(SignIn::OpenId(openid.into())))
    }
}
