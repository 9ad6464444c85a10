use image::codecs::jpeg::JpegEncoder;
use image::{
    GenericImageView, ImageBuffer, ImageFormat, Luma, LumaA, Rgb, RgbImage, Rgba, RgbaImage,
};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::brand::{Format, convert, inspect};

const TEAL: Pixel = [0, 140, 140, 255];

fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn plain(width: u32, height: u32, colour: Pixel) -> Vec<u8> {
    encode(RgbaImage::from_pixel(width, height, Rgba(colour)), ImageFormat::Png)
}

/// Pixels that do not compress.
fn noise(width: u32, height: u32) -> RgbImage {
    let mut state = 1_u64;
    RgbImage::from_fn(width, height, |_, _| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let [red, green, blue, ..] = state.to_be_bytes();
        Rgb([red, green, blue])
    })
}

/// A chunk that holds two big-endian numbers, then `rest`.
fn chunk(kind: &[u8], numbers: [u32; 2], rest: &[u8]) -> Vec<u8> {
    framed([kind, numbers.map(u32::to_be_bytes).as_flattened(), rest].concat())
}

/// A chunk's kind and data, between their length and their checksum.
fn framed(body: Vec<u8>) -> Vec<u8> {
    let crc = !body.iter().fold(!0_u32, |crc, &byte| {
        (0..8).fold(crc ^ u32::from(byte), |crc, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320))
    });
    [&(body.len() as u32 - 4).to_be_bytes(), &body[..], &crc.to_be_bytes()].concat()
}

fn converted(bytes: &[u8]) -> DynamicImage {
    let png = convert(bytes).unwrap().unwrap();
    assert!(inspect(&png, Format::Png).is_ok());
    image::load_from_memory_with_format(&png, ImageFormat::Png).unwrap()
}

