//! Whether a decision on a tool is one that the gate can follow.

use serde_json::{Value, json};

use crate::json::Node;
use crate::model::{Condition, Mode, Permitted, Risk, ToolReview};
use crate::tools::{operations, schema};

/// What is wrong with `decision`, as the rest of a sentence that starts with the tool's name.
pub fn problem(decision: &ToolReview, definition: Option<&Node>) -> Option<String> {
    let kind = match decision.risk {
        Risk::Destructive => "is destructive",
        Risk::Read | Risk::Write => "makes decisions",
    };
    let has_conditions = !decision.run_when.is_empty();
    if decision.needs_a_person() && decision.mode == Mode::Allow {
        Some(format!("{kind}, so its mode can only be `ask` or `deny`"))
    } else if decision.needs_a_person() && has_conditions {
        Some(format!("{kind}, so it takes no conditions that let a call run unasked"))
    } else if has_conditions && decision.mode != Mode::Ask {
        Some(format!("has the mode `{}`, and conditions apply only to `ask`", decision.mode))
    } else {
        let running = decision.run_when.iter().find_map(|c| why_never_admits(c, definition?));
        let refusals = decision.deny_when.iter().filter(|_| decision.mode != Mode::Deny);
        let refusing = || refusals.clone().find_map(|c| why_never_met(c, definition?));
        let (why, flag) = (running.map(|why| (why, "--run-when")))
            .or_else(|| Some((refusing()?, "--deny-when")))?;
        Some(format!("has a condition that can never match: {why}; correct it with `{flag}`"))
    }
}

/// What is wrong with a condition that a reviewer gives now. Earlier releases took values that
/// look like patterns, and those reviews still hold.
pub(super) fn mistake(condition: &Condition, definition: &Node) -> Option<String> {
    let pattern = condition.0.iter().find_map(|(name, permitted)| {
        let Permitted::OneOf(values) = permitted else { return None };
        let options = operations::options(&definition["inputSchema"]["properties"][name]);
        let items = values.iter().flat_map(|v| v.as_array().map_or(std::slice::from_ref(v), |a| a));
        let mut texts = items.filter_map(Value::as_str);
        let text = texts.find(|text| looks_like_pattern(text) && !options.contains(text))?;
        Some(format!(
            "has a condition in which {text:?} looks like a pattern, and values are compared \
             whole; list each value, or write `{name} = \"*\"` for any"
        ))
    });
    let never = || why_never_met(condition, definition);
    pattern.or_else(|| Some(format!("has a condition that can never match: {}", never()?)))
}

/// A star that stands alone among words, as in `select * from t`, is only a star.
fn looks_like_pattern(text: &str) -> bool {
    let has_star = text.ends_with('*') || text.split(' ').any(|w| w != "*" && w.contains('*'));
    let is_one_word = !text.contains(' ');
    (has_star && !text.contains("(*)"))
        || text.starts_with(['^', '%'])
        || (is_one_word && (text.contains('|') || text.contains(".+") || text.ends_with('$')))
}

pub(super) fn why_never_admits(condition: &Condition, definition: &Node) -> Option<String> {
    let required = definition["inputSchema"]["required"].items();
    match required.filter_map(Node::as_str).find(|name| !condition.0.contains_key(*name)) {
        Some(name) => Some(format!("it leaves out the required argument `{name}`")),
        None => why_never_met(condition, definition),
    }
}

pub(super) fn why_never_met(condition: &Condition, definition: &Node) -> Option<String> {
    let validator = schema::compile(definition).ok()?;
    let arguments = &definition["inputSchema"]["properties"];
    condition.0.iter().find_map(|(name, permitted)| {
        if arguments.is_object() && arguments.get(name).is_none() {
            return Some(format!("the tool has no argument `{name}`"));
        }
        let Permitted::OneOf(values) = permitted else {
            return None;
        };
        if values.is_empty() {
            return Some(format!("it lists no value for `{name}`"));
        }
        // Errors about the arguments as a whole come from the ones that this trial leaves out.
        let refused = values.iter().find(|value| {
            let trial = json!({name: value});
            (validator.iter_errors(&trial)).any(|error| !error.instance_path().as_str().is_empty())
        })?;
        Some(format!("the schema refuses {refused} for `{name}`"))
    })
}
