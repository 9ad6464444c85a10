//! Samples a PNG row by row, so that its pixels need not be held all at once.

use std::io::Cursor;
use std::iter::zip;

use png::{Decoder, DecodingError, Transformations};

use crate::brand::visibility::{Pixel, SIDE};

/// Samples along each side of a thumbnail pixel: as many as SVG's anti-aliasing takes.
const SAMPLES: usize = 4;

pub(super) fn of_png(bytes: &[u8]) -> Result<Vec<Pixel>, DecodingError> {
    let mut decoder = Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let (width, height) = (reader.info().width as usize, reader.info().height as usize);
    let mut samples = Samples::of(width, height, reader.output_color_type().0.samples());
    if reader.info().interlaced {
        // No row is complete before the last pass.
        let mut image = vec![0; width * height * samples.channels];
        let row_length = reader.next_frame(&mut image)?.line_size;
        image.chunks(row_length).enumerate().for_each(|(y, row)| samples.add(y, row));
    } else {
        let mut y = 0;
        while let Some(row) = reader.next_row()? {
            samples.add(y, row.data());
            y += 1;
        }
    }
    Ok(samples.means())
}

struct Samples {
    channels: usize,
    /// The columns and rows of the image that are sampled, in order.
    columns: Vec<usize>,
    rows: Vec<usize>,
    /// For each of the thumbnail's pixels, its samples' channels times their alpha.
    sums: Vec<[u32; 4]>,
}

impl Samples {
    fn of(width: usize, height: usize, channels: usize) -> Self {
        let longest = width.max(height);
        let spread = |length: usize| {
            let count = (length * SIDE as usize + longest / 2) / longest * SAMPLES;
            Vec::from_iter((0..count).map(|index| (2 * index + 1) * length / (2 * count)))
        };
        let (columns, rows) = (spread(width), spread(height));
        let sums = vec![[0; 4]; columns.len() * rows.len() / SAMPLES.pow(2)];
        Self { channels, columns, rows, sums }
    }

    fn add(&mut self, y: usize, row: &[u8]) {
        match self.channels {
            1 => self.add_pixels(y, row, |[grey]| [grey, grey, grey, 255]),
            2 => self.add_pixels(y, row, |[grey, alpha]| [grey, grey, grey, alpha]),
            3 => self.add_pixels(y, row, |[red, green, blue]| [red, green, blue, 255]),
            _ => self.add_pixels(y, row, |rgba| rgba),
        }
    }

    fn add_pixels<const N: usize>(
        &mut self,
        y: usize,
        row: &[u8],
        rgba: impl Fn([u8; N]) -> Pixel,
    ) {
        let (pixels, columns) = (row.as_chunks().0, self.columns.as_chunks::<SAMPLES>().0);
        // A small image has fewer rows than are sampled.
        let first = self.rows.partition_point(|at| *at < y);
        for index in first..self.rows.partition_point(|at| *at <= y) {
            for (sums, columns) in zip(&mut self.sums[index / SAMPLES * columns.len()..], columns) {
                for x in columns {
                    let [red, green, blue, alpha] = rgba(pixels[*x]).map(u32::from);
                    zip(&mut *sums, [red, green, blue, 255])
                        .for_each(|(sum, it)| *sum += it * alpha);
                }
            }
        }
    }

    fn means(&self) -> Vec<Pixel> {
        let count = SAMPLES.pow(2) as u32;
        let mean = |sum: u32| ((sum + count * 127) / (count * 255)) as u8;
        self.sums.iter().map(|sums| sums.map(mean)).collect()
    }
}
