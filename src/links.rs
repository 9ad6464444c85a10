//! The links in a maintainer's text, as a reader's Markdown renderer would make them.

use pulldown_cmark::{Event, Parser, Tag, TextMergeStream};
use url::Url;

/// Stands for the page that shows the text, so that a relative link has somewhere to lead.
const OWN_PAGE: &str = "https://own.invalid/";

/// Where each link leads, unless that is within the site that shows `text`. A bare address
/// counts, since most renderers link it, and one inside a code span does not.
pub fn targets(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    if !text.contains([']', '<', '&']) && !text.contains(":/") && !text.contains("ww") {
        return found;
    }
    for event in TextMergeStream::new(Parser::new(text)) {
        match event {
            Event::Start(Tag::Link { link_type: pulldown_cmark::LinkType::Email, .. }) => {}
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                found.extend(resolved(&dest_url));
            }
            Event::Html(html) | Event::InlineHtml(html) => {
                found.extend(attribute_values(&html).filter_map(resolved));
            }
            Event::Text(text) => found.extend(bare_addresses(&text)),
            _ => {}
        }
    }
    found.dedup();
    found
}

/// The host of each of [`targets`], or the whole target where it has none, as in `mailto:`.
pub fn hosts(text: &str) -> Vec<String> {
    let host = |target: String| host(&target).unwrap_or(target);
    targets(text).into_iter().map(host).collect()
}

pub fn host(url: &str) -> Option<String> {
    Url::parse(url).ok()?.host_str().map(str::to_owned)
}

/// Whether `url` is really several, run together. Parsers take that for one long path.
pub fn holds_several(url: &str) -> bool {
    let before_query = url.trim().split('?').next().unwrap_or_default();
    let starts_another = |part: &str| part.starts_with("https://") || part.starts_with("http://");
    url.trim().contains(char::is_whitespace)
        || before_query.split([',', ';', '|']).skip(1).any(starts_another)
}

/// The part of a host that one owner registered: `example.co.uk` of `mcp.example.co.uk`.
pub fn registrable_domain(host: &str) -> &str {
    psl::domain_str(host).unwrap_or(host)
}

/// Whether the names under `domain` belong to different owners, as under `co.uk` and `github.io`.
pub fn is_public_suffix(domain: &str) -> bool {
    let domain = domain.trim_end_matches('.');
    psl::suffix_str(&format!("any.{domain}")).is_some_and(|suffix| suffix.len() >= domain.len())
}

/// The domain under which a company hands names out to its customers, such as `github.io`, if
/// `host` is that domain or lies under it.
pub fn hosting_suffix(host: &str) -> Option<&str> {
    let host = host.trim_end_matches('.');
    let below = format!("any.{host}");
    let suffix = psl::suffix(below.as_bytes()).filter(|it| it.typ() == Some(psl::Type::Private))?;
    host.get(host.len().saturating_sub(suffix.as_bytes().len())..)
}

fn resolved(target: &str) -> Option<String> {
    match Url::parse(OWN_PAGE).ok()?.join(target) {
        Ok(url) if url.as_str().starts_with(OWN_PAGE) => None,
        Ok(url) if Url::parse(target).is_err() => Some(url.into()),
        _ => Some(target.to_owned()),
    }
}

fn bare_addresses(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| c.is_whitespace() || "<>\"".contains(c)).filter_map(|word| {
        let lowercase = word.to_ascii_lowercase();
        let starts = ["https://", "http://", "www."].into_iter();
        let (at, start) = starts.filter_map(|start| Some((lowercase.find(start)?, start))).min()?;
        let address = word[at..].trim_end_matches(|c| ".,:;!?)'*_".contains(c));
        let address = if start == "www." { format!("https://{address}") } else { address.into() };
        // Prose such as "without https://" names no host, and so is no link.
        host(&address).filter(|host| host.contains(char::is_alphanumeric)).map(|_| address)
    })
}

/// The values of the `href` and `src` attributes in a piece of HTML.
fn attribute_values(html: &str) -> impl Iterator<Item = &str> {
    html.match_indices('=').filter_map(|(at, _)| {
        let name = html[..at].trim_end().to_ascii_lowercase();
        let value = html[at + 1..].trim_start_matches([' ', '\t', '\n', '"', '\'']);
        let value = value.split(['"', '\'', '>', ' ']).next()?;
        (name.ends_with("href") || name.ends_with("src")).then_some(value)
    })
}

/// Whether `host` is one of the usual names of this machine, to which no browser needs TLS.
pub fn is_loopback(host: &str) -> bool {
    ["localhost", "127.0.0.1", "[::1]"].iter().any(|name| name.eq_ignore_ascii_case(host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_linking_is_seen() {
        for (text, expected) in [
            (
                "See [this](https://a.test/x) and <https://b.test>.",
                "https://a.test/x https://b.test",
            ),
            ("See [this][1].\n\n[1]: http://a.test", "http://a.test"),
            ("[a](//a.test/x) [b](\\\\\\\\b.test)", "https://a.test/x https://b.test/"),
            ("[a](java&#115;cript:x) ![b](data:,x)", "javascript:x data:,x"),
            (
                "Go to (HTTP://a.test/x_y_z), or www.b.test.",
                "HTTP://a.test/x_y_z https://www.b.test",
            ),
            ("<a class=x HREF = 'http://a.test'>x</a>", "http://a.test"),
            ("[a](/apps) [b](#top) `http://localhost:3000` without https://. or https://…", ""),
        ] {
            assert_eq!(targets(text).join(" "), expected, "{text}");
        }
    }
}
