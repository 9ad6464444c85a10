//! Turns what was just seen into what is recorded, which changes only when its content does.

use std::collections::{HashMap, HashSet};

use super::Probe;
use crate::access::Address;
use crate::model::{Date, Inventory, Method, Observation, SignIn, ToolList, ToolSource};
use crate::tools;
use crate::tools::risk::Classifier;

/// The observation to record of `server_url`, or `None` if `recorded` already says the same.
///
/// With `keep_first`, the earliest sign-in stays on record, since no review holds one.
pub fn observation(
    recorded: Option<&Observation>,
    keep_first: bool,
    server_url: &str,
    (probe, sign_in): (&Probe, &SignIn),
    today: &Date,
) -> Option<Observation> {
    let redirects_to = probe.redirect();
    let same = |other: &SignIn| other.clone().sorted() == sign_in.clone().sorted();
    let recorded = recorded.filter(|old| old.server_url == server_url);
    if recorded.is_some_and(|old| {
        same(&old.sign_in) && old.redirects_to == redirects_to && old.deviations == probe.deviations
    }) {
        return None;
    }
    let first = recorded.map(|old| old.first_sign_in.as_ref().unwrap_or(&old.sign_in));
    Some(Observation {
        observed_on: today.clone(),
        server_url: server_url.to_owned(),
        redirects_to,
        sign_in: sign_in.clone(),
        first_sign_in: first.filter(|first| keep_first && !same(first)).cloned(),
        deviations: probe.deviations.clone(),
        trace: probe.trace.clone(),
    })
}

/// Adds the recorded tools that `list` lacks to it, and says how many those are.
pub fn keep_unshown(list: &mut ToolList, recorded: &Inventory) -> usize {
    let shown: HashSet<_> = list.tools.iter().map(|tool| tools::name(tool).to_owned()).collect();
    let before = list.tools.len();
    list.tools.extend(recorded.tools.iter().filter(|t| !shown.contains(tools::name(t))).cloned());
    list.tools.len() - before
}

/// The inventory to record for `method`, or `None` if `recorded` has the same fingerprints.
pub fn inventory(
    recorded: Option<&Inventory>,
    method: &Method,
    mut list: ToolList,
    source: ToolSource,
    today: &Date,
) -> Option<Inventory> {
    if let Some(old) = recorded {
        if source == ToolSource::SavedList {
            // A saved list has no instructions, which is not to say that the server has none.
            list.instructions = old.instructions.clone();
        }
        let fingerprints = |tools| -> Vec<_> {
            tools::index(tools).into_values().map(|tool| tool.fingerprint).collect()
        };
        let classifier = Classifier::new(&list.tools);
        let hints: HashMap<_, _> =
            old.tools.iter().map(|tool| (tools::name(tool), &tool["annotations"])).collect();
        let is_raised = |tool| {
            let earlier = hints.get(tools::name(tool));
            earlier.is_some_and(|earlier| tools::hints_raise_class(&classifier, earlier, tool))
        };
        if old.instructions == list.instructions
            && !list.tools.iter().any(is_raised)
            && fingerprints(&old.tools) == fingerprints(&list.tools)
        {
            return None;
        }
    }
    list.tools.sort_by(|a, b| tools::name(a).cmp(tools::name(b)));
    let ToolList { instructions, tools } = list;
    let listed_at = Address::of(method).map(|address| address.to_string());
    Some(Inventory { observed_on: today.clone(), listed_at, source, instructions, tools })
}
