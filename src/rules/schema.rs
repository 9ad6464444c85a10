//! Holds each generated definition against the AppDefinition JSON Schema.

use std::sync::LazyLock;

use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind as Kind;

use super::{Found, Subject};
use crate::finding::Code;
use crate::model::definition::{self, provider_pointer};

static VALIDATOR: LazyLock<Validator> = LazyLock::new(|| {
    let schema = serde_json::from_str(include_str!("app-definition.schema.json"));
    (jsonschema::draft202012::new(&schema.expect("it is JSON"))).expect("it is a schema")
});

/// Compiles the schema ahead of time, so that no rule has to wait for it.
pub fn prepare() {
    LazyLock::force(&VALIDATOR);
}

pub fn check(subject: &Subject, found: &mut Found) {
    let Some(dossier) = subject.dossier else { return };
    let definition = definition::from_provider(
        &subject.entry.slug,
        dossier.provider,
        subject.entry.brand.as_deref(),
    );
    if VALIDATOR.is_valid(&definition) {
        return;
    }
    for error in VALIDATOR.iter_errors(&definition) {
        let pointer = provider_pointer(error.instance_path().as_str());
        let mut keys = pointer.rsplit('/').filter(|key| key.parse::<usize>().is_err());
        let key = keys.next().unwrap_or_default();
        let is_blank = error.instance().as_str().is_some_and(|text| text.trim().is_empty());
        let message = match error.kind() {
            Kind::Pattern { .. } if is_blank => format!("`{key}` cannot be blank"),
            Kind::MinItems { .. } => format!("`{key}` cannot be empty"),
            _ => error.masked_with(format!("`{key}`")).to_string(),
        };
        let finding = dossier.provider.flag(Code::DefinitionInvalid, &pointer, message);
        let is_within = |index: usize| pointer.starts_with(&format!("/methods/{index}/"));
        found.push(match subject.entry.methods().find(|method| is_within(method.index)) {
            Some(method) => method.claim(finding),
            None => finding,
        });
    }
}
