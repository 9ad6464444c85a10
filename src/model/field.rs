//! A field of the form that connects a provider.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{KeyPlacement, Omitted, is_default, key_roles, words};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub key: String,
    pub label: String,
    /// Defaults to `password` for a credential, else `text`.
    #[serde(rename = "type")]
    pub kind: Option<FieldKind>,
    pub required: Option<bool>,
    pub advanced: Option<bool>,
    pub hidden: Option<bool>,
    pub placeholder: Option<String>,
    pub secret: Option<bool>,
    pub prefix: Option<String>,
    pub default_value: Option<FieldValue>,
    /// Markdown shown under the field. For a key, say which permissions it needs.
    pub help: Option<String>,
    pub validation: Option<Validation>,
    pub options: Option<Vec<FieldOption>>,
    /// Where the value goes in a request.
    pub transport: Option<FieldTransport>,
    /// Where this credential goes, if it is sent beside the method's first.
    pub placement: Option<KeyPlacement>,
    /// Keys to leave out of the definition, where they would otherwise get their default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omit: Vec<Omitted>,
}

key_roles!(Field {
    key: Route,
    label: Prose,
    kind as "type": Route,
    required: Route,
    advanced: Access,
    hidden: Route,
    placeholder: Display,
    secret: Route,
    prefix: Route,
    default_value: Route,
    help: Safety,
    validation: Route,
    options: Table(FieldOption::KEY_ROLES),
    transport: Route,
    placement: Route,
    omit: Display,
});

impl Field {
    pub fn is_secret(&self) -> bool {
        self.secret == Some(true) || self.kind == Some(FieldKind::Password)
    }
}

words!(FieldKind {
    Text = "text",
    Password = "password",
    Textarea = "textarea",
    Select = "select",
    Checkbox = "checkbox",
    Datetime = "datetime",
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "text, `true` or `false`")]
pub enum FieldValue {
    Text(String),
    Flag(bool),
}

impl std::fmt::Display for FieldValue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Validation {
    /// A JavaScript regular expression.
    pub pattern: Option<String>,
    pub max_length: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FieldOption {
    pub value: String,
    pub label: String,
}

key_roles!(FieldOption { value: Route, label: Prose });

words!(FieldLocation { Query = "query", Header = "header" });
words!(FieldFormat { String = "string", Csv = "csv", Boolean = "boolean" });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FieldTransport {
    pub location: FieldLocation,
    pub name: String,
    pub format: Option<FieldFormat>,
    pub omit_false: Option<bool>,
}

/// Where a field stands in its method.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FieldPlace {
    pub list: FieldList,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FieldList {
    Credentials,
    Tenant,
    Extension,
    Variant(usize),
}

impl std::fmt::Display for FieldPlace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let index = self.index;
        match self.list {
            FieldList::Credentials => write!(f, "credential_fields/{index}"),
            FieldList::Tenant => write!(f, "tenant_fields/{index}"),
            FieldList::Extension => write!(f, "extension_fields/{index}"),
            FieldList::Variant(variant) => write!(f, "variants/{variant}/tenant_fields/{index}"),
        }
    }
}
