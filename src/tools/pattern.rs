//! A schema's `pattern`, which is JavaScript's, matched without JavaScript's unbounded backtracking.
//!
//! The pattern is respelled for an engine that has limits. The dialects differ in what is a
//! literal: JavaScript takes `{`, `\<` and the `-` in `[\w-.]` for themselves.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::str::Chars;
use std::sync::{Arc, Mutex};

/// The most memory that one compiled pattern may take.
pub const MAX_BYTES: usize = 1 << 20;
/// The steps that a pattern with look-around may backtrack. Others match in linear time.
pub const BACKTRACKING_STEPS: usize = 100_000;
const REMEMBERED: usize = 64;

/// JavaScript's `\d`, `\w` and `\s`, as ranges in order.
const DIGIT: &[(u32, u32)] = &[(0x30, 0x39)];
const WORD: &[(u32, u32)] = &[(0x30, 0x39), (0x41, 0x5a), (0x5f, 0x5f), (0x61, 0x7a)];
const SPACE: &[(u32, u32)] = &[
    (0x9, 0xd),
    (0x20, 0x20),
    (0xa0, 0xa0),
    (0x1680, 0x1680),
    (0x2000, 0x200a),
    (0x2028, 0x2029),
    (0x202f, 0x202f),
    (0x205f, 0x205f),
    (0x3000, 0x3000),
    (0xfeff, 0xfeff),
];
const IN_WORD: &str = "[0-9A-Za-z_]";

pub enum Pattern {
    Bounded(fancy_regex::Regex),
    /// One such as `^.{1,9000}$`, which is large once compiled, yet has nothing to backtrack over.
    Counted(regress::Regex),
}

impl Pattern {
    /// A server's tools repeat the same few long patterns, so the latest ones are kept.
    pub fn new(source: &str) -> Result<Arc<Self>, String> {
        static RECENT: Mutex<VecDeque<(String, Arc<Pattern>)>> = Mutex::new(VecDeque::new());
        let recent = || RECENT.lock().expect("nothing panics under this lock");
        if let Some((_, known)) = recent().iter().find(|(known, _)| known == source) {
            return Ok(known.clone());
        }
        let pattern = Arc::new(Self::compile(source)?);
        let mut recent = recent();
        recent.truncate(REMEMBERED - 1);
        recent.push_front((source.to_owned(), pattern.clone()));
        Ok(pattern)
    }

    fn compile(source: &str) -> Result<Self, String> {
        let mut builder = fancy_regex::RegexBuilder::new(&respelled(source));
        let built =
            builder.backtrack_limit(BACKTRACKING_STEPS).delegate_size_limit(MAX_BYTES).build();
        built.map(Self::Bounded).or_else(|error| {
            let counted = is_one_repetition(source).then(|| {
                regress::Regex::with_flags(source, "u")
                    .or_else(|_| regress::Regex::new(source))
                    .ok()
            });
            counted.flatten().map(Self::Counted).ok_or_else(|| error.to_string())
        })
    }

    /// A text that takes too many steps does not match.
    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Bounded(regex) => regex.is_match(text).unwrap_or(false),
            Self::Counted(regex) => regex.find(text).is_some(),
        }
    }
}

/// Whether the pattern is anchored, and repeats one class or character with `{m,n}`.
fn is_one_repetition(source: &str) -> bool {
    let shape = r"^\^(\[(\\.|[^\]\\])*\]|\\[pP]\{\w+\}|\\.|\.)\{\d+,?\d*\}\$$";
    regex::Regex::new(shape).expect("the pattern is valid").is_match(source)
}

/// What an escape or a character stands for.
enum Atom {
    Literal(u32),
    /// As it is written inside a class.
    Set(String),
}

impl Atom {
    fn of(ranges: impl Iterator<Item = (u32, u32)>) -> Self {
        Self::Set(ranges.map(|(first, last)| format!(r"\x{{{first:x}}}-\x{{{last:x}}}")).collect())
    }
}

