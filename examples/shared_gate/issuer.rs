//! A pretend OpenID provider, which believes whoever says who they are. Real clients can use it too.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::extract::{Form, Query, State};
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::{get, post};
use axum::{Json, Router};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use minijinja::HtmlEscape;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use url::Url;

pub const AUTHOR: &str = "author";
pub const APPROVERS: &str = "leads";
const USERS: [(&str, &[&str]); 3] = [(AUTHOR, &[]), ("lead", &[APPROVERS]), ("bystander", &[])];
const TOKEN_SECONDS: u64 = 24 * 60 * 60;

type Parameters = HashMap<String, String>;

pub struct Issuer {
    pub origin: String,
    key: EncodingKey,
}

impl Issuer {
    pub async fn start() -> Result<Arc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?;
        let key = EncodingKey::from_ec_der(pair.to_pkcs8v1()?.as_ref());
        let keys = json!({"keys": [Jwk::from_encoding_key(&key, Algorithm::ES256)?]});
        let origin = format!("http://{}", listener.local_addr()?);
        let metadata = json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "jwks_uri": format!("{origin}/keys"),
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["ES256"],
            "code_challenge_methods_supported": ["S256"],
        });
        let issuer = Arc::new(Self { origin, key });
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(Json(metadata)))
            .route("/keys", get(Json(keys)))
            .route("/register", post(super::provider::register))
            .route("/authorize", get(offer_users))
            .route("/token", post(token));
        tokio::spawn(axum::serve(listener, routes.with_state(issuer.clone())).into_future());
        Ok(issuer)
    }

    pub fn access_token(&self, user: &str, audience: &str) -> Result<String> {
        self.sign(user, audience, "")
    }

    fn sign(&self, user: &str, audience: &str, nonce: &str) -> Result<String> {
        let claims = json!({
            "iss": self.origin,
            "sub": user,
            "aud": audience,
            "nonce": nonce,
            "exp": jsonwebtoken::get_current_timestamp() + TOKEN_SECONDS,
            "groups": USERS.iter().find(|(name, _)| *name == user).map(|(_, groups)| groups),
        });
        Ok(jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &self.key)?)
    }
}

fn given<'a>(parameters: &'a Parameters, name: &str) -> &'a str {
    parameters.get(name).map_or("", String::as_str)
}

/// Each link returns to the client with a code, which is simply the user and the nonce.
async fn offer_users(Query(asked): Query<Parameters>) -> Result<Html<String>, StatusCode> {
    let client =
        Url::parse(given(&asked, "redirect_uri")).ok().filter(|url| url.scheme() == "http");
    let client = client.ok_or(StatusCode::BAD_REQUEST)?;
    let link = |(user, _): (&str, _)| {
        let (code, mut back) = (format!("{user}:{}", given(&asked, "nonce")), client.clone());
        back.query_pairs_mut().extend_pairs([("code", &*code), ("state", given(&asked, "state"))]);
        format!("<li><a href=\"{}\">{user}</a>", HtmlEscape(back.as_str()))
    };
    let links = USERS.map(link).concat();
    Ok(Html(format!(
        "<!doctype html><title>Demo issuer</title><h1>Sign in as</h1><ul>{links}</ul>"
    )))
}

async fn token(
    State(issuer): State<Arc<Issuer>>,
    Form(sent): Form<Parameters>,
) -> Result<Json<Value>, StatusCode> {
    let (user, nonce) = given(&sent, "code").split_once(':').ok_or(StatusCode::BAD_REQUEST)?;
    Ok(Json(json!({
        "token_type": "Bearer",
        "access_token": issuer.access_token(user, given(&sent, "resource")).ok(),
        "id_token": issuer.sign(user, given(&sent, "client_id"), nonce).ok(),
    })))
}
