//! The URLs that a provider names, and the patterns by which others are recognised as its own.

use serde_json::Value;
use url::Url;

use super::{Found, Subject};
use crate::access::Address;
use crate::finding::{Code, Finding};
use crate::links;
use crate::model::{
    ARTWORK_URL, ArtworkName, KeyRole, Method, PassThrough, Provider, UrlPattern, prose, sample_url,
};
use crate::net::Refusal;
use crate::store::Source;

/// Every URL is public HTTPS.
pub fn safety(subject: &Subject, found: &mut Found) {
    let entry = subject.entry;
    let keys = subject.status.map_or(&Value::Null, |status| &status.keys);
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
        let texts = prose(keys, KeyRole::Table(Provider::KEY_ROLES), "");
        found.extend(copy(
            subject,
            provider,
            texts.into_iter().chain(passed(&provider.pass_through, "")),
        ));
    }
    for method in entry.methods() {
        for (key, url) in method_urls(method.declared) {
            let pointer = format!("methods/{}/{key}", method.index);
            found.extend(judge(subject, method.provider, &pointer, &url).map(|f| method.claim(f)));
        }
        let table = format!("/methods/{}", method.index);
        let (keys, role) = (&keys["methods"][method.index], KeyRole::Table(Method::KEY_ROLES));
        let texts =
            prose(keys, role, &table).into_iter().chain(passed(&method.pass_through, &table));
        found.extend(copy(subject, method.provider, texts).map(|finding| method.claim(finding)));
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
        let endpoint = row.server_url.as_deref().map(sample_url);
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

/// The links in `texts`, each of which is given with its pointer in `file`.
fn copy<'a>(
    subject: &Subject,
    file: &Source<Provider>,
    texts: impl Iterator<Item = (String, &'a str)>,
) -> impl Iterator<Item = Finding> {
    let is_judged_whole =
        |pointer: &str| pointer.ends_with("/docs_url") || pointer.ends_with("/docs");
    texts.filter(move |(pointer, _)| !is_judged_whole(pointer)).filter_map(|(pointer, text)| {
        let targets = links::targets(text).into_iter().filter(|link| !link.starts_with("mailto:"));
        let refusal = targets.filter_map(|link| subject.guard.parse(&link).err()).next()?;
        let message = format!("a link in this text is refused: {refusal}");
        let help = "link to a public https:// address; an example address can stand in backticks";
        Some(file.flag(Code::UrlUnsafe, &pointer, message).help(help))
    })
}

/// Every text that is passed through, since any of them may be shown as copy or as a link.
fn passed<'a>(kept: &'a PassThrough, table: &str) -> impl Iterator<Item = (String, &'a str)> {
    fn texts(value: &Value) -> Vec<&str> {
        match value {
            Value::Array(items) => items.iter().flat_map(texts).collect(),
            Value::Object(table) => table.values().flat_map(texts).collect(),
            other => Vec::from_iter(other.as_str()),
        }
    }
    kept.values().flat_map(texts).map(move |text| (format!("{table}/pass_through"), text))
}

fn method_urls(method: &Method) -> Vec<(&'static str, String)> {
    let links = method.console_links.clone().unwrap_or_default();
    let urls = [
        ("server_url", method.server_url.clone()),
        ("server_url_template", method.server_url_template.as_deref().map(sample_url)),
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
    // A host of each customer's is the provider's own only if the provider has such hosts.
    let has_tenants = (provider.methods.iter().filter_map(Address::of))
        .any(|address| matches!(address, Address::Template(_) | Address::PerUser));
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
                } else if pattern.spans_customers() && (pattern.takes_any_path() || !has_tenants) {
                    let problem =
                        "is not a usable pattern: anyone can have a host under that domain";
                    flag(Code::PatternInvalid, problem);
                }
            }
        }
    }
}

/// A store recognises a pasted URL by the patterns, so each endpoint needs one.
pub fn unmatched(subject: &Subject, found: &mut Found) {
    let texts = subject.entry.provider.iter().flat_map(|provider| &provider.url_patterns);
    let patterns: Vec<UrlPattern> = texts.flat_map(|text| text.parse()).collect();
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
