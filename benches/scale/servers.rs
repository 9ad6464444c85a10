//! Any number of OAuth providers on loopback, which list their tools to anyone.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Bytes;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::inputs::SCOPES;

const HOSTS: usize = 100;

pub struct Servers {
    runtime: Runtime,
    origins: Vec<String>,
    shared: Arc<Shared>,
}

struct Shared {
    /// The tools of a provider, by its number and their version.
    tools: Box<dyn Fn(usize, usize) -> Value + Send + Sync>,
    version: AtomicUsize,
    latency: Duration,
    requests: Mutex<Vec<(Method, String, Bytes)>>,
}

impl Servers {
    pub fn start(
        latency: Duration,
        tools: impl Fn(usize, usize) -> Value + Send + Sync + 'static,
    ) -> Self {
        let (runtime, (version, requests)) = (Runtime::new().unwrap(), Default::default());
        let shared = Arc::new(Shared { tools: Box::new(tools), version, latency, requests });
        let origins = (0..HOSTS).map(|_| runtime.block_on(host(shared.clone()))).collect();
        Self { runtime, origins, shared }
    }

    pub fn url(&self, provider: usize) -> String {
        format!("{}/{provider}/mcp", self.origins[provider % HOSTS])
    }

    pub fn change_tools(&self) {
        self.shared.version.fetch_add(1, Ordering::Relaxed);
    }

    /// Makes every request so far again, one after another. Gives their number, and the time.
    pub fn replay(&self) -> (usize, Duration) {
        let requests = std::mem::take(&mut *self.shared.requests.lock().unwrap());
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let (count, started) = (requests.len(), Instant::now());
        for (method, url, body) in requests {
            let request = client.request(method, url).body(body);
            self.runtime.block_on(async { request.send().await?.bytes().await }).unwrap();
        }
        (count, started.elapsed())
    }
}

/// The providers on one host share its issuer.
async fn host(shared: Arc<Shared>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let own = origin.clone();
    let answer = async move |method: Method, uri: Uri, body: Bytes| {
        let path = uri.path();
        if !shared.latency.is_zero() {
            shared.requests.lock().unwrap().push((method, format!("{own}{path}"), body.clone()));
            tokio::time::sleep(shared.latency).await;
        }
        let document = match path.strip_prefix("/.well-known/oauth-protected-resource") {
            Some(resource) => json!({
                "resource": own.clone() + resource,
                "authorization_servers": [own],
                "scopes_supported": SCOPES,
            }),
            None if path.starts_with("/.well-known") => json!({
                "issuer": own,
                "authorization_endpoint": format!("{own}/authorize"),
                "token_endpoint": format!("{own}/token"),
                "registration_endpoint": format!("{own}/register"),
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            }),
            None => return shared.answer(path, &body),
        };
        Json(document).into_response()
    };
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
    tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(answer)).await });
    origin
}

impl Shared {
    fn answer(&self, path: &str, body: &[u8]) -> Response {
        let message: Value = serde_json::from_slice(body).unwrap_or_default();
        let Some(id) = message.get("id") else { return StatusCode::ACCEPTED.into_response() };
        let mut answer = json!({"jsonrpc": "2.0", "id": id});
        match message["method"].as_str() {
            Some("initialize") => {
                answer["result"] = json!({
                    "protocolVersion": "2025-11-25",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "records", "version": "1.0.0"},
                });
            }
            Some("tools/list") => {
                let provider = path.split('/').nth(1).unwrap().parse().unwrap();
                answer["result"]["tools"] =
                    (self.tools)(provider, self.version.load(Ordering::Relaxed));
            }
            _ => answer["error"] = json!({"code": -32601, "message": "Method not found"}),
        }
        Json(answer).into_response()
    }
}
