//! Reads text as if JSON's escapes were not there, however often it was escaped.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr;

pub struct Unescaped<'a> {
    pub text: Cow<'a, str>,
    /// Where each escape ends, in `text` and in the original.
    ends: Vec<(usize, usize)>,
}

impl<'a> Unescaped<'a> {
    pub fn new(original: &'a str) -> Self {
        let (mut text, mut ends) = (String::new(), Vec::new());
        let (mut copied, mut searched) = (0, 0);
        while let Some(start) = memchr(b'\\', &original.as_bytes()[searched..]) {
            let start = searched + start;
            let code = original[start..].trim_start_matches('\\');
            searched = original.len() - code.len();
            if let Some((character, length)) = escaped_character(code) {
                text.reserve(original.len() - text.len());
                text.push_str(&original[copied..start]);
                text.push(character);
                searched += length;
                copied = searched;
                ends.push((text.len(), copied));
            }
        }
        let text = if copied == 0 { original.into() } else { (text + &original[copied..]).into() };
        Self { text, ends }
    }

    /// Where a part of `text` stands in the original.
    pub fn in_original(&self, part: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let earlier = &self.ends[..self.ends.partition_point(|(end, _)| *end <= at)];
            earlier.last().map_or(at, |(end, original)| original + at - end)
        };
        place(part.start)..place(part.end)
    }
}

/// The character that the text after a backslash stands for, and how many bytes say so.
fn escaped_character(code: &str) -> Option<(char, usize)> {
    Some(match code.chars().next()? {
        'n' => ('\n', 1),
        'r' => ('\r', 1),
        't' => ('\t', 1),
        'u' => (char::from_u32(u32::from_str_radix(code.get(1..5)?, 16).ok()?)?, 5),
        itself @ ('"' | '/') => (itself, 1),
        _ => return None,
    })
}
