//! A brand's artwork: present, safe, visible, unchanged and accounted for.

use std::collections::BTreeMap;
use std::io;

use super::{Found, Subject};
use crate::brand::{self, Artwork, Format, Theme};
use crate::finding::{Code, Finding};
use crate::json::sha256;
use crate::model::{ARTWORK_URL, ArtworkName, Brand, Logo, logo_urls};
use crate::store::{Source, paths};

/// The bytes of each file that the brand declares.
pub type Files = BTreeMap<ArtworkName, io::Result<Vec<u8>>>;

pub fn check(subject: &Subject, found: &mut Found) {
    let entry = subject.entry;
    let declared = |name: &str| {
        entry.brand.iter().flat_map(|brand| brand.logos()).any(|(_, logo)| &*logo.file == name)
    };
    for name in entry.artwork_files.iter().filter(|name| !declared(name) && !paths::is_notice(name))
    {
        let path = format!("{}/{}/{name}", paths::BRANDS, entry.slug);
        let finding = Finding::new(Code::LogoUnused, format!("no brand.toml names {name}"));
        found.push(finding.about(name).file(path));
    }
    branding(subject, found);
    let Some(brand) = &entry.brand else { return };
    if entry.provider.is_none() {
        found.push(brand.flag(Code::LogoUnused, "", "this brand has no provider"));
    }

    let mut inspect = |key, logo: &Logo| {
        let path = paths::artwork(&entry.slug, &logo.file);
        let bytes = readable(brand, key, subject.artwork.get(&logo.file)?, found)?;
        if logo.sha256.as_ref().is_some_and(|recorded| !has_hash(bytes, recorded)) {
            let message = format!("{} is not the file that was recorded", logo.file);
            let finding = brand.flag(Code::LogoModified, &format!("{key}/sha256"), message);
            found.push(finding.about(sha256(bytes)));
        }
        let format = Format::of_name(&logo.file)?;
        let judged = judge(&path, bytes, format).map_err(|finding| found.push(*finding));
        Some((path, judged.ok()?))
    };
    let light = inspect("light", &brand.light);
    let dark = brand.dark.as_ref().map(|logo| inspect("dark", logo));
    // Until both files can be drawn, nothing is known of how they look.
    if let (Some(light), None | Some(Some(_))) = (&light, &dark) {
        found.extend(visibility(light, dark.as_ref().and_then(Option::as_ref)));
    }

    let unsourced = brand.logos().find(|(_, logo)| logo.source.is_none() || logo.sha256.is_none());
    if brand.light.placeholder {
        found.push(brand.flag(
            Code::LogoPlaceholder,
            "light/placeholder",
            "the logo is a placeholder",
        ));
    } else if let Some((key, _)) = unsourced.filter(|_| light.is_some()) {
        found.push(brand.flag(
            Code::LogoUnsourced,
            &format!("{key}/file"),
            "the artwork's source is unknown",
        ));
    }
}

fn readable<'a>(
    brand: &Source<Brand>,
    key: &str,
    file: &'a io::Result<Vec<u8>>,
    found: &mut Found,
) -> Option<&'a [u8]> {
    let (code, message) = match file {
        Ok(bytes) => return Some(bytes),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            (Code::LogoMissing, format!("the {key} logo is not in the brand folder"))
        }
        Err(error) => (Code::LogoInvalid, format!("cannot read the {key} logo: {error}")),
    };
    let finding = brand.flag(code, &format!("{key}/file"), message);
    found.push(match (code, key) {
        (Code::LogoMissing, "dark") => finding.help("run `catalog brand add SLUG FILE --dark`"),
        _ => finding,
    });
    None
}

/// Git may change an SVG's line ends on checkout, which changes nothing that it draws.
fn has_hash(bytes: &[u8], recorded: &str) -> bool {
    let matches = |bytes: &[u8]| sha256(bytes).eq_ignore_ascii_case(recorded);
    matches(bytes)
        || str::from_utf8(bytes).is_ok_and(|text| {
            let unix = text.replace("\r\n", "\n");
            matches(unix.as_bytes()) || matches(unix.replace('\n', "\r\n").as_bytes())
        })
}

/// The logos that the provider file names, against those in the brand folder.
fn branding(subject: &Subject, found: &mut Found) {
    let (entry, brand) = (subject.entry, subject.entry.brand.as_deref());
    let Some(provider) = &entry.provider else { return };
    let own = provider.branding.clone().unwrap_or_default();
    if own.logo_url.is_none() && brand.is_none() {
        found.push(provider.flag(Code::LogoMissing, "/branding", "the provider has no artwork"));
    }
    let (light, dark) = logo_urls(&entry.slug, brand);
    let named = [("logo_url", &own.logo_url), ("dark_logo_url", &own.dark_logo_url)];
    for (key, url) in named.into_iter().filter_map(|(key, url)| Some((key, url.as_ref()?))) {
        let in_folder = brand.is_some() && (*url == light || Some(url) == dark.as_ref());
        if url.starts_with(ARTWORK_URL) && !in_folder {
            let message = format!("{url} is not in the brand folder");
            return found.push(provider.flag(
                Code::LogoMissing,
                &format!("/branding/{key}"),
                message,
            ));
        }
    }
    if brand.is_some()
        && own.logo_url.is_some()
        && (own.logo_url, own.dark_logo_url) != (Some(light), dark)
    {
        let message = "the definition and the brand folder name different logos";
        found.push(provider.flag(Code::LogoDiffers, "/branding/logo_url", message));
    }
}

/// Accepts a file as artwork, or says why not.
pub fn judge(path: &str, bytes: &[u8], format: Format) -> Result<Artwork, Box<Finding>> {
    brand::inspect(bytes, format).map_err(|defect| refusal(path, bytes, defect))
}

pub fn refusal(path: &str, bytes: &[u8], defect: brand::Defect) -> Box<Finding> {
    let mut finding = Finding::new(Code::LogoInvalid, defect.message).help(defect.help);
    finding.line = defect.line;
    Box::new(finding.file(path).about(format_args!("sha256:{}", sha256(bytes))))
}

/// Whether each theme's variant, given with its path, can be seen. `light` stands in for `dark`.
pub fn visibility(light: &(String, Artwork), dark: Option<&(String, Artwork)>) -> Option<Finding> {
    let pairs = [(light, Theme::Light), (dark.unwrap_or(light), Theme::Dark)];
    let unseen: Vec<_> =
        pairs.into_iter().filter(|((_, art), theme)| !art.visible_on(*theme)).collect();
    let ((path, _), theme) = unseen.first()?;
    let backgrounds: Vec<_> = unseen.iter().map(|(_, theme)| theme.background()).collect();
    let backgrounds = backgrounds.join(" or ");

    let swap_fixes = dark
        .is_some_and(|(_, dark)| dark.visible_on(Theme::Light) && light.1.visible_on(Theme::Dark));
    let help = match theme {
        _ if swap_fixes => {
            "swap the light and dark variants in brand.toml: each suits the other theme"
        }
        Theme::Dark => "add a lighter variant with `catalog brand add SLUG FILE --dark`",
        Theme::Light => "add a darker variant with `catalog brand add SLUG FILE`",
    };
    let finding =
        Finding::new(Code::LogoInvisible, format!("the logo cannot be seen on {backgrounds}"));
    Some(finding.file(path).about(backgrounds).help(help))
}
