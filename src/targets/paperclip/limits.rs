//! What a provider file can say and Paperclip's format cannot. Paperclip would connect without
//! it, so the provider's definition is unavailable there.

use serde_json::{Value, json};

use crate::finding::Code;
use crate::model::{KeyLocation, Method, Provider};
use crate::rules::Found;
use crate::store::MethodEntry;

/// The key of `method` that Paperclip has no place for, and what it holds.
fn inexpressible(method: &Method) -> Option<(&'static str, &'static str)> {
    if method.key_placement.as_ref().is_some_and(|key| key.location == KeyLocation::Argument) {
        Some(("key_placement", "a key in an argument"))
    } else if method.fields().any(|(_, field)| field.placement.is_some()) {
        Some(("credential_fields", "a second key"))
    } else if method.fixed_env.as_ref().is_some_and(|fixed| !fixed.is_empty()) {
        Some(("fixed_env", "a fixed variable"))
    } else {
        None
    }
}

pub fn mark_unavailable(definition: &mut Value, provider: &Provider) {
    let Some((_, what)) = provider.methods.iter().find_map(inexpressible) else { return };
    let reason = format!("It needs {what}, which Paperclip cannot send.");
    definition["availability"] = json!({"available": false, "reason": reason});
    for method in definition["methods"].as_array_mut().into_iter().flatten() {
        // The schema demands a location that it knows, even of a method that nobody can use.
        if let Some(location) = method.pointer_mut("/keyPlacement/location")
            && *location == json!(KeyLocation::Argument)
        {
            *location = json!(KeyLocation::Env);
        }
    }
}

pub fn explain(method: MethodEntry, found: &mut Found) {
    found.extend(inexpressible(&method).map(|(key, what)| {
        let message = format!("Paperclip cannot send {what}, so the provider is unavailable there");
        method.flag(Code::TargetUnavailable, key, message)
    }));
}
