//! Decodes a PNG in full, a row at a time, into a thumbnail.

use std::io::Cursor;

use png::{Decoder, DecodingError, Reader, Transformations};

use super::visibility::{Pixel, SIDE};
use super::{Defect, check_aspect};

const MIN_SIDE: u32 = 128;
const MAX_SIDE: u32 = 4096;

/// Samples along each side of a thumbnail pixel, at least: as many as SVG's anti-aliasing takes.
const SAMPLES: u32 = 4;

/// The first column and row of a pass over the image, then the strides between columns and rows.
type Pass = [usize; 4];

const SEQUENTIAL: &[Pass] = &[[0, 0, 1, 1]];
const INTERLACED: &[Pass] = &[
    [0, 0, 8, 8],
    [4, 0, 8, 8],
    [0, 4, 4, 8],
    [2, 0, 4, 4],
    [0, 2, 2, 4],
    [1, 0, 2, 2],
    [0, 1, 1, 2],
];

pub(super) fn thumbnail(bytes: &[u8]) -> Result<Vec<Pixel>, Defect> {
    let mut decoder = Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);

    let (width, height) = decoder.read_header_info().map_err(undecodable)?.size();
    if width.min(height) < MIN_SIDE || width.max(height) > MAX_SIDE {
        return Err(Defect::new(
            format!(
                "the PNG is {width} by {height} pixels; each side must be {MIN_SIDE} to {MAX_SIDE}"
            ),
            "export it from the original at about 512 pixels a side, or use an SVG",
        ));
    }
    check_aspect(width as f32, height as f32)?;
    let reader = decoder.read_info().map_err(undecodable)?;
    if reader.info().animation_control.is_some() {
        return Err(Defect::new("the PNG is animated", "export one still frame"));
    }
    shrink(reader).map_err(undecodable)
}

fn undecodable(error: DecodingError) -> Defect {
    Defect::new(format!("the PNG cannot be decoded: {error}"), "download or export it again")
}

/// Averages a grid of samples as the rows go by, so that the image is never held whole.
fn shrink(mut reader: Reader<Cursor<&[u8]>>) -> Result<Vec<Pixel>, DecodingError> {
    let (width, height) = reader.info().size();
    let longest = width.max(height);
    let step = (longest / (SIDE * SAMPLES)).max(1) as usize;
    let fit = |length: u32| (length as usize, ((length * SIDE + longest / 2) / longest) as usize);
    let ((width, columns), (height, rows)) = (fit(width), fit(height));
    let channels = reader.output_color_type().0.samples();
    let passes = if reader.info().interlaced { INTERLACED } else { SEQUENTIAL };

    let mut means = vec![Mean::default(); columns * rows];
    for &[left, top, across, down] in passes {
        let samples: Vec<_> = ((left..width).step_by(across).enumerate())
            .filter(|(_, x)| x % step == 0)
            .map(|(index, x)| (index * channels, x * columns / width))
            .collect();
        for y in (top..height).step_by(down) {
            if let Some(row) = reader.next_row()?.filter(|_| y % step == 0) {
                let means = &mut means[y * rows / height * columns..];
                for &(offset, column) in &samples {
                    means[column].add(&row.data()[offset..][..channels]);
                }
            }
        }
    }
    reader.finish()?;
    Ok(means.iter().map(Mean::pixel).collect())
}

/// A running mean of colours, weighted by their alpha.
#[derive(Clone, Default)]
struct Mean {
    sums: [u32; 4],
    count: u32,
}

impl Mean {
    fn add(&mut self, sample: &[u8]) {
        let [red, green, blue, alpha] = match *sample {
            [grey] => [grey, grey, grey, 255],
            [grey, alpha] => [grey, grey, grey, alpha],
            [red, green, blue] => [red, green, blue, 255],
            _ => [sample[0], sample[1], sample[2], sample[3]],
        };
        for (sum, channel) in self.sums.iter_mut().zip([red, green, blue, 255]) {
            *sum += u32::from(channel) * u32::from(alpha);
        }
        self.count += 1;
    }

    fn pixel(&self) -> Pixel {
        self.sums.map(|sum| ((sum + self.count * 127) / (self.count * 255)) as u8)
    }
}

