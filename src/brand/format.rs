//! The two formats that a logo is stored in, and telling them from what people save by mistake.

use super::{Defect, Raster};

/// The format of an artwork file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Svg,
    Png,
}

impl Format {
    /// The file extension, without its dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Svg => "svg",
            Self::Png => "png",
        }
    }

    /// The format that a file name claims, by its extension in any case.
    pub fn of_name(name: &str) -> Option<Self> {
        let (_, extension) = name.rsplit_once('.')?;
        [Self::Svg, Self::Png]
            .into_iter()
            .find(|format| extension.eq_ignore_ascii_case(format.extension()))
    }

    /// The format to try on bytes that have no trustworthy name, such as a download.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        if Raster::of(bytes) == Some(Raster::Png) { Self::Png } else { Self::Svg }
    }

    /// Refuses bytes that are plainly something else, which a decoder would only call malformed.
    pub(super) fn confirm(self, bytes: &[u8]) -> Result<(), Defect> {
        const ADD: &str = "run `catalog brand add SLUG FILE`, which converts it to PNG";
        const CONVERT: &str = "get the logo as SVG, PNG, JPEG or WebP, or convert it to PNG";
        const DOWNLOAD: &str =
            "download the image itself again: this may be an error or sign-in page";
        const RENAME: &str = "give the file the extension of its content";

        let head = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]).to_ascii_lowercase();
        let head = head.trim_start_matches('\u{feff}').trim_start();
        let (found, help) = match bytes {
            _ if let Some(raster) = Raster::of(bytes) => match raster {
                Raster::Png if self == Self::Png => return Ok(()),
                Raster::Png => ("a PNG image", RENAME),
                Raster::Jpeg => ("a JPEG image", ADD),
                Raster::WebP => ("a WebP image", ADD),
            },
            [] => ("nothing", DOWNLOAD),
            [0, 0, 1, 0, ..] => ("an ICO icon", CONVERT),
            [0x1f, 0x8b, ..] => ("gzip data", "decompress it first"),
            _ if bytes.starts_with(b"GIF8") => ("a GIF image", CONVERT),
            _ if bytes.get(4..12) == Some(b"ftypavif") => ("an AVIF image", CONVERT),
            _ if bytes.starts_with(b"%PDF") => ("a PDF document", CONVERT),
            _ if head.starts_with("version https://git-lfs") => {
                ("a Git LFS pointer", "run `git lfs pull`")
            }
            _ if head.starts_with("<!doctype html") || head.starts_with("<html") => {
                ("an HTML page", DOWNLOAD)
            }
            _ if self == Self::Svg => return Ok(()),
            _ if head.contains("<svg") => ("an SVG image", RENAME),
            _ => ("data of an unknown kind", CONVERT),
        };
        let expected = self.extension().to_uppercase();
        Err(Defect::new(format!("the file should be {expected} but holds {found}"), help))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::brand::{MAX_BYTES, inspect};

    const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

    #[test]
    fn names_and_bytes_give_a_format() {
        assert_eq!(Format::of_name("my logo.v2.SVG"), Some(Format::Svg));
        assert_eq!(Format::of_name("dark.Png"), Some(Format::Png));
        assert_eq!(Format::of_name("logo.svgz"), None);
        assert_eq!(Format::of_name("svg"), None);
        assert_eq!(Format::of_bytes(PNG_SIGNATURE), Format::Png);
        assert_eq!(Format::of_bytes(b"anything"), Format::Svg);
    }

    #[test]
    fn content_of_another_kind_is_named() {
        let cases: [(&[u8], _, _); 9] = [
            (PNG_SIGNATURE, Format::Svg, "a PNG image"),
            (b"<?xml version='1.0'?><svg/>", Format::Png, "an SVG image"),
            (b"\xff\xd8\xff\xe0", Format::Png, "a JPEG image"),
            (b"RIFF\0\0\0\0WEBP", Format::Svg, "a WebP image"),
            (b"\n<!doctype HTML><svg/>", Format::Svg, "an HTML page"),
            (b"\x1f\x8b\x08", Format::Svg, "gzip data"),
            (b"%PDF-1.7", Format::Svg, "a PDF document"),
            (b"{}", Format::Png, "data of an unknown kind"),
            (b"", Format::Svg, "nothing"),
        ];
        for (bytes, format, found) in cases {
            let message = inspect(bytes, format).unwrap_err().message;
            assert!(message.ends_with(found), "{message}");
        }
    }

    #[test]
    fn an_oversized_file_is_refused_unread() {
        let defect = inspect(&vec![b' '; MAX_BYTES + 1], Format::Svg).unwrap_err();
        assert_eq!(defect.message, "the file is larger than 2 MiB");
    }
}
