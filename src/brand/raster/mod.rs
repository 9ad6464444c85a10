//! Decodes images that are made of pixels, within limits, and converts them to PNG.

mod thumbnail;

use std::io::Cursor;

use image::codecs::jpeg::JpegDecoder;
use image::codecs::png::{CompressionType, FilterType, PngDecoder, PngEncoder};
use image::codecs::webp::WebPDecoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageEncoder, ImageError, Limits};

use super::visibility::Pixel;
use super::{Defect, MAX_BYTES, check_aspect};

const MIN_SIDE: u32 = 128;
const MAX_SIDE: u32 = 4096;

/// What a decoder may allocate beside the pixels, which the sides limit.
const MAX_ALLOCATION: u64 = 64 << 20;

/// A PNG of this side fits in `MAX_BYTES` uncompressed, and keeps `MIN_SIDE` at any allowed shape.
const SHRUNK_SIDE: u32 = 640;

/// The formats that can be decoded. Only PNG is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Raster {
    Png,
    Jpeg,
    WebP,
}

impl Raster {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some(Self::Png),
            [0xff, 0xd8, 0xff, ..] => Some(Self::Jpeg),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(Self::WebP),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Png => "PNG",
            Self::Jpeg => "JPEG",
            Self::WebP => "WebP",
        }
    }

    /// Reads the header, and refuses an unusable image before any pixel is decoded.
    fn open(self, bytes: &[u8]) -> Result<Box<dyn ImageDecoder + '_>, Defect> {
        let (decoder, is_animated) = self.decoder(bytes).map_err(|e| self.undecodable(e))?;
        let (name, (width, height)) = (self.name(), decoder.dimensions());
        if width.min(height) < MIN_SIDE || width.max(height) > MAX_SIDE {
            return Err(Defect::new(
                format!(
                    "the {name} is {width} by {height} pixels; each side must be {MIN_SIDE} to {MAX_SIDE}"
                ),
                "export it from the original at about 512 pixels a side, or use an SVG",
            ));
        }
        check_aspect(width as f32, height as f32)?;
        if is_animated {
            return Err(Defect::new(format!("the {name} is animated"), "export one still frame"));
        }
        if !self.has_its_end(bytes) {
            return Err(self.undecodable("it is cut short"));
        }
        Ok(decoder)
    }

    /// A decoder, and whether the image is animated.
    fn decoder(self, bytes: &[u8]) -> Result<(Box<dyn ImageDecoder + '_>, bool), ImageError> {
        let input = Cursor::new(bytes);
        Ok(match self {
            Self::Png => {
                let mut limits = Limits::default();
                limits.max_alloc = Some(MAX_ALLOCATION);
                let decoder = PngDecoder::with_limits(input, limits)?;
                let is_animated = decoder.is_apng()?;
                (Box::new(decoder), is_animated)
            }
            Self::Jpeg => (Box::new(JpegDecoder::new(input)?), false),
            Self::WebP => {
                let decoder = WebPDecoder::new(input)?;
                let is_animated = decoder.has_animation();
                (Box::new(decoder), is_animated)
            }
        })
    }

    /// The decoders do not notice a download that broke off. JPEG's fills the rest with grey.
    fn has_its_end(self, bytes: &[u8]) -> bool {
        let last = |mark: &[u8]| bytes.windows(mark.len()).rposition(|window| window == mark);
        match self {
            Self::Png => last(b"IEND\xae\x42\x60\x82").is_some(),
            // The end of the image must follow the start of its last scan.
            Self::Jpeg => last(&[0xff, 0xd9]) > last(&[0xff, 0xda]),
            Self::WebP => bytes
                .get(4..8)
                .and_then(|size| size.try_into().ok())
                .is_some_and(|size| u32::from_le_bytes(size) as usize <= bytes.len() - 8),
        }
    }

    fn undecodable(self, cause: impl std::fmt::Display) -> Defect {
        let message = format!("the {} cannot be decoded: {cause}", self.name());
        Defect::new(message.trim_end(), "download or export it again")
    }

    /// The image upright, in its own colours, and without the rest of its metadata.
    pub fn to_png(self, bytes: &[u8]) -> Result<Vec<u8>, Defect> {
        let mut decoder = self.open(bytes)?;
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let profile = decoder.icc_profile().unwrap_or_default();
        let mut image = DynamicImage::from_decoder(decoder).map_err(|e| self.undecodable(e))?;
        image.apply_orientation(orientation);
        // A profile for print inks no longer describes the decoded pixels.
        let profile =
            profile.filter(|it| image.color().has_color() && it.get(16..20) == Some(b"RGB "));

        let encode = |image: &DynamicImage| {
            let mut png = Vec::new();
            let mut encoder = PngEncoder::new_with_quality(
                &mut png,
                CompressionType::Default,
                FilterType::Adaptive,
            );
            if let Some(profile) = &profile {
                encoder.set_icc_profile(profile.clone()).map_err(|e| self.undecodable(e))?;
            }
            image.write_with_encoder(encoder).map_err(|e| self.undecodable(e))?;
            Ok(png)
        };
        let png = encode(&image)?;
        if png.len() <= MAX_BYTES {
            Ok(png)
        } else {
            encode(&image.thumbnail(SHRUNK_SIDE, SHRUNK_SIDE))
        }
    }
}

/// Decodes a PNG in full, and averages a grid of samples by their alpha.
pub(super) fn thumbnail(bytes: &[u8]) -> Result<Vec<Pixel>, Defect> {
    Raster::Png.open(bytes)?;
    thumbnail::of_png(bytes).map_err(|error| Raster::Png.undecodable(error))
}

#[cfg(test)]
mod tests;
