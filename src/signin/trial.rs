//! Shows a new credential to its server, before it replaces one that may work.

use super::Failure;
use crate::access::Endpoint;
use crate::mcp::{self, Session};
use crate::net::{self, Client};
use crate::oauth::challenge;
use crate::text;

/// How many tools `endpoint` lists. Any failure but a refusal is an outage.
pub async fn try_out(client: &Client, endpoint: Endpoint) -> Result<usize, Failure> {
    let session = Session::open(client, endpoint).await.map_err(explain)?;
    let listed = session.list_tools().await;
    session.close().await;
    listed.map(|tools| tools.len()).map_err(|incomplete| explain(incomplete.failure))
}

fn explain(failure: mcp::Failure) -> Failure {
    match failure.rejection().and_then(challenge::insufficient_scope) {
        Some(wanted) => Failure::Unreviewed(format!(
            "the server answers `insufficient_scope`{}; only reviewed scopes are requested, so \
             add what it needs to the method's `scopes`, and review that",
            match text::quoted(wanted).as_str() {
                "" => String::new(),
                wanted => format!(", and wants {wanted}"),
            }
        )),
        None if failure.wants_credentials() => {
            Failure::Refused(format!("the server refused the credential: {failure}"))
        }
        None if matches!(failure, mcp::Failure::Net(net::Error::Refused(_))) => {
            Failure::Refused(failure.to_string())
        }
        None => Failure::Outage(failure.to_string()),
    }
}
