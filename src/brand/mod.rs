//! Artwork bytes to facts: whether a file is a safe, usable logo, and where it can be seen.
//!
//! Nothing here reads a file or the network, and the bytes are never changed.

mod format;
mod monogram;
mod png;
mod svg;
mod visibility;

pub use format::Format;
pub use monogram::monogram;
pub use visibility::{Artwork, Theme};

/// The largest artwork file that is accepted.
pub const MAX_BYTES: usize = 2 << 20;

/// Artwork this many times longer one way than the other is illegible in a square slot.
const REFUSED_ASPECT: f32 = 5.0;

/// Why a file cannot serve as a logo.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Defect {
    /// What is wrong, naming the element at fault if there is one.
    pub message: String,
    /// How to fix it.
    pub help: String,
    /// The line at fault, counted from 1.
    pub line: Option<usize>,
}

impl Defect {
    fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into(), line: None }
    }
}

/// Decodes and draws `bytes`, which claim to be in `format`, within fixed limits of time and memory.
pub fn inspect(bytes: &[u8], format: Format) -> Result<Artwork, Defect> {
    if bytes.len() > MAX_BYTES {
        return Err(Defect::new(
            format!("the file is larger than {} MiB", MAX_BYTES >> 20),
            "export the mark alone, as a plain SVG or a PNG of about 512 pixels a side",
        ));
    }
    format.confirm(bytes)?;
    let thumbnail = match format {
        Format::Svg => svg::thumbnail(bytes)?,
        Format::Png => png::thumbnail(bytes)?,
    };
    Artwork::measure(&thumbnail).ok_or_else(|| {
        Defect::new(
            "the artwork is blank: every pixel is transparent",
            "export it again, with the mark filled or stroked and inside the canvas",
        )
    })
}

fn check_aspect(width: f32, height: f32) -> Result<(), Defect> {
    let aspect = width.max(height) / width.min(height);
    // Converting units leaves an exact 5:1 a hair short.
    if aspect < REFUSED_ASPECT - 1e-4 {
        return Ok(());
    }
    let shape = if width > height { "wide" } else { "tall" };
    Err(Defect::new(
        format!("the artwork is too {shape} for a square slot ({aspect:.1}:1)"),
        format!(
            "use the vendor's icon, not its wordmark: the shape must be under {REFUSED_ASPECT}:1"
        ),
    ))
}
