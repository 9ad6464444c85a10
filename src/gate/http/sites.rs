//! The names and pages by which the gate may be called. Any other may be a page in the user's
//! browser whose own name has been pointed at the gate.

use std::net::{Ipv4Addr, SocketAddr};

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use url::{Origin, Url};

use super::headers::only;
use crate::links::is_loopback;

pub struct Sites {
    address: SocketAddr,
    /// The names of a proxy that ends TLS before the gate.
    public: Vec<Authority>,
    /// The web pages that may call.
    callers: Vec<Origin>,
}

impl Sites {
    pub fn new(mut address: SocketAddr, public: Vec<Authority>, callers: &[Url]) -> Self {
        let mut callers: Vec<_> = callers.iter().map(Url::origin).collect();
        if address.ip().is_loopback() {
            // Only the gate serves these origins, and its pages run no script.
            let own = [format!("http://{address}"), format!("http://localhost:{}", address.port())];
            callers.extend(own.iter().filter_map(|url| Some(Url::parse(url).ok()?.origin())));
        }
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Self { address, public, callers }
    }

    /// The origin that links lead to.
    pub fn home(&self) -> String {
        self.own_origins().swap_remove(0)
    }

    /// The origins that belong to this gate and to no other server.
    pub fn own_origins(&self) -> Vec<String> {
        match &self.public[..] {
            [] => vec![
                format!("http://{}", self.address),
                format!("http://localhost:{}", self.address.port()),
            ],
            public => public.iter().map(public_origin).collect(),
        }
    }

    /// The origin under which a request has reached the gate, unless its `Host` is a foreign one.
    pub(super) fn called_as(&self, headers: &HeaderMap) -> Option<String> {
        let host: Authority = only(headers, &header::HOST)?.parse().ok()?;
        let is_named = |public: &Authority| {
            public.host().eq_ignore_ascii_case(host.host())
                && public.port_u16().is_none_or(|port| host.port_u16() == Some(port))
        };
        if self.public.iter().any(is_named) {
            return Some(public_origin(&host));
        }
        let is_own = host.host().trim_matches(['[', ']']).parse() == Ok(self.address.ip());
        (is_own || is_loopback(host.host())).then(|| origin("http", &host))
    }

    /// Whether a request comes from no web page, or from one that may call.
    pub(super) fn admit_caller(&self, headers: &HeaderMap) -> bool {
        let origin = || Some(Url::parse(&only(headers, &header::ORIGIN)?).ok()?.origin());
        !headers.contains_key(header::ORIGIN) || origin().is_some_and(|o| self.callers.contains(&o))
    }
}

fn public_origin(host: &Authority) -> String {
    origin(if is_loopback(host.host()) { "http" } else { "https" }, host)
}

/// As a browser spells it: in lower case, and without the scheme's own port.
fn origin(scheme: &str, host: &Authority) -> String {
    let url = Url::parse(&format!("{scheme}://{host}"));
    url.map_or_else(
        |_| format!("{scheme}://{}", host.host()),
        |url| url.origin().ascii_serialization(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_gives_its_origin_or_none() {
        let public = vec!["gate.example.com".parse().unwrap()];
        let sites = Sites::new("0.0.0.0:8080".parse().unwrap(), public, &[]);
        let called_as = |host: &str| {
            sites.called_as(&HeaderMap::from_iter([(header::HOST, host.parse().unwrap())]))
        };
        assert_eq!(called_as("Gate.Example.com:443").unwrap(), "https://gate.example.com");
        assert_eq!(called_as("[::1]:8080").unwrap(), "http://[::1]:8080");
        for foreign in ["0.0.0.0:8080", "gate.example.com.evil.test", "gate.example.com@evil.test"]
        {
            assert_eq!(called_as(foreign), None, "{foreign}");
        }
        assert_eq!(sites.own_origins(), ["https://gate.example.com"]);
    }
}
