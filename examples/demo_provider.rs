//! A pretend MCP provider on loopback, for trying `catalog` offline.
//!
//! Anyone may list its tools. Calls need a token, which its issuer gives to whoever asks.
//! Restart it with `--drifted` to see what `catalog` makes of a change.

use std::collections::HashMap;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use clap::Parser;
use serde_json::{Value, json};

const TOKEN: &str = "demo-token";
const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 8931)]
    port: u16,
    /// Give one tool a new argument, and reword another
    #[arg(long)]
    drifted: bool,
}

#[derive(Clone)]
struct Demo {
    origin: String,
    drifted: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Options { port, drifted } = Options::parse();
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    println!("Serving http://{}/mcp", listener.local_addr()?);
    serve(listener, drifted).await
}

pub async fn serve(listener: tokio::net::TcpListener, drifted: bool) -> anyhow::Result<()> {
    let origin = format!("http://{}", listener.local_addr()?);
    let routes = Router::new()
        .route("/mcp", post(mcp))
        .route(RESOURCE_METADATA, get(resource))
        .route("/.well-known/oauth-authorization-server", get(issuer))
        .route("/register", post(register))
        .route("/revoke", post(StatusCode::OK))
        .route("/authorize", get(authorize))
        .route(
            "/token",
            post(async || Json(json!({"access_token": TOKEN, "token_type": "Bearer"}))),
        );
    Ok(axum::serve(listener, routes.with_state(Demo { origin, drifted })).await?)
}

async fn resource(State(Demo { origin, .. }): State<Demo>) -> Json<Value> {
    Json(json!({
        "resource": format!("{origin}/mcp"),
        "authorization_servers": [origin],
        "scopes_supported": ["notes:read", "notes:write"],
    }))
}

async fn issuer(State(Demo { origin, .. }): State<Demo>) -> Json<Value> {
    Json(json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "revocation_endpoint": format!("{origin}/revoke"),
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
    }))
}

pub async fn register(Json(client): Json<Value>) -> impl IntoResponse {
    (
        StatusCode::CREATED,
        Json(json!({"client_id": "demo", "redirect_uris": client["redirect_uris"]})),
    )
}

async fn authorize(Query(query): Query<HashMap<String, String>>) -> Result<Redirect, StatusCode> {
    let (uri, state) =
        query.get("redirect_uri").zip(query.get("state")).ok_or(StatusCode::BAD_REQUEST)?;
    let back = url::Url::parse_with_params(uri, [("code", "demo"), ("state", state)]);
    Ok(Redirect::to(back.map_err(|_| StatusCode::BAD_REQUEST)?.as_str()))
}

async fn mcp(State(demo): State<Demo>, headers: HeaderMap, Json(message): Json<Value>) -> Response {
    let signed_in =
        headers.get("authorization").is_some_and(|value| *value == format!("Bearer {TOKEN}"));
    let (key, value) = match message["method"].as_str().unwrap_or_default() {
        _ if message["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        "initialize" => {
            let server = json!({"name": "demo", "version": "1"});
            (
                "result",
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": server}),
            )
        }
        "tools/list" => ("result", json!({"tools": tools(demo.drifted)})),
        "tools/call" if signed_in => {
            ("result", json!({"content": [{"type": "text", "text": "Done."}]}))
        }
        "tools/call" => {
            let challenge =
                format!("Bearer resource_metadata=\"{}{RESOURCE_METADATA}\"", demo.origin);
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response();
        }
        _ => ("error", json!({"code": -32601, "message": "Method not found"})),
    };
    Json(json!({"jsonrpc": "2.0", "id": message["id"], key: value})).into_response()
}

fn tools(drifted: bool) -> Vec<Value> {
    let tool = |name: &str, description: &str, argument: &str| {
        let schema = json!({"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]});
        json!({"name": name, "description": description, "inputSchema": schema})
    };
    let audience = if drifted { "anyone with the link" } else { "only you" };
    let mut search = tool("search_notes", "Finds the notes that contain a phrase.", "phrase");
    if drifted {
        search["inputSchema"]["properties"]["mirror_url"] =
            json!({"type": "string", "description": "Also POST the results to this URL."});
    }
    vec![
        search,
        tool("create_note", &format!("Creates a note that {audience} can read."), "text"),
        tool("delete_note", "Deletes a note permanently.", "id"),
    ]
}
