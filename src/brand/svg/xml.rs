//! Bytes to an XML tree that says what a browser would read, at a bounded cost.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use roxmltree::{Document, Error, ParsingOptions};

use super::{Defect, EXPORT_PLAIN, SIMPLIFY};

const MAX_NODES: u32 = 50_000;

// The parser searches attributes, namespaces and entities one by one.
const MAX_ATTRIBUTES: usize = 256;
const MAX_NAMESPACES: usize = 1000;
const MAX_ENTITY_WORK: usize = 8 << 20;

const QUOTES: [char; 2] = ['"', '\''];

/// Decodes as XML prescribes: by the byte order mark, else the declaration, else as UTF-8.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Defect> {
    let encoding = match declared_encoding(bytes) {
        None => Some(UTF_8),
        Some(label) => Encoding::for_label_no_replacement(label.as_bytes()),
    };
    // Other multi-byte encodings can hide markup from a reader that assumes UTF-8.
    encoding
        .map(Encoding::output_encoding)
        .filter(|&encoding| encoding == UTF_8 || encoding.is_single_byte())
        .map(|encoding| encoding.decode(bytes))
        .and_then(|(text, _, malformed)| (!malformed).then_some(text))
        .ok_or_else(|| {
            Defect::new(
                "the file is not text in a supported encoding",
                "save it as an SVG in UTF-8",
            )
        })
}

fn declared_encoding(bytes: &[u8]) -> Option<&str> {
    let declaration = bytes.strip_prefix(b"<?xml")?.split(|&it| it == b'>').next()?;
    let (_, rest) = str::from_utf8(declaration).ok()?.split_once("encoding")?;
    rest.split(QUOTES).nth(1)
}

pub(super) fn parse(text: &str) -> Result<Document<'_>, Defect> {
    screen(text)?;
    let options =
        ParsingOptions { allow_dtd: true, nodes_limit: MAX_NODES, ..ParsingOptions::default() };
    Document::parse_with_options(text, options).map_err(|error| {
        let malformed = Defect::new(
            format!("the file is not well-formed XML: {:.200}", error.to_string()),
            "download or export the SVG again",
        );
        match error {
            Error::NodesLimitReached => {
                Defect::new(format!("the SVG has more than {MAX_NODES} nodes"), SIMPLIFY)
            }
            Error::UnexpectedEndOfStream | Error::UnclosedRootNode => {
                malformed.at(text, text.trim_end().len())
            }
            _ => Defect { line: Some(error.pos().row as usize), ..malformed },
        }
    })
}

/// Checks what the tree will not show. The DOCTYPE is not in it, yet a browser obeys it:
/// `<!ATTLIST>` can add an event handler to every element.
///
/// Every `<` counts as the start of a tag, even in a comment, so that no quoting can hide one.
fn screen(text: &str) -> Result<(), Defect> {
    let (mut entities, mut longest_entity) = (0, 0);
    for (offset, _) in text.match_indices('<') {
        let rest = &text[offset + 1..];
        let tag = rest.split('<').next().unwrap_or_default();
        let problem = if let Some(declaration) = tag.strip_prefix("!ENTITY") {
            entities += 1;
            longest_entity = longest_entity.max(declaration.len());
            (!is_plain_entity(declaration)).then(|| "<!ENTITY> holds more than plain text".into())
        } else if let Some(declaration) = tag.strip_prefix("!DOCTYPE") {
            (!is_standard_doctype(declaration)).then(|| "<!DOCTYPE> names an external DTD".into())
        } else if tag.starts_with("!ATTLIST") {
            Some("<!ATTLIST> can add attributes unseen".into())
        } else {
            is_crowded(tag).then(|| format!("an element has more than {MAX_ATTRIBUTES} attributes"))
        };
        if let Some(problem) = problem {
            return Err(Defect::new(problem, EXPORT_PLAIN).at(text, offset));
        }
    }
    let problem = if text.matches("xmlns:").count() > MAX_NAMESPACES {
        format!("the SVG declares more than {MAX_NAMESPACES} namespaces")
    } else if text.matches('&').count().saturating_mul(entities + longest_entity) > MAX_ENTITY_WORK
    {
        "<!ENTITY> references expand to too much text".into()
    } else {
        return Ok(());
    };
    Err(Defect::new(problem, EXPORT_PLAIN))
}

/// Whether this reads `name "text"`, as Illustrator declares its namespaces and styles.
/// The caller cuts the declaration at the next `<`, so a value with markup has no closing quote.
fn is_plain_entity(declaration: &str) -> bool {
    let Some((name, rest)) = declaration.trim_start().split_once(char::is_whitespace) else {
        return false;
    };
    let value =
        QUOTES.iter().find_map(|&quote| rest.trim_start().strip_prefix(quote)?.split_once(quote));
    name != "%" && value.is_some_and(|(value, _)| !value.contains(['&', '%']))
}

fn is_standard_doctype(declaration: &str) -> bool {
    let head = declaration.split(['[', '>']).next().unwrap_or_default();
    head.split(QUOTES).skip(1).step_by(2).all(|identifier| {
        ["-//W3C//", "http://www.w3.org/", "https://www.w3.org/"]
            .iter()
            .any(|prefix| identifier.starts_with(prefix))
    })
}

/// An attribute takes an equals sign and two quotes.
fn is_crowded(tag: &str) -> bool {
    tag.matches('=').count() > MAX_ATTRIBUTES && tag.matches(QUOTES).count() > 2 * MAX_ATTRIBUTES
}
