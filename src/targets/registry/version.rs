//! A registry never lets a version's content change, and serves only the highest version.

use std::collections::HashMap;

use serde_json::Value;

use super::FILE;
use crate::json;
use crate::model::Date;
use crate::store::Store;

/// The versions of the last export, by server name.
pub struct Versions(HashMap<String, String>);

impl Versions {
    pub fn saved_in(folder: &Store) -> Self {
        let saved = folder.read(FILE, json::MAX_BYTES).unwrap_or_default();
        let list = json::parse(&saved).unwrap_or_default();
        let text = |item: &Value, key| item["server"][key].as_str().map(str::to_owned);
        let items = list["servers"].as_array().into_iter().flatten();
        Self(items.filter_map(|item| text(item, "name").zip(text(item, "version"))).collect())
    }

    /// The version of `server`: its last one if nothing changed, else one that outranks that.
    pub fn of(&self, server: &Value, reviewed_on: &Date) -> String {
        let digest = &json::sha256(&json::canonical(server))[..12];
        let last = server["name"].as_str().and_then(|name| self.0.get(name)?.split_once('+'));
        let of_day = numbers(reviewed_on, '-').unwrap_or_default();
        let [year, month, day] = match last.and_then(|(last, of)| Some((numbers(last, '.')?, of))) {
            Some((last, same)) if same == digest => last,
            Some(([year, month, day], _)) => of_day.max([year, month, day.saturating_add(1)]),
            None => of_day,
        };
        format!("{year}.{month}.{day}+{digest}")
    }
}

fn numbers(text: &str, separator: char) -> Option<[u32; 3]> {
    let numbers: Option<Vec<_>> = text.split(separator).map(|part| part.parse().ok()).collect();
    numbers?.try_into().ok()
}