fn outside(ranges: &[(u32, u32)]) -> impl Iterator<Item = (u32, u32)> {
    let firsts = [0].into_iter().chain(ranges.iter().map(|(_, last)| last + 1));
    firsts.zip(ranges.iter().map(|(first, _)| first - 1).chain([char::MAX.into()]))
}

type Source<'a> = Peekable<Chars<'a>>;

/// The same pattern in the engine's dialect. What only other dialects have, such as `(?i)` and
/// `\A`, keeps the meaning that it has there, since servers in those languages publish it.
pub fn respelled(source: &str) -> String {
    let (mut source, mut pattern) = (source.chars().peekable(), String::new());
    while let Some(c) = source.next() {
        let part = match c {
            '.' => r"[^\n\r\x{2028}\x{2029}]".to_owned(),
            '[' => class(&mut source),
            '{' if let Some(bounds) = repetition(&mut source) => format!("{{{bounds}}}"),
            '{' | '}' | ']' => format!(r"\{c}"),
            '\\' => match source
                .next_if(|c| matches!(c, 'b' | 'B' | 'A' | 'z' | 'Z' | 'k' | '1'..='9'))
            {
                Some('b') => format!("(?:(?<={IN_WORD})(?!{IN_WORD})|(?<!{IN_WORD})(?={IN_WORD}))"),
                Some('B') => format!("(?:(?<={IN_WORD})(?={IN_WORD})|(?<!{IN_WORD})(?!{IN_WORD}))"),
                Some(same) => format!(r"\{same}"),
                None => format!("[{}]", spelled(&escape(&mut source))),
            },
            _ => c.to_string(),
        };
        pattern.push_str(&part);
    }
    pattern
}

/// What is between the braces, if they make a repetition.
fn repetition(source: &mut Source) -> Option<String> {
    let bounds: String = source.clone().take_while(|c| c.is_ascii_digit() || *c == ',').collect();
    let is_whole = source.clone().nth(bounds.len()) == Some('}')
        && bounds.starts_with(|c: char| c.is_ascii_digit())
        && bounds.matches(',').count() < 2;
    is_whole.then(|| source.nth(bounds.len()).map(|_| bounds))?
}

fn class(source: &mut Source) -> String {
    let is_negated = source.next_if_eq(&'^').is_some();
    let mut items = String::new();
    let atom = |c: char, source: &mut Source| {
        if c == '\\' { escape(source) } else { Atom::Literal(c.into()) }
    };
    loop {
        let first = match source.next() {
            Some(']') => break,
            // Left open, for the engine to refuse.
            None => return "[".to_owned(),
            Some(c) => atom(c, source),
        };
        items.push_str(&spelled(&first));
        if source.clone().nth(1).is_some_and(|end| end != ']') && source.next_if_eq(&'-').is_some()
        {
            let last = source.next().map_or(Atom::Literal(0), |c| atom(c, source));
            items.push_str(&match (&first, &last) {
                // JavaScript sees any later character as two surrogates, which this range holds.
                (Atom::Literal(..0xd800), Atom::Literal(0xffff)) => r"-\x{10ffff}".to_owned(),
                (Atom::Literal(_), Atom::Literal(_)) => format!("-{}", spelled(&last)),
                _ => format!(r"\-{}", spelled(&last)),
            });
        }
    }
    match (items.is_empty(), is_negated) {
        (true, true) => r"[\x{0}-\x{10ffff}]".to_owned(),
        (true, false) => r"[^\x{0}-\x{10ffff}]".to_owned(),
        (false, true) => format!("[^{items}]"),
        (false, false) => format!("[{items}]"),
    }
}

