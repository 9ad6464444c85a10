//! Tool definitions: their fingerprints, how they changed, and how risky they look.

mod defect;
pub mod diff;
mod fingerprint;
pub mod operations;
mod pattern;
mod plain_schema;
pub mod risk;
pub mod schema;
pub mod scopes;

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::Value;

use crate::json::Node;
pub use defect::{drop_view, has_view};
pub use fingerprint::{fingerprint, instructions_fingerprint, normalized};

/// The most tools that one method can have.
pub const MAX_TOOLS: usize = 10_000;

/// What stands for the name of a tool that has none.
const UNNAMED: &str = "(unnamed)";

/// One name in a tool list.
#[derive(Clone, Debug)]
pub struct Tool<'a> {
    pub definition: &'a Node,
    /// Covers every definition that has this name.
    pub fingerprint: String,
    pub duplicated: bool,
}

impl Tool<'_> {
    pub fn description(&self) -> &str {
        self.definition["description"].as_str().unwrap_or_default()
    }

    /// Why the gate could not offer this tool, if it could not.
    pub fn defect(&self) -> Option<String> {
        if !self.definition["name"].is_string() {
            Some("it has no name".to_owned())
        } else if self.duplicated {
            Some("the list has several tools of this name".to_owned())
        } else {
            defect::first(self.definition)
        }
    }

    /// What checks the arguments of its calls, unless it has a [`defect`](Self::defect).
    pub fn validator(&self) -> Result<jsonschema::Validator, String> {
        self.defect().map_or_else(|| schema::compile(self.definition), Err)
    }
}

pub fn name(definition: &Node) -> &str {
    definition["name"].as_str().unwrap_or(UNNAMED)
}

/// The tools of a list, by name.
pub fn index(definitions: &[Node]) -> BTreeMap<&str, Tool<'_>> {
    // Short lists stay on this thread, which spares the gate a thread pool.
    let mut printed: Vec<_> = if definitions.len() < 500 {
        definitions.iter().map(|d| (name(d), fingerprint(d), d)).collect()
    } else {
        definitions.par_iter().map(|d| (name(d), fingerprint(d), d)).collect()
    };
    printed.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
    let namesakes = printed.chunk_by_mut(|a, b| a.0 == b.0);
    namesakes
        .map(|group| {
            let fingerprint = match group {
                [(_, only, _)] => std::mem::take(only),
                _ => crate::json::digest(&group.iter().map(|tool| tool.1.as_str()).collect()),
            };
            let (name, _, definition) = group[0];
            let duplicated = group.len() > 1;
            (name, Tool { definition, fingerprint, duplicated })
        })
        .collect()
}

/// The definitions in a saved `tools/list`: a response, a result or a bare array.
pub fn from_saved(mut document: Value) -> Result<Vec<Node>, String> {
    if let Some(result) = document.get_mut("result") {
        document = result.take();
    }
    if document["nextCursor"].is_string() {
        return Err("it is one page of a longer list; join the pages' `tools` into one".to_owned());
    }
    let listed = document.get_mut("tools").map(Value::take);
    let Value::Array(tools) = listed.unwrap_or(document) else {
        return Err("expected a `tools/list` response, its result, or an array of tools".to_owned());
    };
    if tools.len() > MAX_TOOLS {
        return Err(format!("it has more than {MAX_TOOLS} tools"));
    }
    match tools.iter().position(|tool| !tool["name"].is_string()) {
        Some(index) => Err(format!("tool {} has no `name`", index + 1)),
        None => Ok(tools.into_iter().map(Node::from).collect()),
    }
}
