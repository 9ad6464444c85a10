//! One client of the gate, and each request that it makes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::locked;
use crate::json::{self, Object, Raw};
use crate::mcp::message::{self, INVALID_PARAMS, INVALID_REQUEST, Message, UNSUPPORTED_VERSION};
use crate::mcp::{
    CAPABILITIES_KEY, CLIENT_KEY, HANDSHAKE_VERSIONS, STATELESS_VERSION, VERSION_KEY,
};
use crate::text;

/// Takes messages on their way to a client.
pub type Outbox = mpsc::Sender<String>;

pub fn outbox() -> (Outbox, mpsc::Receiver<String>) {
    mpsc::channel(16)
}

/// The two ways in which a client can speak.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    /// It says who it is once, and the gate can send it requests.
    #[default]
    Handshake,
    /// Each request says it again, and the gate asks by answering `input_required`.
    Stateless,
}

/// What a client says of itself.
#[derive(Default)]
pub struct Profile {
    pub dialect: Dialect,
    /// Its name and version, quoted.
    pub name: String,
    pub shows_forms: bool,
    pub opens_links: bool,
    pub has_roots: bool,
}

impl Profile {
    fn of(dialect: Dialect, capabilities: &Value, client: &Value) -> Self {
        let words = [&client["name"], &client["version"]].into_iter().filter_map(Value::as_str);
        let name = words.collect::<Vec<_>>().join(" ");
        let name = text::shorten(if name.is_empty() { "unnamed" } else { &name }, 80);
        let modes = &capabilities["elicitation"];
        Self {
            dialect,
            name: format!("{name:?}"),
            // A client that names no mode is from before there were several.
            shows_forms: modes.is_object() && (modes["form"].is_object() || modes["url"].is_null()),
            opens_links: modes["url"].is_object(),
            has_roots: capabilities["roots"].is_object(),
        }
    }
}

/// A session with a client. A stateless request over HTTP has one to itself.
pub struct Peer {
    pub id: u64,
    /// Known from the transport. Nothing in a message can change it.
    pub user: Arc<str>,
    /// For the gate's requests that belong to none of the client's.
    pub aside: Outbox,
    /// Fires when the handshake is complete.
    pub initialized: CancellationToken,
    pub ended: CancellationToken,
    profile: OnceLock<Arc<Profile>>,
    /// The client's requests that are under way, by their id as it was spelled.
    running: Mutex<HashMap<String, CancellationToken>>,
    /// The gate's requests that await an answer.
    asked: Mutex<HashMap<u64, oneshot::Sender<Message>>>,
}

fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Peer {
    pub fn new(user: Arc<str>, aside: Outbox) -> Arc<Self> {
        let (id, (initialized, ended, profile, running, asked)) =
            (next_number(), Default::default());
        Arc::new(Self { id, user, aside, initialized, ended, profile, running, asked })
    }

    /// Sends a request through `outbox`. `None` if no answer comes within `patience`.
    pub async fn ask(
        &self,
        outbox: &Outbox,
        (method, params): (&str, &Value),
        patience: Duration,
        cancelled: &CancellationToken,
    ) -> Option<message::Answer> {
        let (id, (sender, receiver)) = (next_number(), oneshot::channel());
        locked(&self.asked).insert(id, sender);
        let asking = async {
            outbox.send(message::request(id, method, params)).await.ok()?;
            receiver.await.ok()
        };
        let response = tokio::select! {
            biased;
            response = asking => response,
            () = tokio::time::sleep(patience) => None,
            () = cancelled.cancelled() => None,
            () = self.ended.cancelled() => None,
        };
        if locked(&self.asked).remove(&id).is_some() {
            let params = Some(json::raw(&json!({"requestId": id})));
            let _ = outbox.try_send(message::notification("notifications/cancelled", params));
        }
        response.and_then(|response| response.error.map(Err).or(response.result.map(Ok)))
    }

    pub fn take_response(&self, response: Message) {
        if let Some(asker) = response.answered().and_then(|id| locked(&self.asked).remove(&id)) {
            let _ = asker.send(response);
        }
    }

    /// Takes the parameters of a cancellation.
    pub fn cancel(&self, params: &RawValue) {
        let params = Object::of(params).unwrap_or_default();
        if let Some(id) = params.get("requestId")
            && let Some(request) = locked(&self.running).get(id.get())
        {
            request.cancel();
        }
    }
}

