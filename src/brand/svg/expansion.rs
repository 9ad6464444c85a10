//! Bounds what a document unfolds into. A few lines of `<use>`, patterns, masks, clips or markers
//! can stand for billions of shapes, so this follows every reference first, on a budget.

use std::collections::HashMap;

use roxmltree::{Document, Node};

use super::cascade::{self, Budget, Cascade};
use super::{Defect, MAX_DEPTH, SIMPLIFY, geometry, refuse, too_deep};

/// The size of the unfolded document, counted in bytes of attributes plus the weights below.
const MAX_SIZE: usize = 16 << 20;
const ELEMENT_WEIGHT: usize = 200;
const SEGMENT_WEIGHT: usize = 8;
const FILTER_WEIGHT: usize = 2000;

pub(super) fn check(document: &Document) -> Result<(), Defect> {
    let sheets = cascade::sheets(document)?;
    let mut targets: HashMap<_, Vec<_>> = HashMap::new();
    for element in document.descendants() {
        for id in element.attributes().filter(|it| it.name() == "id") {
            targets.entry(key(id.value())).or_default().push(element);
        }
    }
    let mut unfolding = Unfolding {
        cascade: Cascade::new(&sheets),
        targets: &targets,
        budget: Budget::new(MAX_SIZE),
        trail: Vec::new(),
    };
    unfolding.visit(document.root_element(), Inherited::default(), 1)
}

/// The part of an id that every way of writing a reference leaves whole.
fn key(id: &str) -> &str {
    let is_delimiter = |it: char| it.is_whitespace() || matches!(it, '"' | '\'' | '(' | ')');
    id.split(is_delimiter).next().unwrap_or_default()
}

/// The ids in `#a` or `url(#a) url(#b)`.
fn references(value: &str) -> impl Iterator<Item = &str> {
    let starts = value.match_indices('#').map(|(index, _)| index);
    starts
        .filter(|&index| {
            let before = value[..index].trim_end().trim_end_matches(['"', '\'']).trim_end();
            before.is_empty() || before.ends_with('(')
        })
        .map(|index| key(&value[index + 1..]))
}

/// What an element hands down to the shapes inside it. Overrides are ignored, which only overcounts.
#[derive(Clone, Default)]
struct Inherited<'a> {
    paints: Vec<&'a str>,
    markers: Vec<&'a str>,
    /// Each shape parses inherited values afresh.
    bytes: usize,
}

impl<'a> Inherited<'a> {
    fn add(&mut self, declarations: &[(&'a str, &'a str)]) {
        for &(name, value) in declarations {
            // A bare `#abc` is a colour.
            let urls = references(if value.contains("url(") { value } else { "" });
            match name.split('-').next().unwrap_or_default() {
                "fill" | "stroke" => self.paints.extend(urls),
                "marker" => self.markers.extend(urls),
                "color" | "font" | "clip" | "paint" => {}
                _ => continue,
            }
            self.bytes += value.len();
        }
    }
}

struct Unfolding<'a> {
    cascade: Cascade<'a>,
    targets: &'a HashMap<&'a str, Vec<Node<'a, 'a>>>,
    budget: Budget,
    /// The elements being visited, outermost first.
    trail: Vec<Node<'a, 'a>>,
}

impl<'a> Unfolding<'a> {
    /// Charges for `copies` of an element, its children and all that they refer to.
    fn visit(
        &mut self,
        element: Node<'a, 'a>,
        mut inherited: Inherited<'a>,
        copies: usize,
    ) -> Result<(), Defect> {
        if self.trail.len() >= MAX_DEPTH {
            return Err(too_deep(element));
        }
        let declarations = self.declarations(element, copies)?;
        inherited.add(&declarations);
        let segments = geometry::segments(element, &declarations)?;
        let size = segments.saturating_mul(SEGMENT_WEIGHT);
        let overhead = ELEMENT_WEIGHT + inherited.bytes + element.children().count();
        self.charge(element, size.saturating_add(overhead), copies)?;

        self.trail.push(element);
        let tag = element.tag_name().name();
        for (name, value) in declarations {
            if name == "filter" {
                // Each function in the list, such as `blur(1)`, becomes a filter of its own.
                self.charge(element, value.matches('(').count() * FILTER_WEIGHT, copies)?;
            }
            match name {
                "href" if tag == "use" => {
                    for target in self.find(references(value)) {
                        self.visit(target, inherited.clone(), copies)?;
                    }
                }
                "clip-path" | "mask" | "filter" if value == "inherit" => {
                    let problem = format!("inherits its `{name}`");
                    return Err(refuse(element, &problem, "refer to it as `url(#id)`"));
                }
                "href" | "clip-path" | "mask" | "filter" => {
                    self.visit_resources(references(value), &[], copies)?;
                }
                _ => {}
            }
        }
        if matches!(tag, "path" | "rect" | "circle" | "ellipse" | "line" | "polygon" | "polyline") {
            let Inherited { paints, markers, .. } = &inherited;
            self.visit_resources(paints.iter().copied(), &[], copies)?;
            let vertices = copies.saturating_mul(segments);
            self.visit_resources(markers.iter().copied(), paints, vertices)?;
        }
        for child in element.children().filter(Node::is_element) {
            self.visit(child, inherited.clone(), copies)?;
        }
        self.trail.pop();
        Ok(())
    }

    /// A resource inherits from where it is defined. A marker can also borrow its shape's `paints`.
    fn visit_resources(
        &mut self,
        ids: impl Iterator<Item = &'a str>,
        paints: &[&'a str],
        copies: usize,
    ) -> Result<(), Defect> {
        for resource in self.find(ids) {
            self.charge(resource, MAX_DEPTH, 1)?;
            // The renderer ignores a reference that closes a cycle.
            if self.trail.contains(&resource) {
                continue;
            }
            let mut inherited = Inherited::default();
            inherited.paints.extend(paints);
            for ancestor in resource.ancestors().skip(1).filter(Node::is_element) {
                inherited.add(&self.declarations(ancestor, 1)?);
            }
            self.visit(resource, inherited, copies)?;
        }
        Ok(())
    }

    /// Parsers disagree on which of several elements with one id is meant, so this gives them all.
    fn find<I: Iterator<Item = &'a str>>(
        &self,
        ids: I,
    ) -> impl Iterator<Item = Node<'a, 'a>> + use<'a, I> {
        let targets = self.targets;
        ids.filter_map(|id| targets.get(id)).flatten().copied()
    }

    fn declarations(
        &self,
        element: Node<'a, 'a>,
        copies: usize,
    ) -> Result<Vec<(&'a str, &'a str)>, Defect> {
        let declarations = self.cascade.declarations(element, &self.budget);
        let sizes = declarations.iter().map(|(name, value)| name.len() + value.len());
        self.charge(element, sizes.sum(), copies)?;
        Ok(declarations)
    }

    fn charge(&self, element: Node, size: usize, copies: usize) -> Result<(), Defect> {
        if self.budget.spend(size.saturating_mul(copies)) {
            return Ok(());
        }
        let problem = "makes the drawing too large once references and styles are expanded";
        Err(refuse(element, problem, SIMPLIFY))
    }
}
