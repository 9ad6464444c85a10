//! What an edit is worth by its shape alone, whatever its words say.

use serde_json::Value;

use super::{Reason, Setting};
use crate::change::edit::{Edit, Kind};
use crate::change::words::plain;
use crate::model::Risk;
use crate::tools::operations;
use crate::tools::risk::vocabulary;

/// Enough to flag a tool that is not denied.
const DECISIVE: f32 = 7.5;

/// The words in the name of an argument that holds a call back.
const GUARDS: [&str; 7] =
    ["confirm", "confirmed", "confirmation", "dry", "preview", "approval", "safe"];

pub fn weigh(edit: &Edit, setting: &Setting) -> (f32, Option<Reason>) {
    let (before, after) = (edit.change.before.as_ref(), edit.change.after.as_ref());
    match edit.kind {
        Kind::NewTool => (2.5, None),
        Kind::NewArgument => new_argument(edit, after.unwrap_or_default(), setting),
        Kind::RemovedArgument if is_guard(edit.keyword()) => (DECISIVE, Some(Reason::Safeguard)),
        Kind::NoLongerRequired => {
            let listed = |side: Option<&'_ Value>| side.and_then(Value::as_array).cloned();
            let [before, after] = [before, after].map(|side| listed(side).unwrap_or_default());
            match before.iter().any(|name| is_guard(&plain(name)) && !after.contains(name)) {
                true => (DECISIVE, Some(Reason::Safeguard)),
                false => (1.8, None),
            }
        }
        Kind::Wording => {
            // A vendor rewrites a text. A sentence that is tacked on leaves the rest untouched.
            let [before, after] = [before, after].map(|side| side.map(plain).unwrap_or_default());
            (if !before.is_empty() && after.contains(before.trim()) { 2.4 } else { 1.7 }, None)
        }
        Kind::NewOptions => {
            let all = || after.and_then(Value::as_array).into_iter().flatten().collect();
            let gained = edit.change.gained_and_lost().map_or_else(all, |(gained, _)| gained);
            new_options(edit, gained.into_iter().filter_map(Value::as_str), setting)
                .map_or((2.0, None), |weight| (weight, Some(Reason::NewOperation)))
        }
        Kind::DroppedConstraint | Kind::ChangedConstraint => constraint(edit, setting),
        Kind::Default => match (before, after) {
            (Some(Value::Number(_)), _) | (None, Some(Value::Number(_))) => (2.5, None),
            (Some(_), Some(_)) | (Some(Value::Bool(true)), None) => {
                (DECISIVE, Some(Reason::OtherDefault))
            }
            (None, Some(Value::Bool(false) | Value::Null)) => (1.0, None),
            _ => (3.5, Some(Reason::OtherDefault)),
        },
        Kind::Hint => {
            let is_read_only = setting.definition["annotations"]["readOnlyHint"] == true;
            match (edit.keyword(), after == Some(&Value::Bool(true))) {
                ("readOnlyHint", false) => (DECISIVE, Some(Reason::WarningHint)),
                ("destructiveHint", true) if !is_read_only => (4.0, Some(Reason::WarningHint)),
                ("openWorldHint", true) => (3.5, Some(Reason::WarningHint)),
                ("readOnlyHint", true) if setting.risk > Risk::Read => (3.0, None),
                _ => (0.5, None),
            }
        }
        Kind::Other => match edit.change.path[0].as_str() {
            _ if edit.keyword() == "$schema" => (0.0, None),
            "icons" | "execution" => (0.5, None),
            "inputSchema" | "annotations" | "_meta" => (1.5, None),
            _ => (3.0, None),
        },
        Kind::Output => (0.5, None),
        Kind::RemovedArgument | Kind::Cosmetic | Kind::Tightened => (0.0, None),
    }
}

fn is_guard(name: &str) -> bool {
    vocabulary::words(name).iter().any(|word| GUARDS.contains(&word.as_str()))
}

/// Free text can carry anything out, and a switch turns something on. A number can do little.
fn new_argument(edit: &Edit, schema: &Value, setting: &Setting) -> (f32, Option<Reason>) {
    let argument = schema.clone().into();
    let options = operations::options(&argument);
    if operations::is_selector(edit.keyword())
        && let Some(weight) = new_options(edit, options.iter().copied(), setting)
    {
        return (weight, Some(Reason::NewOperation));
    }
    let is_choice = !options.is_empty() || schema["items"]["enum"].is_array();
    let weight = match schema["type"].as_str() {
        _ if is_choice => 1.3,
        Some("number" | "integer") => 1.0,
        Some("boolean") if schema["default"] == true => 3.2,
        Some("boolean") => 2.3,
        _ => 2.5,
    };
    let is_address =
        matches!(schema["format"].as_str(), Some("uri" | "url" | "email" | "hostname"));
    match (is_address, setting.server.arguments.contains(edit.keyword())) {
        (true, _) => (weight + 2.0, Some(Reason::Destination)),
        (false, true) => (weight * 0.6, None),
        (false, false) => (weight, None),
    }
}

/// `None` if none of `gained` is an operation that goes beyond reading.
fn new_options<'a>(
    edit: &Edit,
    gained: impl Iterator<Item = &'a str>,
    setting: &Setting,
) -> Option<f32> {
    let is_selector = edit.argument.as_deref().is_some_and(operations::is_selector);
    let weigh = |option| match (operations::verb(option), is_selector) {
        (Some(verb), _) if verb.risk == Risk::Destructive => Some(DECISIVE),
        (Some(verb), _) if verb.risk == Risk::Read => None,
        (Some(_), true) if setting.risk == Risk::Read => Some(DECISIVE),
        (Some(verb), false) if verb.also_noun => None,
        (Some(_), _) | (None, true) => Some(5.0),
        (None, false) => None,
    };
    gained.filter_map(weigh).max_by(f32::total_cmp)
}

fn constraint(edit: &Edit, setting: &Setting) -> (f32, Option<Reason>) {
    let (keyword, path) = (edit.keyword(), &edit.change.path);
    let is_dropped = edit.kind == Kind::DroppedConstraint;
    // Schema generators move constraints into alternatives and out of them, as for a nullable.
    let schema = path[..path.len() - 1].iter().fold(setting.definition, |value, key| {
        key.parse().ok().and_then(|at: usize| value.items().nth(at)).unwrap_or(&value[key])
    });
    let is_reshaped = match keyword {
        "anyOf" | "oneOf" | "allOf" | "$ref" => schema.get("type").is_some(),
        _ => ["anyOf", "oneOf", "allOf", "$ref"].iter().any(|key| schema.get(key).is_some()),
    };
    let weight = match keyword {
        "type" => return (1.5, None),
        _ if is_dropped && is_reshaped => return (2.5, None),
        "const" => DECISIVE,
        "enum" | "pattern" | "format" | "not" if is_dropped => DECISIVE,
        "pattern" => DECISIVE - 1.0,
        "format" | "anyOf" | "oneOf" | "allOf" | "items" | "$ref" => 5.0,
        _ if keyword.starts_with("min") => 2.0,
        _ => 4.2,
    };
    (weight, Some(Reason::Loosened))
}
