//! JSON Schemas for the files that people edit, so that editors complete and check them.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::json;

use crate::model::{Brand, Config, Exemptions, Provider, Research};
use crate::store::Stored;
use crate::store::output::File;

pub fn files() -> [File; 5] {
    [
        file::<Config>("catalog"),
        file::<Provider>("provider"),
        file::<Research>("research"),
        file::<Brand>("brand"),
        file::<Exemptions>("exemptions"),
    ]
}

fn file<T: JsonSchema + Stored>(kind: &str) -> File {
    // Draft 7 is the newest that TOML editors read.
    let generator = SchemaSettings::draft07().into_generator();
    let mut schema = crate::json::compact(&generator.into_root_schema_for::<T>());
    schema["properties"]["version"] = json!({
        "description": "The version of this file's format.",
        "const": T::VERSION,
    });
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