#[test]
fn unusable_pngs_are_refused() {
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
        (good[..good.len() - 2].to_vec(), "cut short"),
        ([signature, header, &animation, rest].concat(), "animated"),
    ] {
        let message = inspect(&bytes, Format::Png).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn broken_metadata_is_ignored_as_a_browser_ignores_it() {
    let good = plain(128, 128, TEAL);
    for kind in [b"tEXt", b"zTXt", b"iTXt", b"iCCP"] {
        let bytes = [&good[..33], &chunk(kind, [u32::MAX; 2], b"x"), &good[33..]].concat();
        assert_eq!(thumbnail(&bytes), thumbnail(&good));
    }
}

#[test]
fn a_thumbnail_keeps_the_shape_and_colour() {
    assert_eq!(thumbnail(&plain(128, 128, TEAL)), Ok(vec![TEAL; 64 * 64]));
    assert_eq!(thumbnail(&plain(639, 128, TEAL)), Ok(vec![TEAL; 64 * 13]));
}

#[test]
fn an_interlaced_png_has_the_same_thumbnail() {
    let image = noise(128, 130);
    // Adam7's passes: the first column and row of each, and its steps across and down.
    let first = [(0, 0), (4, 0), (0, 4), (2, 0), (0, 2), (1, 0), (0, 1)];
    let steps = [(8, 8), (8, 8), (4, 8), (4, 4), (2, 4), (2, 2), (1, 2)];
    let mut rows = Vec::new();
    for ((left, top), (across, down)) in first.into_iter().zip(steps) {
        for y in (top..130).step_by(down) {
            rows.push(0);
            rows.extend((left..128).step_by(across).flat_map(|x| image.get_pixel(x, y).0));
        }
    }
    let ordinary = encode(image, ImageFormat::Png);
    let header = chunk(b"IHDR", [128, 130], &[8, 2, 0, 0, 1]);
    let length = [rows.len() as u16, !rows.len() as u16].map(u16::to_le_bytes);
    let uncompressed =
        framed([b"IDAT\x78\x01\x01", length.as_flattened(), &rows, &[0; 4]].concat());
    let interlaced = [&ordinary[..8], &header, &uncompressed, &framed(b"IEND".into())].concat();
    assert_eq!(thumbnail(&interlaced).unwrap(), thumbnail(&ordinary).unwrap());
}

#[test]
fn samples_of_every_kind_are_averaged_by_their_alpha() {
    fn striped<P: image::Pixel>(stripes: [P; 2]) -> ImageBuffer<P, Vec<P::Subpixel>> {
        ImageBuffer::from_fn(128, 128, |x, _| stripes[x as usize % 2])
    }
    let cases: [(DynamicImage, _); 4] = [
        (striped([Rgba([200_u8, 0, 0, 255]), Rgba([0, 200, 0, 0])]).into(), [100, 0, 0, 127]),
        (striped([Rgb([200_u8, 0, 0]), Rgb([0, 200, 0])]).into(), [100, 100, 0, 255]),
        (striped([LumaA([80 * 257_u16, 51 * 257]); 2]).into(), [16, 16, 16, 51]),
        (striped([Luma([0_u8]), Luma([170])]).into(), [85, 85, 85, 255]),
    ];
    for (image, mean) in cases {
        assert_eq!(thumbnail(&encode(image, ImageFormat::Png)), Ok(vec![mean; 64 * 64]));
    }
}

#[test]
fn a_conversion_keeps_every_pixel_and_its_alpha() {
    let image = RgbaImage::from_fn(200, 130, |x, y| Rgba([x as u8, y as u8, 9, 1 + x as u8]));
    assert_eq!(converted(&encode(image.clone(), ImageFormat::WebP)), image.into());
    assert_eq!(convert(&plain(128, 128, TEAL)), Ok(None));
}

#[test]
fn a_conversion_turns_a_photo_upright_and_keeps_only_its_colour_profile() {
    let quarter_turn = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let profile = [&[0; 16][..], b"RGB ", &[0; 108]].concat();
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new(&mut jpeg);
    encoder.set_exif_metadata(quarter_turn.to_vec()).unwrap();
    encoder.set_icc_profile(profile.clone()).unwrap();
    noise(200, 130).write_with_encoder(encoder).unwrap();

    let mut png = PngDecoder::new(Cursor::new(convert(&jpeg).unwrap().unwrap())).unwrap();
    assert_eq!(png.dimensions(), (130, 200));
    assert_eq!((png.icc_profile().unwrap(), png.exif_metadata().unwrap()), (Some(profile), None));
}

#[test]
fn an_image_that_outgrows_the_limit_as_png_is_shrunk() {
    assert_eq!(converted(&encode(noise(1000, 800), ImageFormat::Jpeg)).dimensions(), (640, 512));
}

#[test]
fn unusable_jpegs_and_webps_are_refused() {
    for format in [ImageFormat::Jpeg, ImageFormat::WebP] {
        let good = encode(noise(128, 128), format);
        for (bytes, expected) in [
            (encode(noise(127, 128), format), "127 by 128 pixels"),
            (encode(noise(4097, 1), format), "4097 by 1 pixels"),
            (good[..good.len() / 2].to_vec(), "cannot be decoded"),
            (good[..16].to_vec(), "cannot be decoded"),
            ([good, vec![0; MAX_BYTES]].concat(), "larger than 2 MiB"),
        ] {
            let message = convert(&bytes).unwrap_err().message;
            assert!(message.contains(expected), "{format:?}: {message}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::seeded() })]

    #[test]
    fn a_damaged_file_is_refused_or_becomes_a_whole_png(
        format in select(vec![ImageFormat::Jpeg, ImageFormat::WebP]),
        edits in prop::collection::vec(any::<(Index, u8)>(), 1..4),
    ) {
        let mut bytes = encode(RgbImage::from_pixel(128, 128, Rgb([0, 140, 140])), format);
        for (place, byte) in edits {
            *place.get_mut(&mut bytes) = byte;
        }
        if let Ok(Some(png)) = convert(&bytes) {
            prop_assert!(thumbnail(&png).is_ok());
        }
    }
}
