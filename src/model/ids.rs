//! Names that become file names, and other values that are valid by construction.

use std::fmt::{self, Display};
use std::ops::Deref;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $is_valid:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                let is_valid: fn(&str) -> bool = $is_valid;
                match is_valid(&text) {
                    true => Ok(Self(text)),
                    false => Err(format!("`{text}` is not {}", $expected)),
                }
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                text.to_owned().try_into()
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_string!(
    /// A provider's permanent name.
    Slug,
    |text| {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'))
        };
        // These two would have the same page as the index and the audit.
        text.len() <= 100
            && text.split('-').all(is_word)
            && !matches!(text, "readme" | "permission-audit")
    },
    "a slug: up to 100 lowercase letters, digits and single dashes, other than `readme` and \
     `permission-audit`"
);

checked_string!(
    /// Where a shared gate is reached.
    GateUrl,
    |text| {
        let Ok(url) = url::Url::parse(text) else { return false };
        let is_loopback = url.host_str().is_some_and(crate::links::is_loopback);
        url.origin().ascii_serialization() == text.strip_suffix('/').unwrap_or(text)
            && (url.scheme() == "https" || (url.scheme() == "http" && is_loopback))
    },
    "a gate's address: `https://` and a host in lowercase, with no path"
);

impl GateUrl {
    /// Where this gate serves a method.
    pub fn of(&self, slug: &Slug, key: &MethodKey) -> String {
        format!("{}/mcp/{slug}/{key}", self.trim_end_matches('/'))
    }
}

checked_string!(
    /// A method's permanent name within its provider.
    MethodKey,
    is_file_name,
    "a method key: up to 120 letters, digits, dashes, dots and underscores, starting with a \
     letter or digit"
);

checked_string!(
    /// The name of an artwork file in its brand folder.
    ArtworkName,
    |text| {
        let extension = text.rsplit_once('.').map(|(_, e)| e.to_ascii_lowercase());
        is_file_name(text) && matches!(extension.as_deref(), Some("svg" | "png"))
    },
    "the plain name of an .svg or .png file"
);

checked_string!(
    /// A day, as YYYY-MM-DD.
    Date,
    |text| text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok(),
    "a date such as 2026-10-06"
);

fn is_file_name(text: &str) -> bool {
    text.len() <= 120
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && (text.bytes()).all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
}

/// Whether Windows takes a file of this name for a device, whatever follows the first dot.
pub fn is_reserved_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).to_ascii_lowercase();
    let is_port =
        |kind| stem.strip_prefix(kind).is_some_and(|n| matches!(n.as_bytes(), [b'0'..=b'9']));
    ["con", "prn", "aux", "nul"].contains(&&*stem) || is_port("com") || is_port("lpt")
}

/// `name` as part of a variable's name, which has no lowercase letter, dash or dot.
fn as_variable(name: &str) -> String {
    name.to_uppercase().replace(['-', '.'], "_")
}

impl MethodKey {
    pub fn as_variable(&self) -> String {
        as_variable(self)
    }
}

impl Slug {
    pub fn as_variable(&self) -> String {
        as_variable(self)
    }

    /// The slug that a display name suggests: "Café Notes" gives `cafe-notes`.
    pub fn from_name(name: &str) -> Result<Self, String> {
        let name = deunicode::deunicode_with_tofu(name, " ").to_lowercase().replace('\'', "");
        let words: Vec<_> =
            (name.split(|c: char| !c.is_alphanumeric())).filter(|word| !word.is_empty()).collect();
        words.join("-").try_into()
    }
}

impl From<jiff::civil::Date> for Date {
    fn from(date: jiff::civil::Date) -> Self {
        Self(date.to_string())
    }
}

impl Date {
    pub fn days_since(&self, earlier: &Date) -> i64 {
        let day = |date: &Date| date.parse::<jiff::civil::Date>().expect("checked on creation");
        day(self).duration_since(day(earlier)).as_hours() / 24
    }
}
