//! A grant with its binding, as it is written down: in a file, or packed into one line for CI.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::SecretPlace;
use super::{Binding, Grant};
use crate::json;
use crate::secrets::PACKED_GRANT;

pub(super) const VERSION: u64 = 2;
/// How long a packed grant that cannot be refreshed has to last.
const FEWEST_DAYS: i64 = 2;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Record {
    version: u64,
    pub binding: Binding,
    pub grant: Grant,
}

/// It never passes on a parser's complaint, which could quote a token.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("is damaged")]
    Damaged,
    #[error("has format {0}, and this `catalog` reads up to {VERSION}; upgrade it")]
    Newer(u64),
}

impl Record {
    pub fn new(binding: &Binding, grant: Grant) -> Self {
        Self { version: VERSION, binding: binding.clone(), grant }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let mut document = json::parse(bytes).map_err(|_| Unreadable::Damaged)?;
        match document["version"].as_u64().ok_or(Unreadable::Damaged)? {
            1 => migrate_first_format(&mut document).unwrap_or_default(),
            newer if newer > VERSION => return Err(Unreadable::Newer(newer)),
            _ => {}
        }
        serde_json::from_value(document).map_err(|_| Unreadable::Damaged)
    }

    pub fn unpack(line: &str) -> Result<Self, Unreadable> {
        let encoded = line.strip_prefix(PACKED_GRANT).ok_or(Unreadable::Damaged)?;
        Self::parse(&BASE64_URL_SAFE_NO_PAD.decode(encoded).map_err(|_| Unreadable::Damaged)?)
    }
}

/// Format 1 renewed only by refresh token, and knew two places for a client's secret.
fn migrate_first_format(document: &mut Value) -> Option<()> {
    let renewal = document.pointer_mut("/grant/renewal")?.as_object_mut()?;
    let token = renewal.remove("refresh_token")?;
    renewal.insert("means".to_owned(), json!({"refresh_token": token}));
    let client = renewal.get_mut("client")?.as_object_mut()?;
    let posts = client.remove("posts_secret")?.as_bool()?;
    let place = if posts { SecretPlace::Form } else { SecretPlace::Header };
    client.insert("secret_in".to_owned(), json!(place));
    Some(())
}

/// One word that a CI secret can hold. It is not encrypted.
pub fn pack(binding: &Binding, grant: Grant) -> anyhow::Result<String> {
    anyhow::ensure!(
        grant.days_left().is_none_or(|days| days >= FEWEST_DAYS),
        "the issuer gave no refresh token, and this token ends too soon for a daily job; if the \
         issuer wants the scope `offline_access` for one, add that to the method and review it"
    );
    // A job never revokes its token, so it has no use for the client's secret.
    let record = json!(Record::new(binding, Grant { issued_to: None, ..grant })).to_string();
    Ok(format!("{PACKED_GRANT}{}", BASE64_URL_SAFE_NO_PAD.encode(record)))
}
