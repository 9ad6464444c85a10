//! What a request's headers must say: the same as its body.

use axum::http::{HeaderMap, HeaderName};

use crate::gate::Route;
use crate::gate::arguments::Arguments;
use crate::gate::peer::{self, Dialect, Request};
use crate::json::{self, Raw};
use crate::mcp::headers::{self, METHOD, NAME, VERSION};
use crate::mcp::message::{self, HEADER_MISMATCH};
use crate::mcp::{HANDSHAKE_VERSIONS, STATELESS_VERSION};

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
pub fn check(headers: &HeaderMap, request: Request, route: &Route) -> Result<Request, Raw> {
    if request.profile.dialect == Dialect::Handshake {
        return match only(headers, &VERSION) {
            _ if request.method == "initialize" => Ok(request),
            Some(version) if version == STATELESS_VERSION => Err(mismatch(&VERSION)),
            Some(version) if !HANDSHAKE_VERSIONS.contains(&&*version) => {
                Err(peer::unsupported(&version))
            }
            _ => Ok(request),
        };
    }

    let params = &request.params;
    let mut expected =
        vec![(VERSION, Some(STATELESS_VERSION.to_owned())), (METHOD, Some(request.method.clone()))];
    match (&*request.method, &params.name) {
        ("resources/read", _) => expected.push((NAME, params.uri.clone())),
        ("tools/call", Some(name)) => {
            expected.push((NAME, Some(name.clone())));
            expected.extend(mirrored_arguments(route, name, &params.arguments).unwrap_or_default());
        }
        _ => {}
    }
    let agrees = |(name, text): &(HeaderName, Option<String>)| {
        headers.get_all(name).iter().map(headers::decode).eq(text.iter().cloned().map(Some))
    };
    expected
        .iter()
        .find(|header| !agrees(header))
        .map_or(Ok(request), |(name, _)| Err(mismatch(name)))
}

/// `None` for a call that will be refused in any case, or that mirrors nothing.
fn mirrored_arguments(
    route: &Route,
    tool: &str,
    arguments: &Option<Raw>,
) -> Option<Vec<(HeaderName, Option<String>)>> {
    let policy = route.policy().ok()?;
    let definition = policy.recorded_tool(tool)?;
    headers::mirrored(definition, &serde_json::Value::Null).ok()?.first()?;
    headers::mirrored(definition, Arguments::read(arguments.clone()).ok()?.parsed()).ok()
}
