//! The key in `CATALOG_STATE_KEY`, which encrypts stored credentials with AES-256-GCM.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::hkdf::{HKDF_SHA256, Salt};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::json;

/// The key is not stretched as a password would be, so it has to be random, and look it.
const FEWEST_CHARACTERS: usize = 32;
const FEWEST_DISTINCT_CHARACTERS: usize = 8;

pub struct StateKey {
    cipher: RandomizedNonceKey,
    /// Stored beside what it encrypts, so that a wrong key can be told from a damaged file.
    pub(super) id: String,
}

impl StateKey {
    pub const VARIABLE: &str = "CATALOG_STATE_KEY";

    pub fn new(text: &str) -> Result<Self> {
        ensure!(
            text.chars().count() >= FEWEST_CHARACTERS
                && BTreeSet::from_iter(text.chars()).len() >= FEWEST_DISTINCT_CHARACTERS,
            "{} is too weak: it needs at least {FEWEST_CHARACTERS} random characters, such as \
             those from `openssl rand -base64 32`",
            Self::VARIABLE
        );
        let secret = Salt::new(HKDF_SHA256, b"catalog state key").extract(text.as_bytes());
        let derive = |purpose: &str| {
            let mut bytes = [0; 32];
            secret.expand(&[purpose.as_bytes()], HKDF_SHA256)?.fill(&mut bytes).map(|()| bytes)
        };
        Ok(Self {
            cipher: RandomizedNonceKey::new(&AES_256_GCM, &derive("tokens")?)?,
            id: json::sha256(&derive("id")?)[..16].to_owned(),
        })
    }

    /// `plain` in a form that opens only under this key, and only in this `place`.
    pub(super) fn encrypt(&self, place: &str, mut plain: Vec<u8>) -> Result<String> {
        let nonce = self.cipher.seal_in_place_append_tag(Aad::from(place), &mut plain)?;
        Ok(BASE64_STANDARD.encode([nonce.as_ref().as_slice(), &plain].concat()))
    }

    pub(super) fn decrypt(&self, place: &str, encrypted: &str) -> Option<Vec<u8>> {
        let mut bytes = BASE64_STANDARD.decode(encrypted).ok()?;
        let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        Some(self.cipher.open_in_place(nonce, Aad::from(place), rest).ok()?.to_vec())
    }
}

/// A word that nobody can guess, and that is safe in a URL, a header or a cookie.
pub fn random_word() -> String {
    oauth2::CsrfToken::new_random_len(32).into_secret()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_the_same_key_and_place_open_it(plain: Vec<u8>, flipped: prop::sample::Index) {
            let [key, other] = ["0", "1"]
                .map(|end| StateKey::new(&format!("qJ3v8Zr1mK5xT7bW9nC2dF4gH6jL0pSa{end}")).unwrap());
            let encrypted = key.encrypt("here", plain.clone()).unwrap();
            prop_assert_ne!(&encrypted, &key.encrypt("here", plain.clone()).unwrap());
            prop_assert_eq!(key.decrypt("here", &encrypted), Some(plain));
            prop_assert_eq!(key.decrypt("there", &encrypted), None);
            prop_assert_eq!(other.decrypt("here", &encrypted), None);

            let mut bytes = BASE64_STANDARD.decode(&encrypted).unwrap();
            *flipped.get_mut(&mut bytes) ^= 1;
            prop_assert_eq!(key.decrypt("here", &BASE64_STANDARD.encode(bytes)), None);
        }
    }
}
