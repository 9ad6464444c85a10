//! JSON Schemas for the files that people edit, so that editors complete and check them.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::model::{Brand, Config, Exemptions, Provider, Research, STORE_TARGET};
use crate::store::Stored;
use crate::store::output::File;

/// What only Paperclip understands, as a table of a schema and a key in it. The editors of other
/// catalogs should not offer these.
const STORE_ONLY: [(&str, &str); 6] = [
    ("/properties", "paperclip"),
    ("/properties/product", "default"),
    ("/definitions", "LedgerHeaders"),
    ("/definitions", "OauthStrategy"),
    ("/definitions/Method/properties", "oauth_strategy"),
    ("/definitions/Method/properties", "connector_profile"),
];

pub fn files(targets: &[&str]) -> [File; 5] {
    let left_out = if targets.contains(&STORE_TARGET) { &[][..] } else { &STORE_ONLY };
    [
        file::<Config>("catalog", left_out),
        file::<Provider>("provider", left_out),
        file::<Research>("research", left_out),
        file::<Brand>("brand", left_out),
        file::<Exemptions>("exemptions", left_out),
    ]
}

fn file<T: JsonSchema + Stored>(kind: &str, left_out: &[(&str, &str)]) -> File {
    // Draft 7 is the newest that TOML editors read.
    let generator = SchemaSettings::draft07().into_generator();
    let mut schema = crate::json::compact(&generator.into_root_schema_for::<T>());
    schema["properties"]["version"] = json!({
        "description": "The version of this file's format.",
        "const": T::VERSION,
    });
    for (table, key) in left_out {
        if let Some(Value::Object(table)) = schema.pointer_mut(table) {
            table.shift_remove(*key);
        }
    }
    File::data(path(kind), crate::json::pretty(&schema))
}

fn path(kind: &str) -> String {
    format!("{}/schemas/{kind}.json", super::GENERATED)
}

/// The comment by which the file at `at` tells an editor its schema.
pub fn directive(kind: &str, at: &str) -> String {
    match at.matches('/').count() {
        0 => format!("#:schema ./{}", path(kind)),
        depth => format!("#:schema {}{}", "../".repeat(depth), path(kind)),
    }
}
