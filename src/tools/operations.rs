//! Tools that do one of several things, as an argument such as `method` chooses.

use crate::json::Node;

use super::risk::vocabulary::{self, Verb};
use crate::model::{Condition, Permitted, Risk};

const SELECTORS: [&str; 7] = ["action", "cmd", "command", "method", "mode", "op", "operation"];

/// Whether an argument of this name chooses what the tool does.
pub fn is_selector(name: &str) -> bool {
    vocabulary::words(name).iter().any(|word| SELECTORS.contains(&word.as_str()))
}

/// The texts that an argument allows, however its schema spells them.
pub fn options(schema: &Node) -> Vec<&str> {
    let alternatives = schema["anyOf"].items().chain(schema["oneOf"].items());
    std::iter::once(schema)
        .chain(alternatives)
        .flat_map(|schema| schema["enum"].items().chain([&schema["const"]]))
        .filter_map(Node::as_str)
        .collect()
}

/// What an option does. In `workflow_run_usage`, `run` is a noun.
pub fn verb(option: &str) -> Option<Verb> {
    let words = vocabulary::words(option).into_iter().enumerate();
    let verbs = words
        .filter_map(|(at, word)| vocabulary::verb(&word).filter(|verb| at == 0 || !verb.also_noun));
    verbs.max_by_key(|verb| verb.risk)
}

/// The calls that destroy something, if the tool offers other operations besides.
pub fn destructive_calls(definition: &Node) -> Option<Condition> {
    let arguments = definition["inputSchema"]["properties"].members();
    arguments.filter(|(name, _)| is_selector(name)).find_map(|(name, schema)| {
        let destroys = |option: &&str| verb(option).is_some_and(|v| v.risk == Risk::Destructive);
        let (bad, rest): (Vec<_>, Vec<_>) = options(schema).into_iter().partition(destroys);
        let values = Permitted::OneOf(bad.iter().copied().map(Into::into).collect());
        (!bad.is_empty() && !rest.is_empty()).then(|| Condition([(name.to_owned(), values)].into()))
    })
}
