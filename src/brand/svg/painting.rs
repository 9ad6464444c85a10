//! Bounds the work of painting, which depends on scale: a pattern tile, a filter region or a run
//! of dashes can be vast however small the thumbnail.
//!
//! Work is counted in steps of very roughly a nanosecond. Every buffer is charged by the pixel, so
//! the same limit bounds memory.

use resvg::tiny_skia::{Point, Rect, Transform};
use resvg::usvg::filtra_types::Primitive;
use resvg::usvg::{Group, Node, Paint, Path, Stroke, Tree};

use super::{Defect, SIDE, SIMPLIFY};

const MAX_WORK: f32 = 5e8;

const STEPS_PER_FILLED_PIXEL: f32 = 2.0;
const STEPS_PER_LAYER_PIXEL: f32 = 20.0;
const STEPS_PER_FILTERED_PIXEL: f32 = 50.0;

/// A filter's layer may reach two canvases beyond each edge.
const FILTER_SIDE: f32 = 5.0 * SIDE as f32;

/// The largest shape, in pixels. Far past it, the rasterizer loses precision and aborts.
const MAX_EXTENT: f32 = 1e6;

pub(super) fn check(tree: &Tree, transform: Transform) -> Result<(), Defect> {
    let canvas =
        Canvas { transform, width: SIDE as f32, height: SIDE as f32, filter_side: FILTER_SIDE };
    Meter::default().group(tree.root(), canvas)
}

/// The buffer being painted, at its largest.
#[derive(Clone, Copy)]
struct Canvas {
    transform: Transform,
    width: f32,
    height: f32,
    filter_side: f32,
}

impl Canvas {
    fn area(self) -> f32 {
        self.width * self.height
    }

    fn scale(self) -> f32 {
        let (x_scale, y_scale) = self.transform.get_scale();
        x_scale.max(y_scale)
    }

    /// At worst, an edge spans every row.
    fn edge_steps(self) -> f32 {
        8.0 * self.height
    }

    fn check_extent(self, bounds: Rect, stroke_width: f32, what: &str) -> Result<(), Defect> {
        let extent = bounds.width().max(bounds.height()) + stroke_width;
        // Strokes are also outlined unscaled, to find their bounds.
        if extent * self.scale().max(0.1) <= MAX_EXTENT {
            return Ok(());
        }
        let message = format!("{what} is thousands of times larger than the canvas");
        Err(Defect::new(message, "remove it, or crop it to the canvas"))
    }

    fn transformed(mut self, transform: Transform) -> Self {
        self.transform = self.transform.pre_concat(transform);
        self
    }

    /// The layer for a filter region of this size. It is painted upright and then rotated or
    /// skewed into place, so it must cover the bounds with that undone.
    fn filter_layer(self, width: f32, height: f32) -> Self {
        let Transform { sx, ky, kx, sy, .. } = self.transform;
        let (x_scale, y_scale) = (sx.hypot(ky), kx.hypot(sy));
        let skew = ((sx * sy - kx * ky) / (x_scale * y_scale)).abs();
        let turn = (sx.abs() + ky.abs()) / x_scale;
        let turn = turn.max((kx.abs() + sy.abs()) / y_scale);
        let filter_side = self.filter_side * turn / skew;
        Self {
            transform: Transform::from_scale(x_scale, y_scale),
            width: (width * x_scale).min(filter_side) + 1.0,
            height: (height * y_scale).min(filter_side) + 1.0,
            filter_side,
        }
    }
}

#[derive(Default)]
struct Meter {
    work: f32,
}

impl Meter {
    fn charge(&mut self, steps: f32, cause: &str) -> Result<(), Defect> {
        self.work += steps;
        // Written so that NaN is refused.
        if self.work <= MAX_WORK {
            return Ok(());
        }
        let message = format!("{cause} makes the SVG too costly to draw");
        Err(Defect::new(message, SIMPLIFY))
    }

    fn layer(&mut self, canvas: Canvas, cause: &str) -> Result<(), Defect> {
        self.charge(canvas.area() * STEPS_PER_LAYER_PIXEL, cause)
    }

