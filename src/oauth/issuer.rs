//! Authorization-server metadata (RFC 8414): whether it can be used.

use serde_json::Value;
use url::Url;

use super::Discovery;
use crate::finding::Code;
use crate::model::{Issuer, words};

words!(ClientAuthentication {
    None = "none",
    Basic = "client_secret_basic",
    Post = "client_secret_post",
});

/// What a sign-in needs to know of an issuer, and no review covers. It is never recorded.
#[derive(Clone, Debug, Default)]
pub struct Abilities {
    pub client_authentication: Vec<ClientAuthentication>,
    /// Every answer to an authorization request has `iss` (RFC 9207).
    pub promises_iss: bool,
    /// It lists its grants, and this is not among them.
    pub lacks_client_credentials: bool,
}

impl Abilities {
    fn of(document: &Value) -> Self {
        let listed = |key: &str| document[key].as_array().into_iter().flatten();
        let ways = listed("token_endpoint_auth_methods_supported");
        let grants = || listed("grant_types_supported");
        Self {
            client_authentication: ways
                .filter_map(|way| serde_json::from_value(way.clone()).ok())
                .collect(),
            promises_iss: document["authorization_response_iss_parameter_supported"] == true,
            lacks_client_credentials: grants().next().is_some()
                && grants().all(|grant| grant != "client_credentials"),
        }
    }
}

pub(super) struct Usable {
    pub issuer: Issuer,
    pub abilities: Abilities,
}

/// Reads the document at `from` as the metadata of the issuer `listed`.
pub(super) fn read(
    discovery: &mut Discovery,
    document: &Value,
    listed: &str,
    from: &Url,
) -> Result<(Usable, String), &'static str> {
    if document["issuer"].is_null() && document["token_endpoint"].is_null() {
        return Err("not issuer metadata");
    }
    let id = document["issuer"].as_str().unwrap_or("nobody");
    if id.trim_end_matches('/') != listed.trim_end_matches('/') {
        let message = format!("{from} names {id} as the issuer, not {listed}");
        discovery.deviate(Code::IssuerMismatch, message);
        return Err("it names another issuer");
    }
    if !discovery.list(document, "code_challenge_methods_supported").iter().any(|m| m == "S256") {
        discovery.deviate(Code::PkceMissing, format!("{from} does not advertise PKCE with S256"));
        return Err("no PKCE with S256");
    }
    let mut required = |key| {
        if document[key].is_null() {
            discovery.deviate(Code::MetadataMalformed, format!("{from} has no `{key}`"));
        }
        endpoint(discovery, document, key).ok_or("it lacks a usable endpoint")
    };
    let issuer = Issuer {
        id: id.to_owned(),
        metadata_url: from.to_string(),
        authorization_endpoint: required("authorization_endpoint")?,
        token_endpoint: required("token_endpoint")?,
        registration_endpoint: endpoint(discovery, document, "registration_endpoint"),
        cimd: document["client_id_metadata_document_supported"] == true,
        scopes: discovery.list(document, "scopes_supported"),
    };
    if id != listed {
        let message = format!("the issuer is listed as {listed}, and calls itself {id}");
        discovery.deviate(Code::MetadataMalformed, message);
    }
    discovery.note_nulls(document);
    let usable = Usable { issuer, abilities: Abilities::of(document) };
    Ok((usable, "issuer metadata, with PKCE".to_owned()))
}

fn endpoint(discovery: &mut Discovery, document: &Value, key: &str) -> Option<String> {
    let url = document[key].as_str().filter(|url| !url.is_empty())?;
    if let Err(refusal) = discovery.guard().parse(url) {
        discovery.obstructed = true;
        discovery.deviate(Code::HostRefused, format!("`{key}` {url} is not usable: {refusal}"));
        return None;
    }
    Some(url.to_owned())
}
