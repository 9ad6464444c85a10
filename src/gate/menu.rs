//! The server's live tools, sorted by the review into those on offer and those withheld.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::peer::Dialect;
use crate::json::Node;
use crate::mcp::Session;
use crate::model::{Condition, Mode, ToolReview};
use crate::review::MethodStatus;
use crate::text;
use crate::tools::{self, Tool, schema};

/// The name under which the log counts the server's instructions among its tools.
const INSTRUCTIONS: &str = "(instructions)";

#[derive(Default)]
pub struct Menu {
    pub offered: BTreeMap<String, Arc<Offered>>,
    pub withheld: BTreeMap<String, Withheld>,
    /// The server's instructions, if they are the reviewed ones.
    pub instructions: Option<String>,
    pub has_resources: bool,
}

pub struct Offered {
    pub definition: Node,
    pub review: ToolReview,
    validator: Validator,
}

#[derive(Clone, PartialEq)]
pub struct Withheld {
    pub fingerprint: String,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    #[error("the review denies it")]
    Denied,
    #[error("it is new, and has not been reviewed")]
    New,
    #[error("it has changed since its review")]
    Changed,
    #[error("its definition is unusable: {0}")]
    Unusable(String),
}

impl Cause {
    pub fn is_unreviewed(&self) -> bool {
        matches!(self, Self::New | Self::Changed)
    }
}

impl Menu {
    /// The `live` tools of a session. Those that are the same as on the `previous` menu keep their
    /// compiled schemas.
    pub fn of(status: &MethodStatus, session: &Session, live: &[Node], previous: &Self) -> Self {
        let mut menu = Self::of_tools(status, live, previous, |tool| session.obstacle(tool));
        menu.has_resources = session.offers.resources;
        let instructions = session.instructions.as_deref();
        if status.accepts_instructions(instructions) {
            menu.instructions = instructions.map(str::to_owned);
        } else if let Some(fingerprint) = tools::instructions_fingerprint(instructions) {
            let is_denied = status.reviewed_instructions_are(instructions);
            let cause = if is_denied { Cause::Denied } else { Cause::Changed };
            menu.withhold(INSTRUCTIONS, fingerprint, cause);
        }
        menu
    }

    /// What the ledger has on offer. No call is judged by it.
    pub fn recorded(status: &MethodStatus) -> Self {
        let Some(inventory) = &status.method.records.inventory else { return Self::default() };
        let instructions = inventory.instructions.clone();
        Self {
            instructions: instructions.filter(|text| status.accepts_instructions(Some(text))),
            has_resources: true,
            withheld: BTreeMap::new(),
            ..Self::of_tools(status, &inventory.tools, &Self::default(), |_| None)
        }
    }

    fn of_tools(
        status: &MethodStatus,
        listed: &[Node],
        previous: &Self,
        obstacle: impl Fn(&Node) -> Option<String>,
    ) -> Self {
        let offer = |name: &str, tool: &Tool, review: &ToolReview| {
            obstacle(tool.definition).map_or(Ok(()), Err)?;
            let same = previous
                .offered
                .get(name)
                .filter(|same| same.review == *review && same.definition == *tool.definition);
            same.cloned().map_or_else(|| Offered::new(tool, review).map(Arc::new), Ok)
        };
        let in_force: BTreeSet<_> = status.tools_in_force().map(|(name, _)| name).collect();
        let judge = |name: &str, tool: &Tool| match status.decision(name, tool) {
            None if status.review.is_none_or(|r| !r.tools.contains_key(name)) => Err(Cause::New),
            Some(review) if review.mode == Mode::Deny => Err(Cause::Denied),
            Some(review) if in_force.contains(name) => {
                offer(name, tool, review).map_err(Cause::Unusable)
            }
            _ => Err(Cause::Changed),
        };

        let mut menu = Self::default();
        for (name, tool) in tools::index(listed) {
            match judge(name, &tool) {
                Ok(offered) => drop(menu.offered.insert(name.to_owned(), offered)),
                Err(cause) => menu.withhold(name, tool.fingerprint, cause),
            }
        }
        menu
    }

    fn withhold(&mut self, name: &str, fingerprint: String, cause: Cause) {
        self.withheld.insert(name.to_owned(), Withheld { fingerprint, cause });
    }

    /// Whether a client would see the same tools on both.
    pub fn lists_same_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.offered.values(), other.offered.values());
        ours.map(|tool| &tool.review.fingerprint).eq(theirs.map(|tool| &tool.review.fingerprint))
    }
}

impl Offered {
    fn new(tool: &Tool, review: &ToolReview) -> Result<Self, String> {
        Ok(Self {
            definition: tool.definition.clone(),
            review: review.clone(),
            validator: tool.validator()?,
        })
    }

    /// The reviewed definition, less what would not work through the gate or for this client.
    pub fn listed(&self, dialect: Dialect) -> Value {
        let parts = self.definition.members();
        let parts = parts.filter(|(key, part)| !part.is_null() && *key != "execution");
        let mut tool: Map<_, _> = parts.map(|(key, part)| (key.into(), part.to_value())).collect();
        if let Some(hints) = table(&mut tool, "annotations") {
            hints.retain(|_, hint| !hint.is_null());
        }
        let output = &self.definition["outputSchema"];
        if (dialect == Dialect::Handshake && output["type"] != "object")
            || !schema::has_strict_patterns(output)
        {
            tool.shift_remove("outputSchema");
        }
        // Clients take only objects here, and these two mean the same.
        for schema in ["inputSchema", "outputSchema"] {
            let properties =
                table(&mut tool, schema).and_then(|schema| table(schema, "properties"));
            for property in properties.into_iter().flat_map(Map::values_mut) {
                if let Value::Bool(is_allowed) = property {
                    *property = if *is_allowed { json!({}) } else { json!({"not": {}}) };
                }
            }
        }
        let mut tool = tool.into();
        tools::drop_view(&mut tool);
        tool
    }

    /// Says where `arguments` break the reviewed schema, and quotes no value.
    pub fn validate(&self, arguments: &Value) -> Result<(), String> {
        self.validator.validate(arguments).map_err(|error| {
            let problem = error.masked().to_string();
            let problem = text::shorten(&problem, 300);
            match error.instance_path().as_str() {
                "" => format!("its arguments do not fit the schema: {problem}"),
                path => format!("its argument `{path}` does not fit the schema: {problem}"),
            }
        })
    }

    /// Why the call may run without a person, if it may. `arguments` are the caller's `supplied`
    /// ones with the method's fixed ones, which a condition need not list.
    pub fn runs_unasked(&self, supplied: &Value, arguments: &Value) -> Option<String> {
        if self.review.mode == Mode::Allow {
            return Some("the review allows the tool".to_owned());
        }
        let admits = |condition: &&Condition| {
            let Some(mut judged) = arguments.as_object().cloned() else { return false };
            judged.retain(|name, _| supplied.get(name).is_some() || condition.0.contains_key(name));
            condition.admits(&judged)
        };
        let condition = self.review.run_when.iter().find(admits)?;
        Some(format!("the review allows it with {condition}"))
    }
}

fn table<'a>(parent: &'a mut Map<String, Value>, key: &str) -> Option<&'a mut Map<String, Value>> {
    parent.get_mut(key)?.as_object_mut()
}
