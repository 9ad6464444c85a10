//! The declarations that apply to an element, found as the renderer will find them.

use std::cell::Cell;

use roxmltree::{Document, Node};
use simplecss::{AttributeOperator, DeclarationTokenizer, PseudoClass, StyleSheet};

use super::allowlist::own_text;
use super::{Defect, SIMPLIFY, refuse};

// The CSS parser rescans the text at each error, sorts again after each sheet, and copies a rule's
// declarations for each of its selectors.
const MAX_SHEET_BYTES: usize = 64 << 10;
const MAX_RULES: usize = 4000;
const MAX_SHEETS: usize = 256;
const MAX_COPIES: usize = 2_000_000;

/// Matching recurses on each `+` in a selector, which the depth of the document does not limit.
const MAX_SIBLING_STEPS: usize = 256;

/// The text of the document's style sheets, unless they would be costly to parse.
pub(super) fn sheets(document: &Document) -> Result<Vec<String>, Defect> {
    let is_css = |kind: &str| kind.is_empty() || kind.eq_ignore_ascii_case("text/css");
    let is_sheet = |it: &Node| it.has_tag_name("style") && it.attribute("type").is_none_or(is_css);
    let elements: Vec<_> = document.descendants().filter(is_sheet).collect();
    let sheets: Vec<_> = elements.iter().copied().map(own_text).collect();
    let css = sheets.concat();
    let count = |mark: char| css.matches(mark).count();
    if sheets.len() > MAX_SHEETS
        || css.len() > MAX_SHEET_BYTES
        || count('{') > MAX_RULES
        || count(',').saturating_mul(count(':')) > MAX_COPIES
        || count('+') > MAX_SIBLING_STEPS
    {
        return Err(refuse(elements[0], "holds too much CSS", SIMPLIFY));
    }
    Ok(sheets)
}

pub(super) struct Cascade<'a>(StyleSheet<'a>);

impl<'a> Cascade<'a> {
    pub fn new(sheets: &'a [String]) -> Self {
        let mut rules = StyleSheet::new();
        sheets.iter().for_each(|sheet| rules.parse_more(sheet));
        Self(rules)
    }

    /// Every name and value that reaches `element`, overridden or not. Matching is charged to
    /// `budget`, and the answer is incomplete if that runs out.
    pub fn declarations(&self, element: Node<'a, 'a>, budget: &Budget) -> Vec<(&'a str, &'a str)> {
        let attributes = element.attributes().map(|it| (it.name(), it.value()));
        let inline = DeclarationTokenizer::from(element.attribute("style").unwrap_or_default());
        let matched = (self.0.rules.iter())
            .filter(|rule| budget.spend(1) && rule.selector.matches(&Metered { element, budget }))
            .flat_map(|rule| rule.declarations.iter().copied());
        let styles = inline.chain(matched).map(|it| (it.name, it.value));
        attributes.chain(styles).collect()
    }
}

/// Work that may still be done, in units of about one byte parsed.
pub(super) struct Budget(Cell<usize>);

impl Budget {
    pub fn new(units: usize) -> Self {
        Self(Cell::new(units))
    }

    /// Takes `units`, and says whether any remain.
    pub fn spend(&self, units: usize) -> bool {
        self.0.update(|left| left.saturating_sub(units));
        self.0.get() > 0
    }
}

/// An element that stops answering when the budget is spent: selectors such as `* * * * a`
/// backtrack exponentially.
struct Metered<'a> {
    element: Node<'a, 'a>,
    budget: &'a Budget,
}

impl<'a> Metered<'a> {
    fn first_element(&self, nodes: impl Iterator<Item = Node<'a, 'a>>) -> Option<Self> {
        let budget = self.budget;
        let element = nodes.take_while(|_| budget.spend(1)).find(Node::is_element)?;
        Some(Self { element, budget })
    }
}

impl simplecss::Element for Metered<'_> {
    fn parent_element(&self) -> Option<Self> {
        self.first_element(self.element.ancestors().skip(1))
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        self.first_element(self.element.prev_siblings().skip(1))
    }

    fn has_local_name(&self, name: &str) -> bool {
        self.element.tag_name().name() == name
    }

    fn attribute_matches(&self, name: &str, operator: AttributeOperator) -> bool {
        let value = self.element.attribute(name);
        let work = 1 + (self.element.attributes().len() + value.map_or(0, str::len)) / 8;
        self.budget.spend(work) && value.is_some_and(|value| operator.matches(value))
    }

    fn pseudo_class_matches(&self, class: PseudoClass) -> bool {
        self.budget.spend(1)
            && class == PseudoClass::FirstChild
            && self.prev_sibling_element().is_none()
    }
}
