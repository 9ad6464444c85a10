//! Draws an SVG thumbnail. Each stage bounds the work of the next:
//!
//! 1. `xml` checks what the XML parser would hide or expand, then parses.
//! 2. `allowlist`, with `css`, admits only still, self-contained drawing.
//! 3. `expansion`, with `cascade` and `geometry`, bounds what the references unfold into.
//! 4. `painting` bounds the work of painting the unfolded tree.
//!
//! Counting nodes or points cannot replace the last two stages. Real logos have hundreds of shapes
//! and paths of 40,000 points, while one circle with a large pattern tile or a skewed filter makes
//! the renderer ask for gigabytes. A failed allocation ends the process, and cannot be caught.

mod allowlist;
mod cascade;
mod colours;
mod css;
mod expansion;
mod geometry;
mod painting;
#[cfg(test)]
mod tests;
mod xml;

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{ImageHrefResolver, Options, Resolvers, Tree};
use roxmltree::{Document, Node};

use super::visibility::{Pixel, SIDE};
use super::{Defect, check_aspect};

const SVG_NAMESPACE: &str = "http://www.w3.org/2000/svg";

/// Levels of elements, counting those reached through references. The renderer recurses on each.
const MAX_DEPTH: usize = 64;

const EXPORT_PLAIN: &str = "export the logo again as a plain SVG, or as a PNG";
const SIMPLIFY: &str = "flatten and simplify the drawing, or export it as a PNG";

pub(super) fn thumbnail(bytes: &[u8]) -> Result<Vec<Pixel>, Defect> {
    let text = xml::decode(bytes)?;
    let document = allowed(&text)?;
    match colours::respelled(&text) {
        Some(respelled) => render(&allowed(&respelled)?),
        None => render(&document),
    }
}

fn allowed(text: &str) -> Result<Document<'_>, Defect> {
    let document = xml::parse(text)?;
    allowlist::check(&document)?;
    Ok(document)
}

fn render(document: &Document) -> Result<Vec<Pixel>, Defect> {
    expansion::check(document)?;
    // The default resolver reads local files.
    let resolvers = Resolvers {
        image_href: ImageHrefResolver {
            resolve_data: Box::new(|_, _, _, _| None),
            resolve_string: Box::new(|_, _, _| None),
        },
    };
    let options =
        Options { style_sheet: Some(geometry::FIXED_FONT_SIZE.into()), ..Options::default() };
    let tree = Tree::from_xmltree(document, &options, &resolvers).map_err(undrawable)?;
    let (width, height) = (tree.size().width(), tree.size().height());
    check_aspect(width, height)?;

    let side = SIDE as f32;
    let scale = side / width.max(height);
    let fit = Transform::from_scale(scale, scale)
        .post_translate((side - width * scale) / 2.0, (side - height * scale) / 2.0);
    painting::check(&tree, fit)?;
    let mut pixmap = Pixmap::new(SIDE, SIDE).expect("the side is not zero");
    resvg::render(&tree, fit, &mut pixmap.as_mut());
    Ok(pixmap.data().as_chunks().0.to_vec())
}

fn undrawable(cause: impl std::fmt::Display) -> Defect {
    Defect::new(format!("the SVG cannot be drawn: {cause}"), EXPORT_PLAIN)
}

/// A defect that reads "`<element>` `problem`", on the element's line.
fn refuse(element: Node, problem: &str, help: &str) -> Defect {
    let message = format!("<{}> {problem}", excerpt(element.tag_name().name()));
    Defect::new(message, help).at(element.document().input_text(), element.range().start)
}

fn too_deep(element: Node) -> Defect {
    let problem = format!("refers to itself or lies more than {MAX_DEPTH} levels deep");
    refuse(element, &problem, SIMPLIFY)
}

/// A name from the file, cut to a length that suits a message.
fn excerpt(name: &str) -> String {
    let shown = name.chars().take(40).filter(|it| !it.is_control());
    shown.collect()
}

impl Defect {
    /// Places the defect on the line of `text` that holds byte `offset`.
    fn at(self, text: &str, offset: usize) -> Self {
        let breaks = text.bytes().take(offset).filter(|&byte| byte == b'\n');
        Self { line: Some(breaks.count() + 1), ..self }
    }
}
