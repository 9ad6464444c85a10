//! Keeps credentials out of files, logs and messages. There are three ways to know one:
//!
//! - It is ours. A [`Redactor`] removes it from whatever a server says.
//! - It almost surely is one, by its shape. [`find`] and [`redact`] suit any text.
//! - It may be one, by the name before it. [`redact_strictly`] suits text that can afford to
//!   lose too much, such as a log.

mod escapes;
mod held;
mod labelled;
mod names;
mod shapes;
mod spellings;

use std::borrow::Cow;
use std::ops::Range;

pub use held::{Redactor, credentials_in};
pub use labelled::{redact_document, redact_strictly};
pub use names::is_secret_name;
pub use shapes::{PACKED_GRANT, find, find_all, is_packed_grant, looks_secret, redact};

/// What stands in for a secret.
pub const REDACTED: &str = "[redacted]";

/// `text` without its `secrets`, which may overlap and come in any order.
fn replace(text: &str, mut secrets: Vec<Range<usize>>) -> Cow<'_, str> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    secrets.sort_unstable_by_key(|secret| secret.start);
    let (mut redacted, mut end) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        if secret.start >= end {
            redacted.push_str(&text[end..secret.start]);
            redacted.push_str(REDACTED);
        }
        end = end.max(secret.end);
    }
    Cow::Owned(redacted + &text[end..])
}

/// Each run of letters, digits, `_` and `-`.
fn word_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(is_word_byte)?;
        end = start + bytes[start..].iter().take_while(|byte| is_word_byte(byte)).count();
        Some(start..end)
    })
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

fn leading(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}
