//! One difference in a tool's definition, read as a reader of JSON Schema would read it.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Effect;
use super::words::{Line, plain};
use crate::json::{self, Change, Node};
use crate::tools::risk::vocabulary::words;
use crate::{text, tools};

crate::model::words!(Kind {
    NewTool = "new tool",
    NewArgument = "new argument",
    RemovedArgument = "removed argument",
    Wording = "changed text",
    /// Only punctuation, spacing or case differs, or a title was copied to another place.
    Cosmetic = "cosmetic change",
    NewOptions = "new option",
    DroppedConstraint = "dropped constraint",
    ChangedConstraint = "changed constraint",
    Tightened = "tighter constraint",
    NoLongerRequired = "relaxed requirement",
    Default = "changed default",
    Hint = "changed hint",
    Output = "changed output",
    Other = "changed field",
});

impl Kind {
    pub(super) fn effect(self) -> Effect {
        match self {
            Self::RemovedArgument | Self::Tightened => Effect::Narrows,
            Self::Cosmetic => Effect::Neutral,
            _ => Effect::Widens,
        }
    }
}

/// Keywords that only ever refuse values, so that adding one narrows.
const CONSTRAINTS: &str = "additionalProperties const dependentRequired enum exclusiveMaximum \
    exclusiveMinimum format maxItems maxLength maxProperties maximum minItems minLength \
    minProperties minimum multipleOf not pattern propertyNames required type uniqueItems";

/// An embedded picture is long, and says nothing to a reader.
const ICON_CHARACTERS: usize = 200;

#[derive(Clone, Debug)]
pub struct Edit {
    pub kind: Kind,
    /// Such as `description`, `query` or `query.pattern`.
    pub place: String,
    /// The name of the innermost argument that it is in.
    pub argument: Option<String>,
    pub change: Change,
}

impl Edit {
    /// The edits that turn the definition `before` into `after`.
    pub(super) fn between(before: Option<&Node>, after: &Node) -> Vec<Self> {
        let Some(before) = before else {
            return vec![Self::of_whole(Kind::NewTool, None, after.to_value())];
        };
        let changes = tools::diff::between(before, after).into_iter().flat_map(by_argument);
        changes.map(|change| Self::of(change, before)).collect()
    }

    /// A change to a value that stands alone, such as a new tool or a server's instructions.
    pub(super) fn of_whole(kind: Kind, before: Option<Value>, after: Value) -> Self {
        let change = Change { path: Vec::new(), before, after: Some(after) };
        Self { kind, place: String::new(), argument: None, change }
    }

    fn of(change: Change, old_tool: &Node) -> Self {
        let (arguments, keywords) = locate(&change.path);
        let (is_input, keyword) = (change.path[0] == "inputSchema", keywords.last().copied());
        let kind = match (keyword, &change.before, &change.after) {
            (Some("description" | "title"), before, after)
                if before.iter().chain(after).all(Value::is_string) =>
            {
                wording(&change, old_tool)
            }
            _ if change.path[0] == "outputSchema" => Kind::Output,
            (Some(hint), ..) if change.path[0] == "annotations" && hint.ends_with("Hint") => {
                Kind::Hint
            }
            _ if !is_input => Kind::Other,
            (None, None, _) => Kind::NewArgument,
            (None, _, None) => Kind::RemovedArgument,
            (Some("default"), ..) => Kind::Default,
            _ if keywords.contains(&"default") => Kind::Default,
            // Below these, refusing more values may let more calls through.
            _ if keywords.iter().rev().skip(1).any(|key| matches!(*key, "not" | "if")) => {
                Kind::ChangedConstraint
            }
            // A first list of options narrows, unless it brings up one that was never spoken of.
            (Some("enum"), None, Some(Value::Array(options))) => {
                let known: HashSet<_> = words(&old_tool.to_string()).into_iter().collect();
                let mut mentioned = options.iter().flat_map(|option| words(&plain(option)));
                if mentioned.all(|word| known.contains(&word)) {
                    Kind::Tightened
                } else {
                    Kind::NewOptions
                }
            }
            (Some(keyword), ..) if CONSTRAINTS.split(' ').any(|known| known == keyword) => {
                constraint(keyword, &change)
            }
            (Some("anyOf" | "oneOf" | "allOf" | "items" | "$ref"), _, None) => {
                Kind::DroppedConstraint
            }
            _ => Kind::Other,
        };
        let place = match (is_input && !arguments.is_empty(), keyword) {
            (false, _) => change.place(),
            (true, None | Some("description")) => arguments.join("."),
            (true, Some(_)) => [&arguments[..], &keywords].concat().join("."),
        };
        let argument = arguments.last().filter(|_| is_input).map(|name| (*name).to_owned());
        Self { kind, place, argument, change }
    }

    /// The schema keyword that changed, or the key outside a schema.
    pub(super) fn keyword(&self) -> &str {
        self.change.path.last().map_or("", String::as_str)
    }

    /// `definition` as it would be without this edit.
    pub(super) fn undone(&self, definition: &Node) -> Node {
        let mut definition = definition.to_value();
        let parents = &self.change.path[..self.change.path.len().saturating_sub(1)];
        let parent = parents.iter().try_fold(&mut definition, |value, key| value.get_mut(key));
        if let Some(Value::Object(table)) = parent {
            table.shift_remove(self.keyword());
            table.extend(self.change.before.clone().map(|old| (self.keyword().to_owned(), old)));
        }
        definition.into()
    }

