//! JSON, TOML and YAML, each through its library, into one kind of value.
//!
//! Only the line of a library's error is kept: its message may quote a secret.

use serde_json::Value;

use super::{Unreadable, bounded};

/// Parses a config in whichever syntax its first line has; `None` when that is prose or a command.
pub fn parse(text: &str) -> Option<Result<Value, Unreadable>> {
    let is_comment = |line: &str| line.starts_with('#') || line.starts_with("//");
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !is_comment(line))?;
    let is_key = |c: char| c.is_alphanumeric() || "_-.$".contains(c);
    let after_key = first.trim_start_matches("- ").trim_start_matches(is_key);
    let is_table = first
        .strip_prefix('[')
        .is_some_and(|name| name.trim_start_matches('[').starts_with(is_key));
    if is_table || after_key.trim_start().starts_with('=') {
        Some(toml(text))
    } else if first.starts_with(['{', '[', '"', ',']) || first.starts_with("/*") {
        Some(json(text))
    } else if first == "---" || after_key == ":" || after_key.starts_with(": ") {
        Some(yaml(text))
    } else {
        None
    }
}

/// Parses a whole file in the syntax of its name's `extension`, else in that of its first line.
pub fn parse_config(text: &str, extension: Option<&str>) -> Result<Value, Unreadable> {
    match extension {
        _ if text.trim().is_empty() => Ok(Value::Null),
        Some("json" | "jsonc") => json(text),
        Some("toml") => toml(text),
        Some("yaml" | "yml") => yaml(text),
        _ => parse(text).ok_or(Unreadable::NoServer)?,
    }
}

/// Parses one YAML document, within limits on its size, its nesting and what its aliases expand to.
pub fn parse_yaml(text: &str) -> Result<Value, Unreadable> {
    yaml(bounded(text)?)
}

/// JSON as editors accept it and as READMEs print it: with comments, spare commas and `...` lines,
/// or as members without their braces.
pub fn json(text: &str) -> Result<Value, Unreadable> {
    let is_ellipsis = |line: &str| matches!(line.trim().trim_end_matches(','), "..." | "…");
    let lines: Vec<_> =
        text.lines().map(|line| if is_ellipsis(line) { "" } else { line }).collect();
    let text = lines.join("\n");
    let text = text.trim_end().trim_matches(',');
    let parse = |text: &str| {
        jsonc_parser::parse_to_serde_value(text, &Default::default())
            .map_err(|error| error.line_display())
    };
    // The reading that got further is the one that was meant.
    parse(text)
        .or_else(|whole| parse(&format!("{{{text}\n}}")).map_err(|members| whole.max(members)))
        .map_err(|line| Unreadable::Syntax { syntax: "JSON", line: line.min(lines.len()) })
}

fn toml(text: &str) -> Result<Value, Unreadable> {
    toml::from_str(text).map_err(|error| Unreadable::Syntax {
        syntax: "TOML",
        line: line_at(text, error.span().map_or(0, |span| span.start)),
    })
}

fn yaml(text: &str) -> Result<Value, Unreadable> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: 32,
            max_nodes: 100_000,
            max_total_scalar_bytes: 4 * super::MAX_BYTES,
        },
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| Unreadable::Syntax {
        syntax: "YAML",
        line: error.location().and_then(|at| usize::try_from(at.line()).ok()).unwrap_or(1),
    })
}

/// The line, counted from 1, that holds a byte.
pub(super) fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}
