//! Puts text into Markdown so that it stays text.

use pulldown_cmark::{Event, Parser, Tag};

use crate::text::visible;

/// `text` on one line, with nothing in it that Markdown, HTML or a table would act on.
pub fn escape(text: &str) -> String {
    let one_line;
    let text = if memchr::memchr3(b'\n', b'\r', b'\t', text.as_bytes()).is_some() {
        one_line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        &one_line
    } else {
        text.trim_start_matches(' ')
    };
    let text = visible(text);
    let bytes = text.as_bytes();
    let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_word =
        |at: Option<usize>| at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_alphanumeric);

    // All markup is ASCII, so whatever lies between two marks is copied whole.
    let (mut escaped, mut copied) = (String::with_capacity(text.len() + 8), 0);
    for (at, byte) in bytes.iter().enumerate().filter(|(_, byte)| byte.is_ascii_punctuation()) {
        let (inserted, resumed) = match byte {
            b'<' => ("&lt;", at + 1),
            b'>' => ("&gt;", at + 1),
            b'\\' | b'`' | b'*' | b'[' | b']' | b'|' | b'~' | b'$' => ("\\", at),
            b'_' if !(is_word(at.checked_sub(1)) && is_word(Some(at + 1))) => ("\\", at),
            b'&' if bytes.get(at + 1) != Some(&b' ') => ("\\", at),
            b'(' if at > 0 && bytes[at - 1] == b']' => ("\\", at),
            b'#' | b'+' | b'-' | b'=' if at == 0 => ("\\", at),
            b'.' | b')' if at == digits && digits > 0 && !is_word(Some(at + 1)) => ("\\", at),
            _ => continue,
        };
        escaped.extend([&text[copied..at], inserted]);
        copied = resumed;
    }
    escaped + &text[copied..]
}

/// `text` as inline code. Code spans know no escapes, so what would need one goes into `<code>`.
pub fn code(text: &str) -> String {
    let shown = visible(text);
    if shown.trim().is_empty() || shown.contains(['`', '|', '<', ']']) {
        format!("<code>{}</code>", escape(&shown))
    } else {
        ["`", &shown, "`"].concat()
    }
}

/// Each of `texts` as inline code, with commas between them.
pub fn codes(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts.into_iter().map(|text| code(text.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Each piece of Markdown that is not empty, with a blank line before it.
pub fn blocks<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
    let pieces = pieces.into_iter().filter(|piece| !piece.is_empty());
    pieces.flat_map(|piece| ["\n", piece.trim(), "\n"]).collect()
}

/// The cells of each row of a table. A bar within a cell is escaped, so it splits nothing.
pub fn cells(rows: &str) -> Vec<Vec<&str>> {
    let rows = rows.lines().filter_map(|row| row.strip_prefix('|')?.strip_suffix(" |"));
    rows.map(|row| row.split(" |").map(str::trim).collect()).collect()
}

/// A link if `url` is a web address, and otherwise only text.
pub fn link(url: &str) -> String {
    let is_plain = |c: char| c.is_ascii_graphic() && !matches!(c, '<' | '>' | '|' | '`' | '\\');
    if is_web_address(url) && url.chars().all(is_plain) { format!("<{url}>") } else { code(url) }
}

pub fn is_web_address(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

/// A maintainer's Markdown as it is, unless it holds HTML, an image, another kind of link, or
/// something that would spill into the rest of the page: then all of it becomes text.
pub fn prose(text: &str) -> String {
    let text = text.trim();
    if is_contained(text) { text.to_owned() } else { escape(text) }
}

fn is_contained(text: &str) -> bool {
    if text.contains(crate::text::is_invisible) {
        return false;
    }
    if !text.contains(['<', '[', '`', '~']) {
        return true;
    }
    let followed = format!("{text}\n\nend");
    let parser = Parser::new(&followed);
    if parser.reference_definitions().iter().next().is_some() {
        return false;
    }
    let mut ends_outside = false;
    for event in parser {
        match &event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => {
                return false;
            }
            Event::Start(Tag::Link { dest_url, .. }) => {
                let is_relative = !dest_url.contains([':', '\\']) && !dest_url.starts_with("//");
                if !is_web_address(dest_url) && !is_relative {
                    return false;
                }
            }
            _ => {}
        }
        ends_outside = event == Event::End(pulldown_cmark::TagEnd::Paragraph);
    }
    ends_outside
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use pulldown_cmark::Options;

    const MARKUP: &str = r"([-+=#*_`~|<>&!()\[\]\\.:$ \n]|1|a|b&amp;|javascript:){1,12}";

    /// What a reader sees, with `«»` for anything that is not plain text or code.
    fn seen(markdown: &str) -> String {
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
        let show = |event| match event {
            Event::Text(text) | Event::Code(text) => text.to_string(),
            Event::Start(Tag::Paragraph) | Event::End(_) => String::new(),
            Event::InlineHtml(tag) if tag.ends_with("code>") => String::new(),
            _ => "«»".to_owned(),
        };
        Parser::new_ext(markdown, options).map(show).collect()
    }

    #[test]
    fn prose_keeps_ordinary_markdown_and_loses_the_rest() {
        let ordinary = "Use `list_*`:\n\n- see [the docs](https://docs.example.com)\n\n```\nx\n```";
        assert_eq!(prose(ordinary), ordinary);
        for hostile in ["<b>x</b>", "[a](javascript:b)", "![a](https://a.test)", "[a]: b", "```\nx"]
        {
            assert_eq!(seen(&prose(hostile)), hostile.replace('\n', " "));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn escaped_text_reads_as_it_was_written(text in MARKUP) {
            let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
            prop_assert_eq!(words(&seen(&escape(&text))), words(&text));
            prop_assert_eq!(words(&seen(&code(&text))), words(&visible(&text)));
        }

        #[test]
        fn a_table_cell_stays_one_cell(text in MARKUP) {
            let table = format!("| a | b |\n|-|-|\n| {} {} | end |\n", escape(&text), code(&text));
            prop_assert!(seen(&table).ends_with("«»end"));
        }
    }
}