/// Reads what follows a backslash.
fn escape(source: &mut Source) -> Atom {
    // Left dangling, for the engine to refuse.
    let Some(c) = source.next() else { return Atom::Set(r"\".to_owned()) };
    let set = |ranges: &[(u32, u32)]| match c.is_lowercase() {
        true => Atom::of(ranges.iter().copied()),
        false => Atom::of(outside(ranges)),
    };
    let code = match c {
        'd' | 'D' => return set(DIGIT),
        'w' | 'W' => return set(WORD),
        's' | 'S' => return set(SPACE),
        'p' | 'P' if let Some(name) = braced(source) => {
            return Atom::Set(format!(r"\{c}{{{name}}}"));
        }
        'u' | 'x' if let Some(digits) = braced(source) => u32::from_str_radix(&digits, 16).ok(),
        'u' => hexadecimal(source, 4).map(|unit| with_low_surrogate(unit, source)),
        'x' => hexadecimal(source, 2),
        'c' => source.next_if(char::is_ascii_alphabetic).map(|letter| u32::from(letter) % 32),
        '0' => Some(0),
        'b' => Some(8),
        _ => "tnvfr".find(c).map(|place| 9 + place as u32),
    };
    Atom::Literal(code.unwrap_or(c.into()))
}

fn braced(source: &mut Source) -> Option<String> {
    source.next_if_eq(&'{')?;
    Some(source.by_ref().take_while(|c| *c != '}').collect())
}

fn hexadecimal(source: &mut Source, length: usize) -> Option<u32> {
    let digits: String = source.clone().take(length).take_while(char::is_ascii_hexdigit).collect();
    let code = u32::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == length)?;
    source.nth(length - 1).map(|_| code)
}

/// Joins the two escapes in which JavaScript spells a character past U+FFFF.
fn with_low_surrogate(high: u32, source: &mut Source) -> u32 {
    let mut rest = source.clone();
    let low =
        (rest.next() == Some('\\') && rest.next() == Some('u')).then(|| hexadecimal(&mut rest, 4));
    match (high, low.flatten()) {
        (0xd800..0xdc00, Some(low @ 0xdc00..0xe000)) => {
            *source = rest;
            0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00)
        }
        _ => high,
    }
}

fn spelled(atom: &Atom) -> String {
    match atom {
        Atom::Set(set) => set.clone(),
        Atom::Literal(code) => format!(r"\x{{{code:x}}}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_servers_publish_matches_as_it_does_for_them() {
        for (source, yes, no) in [
            (r"^[\w-\.]+@([\w-]+\.)+[\w-]{2,4}$", "a-b@example.com", "é@example.com"),
            (r"^{{\w+}}$", "{{name}}", "{name}"),
            (r"^\<[a-z]+\>$", "<b>", "b"),
            (r"^[^]\d[[&&]$", "\n1&", "\n١&"),
            (r"^\p{L}\uD83D\uDE00\u{41}$", "é😀A", "1😀A"),
            (r"^[\u0000-\uFFFF]+$", "é😀", ""),
            (r"^(?!\.)(?<x>a)\k<x>$", "aa", "ab"),
            (r"(?i)\Aabc\z", "ABC", "xabc"),
            (r"^[\s\S]{2,90000}$", "ab", "a"),
        ] {
            let pattern = Pattern::new(source).unwrap();
            assert!(pattern.matches(yes) && !pattern.matches(no), "{source}");
        }
    }

    #[test]
    fn no_text_stalls_a_pattern() {
        for source in ["^(a+)+$", "^(?=a)(a|aa)+\\1$"] {
            assert!(!Pattern::new(source).unwrap().matches(&("a".repeat(200) + "!")));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 600, ..crate::seeded() })]

        #[test]
        fn it_agrees_with_a_javascript_engine(
            source in r"(a|é|\\[wWdsS<.\-/nt0]|\\x41|\\cJ|[-.^$|{}\[\]&~ #]|\[\^?|a\{1,?2?\}|a[*+?]|\\b|\(a\)){1,6}",
            texts in prop::collection::vec(r"[aAé1<.\-{}\[\]&~ #\n]{0,3}", 24),
        ) {
            if let Ok(oracle) = regress::Regex::new(&source) {
                let pattern = Pattern::new(&source).map_err(TestCaseError::fail)?;
                for text in texts {
                    prop_assert_eq!(pattern.matches(&text), oracle.find(&text).is_some(), "{:?}", text);
                }
            }
        }
    }
}
