//! An HTTP server on loopback that answers with a closure, and remembers what it was asked.

use std::sync::{Arc, LazyLock, Mutex};

use axum::body::Body;
use axum::http::{HeaderMap, Response};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    // macOS starts a process with room for only 256 sockets and pipes.
    rlimit::increase_nofile_limit(4096).unwrap();
    Runtime::new().unwrap()
});

#[derive(Clone, Debug)]
pub struct Request {
    pub verb: String,
    pub origin: String,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: String,
    /// The body as JSON, or null.
    pub message: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The JSON-RPC method.
    pub fn method(&self) -> &str {
        self.message["method"].as_str().unwrap_or_default()
    }

    pub fn result(&self, result: Value) -> Reply {
        Reply::json(200, json!({"jsonrpc": "2.0", "id": self.message["id"], "result": result}))
    }

    pub fn error(&self, status: u16, code: i64, message: &str) -> Reply {
        let error = json!({"code": code, "message": message});
        Reply::json(status, json!({"jsonrpc": "2.0", "id": self.message["id"], "error": error}))
    }
}

pub struct Reply(Response<Body>);

impl Reply {
    pub fn status(status: u16) -> Self {
        Self(Response::builder().status(status).body(Body::empty()).unwrap())
    }

    pub fn body(status: u16, content_type: &str, body: impl Into<Body>) -> Self {
        let mut reply = Self::status(status).header("content-type", content_type);
        *reply.0.body_mut() = body.into();
        reply
    }

    pub fn json(status: u16, document: Value) -> Self {
        Self::body(status, "application/json", document.to_string())
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.0.headers_mut().append(name, value.parse().unwrap());
        self
    }
}

/// Stops listening when it is dropped.
pub struct Server {
    pub origin: String,
    requests: Arc<Mutex<Vec<Request>>>,
    task: JoinHandle<()>,
}

impl Server {
    /// `answer` runs on a thread of its own, so it may block.
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let (answer, requests) = (Arc::new(answer), Arc::new(Mutex::new(Vec::new())));
        let (own_origin, log) = (origin.clone(), requests.clone());
        let handle = async move |incoming: axum::extract::Request| {
            let (parts, body) = incoming.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
            let request = Request {
                verb: parts.method.to_string(),
                origin: own_origin,
                path: parts.uri.path().to_owned(),
                query: parts.uri.query().unwrap_or_default().to_owned(),
                headers: parts.headers,
                message: serde_json::from_slice(&body).unwrap_or_default(),
                body: String::from_utf8_lossy(&body).into_owned(),
            };
            log.lock().unwrap().push(request.clone());
            tokio::task::spawn_blocking(move || answer(&request).0).await.unwrap()
        };
        let serving = axum::serve(listener, axum::Router::new().fallback(handle));
        let task = RUNTIME.spawn(async { serving.await.unwrap() });
        Self { origin, requests, task }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}
