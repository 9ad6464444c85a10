//! Plain-text helpers, and the one definition of which characters cannot be seen.

use std::borrow::Cow;
use std::fmt::{Display, Write};

/// Whether `c` is a control, format, bidirectional, tag or selector character.
#[inline]
pub fn is_invisible(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_control() && !matches!(c, '\n' | '\r' | '\t');
    }
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
            | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// `text` on one line, with line breaks and invisible characters spelled as escapes.
pub fn visible(text: &str) -> Cow<'_, str> {
    let is_printable_ascii = text.bytes().fold(true, |is, byte| is & matches!(byte, b' '..=b'~'));
    if is_printable_ascii || !text.contains(|c: char| c.is_control() || is_invisible(c)) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    let mut previous = ' ';
    for c in text.chars() {
        // One selector after a symbol is how ordinary emoji are spelled.
        let in_emoji = c == '\u{fe0f}' && !previous.is_ascii() && !is_invisible(previous);
        if (c.is_control() || is_invisible(c)) && !in_emoji {
            let _ = write!(shown, "{}", c.escape_default());
        } else {
            shown.push(c);
        }
        previous = c;
    }
    shown.into()
}

/// [`visible`], and safe in a CI log, where runners obey `::command` lines and `##[command]`.
pub fn terminal(text: &str) -> String {
    let shown = visible(text).replace("##[", "##\\[").replace("##vso[", "##vso\\[");
    if shown.trim_start().starts_with("::") { shown.replacen("::", "\\::", 1) } else { shown }
}

/// The first `limit` characters of `text`, with an ellipsis if there were more.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    match (text.len() > limit).then(|| text.char_indices().nth(limit)).flatten() {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// "1 tool", "2 tools".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// "a, b, c", with "and 5 more" past `limit` items.
pub fn listed(items: impl IntoIterator<Item = impl Display>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(limit).map(|i| i.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// [`listed`], with each item in backticks.
pub fn quoted(items: impl IntoIterator<Item = impl Display>) -> String {
    listed(items.into_iter().map(|item| format!("`{item}`")), 12)
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro(&word, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// About how many Latin letters it would take to say as much, since a Chinese sign is a word.
pub fn wordiness(text: &str) -> usize {
    deunicode::deunicode(text.trim()).len()
}

/// A name without its case, spaces and punctuation, so that "Hugging Face" meets `huggingface`.
pub fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether all of `text` matches `pattern`, in which `*` stands for any run of characters.
pub fn matches_glob(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(head).and_then(|t| t.strip_suffix(tail));
    between.is_some_and(|between| {
        middle.split('*').try_fold(between, |left, part| Some(left.split_once(part)?.1)).is_some()
    })
}

/// The words of a line, quoted as for a POSIX shell. In a line that has a Windows path, a backslash
/// is part of the path and escapes only a double quote.
pub fn split_command(line: &str) -> Option<Vec<String>> {
    let follows_drive = |at: usize| {
        let mut before = line[..at].chars().rev();
        before.next().is_some_and(|letter| letter.is_ascii_alphabetic())
            && before.next().is_none_or(|c| " ='\"".contains(c))
    };
    let mut drives = line.match_indices(":\\").filter(|(at, _)| follows_drive(*at));
    if !drives.any(|(at, _)| !line[at + 2..].starts_with(['\\', '"'])) {
        return shell_words::split(line).ok();
    }
    let shielded = line.replace('\\', "\0").replace("\0\"", "\\\"");
    Some(shell_words::split(&shielded).ok()?.iter().map(|word| word.replace('\0', "\\")).collect())
}

/// Text as editors save it, without a byte order mark or Windows line ends.
pub fn normalized(text: String) -> String {
    if text.starts_with('\u{feff}') || memchr::memchr(b'\r', text.as_bytes()).is_some() {
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn hidden_characters_are_spelled_out() {
        assert_eq!(visible("a\u{200b}b\n\x1b[2J"), r"a\u{200b}b\n\u{1b}[2J");
        assert_eq!(visible("⚠\u{fe0f} é"), "⚠\u{fe0f} é");
        assert_eq!(visible("a\u{fe0f}"), r"a\u{fe0f}");
        assert_eq!(terminal("  ::error::x ##[y]"), r"  \::error::x ##\[y]");
    }

    #[test]
    fn a_windows_path_keeps_its_backslashes() {
        for (line, words) in [
            (r"serve C:\Users\ada .\notes", r"serve|C:\Users\ada|.\notes"),
            (r#""c:\Program Files\ed.exe" -m "a \"b\"""#, r#"c:\Program Files\ed.exe|-m|a "b""#),
            (r"root=D:\notes other='E:\a b'", r"root=D:\notes|other=E:\a b"),
            (r#"serve "C:\\Users\\ada" my\ notes"#, r"serve|C:\Users\ada|my notes"),
            (r"-H Key:\ value", "-H|Key: value"),
        ] {
            assert_eq!(split_command(line).unwrap().join("|"), words);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn terminal_text_is_one_harmless_line(text in "[:#\\[a \\n\\r\\x1b\u{9b}\u{202e}]{0,12}") {
            let shown = terminal(&text);
            prop_assert!(!shown.contains(|c: char| c.is_control() || is_invisible(c)));
            prop_assert!(!shown.trim_start().starts_with("::") && !shown.contains("##["));
        }

        #[test]
        fn globs_agree_with_regular_expressions(pattern in "[ab*]{0,6}", text in "[ab]{0,7}") {
            let regex = regex::Regex::new(&format!("^{}$", pattern.replace('*', ".*"))).unwrap();
            prop_assert_eq!(matches_glob(&pattern, &text), regex.is_match(&text));
        }
    }
}
