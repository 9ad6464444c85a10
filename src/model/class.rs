//! What each key of a provider file means for its review, and so what a change to it costs.

use serde_json::Value;

/// Each key of a table, with its class.
pub type Classes = &'static [(&'static str, Class)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// Free to change, such as a label or a colour.
    Display,
    /// Text that users read. It is free to change, unless it links to a new host.
    Prose,
    /// Where the store shows the provider. It grants nothing, so it is free to change.
    Listing,
    /// Text that keeps users or the catalog safe. A change fails `check` until it is reviewed,
    /// and stops no call.
    Safety,
    /// What agents can do. A change voids the review.
    Access,
    /// Where a credential goes. A change voids the review, and no credential is sent until the
    /// next one.
    Route,
    /// A review keeps it in a place of its own.
    Apart,
    /// A table, or a list of them, whose keys have their own classes.
    Table(Classes),
}

impl Class {
    /// Whether a change at `path`, below a value of this class, could lead a credential elsewhere.
    pub fn routes_credential(self, path: &[String]) -> bool {
        let Self::Table(classes) = self else { return self == Self::Route };
        match path.split_first() {
            None => classes.iter().any(|(_, class)| class.routes_credential(&[])),
            Some((index, rest)) if index.parse::<usize>().is_ok() => self.routes_credential(rest),
            Some((key, rest)) => class_of(classes, key).routes_credential(rest),
        }
    }
}

/// Each text in `value` that users read, with its JSON pointer.
pub fn prose<'a>(value: &'a Value, class: Class, pointer: &str) -> Vec<(String, &'a str)> {
    let below = |step: &dyn std::fmt::Display, value, class| {
        prose(value, class, &format!("{pointer}/{step}"))
    };
    match (value, class) {
        (Value::String(text), Class::Prose | Class::Safety) => vec![(pointer.to_owned(), text)],
        (Value::Array(items), Class::Prose | Class::Safety | Class::Table(_)) => {
            items.iter().enumerate().flat_map(|(index, item)| below(&index, item, class)).collect()
        }
        (Value::Object(table), Class::Table(classes)) => (table.iter())
            .map(|(key, value)| (key, value, class_of(classes, key)))
            .filter(|(.., class)| matches!(class, Class::Prose | Class::Safety | Class::Table(_)))
            .flat_map(|(key, value, class)| below(key, value, class))
            .collect(),
        _ => Vec::new(),
    }
}

/// A key that nobody classed gets the strictest class.
pub fn class_of(classes: Classes, key: &str) -> Class {
    classes.iter().find(|(known, _)| *known == key).map_or(Class::Route, |(_, class)| *class)
}

/// Gives a struct its `CLASSES`. The struct does not compile until each of its fields has one.
macro_rules! classes {
    ($name:ident { $($field:ident $(as $key:literal)?: $class:expr),+ $(,)? }) => {
        impl $name {
            pub const CLASSES: $crate::model::Classes = {
                use $crate::model::Class::*;
                let _exhaustive = |$name { $($field: _),+ }: $name| ();
                &[$(([$($key,)? stringify!($field)][0], $class)),+]
            };
        }
    };
}
pub(super) use classes;