    fn group(&mut self, group: &Group, outer: Canvas) -> Result<(), Defect> {
        let mut canvas = outer.transformed(group.transform());
        if group.should_isolate() {
            self.layer(canvas, "a layered <g>")?;
        }
        if let Some(region) = group.filters_bounding_box() {
            canvas = canvas.filter_layer(region.width(), region.height());
            self.layer(canvas, "a <filter>")?;
        }
        for node in group.filters().iter().flat_map(|filter| filter.nodes()) {
            let passes = passes(&node.primitive) + node.inputs.len() as f32;
            self.charge(canvas.area() * passes * STEPS_PER_FILTERED_PIXEL, "a <filter>")?;
        }
        for clip in std::iter::successors(group.clip_path(), |clip| clip.clip_path()) {
            self.layer(canvas, "a <clipPath>")?;
            self.group(clip.root(), canvas.transformed(clip.transform()))?;
        }
        for mask in std::iter::successors(group.mask(), |mask| mask.mask()) {
            canvas.check_extent(mask.rect().to_rect(), 0.0, "a <mask>")?;
            self.layer(canvas, "a <mask>")?;
            self.group(mask.root(), canvas)?;
        }
        group.children().iter().try_for_each(|child| match child {
            Node::Group(group) => self.group(group, canvas),
            Node::Path(path) => self.path(path, canvas),
            Node::Image(_) | Node::Text(_) => Ok(()),
        })
    }

    fn path(&mut self, path: &Path, canvas: Canvas) -> Result<(), Defect> {
        let width = path.stroke().map_or(0.0, |stroke| stroke.width().get());
        canvas.check_extent(path.data().bounds(), width, "a shape")?;
        // A curve makes up to one edge for each of its control points.
        let points = path.data().points();
        let edges = points.len() as f32;
        if let Some(fill) = path.fill() {
            let rivals = edges_abreast(points, canvas.transform);
            self.charge(edges * (canvas.edge_steps() + rivals), "a <path>")?;
            self.paint(fill.paint(), canvas)?;
        }
        if let Some(stroke) = path.stroke() {
            // An outline has two sides, and joins or caps. The wider, the more finely it is cut.
            let outline = 4.0 * (width * canvas.scale() / 16.0).sqrt().max(1.0);
            let dashes = dashes(points, stroke);
            for (pieces, cause) in [(edges, "a `stroke`"), (dashes, "a `stroke-dasharray`")] {
                let edges = outline * pieces;
                self.charge(edges * (canvas.edge_steps() + edges), cause)?;
            }
            self.paint(stroke.paint(), canvas)?;
        }
        Ok(())
    }

    fn paint(&mut self, paint: &Paint, canvas: Canvas) -> Result<(), Defect> {
        let (stops, cause) = match paint {
            Paint::Color(_) => (0, "the number of shapes"),
            Paint::LinearGradient(gradient) => (gradient.stops().len(), "a <linearGradient>"),
            Paint::RadialGradient(gradient) => (gradient.stops().len(), "a <radialGradient>"),
            Paint::Pattern(pattern) => {
                // The whole tile is painted afresh for each shape, however little of it shows.
                let (x_scale, y_scale) =
                    canvas.transformed(pattern.transform()).transform.get_scale();
                let tile = Canvas {
                    transform: Transform::from_scale(x_scale, y_scale),
                    width: pattern.rect().width() * x_scale + 1.0,
                    height: pattern.rect().height() * y_scale + 1.0,
                    ..canvas
                };
                self.layer(tile, "a <pattern>")?;
                self.layer(canvas, "a <pattern>")?;
                return self.group(pattern.root(), tile);
            }
        };
        self.charge(canvas.area() * (STEPS_PER_FILLED_PIXEL + stops as f32), cause)
    }
}

/// The cost of a filter primitive, in passes over its layer.
fn passes(primitive: &Primitive<Group>) -> f32 {
    match primitive {
        Primitive::Turbulence(noise) => 2.0 * noise.num_octaves.max(1) as f32,
        Primitive::ConvolveMatrix(matrix) => matrix.kernel.len() as f32,
        _ => 1.0,
    }
}

/// The most edges that share a band of rows. Filling keeps them sorted, and each may cross the rest.
fn edges_abreast(points: &[Point], transform: Transform) -> f32 {
    const BANDS: usize = 64;
    let level = |point: &Point| point.x * transform.ky + point.y * transform.sy;
    let top = points.iter().map(level).fold(f32::MAX, f32::min);
    let bottom = points.iter().map(level).fold(f32::MIN, f32::max);
    let band =
        |point| (((level(point) - top) / (bottom - top) * BANDS as f32) as usize).min(BANDS - 1);
    let mut counts = [0_u32; BANDS];
    for ends in points.windows(2) {
        let (from, to) = (band(&ends[0]), band(&ends[1]));
        for count in &mut counts[from.min(to)..=from.max(to)] {
            *count += 1;
        }
    }
    counts.into_iter().max().unwrap_or_default() as f32
}

/// No curve is longer than the lines through its control points, and closing it at most doubles that.
fn dashes(points: &[Point], stroke: &Stroke) -> f32 {
    stroke.dasharray().map_or(0.0, |intervals| {
        let lines = points.windows(2);
        let length: f32 = lines.map(|ends| Point::distance(&ends[0], ends[1])).sum();
        length * intervals.len() as f32 / intervals.iter().sum::<f32>()
    })
}
