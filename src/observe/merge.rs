//! Turns what was just seen into what is recorded, which changes only when its content does.

use std::collections::{HashMap, HashSet};

use super::Probe;
use crate::model::{Date, Inventory, Observation, SignIn, ToolList, ToolSource};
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

/// The inventory to record, or `None` if `recorded` already has the same fingerprints.
pub fn inventory(
    recorded: Option<&Inventory>,
    mut list: ToolList,
    mut source: ToolSource,
    today: &Date,
) -> Option<Inventory> {
    if let Some(old) = recorded {
        if source == ToolSource::SavedList {
            // A saved list has no instructions, which is not to say that the server has none.
            list.instructions = old.instructions.clone();
        } else if source == ToolSource::Open && old.source != ToolSource::Open {
            // A stranger may be shown fewer tools than an account is.
            let shown: HashSet<_> = list.tools.iter().map(|t| tools::name(t).to_owned()).collect();
            let unseen = old.tools.iter().filter(|tool| !shown.contains(tools::name(tool)));
            list.tools.extend(unseen.cloned());
            source = old.source;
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
    Some(Inventory { observed_on: today.clone(), source, instructions, tools })
}
