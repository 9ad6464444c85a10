//! Finds the evidence links that no longer lead anywhere.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};

use crate::net::{self, Client, Request};

const AT_ONCE: usize = 128;

/// Each dead link, with what happened. A sign-in page or a bot wall still counts as alive.
pub async fn dead_links<'a>(
    client: &Client,
    links: BTreeSet<&'a str>,
) -> BTreeMap<&'a str, String> {
    let visit = async |link: &'a str| {
        let url = client.guard().parse(link).ok()?;
        let why = match client.send(Request::get(url)).await {
            Ok(reply) if matches!(reply.status().as_u16(), 404 | 410) => {
                format!("it answers {}", reply.status().as_u16())
            }
            Ok(_) | Err(net::Error::Timeout) => return None,
            Err(error) => error.to_string(),
        };
        Some((link, why))
    };
    let visits = stream::iter(links).map(visit).buffer_unordered(AT_ONCE);
    visits.filter_map(std::future::ready).collect().await
}
