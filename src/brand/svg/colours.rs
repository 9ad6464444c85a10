//! Respells the colours that a browser understands and the renderer would take for black.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A name, a hexadecimal number, or a function of numbers.
const COLOUR: &str = r"[\#\w]{1,24}(?:\([\d\s.,%/]{1,40}\))?";

/// `None` if `svg` has no such colour.
pub(super) fn respelled(svg: &str) -> Option<String> {
    // Figma repeats each colour as `fill:color(display-p3 …)`. Under another property name that is
    // ignored, and the sRGB colour before it applies.
    let has_any = svg.contains(":color(") || svg.contains("var(");
    has_any.then(|| without_variables(&svg.replace(":color(", "-p3:color(")))
}

/// Each `var()` becomes the first value that the file gives the variable, or else its fallback.
fn without_variables(svg: &str) -> String {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            format!(r"(?-u)(--[\w-]+)\s*:\s*({COLOUR})"),
            format!(r"(?-u)var\( *(--[\w-]+) *(?:, *({COLOUR}) *)?\)"),
        ]
        .map(|pattern| Regex::new(&pattern).expect("the pattern is valid"))
    });
    let ([declaration, reference], mut values) = (&*PATTERNS, HashMap::new());
    for (_, [name, value]) in declaration.captures_iter(svg).map(|found| found.extract()) {
        values.entry(name).or_insert(value);
    }
    let value = |found: &Captures| {
        let fallback = found.get(2).unwrap_or(found.get_match()).as_str();
        values.get(&found[1]).unwrap_or(&fallback).to_string()
    };
    reference.replace_all(svg, value).into_owned()
}
