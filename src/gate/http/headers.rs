//! What a request's headers must say: where it comes from, and the same as its body.

use std::net::SocketAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, header};
use url::{Origin, Url};

use crate::gate::Gate;
use crate::gate::arguments::Arguments;
use crate::gate::peer::{self, Dialect, Request};
use crate::json::{self, Raw};
use crate::mcp::headers::{self, METHOD, NAME, VERSION};
use crate::mcp::message::{self, HEADER_MISMATCH};
use crate::mcp::{HANDSHAKE_VERSIONS, STATELESS_VERSION};

/// The names and pages by which the gate may be called. Any other may be a page in the user's
/// browser whose own name has been pointed at the gate.
pub struct Sites {
    hosts: Vec<Authority>,
    origins: Vec<Origin>,
}

impl Sites {
    pub fn new(address: SocketAddr, mut hosts: Vec<Authority>, origins: &[Url]) -> Self {
        let own = (!address.ip().is_unspecified()).then(|| match address {
            SocketAddr::V4(address) => address.ip().to_string(),
            SocketAddr::V6(address) => format!("[{}]", address.ip()),
        });
        let names = ["localhost", "127.0.0.1", "[::1]"].into_iter().chain(own.as_deref());
        hosts.extend(names.filter_map(|name| name.parse().ok()));
        let mut origins: Vec<_> = origins.iter().map(Url::origin).collect();
        if address.ip().is_loopback() {
            // Only the gate serves these origins, and it serves no page.
            let own = [format!("http://{address}"), format!("http://localhost:{}", address.port())];
            origins.extend(own.iter().filter_map(|url| Some(Url::parse(url).ok()?.origin())));
        }
        Self { hosts, origins }
    }

    pub fn admit(&self, headers: &HeaderMap) -> bool {
        let host = only(headers, &header::HOST).and_then(|host| host.parse::<Authority>().ok());
        let is_allowed = |host: Authority| {
            self.hosts.iter().any(|allowed| {
                allowed.host().eq_ignore_ascii_case(host.host())
                    && allowed.port_u16().is_none_or(|port| host.port_u16() == Some(port))
            })
        };
        let origin = || Some(Url::parse(&only(headers, &header::ORIGIN)?).ok()?.origin());
        host.is_some_and(is_allowed)
            && (!headers.contains_key(header::ORIGIN)
                || origin().is_some_and(|o| self.origins.contains(&o)))
    }
}

/// The value of a header that is given exactly once.
pub fn only(headers: &HeaderMap, name: &HeaderName) -> Option<String> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok().map(str::to_owned)
}

fn mismatch(name: &HeaderName) -> Raw {
    message::error(HEADER_MISMATCH, format!("the header `{name}` does not match the request"))
}

/// The `error` of a request that could not be read, unless it is for a version that the header
/// does not name, which the specification counts as a mismatch.
pub fn blame(headers: &HeaderMap, error: Raw) -> Raw {
    let details = json::parse(error.get().as_bytes()).unwrap_or_default();
    match details["data"]["requested"].as_str() {
        Some(version) if only(headers, &VERSION).as_deref() != Some(version) => mismatch(&VERSION),
        _ => error,
    }
}

/// A proxy may route by these headers, so they must not say anything else than the body.
pub fn check(headers: &HeaderMap, request: &Request, gate: &Gate) -> Result<(), Raw> {
    if request.profile.dialect == Dialect::Handshake {
        return match only(headers, &VERSION) {
            _ if request.method == "initialize" => Ok(()),
            Some(version) if version == STATELESS_VERSION => Err(mismatch(&VERSION)),
            Some(version) if !HANDSHAKE_VERSIONS.contains(&&*version) => {
                Err(peer::unsupported(&version))
            }
            _ => Ok(()),
        };
    }

    let params = &request.params;
    let mut expected =
        vec![(VERSION, Some(STATELESS_VERSION.to_owned())), (METHOD, Some(request.method.clone()))];
    match (&*request.method, &params.name) {
        ("resources/read", _) => expected.push((NAME, params.uri.clone())),
        ("tools/call", Some(name)) => {
            expected.push((NAME, Some(name.clone())));
            expected.extend(mirrored_arguments(gate, name, &params.arguments).unwrap_or_default());
        }
        _ => {}
    }
    let agrees = |(name, text): &(HeaderName, Option<String>)| {
        headers.get_all(name).iter().map(headers::decode).eq(text.iter().cloned().map(Some))
    };
    expected.iter().find(|header| !agrees(header)).map_or(Ok(()), |(name, _)| Err(mismatch(name)))
}

/// `None` for a call that will be refused in any case, or that mirrors nothing.
fn mirrored_arguments(
    gate: &Gate,
    tool: &str,
    arguments: &Option<Raw>,
) -> Option<Vec<(HeaderName, Option<String>)>> {
    let policy = gate.policy.current().ok()?;
    let definition = policy.recorded_tool(tool)?;
    headers::mirrored(definition, &serde_json::Value::Null).ok()?.first()?;
    headers::mirrored(definition, Arguments::read(arguments.clone()).ok()?.parsed()).ok()
}
