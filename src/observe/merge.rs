//! Turns what was just seen into what is recorded, which changes only when its content does.

use std::collections::HashSet;
use std::iter::zip;

use super::{Probe, Tools};
use crate::access::Address;
use crate::model::{
    Auth, Date, Hints, Inventory, Method, Observation, SignIn, ToolList, ToolSource,
};
use crate::store::MethodEntry;
use crate::tools;
use crate::tools::risk::Classifier;

/// The observation to record, or `None` if the ledger already says the same. It fails if the probe
/// saw too little to tell.
pub fn observation(
    method: MethodEntry,
    probe: &Probe,
    today: &Date,
) -> Result<Option<Observation>, String> {
    let (mut sign_in, redirects_to) = (probe.sign_in.clone()?, probe.redirect());
    let is_same = |a: &SignIn, b: &SignIn| a.clone().sorted() == b.clone().sorted();
    let server_url = method.server_url.clone().unwrap_or_else(|| probe.asked.to_string());
    if let Some(old) = method.observation() {
        if matches!(probe.tools, Tools::Incomplete(..) | Tools::Gone(_)) {
            sign_in.open = old.sign_in.open;
        }
        let is_rest_same = match &probe.uncertainty {
            Some(why) if may_be_obstruction(&old.sign_in, &sign_in) => return Err(why.clone()),
            Some(_) => true,
            None => old.server_url == server_url && old.deviations == probe.deviations,
        };
        if is_rest_same && is_same(&old.sign_in, &sign_in) && old.redirects_to == redirects_to {
            return Ok(None);
        }
    }
    // While the review holds no sign-in, the earliest one stays on record.
    let lacks_baseline = method.records.review.as_ref().is_some_and(|it| it.baseline.is_none());
    let old = method.observation().filter(|old| lacks_baseline && old.server_url == server_url);
    let first = old.map(|old| old.first_sign_in.as_ref().unwrap_or(&old.sign_in));
    Ok(Some(Observation {
        observed_on: today.clone(),
        server_url,
        redirects_to,
        first_sign_in: first.filter(|first| !is_same(first, &sign_in)).cloned(),
        sign_in,
        deviations: probe.deviations.clone(),
        trace: probe.trace.clone(),
    }))
}

/// Whether the difference is one that a filtered request would also make. What a document that
/// was read says is a real change, whatever else failed.
fn may_be_obstruction(known: &SignIn, seen: &SignIn) -> bool {
    (known.issuer.is_some() && seen.issuer.is_none())
        || (known.resource.is_some() && seen.resource.is_none())
        || (known.auth != seen.auth && seen.auth != Auth::Oauth)
}

/// Adds the recorded tools that `list` lacks to it, and says how many those are.
pub fn keep_unshown(list: &mut ToolList, recorded: &Inventory) -> usize {
    let shown: HashSet<_> = list.tools.iter().map(|tool| tools::name(tool).to_owned()).collect();
    let before = list.tools.len();
    list.tools.extend(recorded.tools.iter().filter(|t| !shown.contains(tools::name(t))).cloned());
    list.tools.len() - before
}

/// Whether `list` says nothing that is not `recorded`.
pub fn is_recorded(list: &ToolList, recorded: &Inventory) -> bool {
    let [old, new] = [&recorded.tools, &list.tools].map(|all| {
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|tool| tools::name(tool));
        all
    });
    if old.len() != new.len() || recorded.instructions != list.instructions {
        return false;
    }
    // Fingerprints take long, and most definitions are spelled as they were.
    let (old, new): (Vec<_>, Vec<_>) = zip(old, new).filter(|(old, new)| old != new).unzip();
    let [before, after] = [&old, &new].map(|all| {
        let mut fingerprints: Vec<_> = all.iter().map(|tool| tools::fingerprint(tool)).collect();
        fingerprints.sort();
        fingerprints
    });
    let classifier = Classifier::new(&list.tools);
    let mut pairs = zip(old, new);
    before == after && !pairs.any(|(old, new)| classifier.hints_raise_class(Hints::of(old), new))
}

pub fn inventory(method: &Method, list: ToolList, source: ToolSource, today: &Date) -> Inventory {
    let ToolList { instructions, mut tools } = list;
    tools.sort_by(|a, b| tools::name(a).cmp(tools::name(b)));
    let listed_at = Address::of(method).map(|address| address.to_string());
    Inventory { observed_on: today.clone(), listed_at, source, instructions, tools }
}