#[cfg(test)]
mod tests {
    use png::{BitDepth, ColorType, Encoder};

    use super::*;
    use crate::brand::{Format, inspect};

    const TEAL: Pixel = [0, 140, 140, 255];

    fn encode(width: u32, height: u32, kind: (ColorType, BitDepth), tile: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut encoder = Encoder::new(&mut bytes, width, height);
        encoder.set_color(kind.0);
        encoder.set_depth(kind.1);
        let length = (width * height) as usize * kind.0.samples() * kind.1 as usize / 8;
        let data = tile.repeat(length / tile.len());
        encoder.write_header().unwrap().write_image_data(&data).unwrap();
        bytes
    }

    fn plain(width: u32, height: u32, colour: Pixel) -> Vec<u8> {
        encode(width, height, (ColorType::Rgba, BitDepth::Eight), &colour)
    }

    /// Two big-endian numbers, then `rest`, as a chunk with its length and checksum.
    fn chunk(kind: &[u8], numbers: [u32; 2], rest: &[u8]) -> Vec<u8> {
        let body = [kind, numbers.map(u32::to_be_bytes).as_flattened(), rest].concat();
        let crc = !body.iter().fold(!0_u32, |crc, &byte| {
            (0..8).fold(crc ^ u32::from(byte), |crc, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320))
        });
        [&(body.len() as u32 - 4).to_be_bytes(), &body[..], &crc.to_be_bytes()].concat()
    }

    #[test]
    fn unusable_images_are_refused() {
        let good = plain(128, 128, TEAL);
        let (signature, header, rest) = (&good[..8], &good[8..33], &good[33..]);
        let vast = chunk(b"IHDR", [60_000, 60_000], &[8, 6, 0, 0, 0]);
        let taller = chunk(b"IHDR", [128, 256], &[8, 6, 0, 0, 0]);
        let animation = chunk(b"acTL", [2, 0], &[]);
        for (bytes, expected) in [
            (plain(200, 127, TEAL), "200 by 127 pixels"),
            (plain(640, 128, TEAL), "too wide"),
            (plain(128, 640, TEAL), "too tall"),
            (plain(128, 128, [9, 9, 9, 0]), "blank"),
            ([signature, &vast, rest].concat(), "60000 by 60000 pixels"),
            ([signature, &taller, rest].concat(), "cannot be decoded"),
            (good[..good.len() - 30].to_vec(), "cannot be decoded"),
            ([signature, header, &animation, rest].concat(), "animated"),
        ] {
            let message = inspect(&bytes, Format::Png).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_thumbnail_keeps_the_shape_and_colour() {
        assert_eq!(thumbnail(&plain(128, 128, TEAL)), Ok(vec![TEAL; 64 * 64]));
        assert_eq!(thumbnail(&plain(639, 128, TEAL)), Ok(vec![TEAL; 64 * 13]));
    }

    #[test]
    fn samples_of_every_kind_are_averaged_by_their_alpha() {
        let cases: [(_, _, &[u8], _); 4] = [
            (ColorType::Rgba, BitDepth::Eight, &[200, 0, 0, 255, 0, 200, 0, 0], [100, 0, 0, 127]),
            (ColorType::Rgb, BitDepth::Eight, &[200, 0, 0, 0, 200, 0], [100, 100, 0, 255]),
            (ColorType::GrayscaleAlpha, BitDepth::Sixteen, &[80, 0, 51, 0], [16, 16, 16, 51]),
            (ColorType::Grayscale, BitDepth::Two, &[0b0010_0010], [85, 85, 85, 255]),
        ];
        for (colour, depth, tile, mean) in cases {
            let bytes = encode(128, 128, (colour, depth), tile);
            assert_eq!(thumbnail(&bytes), Ok(vec![mean; 64 * 64]));
        }
    }

    #[test]
    fn the_interlaced_passes_cover_each_pixel_once() {
        let mut visits = [[0; 8]; 8];
        for &[left, top, across, down] in INTERLACED {
            for row in visits.iter_mut().skip(top).step_by(down) {
                row.iter_mut().skip(left).step_by(across).for_each(|it| *it += 1);
            }
        }
        assert_eq!(visits, [[1; 8]; 8]);
    }
}