    /// All that it changes, in words.
    pub(super) fn lines(&self) -> Vec<Line> {
        let Change { before, after, .. } = &self.change;
        let side = |value: &Option<Value>| match (self.kind, value) {
            (_, None) => String::new(),
            (Kind::NewArgument | Kind::RemovedArgument, Some(schema)) => argument(schema),
            (Kind::Wording | Kind::Cosmetic, Some(text)) => plain(text),
            (_, Some(value)) => field(&self.change.path[0], value),
        };
        match (self.kind, after, self.change.gained_and_lost()) {
            (Kind::NewTool, Some(definition), _) => definition_lines(definition),
            (_, _, Some((gained, lost))) => {
                let [gained, lost] = [gained, lost].map(|items| text::listed(items, usize::MAX));
                vec![Line::between("", &lost, &gained)]
            }
            _ => vec![Line::between("", &side(before), &side(after))],
        }
    }
}

/// A `properties` that comes or goes as a whole is one change for each argument.
fn by_argument(change: Change) -> Vec<Change> {
    let (empty, keywords) = (json!({}), locate(&change.path).1);
    let [before, after] = [&change.before, &change.after].map(|v| v.as_ref().unwrap_or(&empty));
    let is_table = keywords.last() == Some(&"properties") && change.path[0] == "inputSchema";
    if !is_table || !before.is_object() || !after.is_object() || before == after {
        return vec![change];
    }
    let below = |inner: Change| Change { path: [&change.path[..], &inner.path].concat(), ..inner };
    json::changes(before, after).into_iter().map(below).collect()
}

/// The arguments that `path` leads through, and the keywords after the last of them.
fn locate(path: &[String]) -> (Vec<&str>, Vec<&str>) {
    let (mut arguments, mut keywords) = (Vec::new(), Vec::new());
    for key in path {
        if keywords.last() == Some(&"properties") {
            arguments.push(key.as_str());
            keywords.clear();
        } else {
            keywords.push(key.as_str());
        }
    }
    (arguments, keywords)
}

fn wording(change: &Change, old_tool: &Node) -> Kind {
    let letters = |text: &str| {
        let is_trivial = |c: &char| c.is_ascii_whitespace() || ".,;:'\"`".contains(*c);
        text.to_ascii_lowercase().chars().filter(|c| !is_trivial(c)).collect::<String>()
    };
    let [before, after] = [&change.before, &change.after]
        .map(|side| letters(side.as_ref().and_then(Value::as_str).unwrap_or_default()));
    // Servers that move to a newer SDK copy each tool's title to its new place.
    let old_title = old_tool["annotations"]["title"].as_str().unwrap_or_default();
    let is_copy = change.path == ["title"] && after == letters(old_title);
    if is_copy || after == before { Kind::Cosmetic } else { Kind::Wording }
}

fn constraint(keyword: &str, change: &Change) -> Kind {
    let lists = change.gained_and_lost();
    let [gains, loses] =
        lists.map_or([true; 2], |(gained, lost)| [!gained.is_empty(), !lost.is_empty()]);
    match (keyword, &change.before, &change.after) {
        (_, None, _) | ("additionalProperties", _, Some(Value::Bool(false))) => Kind::Tightened,
        ("required", ..) if loses => Kind::NoLongerRequired,
        ("required", ..) => Kind::Tightened,
        (_, _, None) => Kind::DroppedConstraint,
        ("enum", ..) if gains => Kind::NewOptions,
        ("enum" | "type", ..) if !gains => Kind::Tightened,
        (_, Some(Value::Number(before)), Some(Value::Number(after))) => {
            let is_raised = after.as_f64() > before.as_f64();
            let is_bound = |end: &str| keyword.to_ascii_lowercase().contains(end);
            match if is_raised { is_bound("min") } else { is_bound("max") } {
                true => Kind::Tightened,
                false => Kind::ChangedConstraint,
            }
        }
        _ => Kind::ChangedConstraint,
    }
}

fn field(key: &str, value: &Value) -> String {
    let limit = if key == "icons" { ICON_CHARACTERS } else { usize::MAX };
    text::shorten(&value.to_string(), limit).into_owned()
}

/// An argument's type and description, and then the rest of its schema.
fn argument(schema: &Value) -> String {
    let Value::Object(mut rest) = schema.clone() else { return schema.to_string() };
    let kind = rest.shift_remove("type").map(|kind| format!("({})", plain(&kind)));
    let description = rest.shift_remove("description").as_ref().map(plain);
    let rest = (!rest.is_empty() || kind.is_none()).then(|| Value::Object(rest).to_string());
    [kind, description, rest].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn definition_lines(definition: &Value) -> Vec<Line> {
    let Value::Object(mut rest) = definition.clone() else {
        return vec![Line::between("", "", &definition.to_string())];
    };
    rest.shift_remove("name");
    let description = rest.shift_remove("description").as_ref().map(plain);
    let mut lines = Vec::from_iter(description.map(|text| Line::between("", "", &text)));
    if let Some(Value::Object(input)) = rest.get_mut("inputSchema") {
        let required = input.shift_remove("required").unwrap_or_default();
        let arguments = input.shift_remove("properties").unwrap_or_default();
        for (name, schema) in arguments.as_object().into_iter().flatten() {
            let is_required = required.as_array().is_some_and(|all| all.iter().any(|n| n == name));
            let label = format!("{name}{}", if is_required { "" } else { "?" });
            lines.push(Line::between(&label, "", &argument(schema)));
        }
        input.retain(|key, value| key != "type" || value != "object");
    }
    let rest = rest.iter().filter(|(_, value)| **value != json!({}));
    lines.extend(rest.map(|(key, value)| Line::between(key, "", &field(key, value))));
    lines
}
