//! Admits still, self-contained drawing, and the inert data that editors save beside it.

use roxmltree::{Attribute, Document, Node};

use super::{Defect, EXPORT_PLAIN, MAX_DEPTH, SVG_NAMESPACE, css, excerpt, refuse, too_deep};

#[rustfmt::skip]
const DRAWING: &[&str] = &[
    "path", "g", "stop", "rect", "circle", "ellipse", "line", "polygon", "polyline",
    "svg", "defs", "symbol", "use", "switch", "a", "view", "style", "title", "desc", "metadata",
    "linearGradient", "radialGradient", "pattern", "clipPath", "mask", "marker", "filter",
    "feBlend", "feColorMatrix", "feComponentTransfer", "feComposite", "feConvolveMatrix",
    "feDiffuseLighting", "feDisplacementMap", "feDistantLight", "feDropShadow", "feFlood",
    "feFuncA", "feFuncB", "feFuncG", "feFuncR", "feGaussianBlur", "feMerge", "feMergeNode",
    "feMorphology", "feOffset", "fePointLight", "feSpecularLighting", "feSpotLight", "feTile",
    "feTurbulence",
];

/// Admitted only when empty, as editors leave them after a stray click with the text tool.
#[rustfmt::skip]
const TEXT: &[&str] = &["text", "tspan", "textPath", "flowRoot", "flowRegion", "flowPara", "flowSpan"];

/// Namespaces that some viewer acts on. Any other is an editor's own data.
const ACTIVE_NAMESPACES: &[&str] = &[
    "http://www.w3.org/1999/xhtml",
    "http://www.w3.org/1998/Math/MathML",
    "http://www.w3.org/1999/XSL/Transform",
    "http://www.w3.org/2001/XInclude",
    "http://www.w3.org/2001/xml-events",
    "http://www.mozilla.org/keymaster/gatekeeper/there.is.only.xul",
];

/// The only processing instructions that editors write, around Adobe's metadata.
const XMP_INSTRUCTIONS: &[&str] = &["xpacket", "adobe-xap-filters"];

/// Attributes that are read as CSS and can take an address.
#[rustfmt::skip]
const CSS_ATTRIBUTES: &[&str] = &[
    "style", "fill", "stroke", "clip-path", "mask", "mask-image", "filter", "cursor",
    "marker", "marker-start", "marker-mid", "marker-end", "color-profile",
];

/// The ways in which a file can be more than a still, self-contained drawing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Hazard {
    Script,
    External,
    Raster,
    Animation,
    Text,
    Embedded,
    Unknown,
}

impl Hazard {
    /// Goes by the name alone, in any case, as an HTML parser does when the file is inlined.
    fn of_element(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "script" | "handler" | "listener" => Self::Script,
            "link" | "base" | "meta" | "cursor" => Self::External,
            "image" | "img" | "feimage" => Self::Raster,
            "animate" | "animatecolor" | "animatemotion" | "animatetransform" | "animation"
            | "set" | "discard" => Self::Animation,
            "font" | "font-face" | "tref" => Self::Text,
            "foreignobject" | "iframe" | "frame" | "embed" | "object" | "video" | "audio"
            | "canvas" | "form" | "input" | "button" => Self::Embedded,
            _ => return None,
        })
    }

    /// Refuses `element`, or the `part` of it that holds the hazard, on the line of `offset`.
    fn refuse(self, element: Node, part: Option<&str>, offset: usize) -> Defect {
        let (problem, help) = match self {
            Self::Script => ("can run a script", "remove it: a logo needs no code"),
            Self::External => (
                "refers to something outside the file",
                "remove it, or copy its target into the file and refer to that by `#id`",
            ),
            Self::Raster => (
                "embeds or links an image",
                "use true vector artwork, or add the image itself as a PNG",
            ),
            Self::Animation => ("is an animation", "export a still version"),
            Self::Text => (
                "is live text, which depends on the viewer's fonts",
                "convert the text to outlines, then export again",
            ),
            Self::Embedded => ("embeds content that is not SVG", EXPORT_PLAIN),
            Self::Unknown => ("is not allowed in a logo", EXPORT_PLAIN),
        };
        let problem = match part {
            Some(part) => format!("has `{}`, which {problem}", excerpt(part)),
            None => problem.into(),
        };
        refuse(element, &problem, help).at(element.document().input_text(), offset)
    }
}

/// What the ancestors of an element make of it.
#[derive(Clone, Copy, Default)]
struct Context {
    depth: usize,
    in_metadata: bool,
    in_text: bool,
}

