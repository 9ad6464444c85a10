//! Whole files through every stage. Test threads have the 2 MiB stacks that workers have.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{MAX_DEPTH, SVG_NAMESPACE};
use crate::brand::{Artwork, Defect, Format, Theme, inspect};

const MARK: &str = r#"<path id="mark" d="M2 2H30V30Z" fill="teal"/>"#;

fn sized(size: &str, body: &str) -> String {
    let namespaces = r#"xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:ed="urn:editor""#;
    format!("<svg xmlns=\"{SVG_NAMESPACE}\" {namespaces} {size}>\n{body}</svg>")
}

/// A good logo with `extra` on its second line.
fn logo(extra: &str) -> String {
    sized("viewBox='0 0 32 32'", &format!("{extra}{MARK}"))
}

fn judge(file: impl AsRef<[u8]>) -> Result<Artwork, Defect> {
    inspect(file.as_ref(), Format::Svg)
}

#[track_caller]
fn refused(file: impl AsRef<[u8]>, expected: &str) -> Option<usize> {
    let defect = judge(file).expect_err(expected);
    assert!(defect.message.contains(expected), "{expected}: {defect}");
    defect.line
}

/// Definitions `n1` to `n{levels}`, each made by `level` from its id and the id before it.
fn chain(levels: usize, level: impl Fn(&str, &str) -> String) -> String {
    let definitions = (1..=levels).map(|n| level(&format!("n{n}"), &format!("n{}", n - 1)));
    format!("<defs><g id='n0'/>{}</defs>", String::from_iter(definitions))
}

