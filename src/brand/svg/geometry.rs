//! How many segments a shape becomes. The renderer splits an arc more finely the larger its
//! radius, so one absurd number can fill the memory.

use roxmltree::Node;
use svgtypes::{Length, LengthUnit, NumberListParser, PathParser, PathSegment};

use super::{Defect, refuse};

/// The largest size or radius, in any unit.
const MAX_LENGTH: f64 = 1e7;

/// Holds `em` at a browser's default, so that nested font sizes cannot multiply a length.
pub(super) const FIXED_FONT_SIZE: &str = "*{font-size:16px!important}";

/// A generous count for a circle, ellipse or rounded rectangle within `MAX_LENGTH`.
const ROUND_SEGMENTS: usize = 32;

/// An upper estimate of the segments that `element` draws itself.
pub(super) fn segments(element: Node, declarations: &[(&str, &str)]) -> Result<usize, Defect> {
    let tag = element.tag_name().name();
    let enormous = |&&(name, value): &&(&str, &str)| is_enormous(tag, name, value);
    if let Some((name, _)) = declarations.iter().find(enormous) {
        let problem = format!("has a `{name}` that is out of range");
        let help = format!("give it as a plain number of at most {MAX_LENGTH}");
        return Err(refuse(element, &problem, &help));
    }
    let counts = declarations.iter().map(|&(name, value)| match name {
        "d" => path_segments(value) as usize,
        "points" => numbers(value).count() / 2,
        "r" | "rx" | "ry" => ROUND_SEGMENTS,
        _ => 0,
    });
    // Lines and rectangles have up to four of their own.
    Ok(counts.fold(4, usize::saturating_add))
}

/// Whether a declaration could make a radius enormous, itself or as the base of a relative length.
fn is_enormous(tag: &str, name: &str, value: &str) -> bool {
    let exceeds = |max_percent: f64| {
        value.parse().is_ok_and(|Length { number, unit }| match unit {
            LengthUnit::Percent => number.abs() > max_percent,
            _ => number.abs() > MAX_LENGTH,
        })
    };
    match (tag, name) {
        (_, "viewBox") => numbers(value).any(|number| number.abs() > MAX_LENGTH),
        ("circle" | "ellipse" | "rect", "r" | "rx" | "ry") => exceeds(1000.0),
        // Percentages multiply from level to level.
        ("svg" | "symbol" | "use", "width" | "height") => exceeds(100.0),
        _ => false,
    }
}

fn numbers(list: &str) -> impl Iterator<Item = f64> {
    NumberListParser::from(list).map_while(Result::ok)
}

fn path_segments(data: &str) -> f64 {
    // No two points are further apart than twice the sum of all coordinates so far.
    let (mut segments, mut reach) = (0.0, 0.0);
    for segment in PathParser::from(data).map_while(Result::ok) {
        reach += match segment {
            PathSegment::ClosePath { .. } => 0.0,
            PathSegment::HorizontalLineTo { x, .. } => x.abs(),
            PathSegment::VerticalLineTo { y, .. } => y.abs(),
            PathSegment::MoveTo { x, y, .. }
            | PathSegment::LineTo { x, y, .. }
            | PathSegment::CurveTo { x, y, .. }
            | PathSegment::SmoothCurveTo { x, y, .. }
            | PathSegment::Quadratic { x, y, .. }
            | PathSegment::SmoothQuadratic { x, y, .. }
            | PathSegment::EllipticalArc { x, y, .. } => x.abs() + y.abs(),
        };
        segments += match segment {
            PathSegment::EllipticalArc { rx, ry, .. } if rx != 0.0 && ry != 0.0 => {
                let (long, short) = (rx.abs().max(ry.abs()), rx.abs().min(ry.abs()));
                // Radii too short to join the end points grow until they do.
                arc_segments(long * (reach / short).max(1.0))
            }
            _ => 1.0,
        };
    }
    segments
}

/// The renderer's rule for a whole ellipse, at its tolerance of a tenth of a unit.
fn arc_segments(radius: f64) -> f64 {
    (12.0 * radius).sqrt().cbrt().max(4.0)
}
