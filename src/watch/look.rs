//! Looks at many servers at once. Whatever is not seen has a reason, and nothing to record.

use std::collections::HashMap;

use futures::future::join_all;
use tokio::sync::OnceCell;
use url::Url;

use crate::access::{Endpoint, Transport};
use crate::model::{Auth, Date, Inventory, Observation, SignIn, ToolList, ToolSource};
use crate::oauth::Documents;
use crate::observe::{Probe, Tools, list_tools, merge, probe_again};
use crate::store::MethodEntry;
use crate::text;

/// How one method is to be looked at.
pub struct Plan<'a> {
    pub method: MethodEntry<'a>,
    /// The URL to probe without credentials.
    pub url: Option<Url>,
    /// Where to list the tools, when that takes more than `url`.
    pub endpoint: Option<Endpoint>,
    /// What is known before anything is asked.
    pub look: Look,
}

/// What came of a plan. The records are present only where they differ from those on file.
#[derive(Clone, Default)]
pub struct Look {
    pub saw_metadata: bool,
    pub saw_tools: bool,
    pub observation: Option<Observation>,
    pub inventory: Option<Inventory>,
    gap: Option<(Gap, String)>,
}

/// Why something was not seen, gravest last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// The method has no one server that anything could ask.
    NoServer,
    /// The tools are shown only to a credential, and the run has none.
    Locked,
    /// The run lacks something else that it takes to ask.
    Skipped,
    /// The credential was kept from an endpoint that no review covers.
    Unreviewed,
    /// There was no definite answer, so it may pass by itself.
    Outage,
    /// The run's credential is empty, or was refused.
    Refused,
    /// The endpoint answers that it does not exist.
    Gone,
    /// The command does not start.
    Crashed,
    /// The guard or the state folder stopped this run.
    CouldNotRun,
}

impl Look {
    pub fn gap(&self) -> Option<(Gap, &str)> {
        self.gap.as_ref().map(|(gap, why)| (*gap, why.as_str()))
    }

    /// Keeps the gravest gap, with the first reason for it.
    pub(super) fn miss(&mut self, gap: Gap, why: impl ToString) {
        if self.gap.as_ref().is_none_or(|(known, _)| gap > *known) {
            self.gap = Some((gap, why.to_string()));
        }
    }

    pub fn is_news(&self) -> bool {
        self.observation.is_some() || self.inventory.is_some()
    }

    pub(super) fn take_tools(
        &mut self,
        method: MethodEntry,
        mut list: ToolList,
        mut source: ToolSource,
        today: &Date,
    ) {
        let recorded = method.records.inventory.as_deref();
        let moved = crate::review::tools_listed_elsewhere(method).is_some();
        let recorded = recorded.filter(|_| !moved);
        // A stranger may be shown fewer tools than an account is.
        if let Some(recorded) = recorded.filter(|old| old.source != ToolSource::Open)
            && source == ToolSource::Open
            && method.auth != Auth::None
        {
            let hidden = merge::keep_unshown(&mut list, recorded);
            if hidden > 0 {
                let tools = text::count(hidden, "tool");
                self.miss(Gap::Locked, format!("without a credential it hides {tools}"));
            }
            source = recorded.source;
        }
        self.saw_tools = true;
        self.inventory = merge::inventory(recorded, &method, list, source, today);
    }
}

/// One look a plan, in order.
pub async fn survey(documents: &Documents, plans: &[Plan<'_>], today: &Date) -> Vec<Look> {
    // Methods that share a URL share its probe.
    let urls =
        plans.iter().filter_map(|plan| Some((plan.url.as_ref()?, known_issuer(plan.method))));
    let probes: HashMap<_, _> = urls.map(|url| (url, OnceCell::new())).collect();
    let observe = async |plan: &Plan<'_>| {
        let probed = match &plan.url {
            Some(url) => {
                let known = known_issuer(plan.method);
                Some(probes[&(url, known)].get_or_init(|| probe_again(documents, url, known)).await)
            }
            None => None,
        };
        let mut look = plan.look.clone();
        match probed.map(Result::as_ref).transpose() {
            Ok(probed) => follow(&mut look, documents, plan, probed, today).await,
            Err(refusal) => look.miss(Gap::CouldNotRun, format!("not contacted: {refusal}")),
        }
        look
    };
    join_all(plans.iter().map(observe)).await
}

/// The issuer that the review accepted, else the one that was last observed.
fn known_issuer(method: MethodEntry<'_>) -> Option<&str> {
    let accepted = method.records.review.as_ref().and_then(|review| review.baseline.as_ref());
    let sign_in = accepted.map(|b| &b.sign_in).or(method.observation().map(|seen| &seen.sign_in));
    Some(&sign_in?.issuer.as_ref()?.id)
}

async fn follow(
    look: &mut Look,
    documents: &Documents,
    plan: &Plan<'_>,
    probed: Option<&Probe>,
    today: &Date,
) {
    if let Some(probed) = probed {
        match metadata(plan.method, probed, today) {
            Ok(observation) => (look.saw_metadata, look.observation) = (true, observation),
            Err(why) => look.miss(Gap::Outage, why),
        }
    }

    let signed_in = plan.endpoint.as_ref().is_some_and(|e| !e.secrets.is_empty());
    let is_open = |probed: &Probe| matches!(probed.tools, Tools::Listed(_));
    let (tools, source) = match (&plan.endpoint, probed) {
        (Some(endpoint), _) if signed_in || probed.is_none_or(is_open) => {
            let source = match endpoint.transport {
                Transport::Stdio(_) => ToolSource::Command,
                Transport::Http { .. } if signed_in => ToolSource::SignedIn,
                Transport::Http { .. } => ToolSource::Open,
            };
            (list_tools(&documents.client, endpoint.clone()).await, source)
        }
        (_, Some(probed)) if look.saw_metadata || !is_open(probed) => {
            (probed.tools.clone(), ToolSource::Open)
        }
        _ => return,
    };
    match tools {
        Tools::Listed(list) => look.take_tools(plan.method, list, source, today),
        Tools::Locked(why) if signed_in => {
            look.miss(Gap::Refused, format!("the server refused the credential: {why}"));
        }
        Tools::Locked(_) => look.miss(Gap::Locked, "the server asks for a credential"),
        Tools::Gone(why) => look.miss(Gap::Gone, format!("the endpoint is gone: {why}")),
        // Its provider file has said why no run can be expected to start it.
        Tools::Crashed(why) if plan.method.unwatched.is_some() => {
            look.miss(Gap::Skipped, why.lines().next().unwrap_or_default());
        }
        Tools::Crashed(why) => look.miss(Gap::Crashed, why),
        Tools::Incomplete(_, why) => {
            look.miss(Gap::Outage, format!("the tools could not be listed: {why}"));
        }
    }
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
        if matches!(probed.tools, Tools::Incomplete(..) | Tools::Gone(_)) {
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
    (known.issuer.is_some() && seen.issuer.is_none())
        || (known.resource.is_some() && seen.resource.is_none())
        || (known.auth != seen.auth && seen.auth != Auth::Oauth)
}
