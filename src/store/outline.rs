//! Where each value of a TOML file stands, so that its findings do not each parse it again.

use std::ops::Range;

use compact_str::{CompactString, ToCompactString};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

#[derive(Clone, Debug, Default)]
pub(super) struct Outline {
    /// The document comes first, and each value before those inside it.
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
struct Part {
    parent: u32,
    /// Its key, or its index in an array.
    name: CompactString,
    span: Range<u32>,
    /// The span of a table is only its header.
    holds_tables: bool,
}

/// The value at a pointer, or else the nearest table above it.
pub(super) struct Located {
    pub span: Range<usize>,
    /// In one spelling, however the file quotes it. Tables have none.
    pub value: Option<String>,
}

impl Outline {
    pub fn of(document: &DeTable) -> Self {
        let span = narrow(document.keys().next().map(Spanned::span).unwrap_or_default());
        let root = Part { parent: 0, name: CompactString::default(), span, holds_tables: true };
        let mut outline = Self { parts: vec![root] };
        outline.add_table(0, document);
        outline.parts.shrink_to_fit();
        outline
    }

    fn add_table(&mut self, index: u32, table: &DeTable) {
        table.iter().for_each(|(key, value)| self.add(index, key.get_ref()[..].into(), value));
    }

    fn add(&mut self, parent: u32, name: CompactString, value: &Spanned<DeValue>) {
        let (index, span, value) = (self.parts.len() as u32, narrow(value.span()), value.get_ref());
        let items = value.as_array().map_or(&[][..], |items| items);
        let holds_tables = value.is_table() || items.iter().any(|item| item.get_ref().is_table());
        self.parts.push(Part { parent, name, span, holds_tables });
        for (position, item) in items.iter().enumerate() {
            self.add(index, position.to_compact_string(), item);
        }
        value.as_table().into_iter().for_each(|table| self.add_table(index, table));
    }

    /// `text` is the file that was outlined.
    pub fn locate(&self, text: &str, pointer: &str) -> Option<Located> {
        let mut nearest = 0;
        let is_found = pointer.split('/').filter(|key| !key.is_empty()).all(|key| {
            let is_wanted = |part: &Part| part.parent == nearest as u32 && part.name == key;
            let child = self.parts[nearest..].iter().position(is_wanted);
            child.map(|distance| nearest += distance).is_some()
        });
        let Part { span, holds_tables, .. } = self.parts.get(nearest)?;
        let span = span.start as usize..span.end as usize;
        let written = text.get(span.clone()).filter(|_| is_found && !holds_tables);
        let value = written.and_then(|written| spelled(DeValue::parse(written).ok()?.get_ref()));
        Some(Located { span, value })
    }
}

/// Every provider's outline is held at once, and no file comes near 4 GiB.
fn narrow(span: Range<usize>) -> Range<u32> {
    span.start as u32..span.end as u32
}

fn spelled(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Boolean(flag) => Some(flag.to_string()),
        DeValue::Integer(number) => Some(number.as_str().to_owned()),
        DeValue::Array(items) => {
            let items: Option<Vec<_>> = items.iter().map(|i| spelled(i.get_ref())).collect();
            Some(format!("[{}]", items?.join(", ")))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"# A comment.
name = 'Notes'
"docs\u005furl" = """https://docs.example.com"""

[["methods"]]
key = "first"

[["methods"]]
key = "second"
scopes = [
    "read", # and
    'write',
]
links.keys = { count = 1_000 }

["true"]
"#;

    #[test]
    fn a_pointer_leads_to_its_value_or_to_the_table_above() {
        let outline = Outline::of(DeTable::parse(FILE).unwrap().get_ref());
        for (pointer, line, value) in [
            ("", 2, None),
            ("/key", 2, None),
            ("/name", 2, Some("Notes")),
            ("/docs_url", 3, Some("https://docs.example.com")),
            ("/methods", 5, None),
            ("/methods/0/scopes", 5, None),
            ("methods/1/key", 9, Some("second")),
            ("/methods/1/scopes", 10, Some("[read, write]")),
            ("/methods/1/scopes/1", 12, Some("write")),
            ("/methods/1/scopes/2", 10, None),
            ("/methods/1/links/keys/count", 14, Some("1000")),
            ("/true", 16, None),
        ] {
            let found = outline.locate(FILE, pointer).unwrap();
            let found_line = FILE[..found.span.start].matches('\n').count() + 1;
            assert_eq!((found_line, found.value.as_deref()), (line, value), "{pointer}");
        }
        assert!(Outline::default().locate("", "/name").is_none());
    }
}
