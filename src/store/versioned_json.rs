//! Reads a stored JSON file in one pass, and takes its `version` out on the way.
//!
//! The version is written first, so a newer file is refused before any key that we do not know.

use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, IntoDeserializer, MapAccess, Visitor};
use serde_json::Value;

use super::{Stored, format};
use crate::json;

pub(super) fn parse<T: Stored>(text: &str) -> serde_json::Result<T> {
    json::require_within_limits(text.as_bytes())?;
    let mut document = serde_json::Deserializer::from_str(text);
    let value = document.deserialize_map(Document(PhantomData))?;
    document.end().map(|()| value)
}

struct Document<T>(PhantomData<T>);

impl<'de, T: Stored> Visitor<'de> for Document<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<T, A::Error> {
        let mut keys = OtherKeys { keys, readable: format::readable::<T>, version: 1 };
        let value = T::deserialize(MapAccessDeserializer::new(&mut keys))?;
        Ok(format::current(value, keys.version))
    }
}

/// Every key but `version`.
struct OtherKeys<A> {
    keys: A,
    readable: fn(Option<u64>) -> Result<u64, String>,
    version: u64,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for OtherKeys<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.keys.next_key::<String>()? {
            if key != "version" {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            let stated = self.keys.next_value::<Value>()?.as_u64();
            self.version = (self.readable)(stated).map_err(A::Error::custom)?;
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.keys.next_value_seed(seed)
    }
}
