//! A tool list belongs to the endpoint or command that gave it.

use serde_json::Value;

use crate::access::Address;
use crate::model::{Inventory, Method};
use crate::store::MethodEntry;

/// The address that gave the recorded tools, if the method has left it.
pub fn tools_listed_elsewhere(method: MethodEntry) -> Option<String> {
    let stated = method.records.inventory.as_ref()?.listed_at.clone();
    let then = stated.or_else(|| reviewed_address(method))?;
    (then != Address::of(&method)?.to_string()).then_some(then)
}

/// The recorded list with its address written in, if a new review would lose that address.
pub fn list_with_origin(method: MethodEntry) -> Option<Inventory> {
    let list = method.records.inventory.as_deref().filter(|list| list.listed_at.is_none())?;
    Some(Inventory { listed_at: Some(tools_listed_elsewhere(method)?), ..list.clone() })
}

/// A list of format version 1 names no address, so it counts as that of its review.
fn reviewed_address(method: MethodEntry) -> Option<String> {
    let covered = &method.records.review.as_ref()?.covers["method"];
    match Method::ADDRESS_KEYS.iter().find_map(|key| covered.get(key))? {
        Value::Array(words) => Some(shell_words::join(words.iter().filter_map(Value::as_str))),
        url => url.as_str().map(str::to_owned),
    }
}