pub(super) fn check(document: &Document) -> Result<(), Defect> {
    let root = document.root_element();
    if root.tag_name().name() != "svg" {
        let help = "download the image itself again: this may be an error or sign-in page";
        return Err(refuse(root, "is the root, so the file is not SVG", help));
    }
    if root.tag_name().namespace() != Some(SVG_NAMESPACE) {
        let help = format!("give it xmlns=\"{SVG_NAMESPACE}\"");
        return Err(refuse(root, "lacks the SVG namespace", &help));
    }
    for node in document.descendants() {
        if let Some(instruction) = node.pi().filter(|it| !XMP_INSTRUCTIONS.contains(&it.target)) {
            let message = format!("<?{}?> can load outside content", excerpt(instruction.target));
            let defect = Defect::new(message, "remove the processing instruction");
            return Err(defect.at(document.input_text(), node.range().start));
        }
    }
    check_element(root, Context::default())
}

fn check_element(element: Node, outer: Context) -> Result<(), Defect> {
    if outer.depth >= MAX_DEPTH {
        return Err(too_deep(element));
    }
    let name = element.tag_name().name();
    let context = Context {
        depth: outer.depth + 1,
        in_metadata: outer.in_metadata || name == "metadata",
        in_text: (outer.in_text || TEXT.contains(&name)) && !matches!(name, "title" | "desc"),
    };
    if let Some(hazard) = element_hazard(element, context) {
        return Err(hazard.refuse(element, None, element.range().start));
    }
    for attribute in element.attributes() {
        check_attribute(element, attribute)?;
    }
    if name.eq_ignore_ascii_case("style") {
        check_style_sheet(element)?;
    }
    let mut children = element.children().filter(Node::is_element);
    children.try_for_each(|child| check_element(child, context))
}

fn element_hazard(element: Node, context: Context) -> Option<Hazard> {
    let name = element.tag_name().name();
    let namespace = element.tag_name().namespace().unwrap_or(SVG_NAMESPACE);
    if namespace != SVG_NAMESPACE {
        let active = ACTIVE_NAMESPACES.contains(&namespace);
        // A prefix keeps a name such as XMP's `xmpGImg:image` inert even in HTML.
        let named = Hazard::of_element(name)
            .filter(|&hazard| hazard == Hazard::Script || !has_prefix(element));
        return named.or(active.then_some(Hazard::Embedded));
    }
    if context.in_text && !own_text(element).trim().is_empty() {
        return Some(Hazard::Text);
    }
    if DRAWING.contains(&name) || TEXT.contains(&name) || is_illustrator_stub(element) {
        return None;
    }
    Hazard::of_element(name).or((!context.in_metadata).then_some(Hazard::Unknown))
}

fn has_prefix(element: Node) -> bool {
    let source = &element.document().input_text()[element.range()];
    let mut delimiters = source.matches([':', '/', '>', ' ', '\t', '\r', '\n']);
    delimiters.next() == Some(":")
}

/// Illustrator points to its editing data from a branch of a `<switch>` that no browser takes.
fn is_illustrator_stub(element: Node) -> bool {
    let is_for_adobe = |attribute: Attribute| {
        (attribute.namespace(), attribute.name()) == (None, "requiredExtensions")
            && attribute.value().starts_with("http://ns.adobe.com/")
    };
    element.has_tag_name("foreignObject") && element.attributes().any(is_for_adobe)
}

fn check_attribute(element: Node, attribute: Attribute) -> Result<(), Defect> {
    let (name, value) = (attribute.name().to_ascii_lowercase(), attribute.value());
    let offset = attribute.range().start;
    let is_active = |namespace| ACTIVE_NAMESPACES.contains(&namespace);
    let is_local = || value.trim_ascii_start().starts_with('#');
    // Inkscape's `only_selected` is no handler.
    let is_handler = name.starts_with("on") && !name.contains(['_', '-']);
    let hazard = match name.as_str() {
        _ if is_handler || attribute.namespace().is_some_and(is_active) => Hazard::Script,
        "href" | "src" if !is_local() => Hazard::External,
        "base" if attribute.namespace() == Some(roxmltree::NS_XML_URI) => Hazard::External,
        "ping" | "background" if attribute.namespace().is_none() => Hazard::External,
        name if CSS_ATTRIBUTES.contains(&name) => {
            return css::check(value)
                .map_err(|found| found.hazard.refuse(element, Some(&value[found.span]), offset));
        }
        _ => return Ok(()),
    };
    let written = &element.document().input_text()[attribute.range_qname()];
    Err(hazard.refuse(element, Some(written), offset))
}

fn check_style_sheet(element: Node) -> Result<(), Defect> {
    // Parsers disagree on whether the text of a child belongs to the sheet.
    if let Some(child) = element.first_element_child() {
        return Err(Hazard::Unknown.refuse(child, None, child.range().start));
    }
    let sheet = own_text(element);
    css::check(&sheet).map_err(|found| {
        let start = element.first_child().unwrap_or(element).range().start;
        let lines_down = sheet[..found.span.start].matches('\n').count();
        let mut defect = found.hazard.refuse(element, Some(&sheet[found.span]), start);
        defect.line = defect.line.map(|line| line + lines_down);
        defect
    })
}

/// The text directly inside an element, joined across comments.
pub(super) fn own_text(element: Node) -> String {
    let texts = element.children().filter(Node::is_text);
    texts.filter_map(|node| node.text()).collect()
}
