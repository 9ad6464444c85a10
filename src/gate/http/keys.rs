//! The issuer's public keys, kept fresh.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout_at;
use url::Url;

use super::Issuer;
use crate::gate::{Gate, locked};
use crate::net::{Client, Request};
use crate::oauth::Published;
use crate::{json, store};

const MAX_KEY_SET_BYTES: usize = 1 << 20;
/// Anyone can send a token with an unknown key, so that fetches the keys no more often than this.
const FETCH_PAUSE: Duration = Duration::from_secs(10);
/// How long a fetch may hold up a request whose key is known.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long keys that are due for renewal are trusted while the issuer is down.
const OUTAGE_GRACE: Duration = Duration::from_secs(15 * 60);

#[derive(Clone)]
pub enum KeySource {
    Url(Url),
    File(PathBuf),
}

struct Key {
    id: Option<String>,
    /// The one algorithm that it is for, if it names one.
    algorithm: Value,
    key: DecodingKey,
}

pub struct KeySet {
    keys: Vec<Key>,
    fetched: Instant,
}

impl KeySet {
    /// A token need not name the key of an issuer that has only one.
    fn find(&self, id: Option<&str>) -> Option<&Key> {
        match (id, self.keys.as_slice()) {
            (None, [only]) => Some(only),
            (None, _) => None,
            (id, keys) => keys.iter().find(|key| key.id.as_deref() == id),
        }
    }

    pub fn that_signed(&self, token: &Header) -> Option<&DecodingKey> {
        let Key { algorithm, key, .. } = self.find(token.kid.as_deref())?;
        (algorithm.is_null() || *algorithm == json!(token.alg)).then_some(key)
    }
}

pub struct Keys {
    source: KeySource,
    lifetime: Duration,
    gate: Arc<Gate>,
    known: Mutex<Arc<KeySet>>,
    /// When the last fetch began.
    attempted: Mutex<Instant>,
    /// Held while a fetch is under way.
    fetching: Arc<tokio::sync::Mutex<()>>,
}

impl Keys {
    /// Fails unless some token could pass.
    pub async fn fetch(issuer: &Issuer, gate: Arc<Gate>) -> Result<Arc<Self>> {
        let client = &gate.client;
        let source = match issuer.keys.clone() {
            Some(source) => source,
            None => Published::find(client, &issuer.name, |published| published.jwks_uri)
                .await?
                .map(KeySource::Url)
                .context("`--issuer` publishes no keys under exactly that name; correct it, or pass `--jwks`")?,
        };
        let keys =
            read(&source, client).await.context("cannot read the issuer's keys (`--jwks`)")?;
        ensure!(!keys.keys.is_empty(), "the issuer has no RSA, EC or Ed25519 signing key");
        let (attempted, known) = (keys.fetched.into(), Arc::new(keys).into());
        let (lifetime, fetching) = (issuer.key_lifetime, Arc::default());
        Ok(Arc::new(Self { source, lifetime, gate, known, attempted, fetching }))
    }

    /// The keys, fetched again if they are due or lack the key `id`; `None` once they are too old.
    pub async fn current(self: &Arc<Self>, id: Option<&str>) -> Option<Arc<KeySet>> {
        let is_trusted = |keys: &Arc<KeySet>| keys.fetched.elapsed() < self.lifetime + OUTAGE_GRACE;
        let known = locked(&self.known).clone();
        let can_do_without = is_trusted(&known) && known.find(id).is_some();
        if can_do_without && known.fetched.elapsed() < self.lifetime {
            return Some(known);
        }
        let began = self.attempt();
        match can_do_without {
            true => _ = timeout_at((began + PATIENCE).into(), self.fetching.lock()).await,
            false => _ = self.fetching.lock().await,
        }
        Some(locked(&self.known).clone()).filter(is_trusted)
    }

    /// Begins a fetch, unless one is under way or has just been made, and says when that began.
    fn attempt(self: &Arc<Self>) -> Instant {
        let mut began = locked(&self.attempted);
        if began.elapsed() >= FETCH_PAUSE.min(self.lifetime)
            && let Ok(fetching) = self.fetching.clone().try_lock_owned()
        {
            *began = Instant::now();
            let keys = self.clone();
            tokio::spawn(async move {
                match read(&keys.source, &keys.gate.client).await {
                    Ok(fresh) => *locked(&keys.known) = Arc::new(fresh),
                    Err(why) => keys.gate.warn(format!("cannot read the issuer's keys: {why:#}")),
                }
                drop(fetching);
            });
        }
        *began
    }
}

async fn read(source: &KeySource, client: &Client) -> Result<KeySet> {
    let bytes = match source {
        KeySource::File(path) => store::read_file(path, MAX_KEY_SET_BYTES)?,
        KeySource::Url(url) => {
            let reply = client.send(Request::get(url.clone())).await?;
            ensure!(reply.status().is_success(), "it answers {}", reply.status());
            reply.bytes(MAX_KEY_SET_BYTES).await?
        }
    };
    let document = json::parse(&bytes)?;
    let listed = document["keys"].as_array().context("it has no list of `keys`")?;
    Ok(KeySet { keys: listed.iter().filter_map(signing_key).collect(), fetched: Instant::now() })
}

/// A shared secret is none: whoever can read the key set could sign with it.
fn signing_key(published: &Value) -> Option<Key> {
    let jwk = Jwk::deserialize(published).ok().filter(|_| published["use"] != "enc")?;
    let key =
        DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
    Some(Key { id: jwk.common.key_id, algorithm: published["alg"].clone(), key })
}