#[test]
fn what_editors_save_is_accepted() {
    for extra in [
        "<ed:view page='https://example.com/' only_selected='false'/><g ed:label='a(b)'/>",
        "<metadata><?xpacket begin=''?><ed:image>AAAA</ed:image><sfw xmlns='urn:a'/></metadata>",
        "<metadata><Generated>No</Generated></metadata><desc>url(x) &amp; @import</desc>",
        "<switch><foreignObject requiredExtensions='http://ns.adobe.com/AdobeIllustrator/10.0/'>
         <ed:pgfRef xlink:href='#data'/></foreignObject><g/></switch><ed:pgf id='data'/>",
        "<text><title>Stray</title><tspan> </tspan></text>",
        "<flowRoot><flowRegion><rect width='1' height='1'/></flowRegion><flowPara/></flowRoot>",
        "<style><![CDATA[ .a,g>.b{fill:url(#g)} @media print{path{fill:#000}} ]]></style>",
        "<clipPath id='c'><use href='#p'/></clipPath><circle id='p' r='9' clip-path='url(#c)'/>",
        "<filter id='f'><feDropShadow/></filter><use xlink:href='#mark' filter='url(#f)'/>",
        "<pattern id='p' width='.2' height='.2'><circle r='1'/></pattern>
         <circle r='50%' fill='url(#p)' stroke='red' stroke-dasharray='1 2'/>",
        "<marker id='m'><circle r='1'/></marker><path d='M0 0 9 9 0 9' style='marker:url(#m)'/>",
    ] {
        assert_eq!(judge(logo(extra)).err(), None, "{extra}");
    }
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let text = logo("<title>Café</title>");
    let declared = |encoding| format!("<?xml version='1.0' encoding='{encoding}'?>\n{text}");
    let utf16 = format!("\u{feff}{}", declared("UTF-16"));
    let entities = format!(
        "<!DOCTYPE svg PUBLIC '-//W3C//DTD SVG 1.1//EN' 'http://www.w3.org/svg11.dtd' [
         <!ENTITY ns_svg \"{SVG_NAMESPACE}\">]>{}",
        text.replace(SVG_NAMESPACE, "&ns_svg;")
    );
    let files: [Vec<u8>; 5] = [
        format!("\u{feff}{}", declared("utf-8")).into(),
        text.replace('\n', "\r\n").into(),
        declared("iso-8859-1").chars().map(|it| it as u8).collect(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        entities.into(),
    ];
    for file in files {
        assert_eq!(judge(file), Ok(judge(&text).unwrap()));
    }
    refused(declared("ISO-2022-JP"), "encoding");
    refused(b"<svg>\xe9</svg>", "encoding");
}

#[test]
fn a_wide_gamut_colour_falls_back_to_the_one_before_it() {
    let body = "<circle r='32' style='fill:white;fill:color(display-p3 1 1 1)'/>";
    let artwork = judge(sized("viewBox='0 0 32 32'", body)).unwrap();
    assert!(artwork.visible_on(Theme::Dark) && !artwork.visible_on(Theme::Light));
}

#[test]
fn a_variable_has_its_own_colour_or_else_its_fallback() {
    for body in [
        "<style>:root{--ink: #fff} circle{fill:var(--ink)}</style><circle r='32'/>",
        "<g style='--ink:rgb(255, 255, 255)'><circle r='32' fill='var(--ink, black)'/></g>",
        "<circle r='32' fill='var(--fill-0, white)'/>",
    ] {
        let artwork = judge(sized("viewBox='0 0 32 32'", body)).unwrap();
        assert!(artwork.visible_on(Theme::Dark) && !artwork.visible_on(Theme::Light), "{body}");
    }
    let disguised = "<circle id='a' r='32'/><use href='var(--b,#a)'/>";
    refused(sized("viewBox='0 0 32 32'", disguised), "<use>");
}

#[test]
fn hazards_are_named_with_their_line() {
    for (extra, expected) in [
        ("<script/>", "<script> can run a script"),
        ("<ed:x><SCRIPT xmlns='urn:a'/></ed:x>", "<SCRIPT> can run"),
        ("<metadata><img xmlns='urn:a'/></metadata>", "<img> embeds"),
        ("<h:p xmlns:h='http://www.w3.org/1999/xhtml'/>", "not SVG"),
        ("<foreignObject ed:requiredExtensions='http://ns.adobe.com/'/>", "not SVG"),
        ("<g OnClick='x'/>", "<g> has `OnClick`, which can run"),
        ("<a xlink:href='&#106;avascript:x'/>", "`xlink:href`"),
        ("<use href='#mark' xlink:href='a.svg#b'/>", "outside"),
        ("<g xml:base='//example.com/'/>", "`xml:base`"),
        ("<g fill='&#117;rl(a.svg#b)'/>", "outside"),
        ("<style>@im<!---->port 'a';</style>", "`@import`"),
        ("<style>/*<g/>*/</style>", "<g> is not allowed"),
        ("<filter><feImage href='#mark'/></filter>", "<feImage>"),
        ("<set attributeName='href'/>", "<set> is an animation"),
        ("<text><a>A</a></text>", "live text"),
        ("<blink/>", "<blink> is not allowed"),
        ("<?xml-stylesheet href='a.css'?>", "<?xml-stylesheet?>"),
        ("<g></a>", "not well-formed"),
    ] {
        assert_eq!(refused(logo(extra), expected), Some(2), "{extra}");
    }
    let sheet = logo("<style>\r\na{}\r\nb{animation:c}</style>");
    assert_eq!(refused(sheet, "`animation`"), Some(4));
}

#[test]
fn a_doctype_may_only_name_plain_text() {
    for (doctype, expected) in [
        ("[<!ATTLIST svg onload CDATA 'x'>]", "<!ATTLIST>"),
        ("[<!ENTITY a SYSTEM 'a.xml'>]", "<!ENTITY>"),
        ("[<!ENTITY % a 'b'>]", "<!ENTITY>"),
        ("[<!ENTITY a '<g/>'>]", "<!ENTITY>"),
        ("[<!ENTITY a 'b'><!ENTITY c '&a;&a;'>]", "<!ENTITY>"),
        ("SYSTEM 'a.dtd'", "external DTD"),
    ] {
        let file = format!("\n<!DOCTYPE svg {doctype}>{}", logo(""));
        assert_eq!(refused(file, expected), Some(2));
    }
    let doctype = format!("<!DOCTYPE svg [<!ENTITY a '{}'>]>", "a".repeat(9000));
    refused(doctype + &logo(&"&a;".repeat(9000)), "too much text");
}

#[test]
fn the_canvas_must_be_a_usable_svg() {
    refused("<svg/>", "lacks the SVG namespace");
    refused("<Error/>", "<Error> is the root");
    refused(sized("viewBox='0 0 32 32'", "<g/>"), "blank");
    refused(sized("viewBox='99 99 32 32'", MARK), "blank");
    refused(sized("width='0' height='0'", MARK), "invalid size");
    refused(sized("width='35mm' height='7mm'", MARK), "too wide");
    refused(sized("viewBox='0 0 32 160'", MARK), "too tall");
    assert!(judge(sized("viewBox='0 0 159 32'", MARK)).is_ok());
}

#[test]
fn depth_is_limited_to_what_the_stack_holds() {
    let nested =
        |depth| logo(&("<svg opacity='.9'>".repeat(depth) + MARK + &"</svg>".repeat(depth)));
    let masked = |levels| {
        let mask =
            |id: &str, inner: &str| format!("<mask id='{id}' mask='url(#{inner})'>{MARK}</mask>");
        logo(&format!("{}<circle r='9' mask='url(#n{levels})'/>", chain(levels, mask)))
    };
    assert!(judge(nested(MAX_DEPTH - 2)).is_ok());
    assert!(judge(masked(MAX_DEPTH - 4)).is_ok());
    refused(nested(20_000), "levels deep");
    refused(masked(MAX_DEPTH), "levels deep");
    refused(logo("<g id='a'><use href='#a'/></g>"), "refers to itself");
}

#[test]
fn references_that_multiply_are_refused() {
    for (container, reference) in [
        ("g", "<use href='#ID'/>"),
        ("pattern", "<g fill='url(#ID)'><circle r='1'/></g>"),
        ("mask", "<circle r='1' style='mask:url( \"#ID\" )'/>"),
        ("clipPath", "<circle r='1' clip-path='url(#ID)'/>"),
        ("marker", "<path class='ID' d='M0 0 1 1 2 2'/>"),
    ] {
        let level = |id: &str, inner: &str| {
            let content = reference.replace("ID", inner).repeat(8);
            let sheet = format!("<style>.{id}{{marker-mid:url(#{id})}}</style>");
            format!("{sheet}<{container} id='{id}'>{content}</{container}>")
        };
        refused(logo(&chain(12, level)), "too large once references");
    }
}

#[test]
fn costly_markup_is_refused() {
    let numbered = |count, item: fn(usize) -> String| String::from_iter((0..count).map(item));
    let deep = "<g>".repeat(50) + &"</g>".repeat(50);
    for (extra, expected) in [
        ("<g/>".repeat(50_000), "nodes"),
        (format!("<g {}/>", numbered(300, |n| format!("a{n}='' "))), "attributes"),
        (numbered(1000, |n| format!("<g xmlns:a{n}='b'/>")), "namespaces"),
        (
            format!("<style>{}{{{}}}</style>", "a,".repeat(2000), "b:c;".repeat(2000)),
            "too much CSS",
        ),
        (format!("<style>a {}{{b:c}}</style>{deep}", "* ".repeat(25)), "too large"),
        ("<path d='M0 0A1e90 1e90 0 1 1 1e90 0'/>".into(), "too large"),
        ("<circle r='1e38'/>".into(), "`r` that is out of range"),
        (format!("<style>{}a{{b:c}}</style>", "g+".repeat(30_000)), "too much CSS"),
        (format!("<g filter='{}'/>", "sepia() ".repeat(9000)), "too large"),
        ("<g mask='inherit'/>".into(), "inherits its `mask`"),
    ] {
        refused(logo(&extra), expected);
    }
}

#[test]
fn a_long_path_is_accepted_if_its_edges_are_spread_out() {
    let zigzag = format!("<path d='M0 0{}'/>", "l9 .001-9 .001".repeat(15_000));
    assert_eq!(judge(logo(&zigzag)).err(), None);
}

#[test]
fn costly_painting_is_refused() {
    let filtered = |primitives: &str| {
        let region = "x='-9' y='-9' width='99' height='99'";
        format!("<filter id='f' {region}>{primitives}</filter><circle r='9' filter='url(#f)'/>")
    };
    let kernel = format!("<feConvolveMatrix order='20' kernelMatrix='{}'/>", "1 ".repeat(400));
    let tile = "<pattern id='p' width='999' height='999'><circle r='1'/></pattern>
                <circle r='9' fill='url(#p)'/>";
    let line = |stroke| format!("<path d='M0 0 32 32' stroke='red' {stroke}/>");
    for (extra, expected) in [
        (filtered(&"<feGaussianBlur stdDeviation='9'/>".repeat(200)), "<filter>"),
        (filtered("<feTurbulence numOctaves='999'/>"), "<filter>"),
        (filtered(&kernel), "<filter>"),
        (tile.into(), "<pattern>"),
        (line("stroke-dasharray='.0001'"), "`stroke-dasharray`"),
        (line("stroke-width='1e20'"), "larger than the canvas"),
        ("<circle r='30' transform='scale(-1e9)'/>".into(), "larger than the canvas"),
        (format!("<path d='M0 0{}'/>", " 9 9 0 9".repeat(20_000)), "<path>"),
    ] {
        refused(logo(&extra), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_damage_gets_a_script_accepted_or_misplaces_a_refusal(
        edits in prop::collection::vec(
            (any::<Index>(), select(vec!["<", ">", "'", "&", "é", "\n", "/", "<!ENTITY ", "url("])),
            1..4,
        )
    ) {
        let mut file = logo("<style>a{fill:url(#b)}</style>\0<g fill='red'/>").into_bytes();
        for (place, text) in edits {
            let at = place.index(file.len());
            file.splice(at..at, text.bytes());
        }
        let file = String::from_utf8_lossy(&file).replace('\0', "<script/>");
        let line = judge(&file).unwrap_err().line;
        prop_assert!(line.is_none_or(|line| (1..=file.lines().count()).contains(&line)));
    }
}
