//! `brand check` and `brand add`. What counts as good artwork is tested beside its code.

use std::io::Cursor;

use catalog::json::sha256;
use image::{ImageFormat, Rgb, RgbImage};

use crate::support::{DRAFT, Provider, Reply, Sandbox, Server};

pub fn disc(colour: &str) -> String {
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 8 8'>\n<circle cx='4' cy='4' r='4' fill='{colour}'/>\n</svg>\n"
    )
}

fn avatar(format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_pixel(160, 128, Rgb([0, 140, 140])).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

#[test]
fn a_refusal_names_the_element_and_its_line() {
    let sandbox = Sandbox::bare();
    sandbox.write("good.svg", disc("teal"));
    sandbox.write("bad.svg", disc("teal").replace("</svg>", "<script>1</script></svg>"));
    let findings = sandbox.exits(1, "brand check good.svg bad.svg --format json").findings();
    assert!(
        matches!(&findings[..], [only] if only["file"] == "bad.svg" && only["line"] == 3),
        "{findings:?}"
    );
    sandbox.exits(2, "brand check absent.svg");
}

#[test]
fn adding_records_provenance_and_keeps_the_bytes_and_the_comments() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    let brand = "brands/notes/brand.toml";
    sandbox.replace(brand, "[light]", "aliases = ['jot'] # Its old name.\n\n[light]");
    let black = disc("black").replace('\n', "\r\n");
    sandbox.write("black.svg", &black);
    sandbox.ok("brand add notes black.svg --source https://notes.example/press");
    assert_eq!(sandbox.read("brands/notes/notes.svg"), black);
    sandbox.ok("generate");
    sandbox.ok("check").says("cannot be seen on #18181b");

    let host = Server::start(|_| Reply::body(200, "image/svg+xml", disc("white")));
    sandbox.ok(&format!("brand add notes '{}/logo?signature=abc' --dark", host.origin));
    sandbox.ok("generate");
    assert!(sandbox.codes("").is_empty());
    let file = sandbox.read(brand);
    assert!(
        file.contains("# Its old name.")
            && file.contains("/logo\"")
            && !file.contains("placeholder"),
        "{file}"
    );

    sandbox.write("brands/notes/notes.svg", disc("black"));
    sandbox.ok("check");
    sandbox.write("brands/notes/notes.svg", disc("white"));
    sandbox.write("brands/notes/notes-dark.svg", disc("black"));
    sandbox.exits(1, "check").says("logo-modified").says("swap the light and dark");
}

#[test]
fn a_jpeg_or_a_webp_is_stored_as_png_with_the_hash_of_the_original() {
    let (sandbox, provider) = (Sandbox::new(), Provider::open());
    let holds_conversion_of = |format| {
        let png = std::fs::read(sandbox.root().join("brands/notes/notes.png")).unwrap();
        let image = image::load_from_memory_with_format(&png, ImageFormat::Png).unwrap();
        assert_eq!((image.width(), image.height()), (160, 128));
        let brand: toml::Table = sandbox.read("brands/notes/brand.toml").parse().unwrap();
        assert_eq!(brand["light"]["sha256"], sha256(&png).into());
        assert_eq!(brand["light"]["original_sha256"], sha256(&avatar(format)).into());
    };
    let host = Server::start(|_| Reply::body(200, "image/webp", avatar(ImageFormat::WebP)));
    sandbox.ok(&format!("ingest {} {DRAFT} --logo {}/avatar", provider.url, host.origin));
    holds_conversion_of(ImageFormat::WebP);

    sandbox.write("avatar.jpg", avatar(ImageFormat::Jpeg));
    sandbox.write("misnamed.png", avatar(ImageFormat::Jpeg));
    sandbox.ok("brand check avatar.jpg");
    sandbox.exits(1, "brand check misnamed.png").says("converts it to PNG");
    sandbox.ok("brand add notes misnamed.png --source https://notes.example/").says("converted");
    holds_conversion_of(ImageFormat::Jpeg);
    assert!(!sandbox.codes("").iter().any(|code| code.starts_with("logo-")));

    sandbox.write("disc.svg", disc("teal"));
    sandbox.ok("brand add notes disc.svg");
    assert!(!sandbox.read("brands/notes/brand.toml").contains("original_sha256"));
}

#[test]
fn a_panic_of_the_renderer_is_only_a_finding() {
    let sandbox = Sandbox::bare();
    let far_away = "<path d='M1e30 3e9l9 9 1e-9 3' transform='translate(-1e5)' stroke='red'/>
        <filter id='f' x='1e-9' width='1e-9'><feTurbulence/></filter>
        <circle cx='1' r='9' filter='url(#f)'/></svg>";
    sandbox.write("odd.svg", disc("teal").replace("</svg>", far_away));
    let printed =
        sandbox.exits(1, "brand check odd.svg").says("a value in it is out of range").printed();
    assert!(!printed.contains("panicked"), "{printed}");
}

#[test]
fn refused_artwork_changes_nothing() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    sandbox.write("blank.svg", disc("none"));
    let jpeg = avatar(ImageFormat::Jpeg);
    sandbox.write("partial.jpg", &jpeg[..jpeg.len() - 40]);
    let before = sandbox.contents();
    sandbox.exits(1, "brand add notes blank.svg").says("blank");
    sandbox.exits(1, "brand add notes partial.jpg").says("cut short");
    assert_eq!(sandbox.contents(), before);
}
