//! Finds a text however a server has encoded it: in Base64 or hexadecimal, and with any character
//! escaped for JSON, a URL or HTML, once or more often.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};

use super::leading;

/// JSON in a string in a string in a string has this many backslashes before a quote.
const MOST_BACKSLASHES: usize = 8;
/// A shorter piece of Base64 turns up by chance.
const SHORTEST_BASE64: usize = 4;

pub struct Spellings {
    text: String,
    base64: Vec<String>,
    hexadecimal: String,
    /// The bytes with which an occurrence can start.
    starts: [bool; 256],
}

impl Spellings {
    pub fn of(text: &str) -> Self {
        let mut base64 = Vec::new();
        // Base64 spells it in one of three ways, by how many bytes come before it.
        for lead in 0..3 {
            let bytes = [&[0; 2][..lead], text.as_bytes()].concat();
            for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
                // The characters at either end also depend on the neighbours.
                let own = (lead * 8).div_ceil(6)..bytes.len() * 8 / 6;
                base64.extend(engine.encode(&bytes).get(own).map(str::to_owned));
            }
        }
        base64.dedup();
        base64.retain(|form| form.len() >= SHORTEST_BASE64);
        let hexadecimal: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
        let (mut starts, capitals) = ([false; 256], hexadecimal.to_uppercase());
        let forms = base64.iter().map(String::as_str).chain([text, &hexadecimal, &capitals]);
        let firsts = forms.filter_map(|form| form.bytes().next());
        firsts.chain(*br"\%&+").for_each(|byte| starts[usize::from(byte)] = true);
        Self { text: text.to_owned(), base64, hexadecimal, starts }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn find_in(&self, haystack: &str) -> impl Iterator<Item = Range<usize>> {
        let mut next = 0;
        std::iter::from_fn(move || {
            loop {
                let rest = haystack.as_bytes().get(next..)?;
                let start = next + rest.iter().position(|byte| self.starts[usize::from(*byte)])?;
                let length = self.length_at_start(&haystack[start..]);
                next = start + length.unwrap_or(1);
                if length.is_some() {
                    return Some(start..next);
                }
            }
        })
    }

    fn length_at_start(&self, haystack: &str) -> Option<usize> {
        let in_hexadecimal = || {
            let digits = haystack.get(..self.hexadecimal.len())?;
            digits.eq_ignore_ascii_case(&self.hexadecimal).then_some(digits.len())
        };
        spelled_length(haystack, &self.text).or_else(in_hexadecimal).or_else(|| {
            let length = self.base64.iter().find_map(|form| spelled_length(haystack, form))?;
            // Where the Base64 ends with it, its last character and the padding go too.
            let rest = &haystack[length..];
            let last = usize::from(rest.starts_with(|c: char| c.is_ascii_alphanumeric()));
            let padding = leading(&rest[last..], |c| c == '=').len().min(2);
            Some(length + if padding > 0 { last + padding } else { 0 })
        })
    }
}

/// How many bytes at the start of `haystack` spell `text`, if any do.
fn spelled_length(haystack: &str, text: &str) -> Option<usize> {
    let mut characters = text.chars();
    let mut ends = Vec::new();
    each_spelling(haystack, characters.next()?, |length| ends.push(length));
    // A `%` or a backslash may be itself or start an escape, so there can be several readings.
    let mut next = Vec::new();
    for c in characters {
        if ends.is_empty() {
            return None;
        }
        for end in ends.drain(..) {
            each_spelling(&haystack[end..], c, |length| next.push(end + length));
        }
        next.sort_unstable();
        next.dedup();
        std::mem::swap(&mut ends, &mut next);
    }
    ends.into_iter().max()
}

/// Reports the length of each spelling of `c` with which `haystack` starts.
fn each_spelling(haystack: &str, c: char, mut report: impl FnMut(usize)) {
    let first = haystack.chars().next();
    if first == Some(c) || (first == Some('+') && c == ' ') {
        report(c.len_utf8());
    }
    let after = match first {
        Some('\\') => {
            if c == '\\' {
                (2..=backslashes(haystack)).for_each(&mut report);
            }
            [after_json_escape(haystack, c), after_entity(haystack, c)]
        }
        Some('%') => ["%", "%25"].map(|sign| after_percent_escapes(haystack, sign, c)),
        Some('&') => [after_entity(haystack, c), None],
        _ => return,
    };
    after.into_iter().flatten().for_each(|rest| report(haystack.len() - rest.len()));
}

fn backslashes(text: &str) -> usize {
    text.bytes().take(MOST_BACKSLASHES).take_while(|byte| *byte == b'\\').count()
}

fn after_backslashes(text: &str) -> Option<&str> {
    Some(backslashes(text)).filter(|count| *count > 0).map(|count| &text[count..])
}

fn after_hexadecimal(text: &str, length: usize, number: u32) -> Option<&str> {
    let (digits, rest) = text.split_at_checked(length)?;
    (u32::from_str_radix(digits, 16) == Ok(number)).then_some(rest)
}

fn after_json_escape(text: &str, c: char) -> Option<&str> {
    let letter = match c {
        '\n' => Some('n'),
        '\r' => Some('r'),
        '\t' => Some('t'),
        '"' | '\'' | '/' => Some(c),
        _ => None,
    };
    letter.and_then(|letter| after_backslashes(text)?.strip_prefix(letter)).or_else(|| {
        c.encode_utf16(&mut [0; 2]).iter().try_fold(text, |rest, unit| {
            after_hexadecimal(after_backslashes(rest)?.strip_prefix('u')?, 4, (*unit).into())
        })
    })
}

fn after_percent_escapes<'a>(text: &'a str, sign: &str, c: char) -> Option<&'a str> {
    let mut bytes = [0; 4];
    let mut bytes = c.encode_utf8(&mut bytes).bytes();
    bytes.try_fold(text, |rest, byte| after_hexadecimal(rest.strip_prefix(sign)?, 2, byte.into()))
}

fn after_entity(text: &str, c: char) -> Option<&str> {
    let name = text.strip_prefix('&').or_else(|| after_json_escape(text, '&'))?;
    let (name, rest) = name.split_at(name.bytes().take(10).position(|byte| byte == b';')?);
    let number = match name.strip_prefix('#') {
        Some(number) if let Some(digits) = number.strip_prefix(['x', 'X']) => {
            u32::from_str_radix(digits, 16).ok()
        }
        Some(digits) => digits.parse().ok(),
        None => [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')]
            .into_iter()
            .find_map(|(known, c)| (known == name).then_some(c.into())),
    };
    (number == Some(c.into())).then(|| &rest[1..])
}
