//! Artwork bytes to facts: whether a file is a safe, usable logo, and where it can be seen.
//!
//! Nothing here reads a file or the network.

mod format;
mod monogram;
mod panics;
mod raster;
mod svg;
mod visibility;

pub use format::Format;
pub use monogram::monogram;
use raster::Raster;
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
    check_size(bytes)?;
    format.confirm(bytes)?;
    let thumbnail = without_panic(|| match format {
        Format::Svg => svg::thumbnail(bytes),
        Format::Png => raster::thumbnail(bytes),
    })?;
    Artwork::measure(&thumbnail).ok_or_else(|| {
        Defect::new(
            "the artwork is blank: every pixel is transparent",
            "export it again, with the mark filled or stroked and inside the canvas",
        )
    })
}

/// Artwork as a catalog stores it.
#[derive(Clone, Debug)]
pub struct Accepted {
    pub bytes: Vec<u8>,
    pub format: Format,
    pub artwork: Artwork,
    /// The hash of the bytes that came, if they had to be converted.
    pub original_sha256: Option<String>,
}

/// Judges a file that is to be stored. A JPEG or a WebP becomes a PNG whatever its `name`, since
/// hosts often serve avatars under the wrong one. Anything else is kept byte for byte.
pub fn accept(name: &str, bytes: &[u8]) -> Result<Accepted, Defect> {
    let claimed = Format::of_name(name).unwrap_or_else(|| Format::of_bytes(bytes));
    let (format, original_sha256, bytes) = match convert(bytes)? {
        Some(png) => (Format::Png, Some(crate::json::sha256(bytes)), png),
        None => (claimed, None, bytes.to_vec()),
    };
    Ok(Accepted { artwork: inspect(&bytes, format)?, bytes, format, original_sha256 })
}

/// The PNG to store in place of a JPEG or a WebP, or `None` for any other content.
fn convert(bytes: &[u8]) -> Result<Option<Vec<u8>>, Defect> {
    let Some(raster) = Raster::of(bytes).filter(|&raster| raster != Raster::Png) else {
        return Ok(None);
    };
    check_size(bytes)?;
    without_panic(|| raster.to_png(bytes)).map(Some)
}

fn without_panic<T>(work: impl FnOnce() -> Result<T, Defect>) -> Result<T, Defect> {
    panics::caught(work).unwrap_or_else(|| {
        Err(Defect::new(
            "the artwork cannot be drawn: a value in it is out of range",
            "export the logo again as a plain SVG, or as a PNG",
        ))
    })
}

fn check_size(bytes: &[u8]) -> Result<(), Defect> {
    if bytes.len() <= MAX_BYTES {
        return Ok(());
    }
    Err(Defect::new(
        format!("the file is larger than {} MiB", MAX_BYTES >> 20),
        "export the mark alone, as a plain SVG or a PNG of about 512 pixels a side",
    ))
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
