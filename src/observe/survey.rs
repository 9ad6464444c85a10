//! Observes many methods at once. An outage yields a reason, and nothing to record.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use tokio::sync::OnceCell;
use url::Url;

use super::{CONCURRENCY, Probe, Tools, list_tools, merge, probe_again};
use crate::access::{Endpoint, Transport};
use crate::model::{Auth, Date, Inventory, Observation, SignIn, ToolList, ToolSource};
use crate::net::Refusal;
use crate::oauth::Documents;
use crate::store::MethodEntry;

/// How one method is to be observed.
pub struct Plan<'a> {
    pub method: MethodEntry<'a>,
    /// The URL to probe without credentials.
    pub url: Option<Url>,
    /// Where to list the tools, when that takes more than `url`.
    pub endpoint: Option<Endpoint>,
    /// A saved list, which stands in for asking.
    pub saved: Option<ToolList>,
}

/// What came of a plan. The records are present only where they differ from those on file.
#[derive(Default)]
pub struct Sighting {
    pub saw_metadata: bool,
    pub saw_tools: bool,
    pub observation: Option<Observation>,
    pub inventory: Option<Inventory>,
    /// Why something that should have been seen was not.
    pub trouble: Option<String>,
    pub refusal: Option<Refusal>,
}

/// One sighting a plan, in order. `progress` is called as each one ends.
pub async fn survey(
    documents: &Documents,
    plans: &[Plan<'_>],
    today: &Date,
    progress: impl Fn(),
) -> Vec<Sighting> {
    // Methods that share a URL share its probe.
    let urls =
        plans.iter().filter_map(|plan| Some((plan.url.as_ref()?, known_issuer(plan.method))));
    let probes: HashMap<_, _> = urls.map(|url| (url, OnceCell::new())).collect();
    let observe = async |(index, plan): (usize, &Plan<'_>)| {
        let probed = match &plan.url {
            Some(url) => {
                let known = known_issuer(plan.method);
                Some(probes[&(url, known)].get_or_init(|| probe_again(documents, url, known)).await)
            }
            None => None,
        };
        let sighting = match probed.map(Result::as_ref).transpose() {
            Ok(probed) => sight(documents, plan, probed, today).await,
            Err(refusal) => Sighting { refusal: Some(refusal.clone()), ..Sighting::default() },
        };
        progress();
        (index, sighting)
    };
    let running = stream::iter(plans.iter().enumerate()).map(observe);
    let mut sightings: Vec<_> = running.buffer_unordered(CONCURRENCY).collect().await;
    sightings.sort_by_key(|(index, _)| *index);
    sightings.into_iter().map(|(_, sighting)| sighting).collect()
}

/// The issuer that the review accepted, else the one that was last observed.
fn known_issuer(method: MethodEntry<'_>) -> Option<&str> {
    let accepted = method.records.review.as_ref().and_then(|review| review.baseline.as_ref());
    let sign_in = accepted.map(|b| &b.sign_in).or(method.observation().map(|seen| &seen.sign_in));
    Some(&sign_in?.issuer.as_ref()?.id)
}

async fn sight(
    documents: &Documents,
    plan: &Plan<'_>,
    probed: Option<&Probe>,
    today: &Date,
) -> Sighting {
    let mut sighting = Sighting::default();
    if let Some(probed) = probed {
        match metadata(plan.method, probed, today) {
            Ok(observation) => (sighting.saw_metadata, sighting.observation) = (true, observation),
            Err(why) => sighting.trouble = Some(why),
        }
    }

    let signed_in = plan.endpoint.as_ref().is_some_and(|e| !e.secrets.is_empty());
    let (tools, source) = match (&plan.saved, &plan.endpoint, probed) {
        (Some(saved), ..) => (Tools::Listed(saved.clone()), ToolSource::SavedList),
        (_, Some(endpoint), _) if signed_in || probed.is_none_or(is_open) => {
            let source = match endpoint.transport {
                Transport::Stdio(_) => ToolSource::Command,
                Transport::Http { .. } if signed_in => ToolSource::SignedIn,
                Transport::Http { .. } => ToolSource::Open,
            };
            (list_tools(&documents.client, endpoint.clone()).await, source)
        }
        (_, None, Some(probed)) if sighting.saw_metadata => {
            (probed.tools.clone(), ToolSource::Open)
        }
        _ => return sighting,
    };
    match tools {
        Tools::Listed(list) => {
            let recorded = plan.method.records.inventory.as_deref();
            sighting.saw_tools = true;
            sighting.inventory = merge::inventory(recorded, list, source, today);
        }
        Tools::Locked(why) if signed_in => {
            sighting.trouble.get_or_insert(format!("the server refused the credential: {why}"));
        }
        Tools::Locked(_) => {}
        Tools::Incomplete(_, why) => {
            sighting.trouble.get_or_insert(format!("the tools could not be listed: {why}"));
        }
    }
    sighting
}

fn is_open(probed: &Probe) -> bool {
    matches!(probed.tools, Tools::Listed(_))
}

fn metadata(
    method: MethodEntry,
    probed: &Probe,
    today: &Date,
) -> Result<Option<Observation>, String> {
    let mut sign_in = probed.sign_in.clone()?;
    let recorded = method.observation();
    if let (Some(uncertainty), Some(Observation { sign_in: known, redirects_to, .. })) =
        (&probed.uncertainty, recorded)
    {
        if matches!(probed.tools, Tools::Incomplete(..)) {
            sign_in.open = known.open;
        }
        if may_be_obstruction(known, &sign_in) {
            return Err(uncertainty.clone());
        }
        if known.clone().sorted() == sign_in.clone().sorted() && *redirects_to == probed.redirect()
        {
            return Ok(None);
        }
    }
    let keep_first = (method.records.review.as_ref()).is_some_and(|r| r.baseline.is_none());
    let url = method.server_url.as_deref().unwrap_or(probed.asked.as_str());
    Ok(merge::observation(recorded, keep_first, url, (probed, &sign_in), today))
}

/// Whether the difference is one that a blocked request would also make. What a document that
/// was read says is a real change, whatever else failed.
fn may_be_obstruction(known: &SignIn, seen: &SignIn) -> bool {
    let issuer = |sign_in: &SignIn| sign_in.issuer.as_ref().map(|issuer| issuer.id.clone());
    (known.issuer.is_some() && issuer(known) != issuer(seen))
        || (known.resource.is_some() && seen.resource.is_none())
        || (known.auth != seen.auth && seen.auth != Auth::Oauth)
}
