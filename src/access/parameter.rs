//! A setting of a connection, such as the one project that it is limited to.

use super::{Address, Carrier, Environment, Placement, is_variable_name};
use crate::model::{Field, FieldFormat, FieldKind, FieldLocation};
use crate::text;

#[derive(Clone, Copy)]
pub struct Parameter<'a> {
    pub field: &'a Field,
    /// It fills a slot of the address.
    pub fills_slot: bool,
    /// The variable that also fills it: a command's slot that is spelled like one.
    pub own_variable: Option<&'a str>,
    /// The header or query parameter that carries it.
    pub placement: Option<Placement<'a>>,
}

impl<'a> Parameter<'a> {
    pub(super) fn of(field: &'a Field, address: Address) -> Self {
        let placement = field.transport.as_ref().map(|transport| Placement {
            carrier: match transport.location {
                FieldLocation::Header => Carrier::Header,
                FieldLocation::Query => Carrier::Query,
            },
            name: &transport.name,
            prefix: "",
        });
        let (key, fills_slot) = (field.key.as_str(), address.has_slot(&field.key));
        let is_open = address.is_command() && fills_slot && field.hidden != Some(true);
        let own_variable =
            (is_open && is_variable_name(key) && !Environment::is_ours(key)).then_some(key);
        Self { field, fills_slot, own_variable, placement }
    }

    pub fn key(&self) -> &'a str {
        &self.field.key
    }

    pub fn is_required(&self) -> bool {
        self.fills_slot || self.field.required == Some(true)
    }

    /// Whether nothing connects until a user gives it a value.
    pub fn must_be_given(&self) -> bool {
        self.is_required() && self.default().is_none()
    }

    /// Whether the provider file sets the value, and no user can.
    pub fn is_fixed(&self) -> bool {
        self.field.hidden == Some(true)
    }

    pub fn default(&self) -> Option<String> {
        self.field.default_value.as_ref().map(ToString::to_string).filter(|text| !text.is_empty())
    }

    /// `value` as its header or query parameter has it; `None` if it is left out.
    pub fn spelled(&self, value: &str) -> Option<String> {
        match &self.field.transport {
            Some(transport) if transport.omit_false == Some(true) && value == "false" => None,
            Some(transport) if transport.format == Some(FieldFormat::Csv) => {
                Some(value.split([',', '\n']).map(str::trim).collect::<Vec<_>>().join(","))
            }
            _ => Some(value.to_owned()),
        }
    }

    /// What is wrong with a user's `value`, as the rest of a sentence about the field.
    pub(super) fn problem(&self, value: &str) -> Option<String> {
        let rules = self.field.validation.as_ref();
        let is_too_long = |limit: &u32| value.chars().count() > *limit as usize;
        let is_missed = |pattern: &&String| {
            !regress::Regex::new(pattern).is_ok_and(|regex| regex.find(value).is_some())
        };
        let choices: Vec<_> = match self.field.kind {
            Some(FieldKind::Checkbox) => vec!["true", "false"],
            _ => self.field.options.iter().flatten().map(|option| option.value.as_str()).collect(),
        };
        if matches!(value.trim(), "" | "." | "..") {
            Some("needs a value".to_owned())
        } else if let Some(limit) = rules.and_then(|rules| rules.max_length).filter(is_too_long) {
            Some(format!("is longer than {limit}"))
        } else if let Some(pattern) = rules.and_then(|r| r.pattern.as_ref()).filter(is_missed) {
            Some(format!("does not match `{pattern}`"))
        } else if !choices.is_empty() && !choices.contains(&value) {
            Some(format!("must be one of {}", text::quoted(choices)))
        } else {
            None
        }
    }
}
