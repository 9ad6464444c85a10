//! URL patterns, matched against parsed URLs so that a host can never be faked in a path.

use std::str::FromStr;

use url::Url;

use crate::links::{hosting_suffix, is_public_suffix};
use crate::text::matches_glob;

/// `https://HOST/PATH`. The host may start with `*.`; a `*` in the path matches anything.
#[derive(Clone, Debug, PartialEq)]
pub struct UrlPattern {
    /// The origin, without any wildcard label.
    pub origin: Url,
    pub any_subdomain: bool,
    /// Path and query, in lowercase, as Paperclip compares them.
    path: String,
}

impl FromStr for UrlPattern {
    type Err = &'static str;

    fn from_str(pattern: &str) -> Result<Self, Self::Err> {
        let (scheme, rest) = pattern.split_once("://").ok_or("it has no scheme and host")?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let host = authority.strip_prefix("*.").unwrap_or(authority);
        if host.contains('*') {
            return Err("the `*` in its host also matches other people's domains");
        }
        if host.contains(['@', '?', '#', '\\']) {
            return Err("it has more than a host and port before the path");
        }
        let url = Url::parse(&format!("{scheme}://{host}{path}")).map_err(|_| "it is not a URL")?;
        let origin = url.join("/").map_err(|_| "it is not a URL")?;
        let mut labels =
            origin.domain().into_iter().flat_map(|domain| domain.split_terminator('.'));
        if labels.any(|label| label.is_empty() || label.contains('*')) {
            return Err("its host is not a domain name");
        }
        let any_subdomain = host != authority;
        let is_sold = |domain| is_public_suffix(domain) && hosting_suffix(domain).is_none();
        if any_subdomain && origin.domain().is_none_or(is_sold) {
            return Err("the `*` in its host also matches other people's domains");
        }
        let path = path_of(&url);
        Ok(Self { origin, any_subdomain, path })
    }
}

fn path_of(url: &Url) -> String {
    url[url::Position::BeforePath..url::Position::AfterQuery].to_lowercase()
}

impl UrlPattern {
    /// The pattern for everything beside and below `endpoint`.
    pub fn around(endpoint: &Url) -> String {
        let path = endpoint.path().trim_end_matches('/');
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        format!("{}{folder}/*", endpoint.origin().ascii_serialization())
    }

    pub fn host(&self) -> &str {
        self.origin.host_str().unwrap_or_default()
    }

    /// Whether its wildcard takes in the hosts of a hosting company's customers.
    pub fn spans_customers(&self) -> bool {
        self.any_subdomain && is_public_suffix(self.host())
    }

    /// Whether it leaves the start of the path open.
    pub fn takes_any_path(&self) -> bool {
        self.path.starts_with("/*")
    }

    /// A query that the pattern does not mention makes no difference.
    pub fn matches(&self, url: &Url) -> bool {
        self.matches_with_query(url)
            || (self.matches_origin(url) && matches_glob(&self.path, &url.path().to_lowercase()))
    }

    /// As Paperclip matches: the pattern must take in the query too.
    pub fn matches_with_query(&self, url: &Url) -> bool {
        self.matches_origin(url) && matches_glob(&self.path, &path_of(url))
    }

    fn matches_origin(&self, url: &Url) -> bool {
        self.has_scheme_and_port_of(url)
            && url.username().is_empty()
            && url.password().is_none()
            && url.host_str().is_some_and(|host| self.matches_host(host))
    }

    /// What every matching URL starts with, if its host is written backwards. Of two patterns
    /// that overlap, one's stem starts with the other's.
    pub fn stem(&self) -> String {
        let host = self.host().chars().rev();
        let fixed_path = self.path.split(['*', '?']).next().unwrap_or_default();
        host.chain(if self.any_subdomain { "." } else { fixed_path }.chars()).collect()
    }

    /// Whether some URL matches both patterns.
    pub fn overlaps(&self, other: &Self) -> bool {
        let reaches = |a: &Self, b: &Self| a.any_subdomain && a.matches_host(b.host());
        let same_hosts = self.host() == other.host() && self.any_subdomain == other.any_subdomain;
        self.has_scheme_and_port_of(&other.origin)
            && (same_hosts || reaches(self, other) || reaches(other, self))
            && globs_overlap(&self.path, &other.path)
    }