/// The parameters of every request that the gate knows. None may be given twice.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Params {
    pub name: Option<String>,
    pub arguments: Option<Raw>,
    pub uri: Option<String>,
    pub request_state: Option<String>,
    pub input_responses: Option<Raw>,
    pub protocol_version: Option<String>,
    pub notifications: Option<Value>,
    #[serde(default)]
    capabilities: Value,
    #[serde(default)]
    client_info: Value,
    #[serde(rename = "_meta")]
    meta: Option<Raw>,
}

pub struct Request {
    pub peer: Arc<Peer>,
    pub profile: Arc<Profile>,
    pub id: Raw,
    pub method: String,
    pub params: Params,
    pub progress_token: Option<Raw>,
    pub cancelled: CancellationToken,
    /// For whatever the gate sends before its answer.
    pub outbox: Outbox,
}

impl Request {
    /// Fails with the error to answer. A handshake takes effect here, before any later message.
    pub fn read(peer: &Arc<Peer>, message: Message, outbox: Outbox) -> Result<Self, Raw> {
        let is_id =
            |id: &Raw| id.get().starts_with(|c: char| c.is_ascii_digit() || "-\"".contains(c));
        let (Some(id), Some(method)) = (message.id.filter(is_id), message.method) else {
            return Err(message::error(INVALID_REQUEST, "an id must be a string or a number"));
        };
        let params = match &message.params {
            None => Ok(Params::default()),
            Some(params) if params.get().starts_with('{') => serde_json::from_str(params.get()),
            Some(_) => Err(serde::de::Error::custom("they are not an object")),
        };
        let params: Params = params
            .map_err(|why| message::error(INVALID_PARAMS, format!("invalid parameters: {why}")))?;
        let meta = params.meta.as_deref().and_then(Object::of).unwrap_or_default();
        let profile = profile(peer, &method, &params, &meta)?;
        let progress_token = meta.get("progressToken").map(ToOwned::to_owned);

        let cancelled = CancellationToken::new();
        locked(&peer.running).insert(id.get().to_owned(), cancelled.clone());
        let peer = peer.clone();
        Ok(Self { peer, profile, id, method, params, progress_token, cancelled, outbox })
    }

    /// What a stateless client answers to the gate's question `key`.
    pub fn input(&self, key: &str) -> Option<Raw> {
        let responses = self.params.input_responses.as_deref();
        let responses = responses.filter(|_| self.profile.dialect == Dialect::Stateless)?;
        Object::of(responses)?.get(key).map(ToOwned::to_owned)
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        locked(&self.peer.running).remove(self.id.get());
    }
}

pub fn supported_versions() -> Vec<&'static str> {
    [STATELESS_VERSION].into_iter().chain(HANDSHAKE_VERSIONS).collect()
}

fn profile(peer: &Peer, method: &str, params: &Params, meta: &Object) -> Result<Arc<Profile>, Raw> {
    let version = meta.read::<String>(VERSION_KEY);
    if method == "initialize" && version.as_deref() != Some(STATELESS_VERSION) {
        let profile = Profile::of(Dialect::Handshake, &params.capabilities, &params.client_info);
        return Ok(peer.profile.get_or_init(|| Arc::new(profile)).clone());
    }
    match (version, peer.profile.get()) {
        (Some(version), _) if version == STATELESS_VERSION => {
            let missing =
                || message::error(INVALID_PARAMS, format!("`_meta` lacks `{CAPABILITIES_KEY}`"));
            let capabilities =
                meta.read(CAPABILITIES_KEY).filter(Value::is_object).ok_or_else(missing)?;
            let client = meta.read(CLIENT_KEY).unwrap_or_default();
            Ok(Arc::new(Profile::of(Dialect::Stateless, &capabilities, &client)))
        }
        (Some(version), _) if !HANDSHAKE_VERSIONS.contains(&&*version) => {
            Err(unsupported(&version))
        }
        (_, Some(profile)) => Ok(profile.clone()),
        _ if method == "ping" => Ok(Arc::default()),
        _ => Err(message::error(
            INVALID_PARAMS,
            format!(
                "send `initialize` first, or name {STATELESS_VERSION} as `{VERSION_KEY}` in `_meta`"
            ),
        )),
    }
}

/// The error for a version of the protocol that the gate does not speak.
pub fn unsupported(version: &str) -> Raw {
    json::raw(&json!({
        "code": UNSUPPORTED_VERSION,
        "message": "Unsupported protocol version",
        "data": {"requested": text::shorten(version, 40), "supported": supported_versions()},
    }))
}
