//! The URLs that a provider names, and the patterns by which others are recognised as its own.

use pulldown_cmark::{Event, Parser, Tag};
use url::Url;

use super::{Found, Subject};
use crate::finding::{Code, Finding};
use crate::model::definition::ARTWORK_URL;
use crate::model::{ArtworkName, Method, UrlPattern, fill_slots};
use crate::net::Refusal;
use crate::store::Source;

/// Every URL is public HTTPS.
pub fn safety(subject: &Subject, found: &mut Found) {
    let entry = subject.entry;
    if let Some(provider) = &entry.provider {
        let branding = provider.branding.as_ref();
        let logos = [
            ("branding/logo_url", branding.and_then(|b| b.logo_url.as_deref())),
            ("branding/dark_logo_url", branding.and_then(|b| b.dark_logo_url.as_deref())),
        ];
        let is_local = |url: &str| {
            url.strip_prefix(ARTWORK_URL).is_some_and(|name| name.parse::<ArtworkName>().is_ok())
        };
        let action = provider.setup_prerequisite.as_ref().map(|setup| setup.action_url.as_str());
        let links =
            [("docs_url", provider.docs_url.as_deref()), ("setup_prerequisite/action_url", action)];
        for (key, url) in
            links.into_iter().chain(logos.map(|(k, url)| (k, url.filter(|u| !is_local(u)))))
        {
            found.extend(url.and_then(|url| judge(subject, provider, key, url)));
        }
    }
    for method in entry.methods() {
        for (key, url) in method_urls(method.declared) {
            let pointer = format!("methods/{}/{key}", method.index);
            found.extend(judge(subject, method.provider, &pointer, &url).map(|f| method.claim(f)));
        }
        for (key, target) in markdown_links(method.declared) {
            if let Err(refusal @ Refusal::Scheme(_)) = subject.guard.parse(&target) {
                let message = format!("a link in the copy is refused: {refusal}");
                found.extend(
                    (!target.starts_with("mailto:"))
                        .then(|| method.flag(Code::UrlUnsafe, key, message)),
                );
            }
        }
        let Some(review) = &method.records.review else { continue };
        for (index, url) in review.evidence.iter().enumerate() {
            let finding = judge(subject, review, &format!("evidence/{index}"), url);
            found.extend(
                finding.map(|f| method.claim(f.help(method.command("review") + " --evidence URL"))),
            );
        }
    }
    if let Some(row) = &entry.research {
        found.extend(judge(subject, row, "docs_url", &row.docs_url));
        let endpoint = row.server_url.as_deref().map(with_sample_slots);
        found.extend(endpoint.and_then(|url| judge(subject, row, "server_url", &url)));
    }
}

fn judge<T>(subject: &Subject, file: &Source<T>, pointer: &str, url: &str) -> Option<Finding> {
    let refusal = subject.guard.parse(url).err()?;
    let key = pointer.rsplit('/').find(|key| key.parse::<usize>().is_err()).unwrap_or_default();
    let finding = file.flag(Code::UrlUnsafe, pointer, format!("`{key}` is refused: {refusal}"));
    Some(match refusal {
        Refusal::Credentials => finding.concealed(url),
        _ => finding,
    })
}

/// The targets of the links in the copy that the consumer renders as Markdown.
fn markdown_links(method: &Method) -> impl Iterator<Item = (&'static str, String)> {
    let fields = method.credential_fields.iter().flatten().chain(method.config_fields());
    let texts = fields
        .filter_map(|field| Some(("key", field.help.as_ref()?)))
        .chain([("guidance", &method.guidance)]);
    texts.filter(|(_, text)| text.contains([']', '<'])).flat_map(|(key, text)| {
        Parser::new(text).filter_map(move |event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some((key, dest_url.to_string()))
            }
            _ => None,
        })
    })
}

fn with_sample_slots(template: &str) -> String {
    fill_slots(template, |_| "slot.example".to_owned())
}

fn method_urls(method: &Method) -> Vec<(&'static str, String)> {
    let links = method.console_links.clone().unwrap_or_default();
    let urls = [
        ("server_url", method.server_url.clone()),
        ("server_url_template", method.server_url_template.as_deref().map(with_sample_slots)),
        ("authorization_endpoint", method.authorization_endpoint.clone()),
        ("token_endpoint", method.token_endpoint.clone()),
        ("console_links/register", links.register),
        ("console_links/keys", links.keys),
        ("console_links/settings", links.settings),
        ("console_links/docs", links.docs),
    ];
    let pins = method.discovery_pins().map(|(key, url)| (key, url.to_owned()));
    urls.into_iter().filter_map(|(key, url)| Some((key, url?))).chain(pins).collect()
}

/// The patterns are sound, and cover the provider's own endpoints.
pub fn patterns(subject: &Subject, found: &mut Found) {
    let Some(provider) = &subject.entry.provider else { return };
    let mut patterns = Vec::new();
    for (index, text) in provider.url_patterns.iter().enumerate() {
        let mut flag = |code, problem: &str| {
            let pointer = format!("/url_patterns/{index}");
            found.push(provider.flag(code, &pointer, format!("`{text}` {problem}")));
        };
        match text.parse::<UrlPattern>() {
            Err(why) => flag(Code::PatternInvalid, &format!("is not a usable pattern: {why}")),
            Ok(pattern) => {
                if let Err(refusal) = subject.guard.check(&pattern.origin) {
                    flag(Code::UrlUnsafe, &format!("is refused: {refusal}"));
                } else if pattern.any_subdomain {
                    let pose = text.replacen("*.", "any.example/x.", 1);
                    let problem = format!("also matches `{pose}` in Paperclip's matcher");
                    flag(Code::PatternWildcardHost, &problem);
                }
                patterns.push(pattern);
            }
        }
    }

    for method in subject.entry.methods() {
        if let Some(Ok(url)) = method.server_url.as_deref().map(Url::parse)
            && url.password().is_none()
            && !patterns.iter().any(|pattern| pattern.matches_with_query(&url))
        {
            let message = format!("{url} matches none of the provider's `url_patterns`");
            let help = format!("add \"{}\" to `url_patterns`", UrlPattern::around(&url));
            found.push(method.flag(Code::EndpointUnmatched, "server_url", message).help(help));
        }
    }
}