    fn has_scheme_and_port_of(&self, url: &Url) -> bool {
        (self.origin.scheme(), self.origin.port()) == (url.scheme(), url.port())
    }

    fn matches_host(&self, host: &str) -> bool {
        match host.strip_suffix(self.host()) {
            Some(labels) if self.any_subdomain => labels.len() > 1 && labels.ends_with('.'),
            Some(labels) => labels.is_empty(),
            None => false,
        }
    }
}

/// With a `*` in each, only the fixed ends can rule out a common match.
fn globs_overlap(a: &str, b: &str) -> bool {
    fn ends(glob: &str) -> Option<(&str, &str)> {
        Some((glob.split_once('*')?.0, glob.rsplit_once('*')?.1))
    }
    match (ends(a), ends(b)) {
        (None, _) => matches_glob(b, a),
        (_, None) => matches_glob(a, b),
        (Some((a_head, a_tail)), Some((b_head, b_tail))) => {
            (a_head.starts_with(b_head) || b_head.starts_with(a_head))
                && (a_tail.ends_with(b_tail) || b_tail.ends_with(a_tail))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn matches(pattern: &str, url: &str) -> bool {
        (pattern.parse::<UrlPattern>().unwrap()).matches(&url.parse().unwrap())
    }

    #[test]
    fn a_host_wildcard_stays_in_the_host() {
        let pattern = "https://*.shops.example/api/mcp";
        assert!(matches(pattern, "https://a.b.shops.example/API/mcp?x=1"));
        for foreign in [
            "https://evil.test/a.shops.example/api/mcp",
            "https://evilshops.example/api/mcp",
            "https://a.shops.example.evil.test/api/mcp",
            "https://a.shops.example@evil.test/api/mcp",
            "https://a.shops.example:8443/api/mcp",
            "http://a.shops.example/api/mcp",
            "https://shops.example/api/mcp",
        ] {
            assert!(!matches(pattern, foreign), "{foreign}");
        }
    }

    #[test]
    fn open_ended_hosts_are_refused() {
        for pattern in [
            "*",
            "https://*",
            "https://*/mcp",
            "https://*.com/*",
            "https://*..com/*",
            "https://*.com./*",
            "https://%2a.example.com/*",
            "https://*.co.uk/*",
            "https://*.me.uk/*",
            "https://*.kobe.jp/*",
            "https://*example.com/*",
            "https://mcp.example.com*",
            "https://mcp.example.*/mcp",
            "https://mcp.example.com@evil.test/*",
        ] {
            assert!(pattern.parse::<UrlPattern>().is_err(), "{pattern}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn patterns_that_share_a_url_overlap(
            a in r"https://(\*\.|a\.)?x\.test/[ab*]{0,4}",
            b in r"https://(\*\.|a\.)?x\.test/[ab*]{0,4}",
        ) {
            let paths = (0..=8).flat_map(|length| (0..1_u32 << length).map(move |bits| {
                (0..length).map(|i| if bits >> i & 1 == 1 { 'a' } else { 'b' }).collect::<String>()
            }));
            let (a, b): (UrlPattern, UrlPattern) = (a.parse().unwrap(), b.parse().unwrap());
            let shared = paths.into_iter().any(|path| ["x.test", "a.x.test"].iter().any(|host| {
                let url = format!("https://{host}/{path}").parse().unwrap();
                a.matches(&url) && b.matches(&url)
            }));
            prop_assert_eq!(a.overlaps(&b), shared);
            let (a, b) = (a.stem(), b.stem());
            prop_assert!(!shared || a.starts_with(&b) || b.starts_with(&a));
        }

        #[test]
        fn a_pattern_matches_only_its_own_domain(
            pattern in r"https://[*.a@:/\\?#x]{0,4}x\.test[*/.a@]{0,4}",
            url in r"https://[a-z.@/]{0,6}(x\.test)?[a-z.@/]{0,6}",
        ) {
            if let (Ok(pattern), Ok(url)) = (pattern.parse::<UrlPattern>(), Url::parse(&url))
                && pattern.matches(&url)
            {
                let (host, own) = (url.host_str().unwrap(), pattern.host());
                let subdomain = format!(".{own}");
                prop_assert!(host == own || host.ends_with(&subdomain));
            }
        }
    }
}
