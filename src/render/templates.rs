//! The template engine: built-in templates, a catalog's overrides, and escaping by default.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::error::Error as _;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value};

use super::markdown;
use crate::finding::{Code, Finding};
use crate::store::paths;

macro_rules! built_in {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../templates/", $name)))),*]
    };
}

/// Turns text into markup that is safe to put into a page.
type Filter = fn(&str) -> String;

const DOCUMENTS: &[(&str, &str)] =
    built_in!["audit.md.jinja", "index.md.jinja", "provider.md.jinja"];

const SITE: &[(&str, &str)] = built_in![
    "changes.html.jinja",
    "gallery.html.jinja",
    "item.html.jinja",
    "layout.html.jinja",
    "method.html.jinja",
    "parts.html.jinja",
    "provider.html.jinja",
    "queue.html.jinja",
    "tools.html.jinja",
];

/// Instructions that a template may run: this many, and as many again for each item it is given.
const FUEL: u64 = 200_000;
const FUEL_PER_ITEM: u64 = 5_000;

pub struct Templates {
    environment: Environment<'static>,
    overrides: BTreeMap<String, String>,
}

impl Templates {
    /// The Markdown templates. `overrides` holds the catalog's own, by file name.
    pub fn new(overrides: BTreeMap<String, String>) -> Result<Self, Box<Finding>> {
        let filters: [(_, Filter); 3] =
            [("code", markdown::code), ("link", markdown::link), ("prose", markdown::prose)];
        let mut templates = Self::load(DOCUMENTS, overrides, markdown::escape, &filters)?;
        let environment = &mut templates.environment;
        let codes = |texts: Vec<String>| Value::from_safe_string(markdown::codes(texts));
        environment.add_filter("codes", codes);
        environment.add_filter("cells", |rows: &str| Value::from(Serde(markdown::cells(rows))));
        environment.add_filter("blocks", |pieces: Vec<Value>| {
            Value::from_safe_string(markdown::blocks(pieces.iter().filter_map(Value::as_str)))
        });
        Ok(templates)
    }

    /// The HTML templates. Text that goes through none of the `filters` goes through `escape`.
    pub fn of_site(
        overrides: BTreeMap<String, String>,
        escape: Filter,
        filters: &[(&'static str, Filter)],
    ) -> Result<Self, Box<Finding>> {
        Self::load(SITE, overrides, escape, filters)
    }

    fn load(
        built_in: &[(&str, &str)],
        overrides: BTreeMap<String, String>,
        escape: Filter,
        filters: &[(&'static str, Filter)],
    ) -> Result<Self, Box<Finding>> {
        let mut environment = Environment::new();
        let mut syntax = SyntaxConfig::builder();
        syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
        environment.set_syntax(syntax.build().expect("the delimiters are the default ones"));
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_recursion_limit(100);
        environment.set_auto_escape_callback(|name| match name.ends_with(".html.jinja") {
            true => AutoEscape::Html,
            false => AutoEscape::None,
        });
        environment.set_formatter(move |out, state, value| match value.as_str() {
            Some(text) if !value.is_safe() => Ok(out.write_str(&escape(text))?),
            _ => minijinja::escape_formatter(out, state, value),
        });
        for &(name, filter) in filters {
            environment.add_filter(name, move |text: &str| Value::from_safe_string(filter(text)));
        }

        let mut templates = Self { environment, overrides };
        let built_in = (built_in.iter())
            .filter(|(name, _)| !templates.overrides.contains_key(*name))
            .map(|(name, text)| ((*name).to_owned(), crate::text::normalized((*text).to_owned())));
        for (name, text) in built_in.chain(templates.overrides.clone()).collect::<Vec<_>>() {
            let added = templates.environment.add_template_owned(name, text);
            added.map_err(|error| templates.located(&error))?;
        }
        Ok(templates)
    }

    /// Renders `name`. `items` is how many providers, methods and tools `context` holds.
    pub fn render(&self, name: &str, context: Value, items: usize) -> Result<String, Box<Finding>> {
        let mut environment = Cow::Borrowed(&self.environment);
        // The built-in templates always end.
        if !self.overrides.is_empty() {
            environment.to_mut().set_fuel(Some(FUEL + FUEL_PER_ITEM * items as u64));
        }
        let template = environment.get_template(name);
        let rendered = template.and_then(|template| template.render(context));
        rendered.map_err(|error| self.located(&error))
    }

    fn located(&self, error: &minijinja::Error) -> Box<Finding> {
        // An include or a block only passes on the error of the template that is at fault.
        if let Some(cause) = error.source().and_then(|cause| cause.downcast_ref()) {
            return self.located(cause);
        }
        let message = match (error.kind(), error.detail()) {
            (ErrorKind::OutOfFuel, _) => {
                "the template was stopped: it loops for too long".to_owned()
            }
            (kind, Some(detail)) => format!("{kind}: {detail}"),
            (kind, None) => kind.to_string(),
        };
        let name = error.name().unwrap_or_default();
        let mut finding = Finding::new(Code::TemplateInvalid, message)
            .file(format!("{}/{name}", paths::TEMPLATES));
        finding.line = error.line();
        Box::new(match (self.overrides.get(name), error.range()) {
            (Some(text), Some(span)) => finding.span(text, span),
            _ => finding,
        })
    }
}
