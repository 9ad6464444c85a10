//! What was seen of one method. Whatever was not seen has a reason, and nothing to record.

use crate::model::{Auth, Date, Inventory, Observation, ToolList, ToolSource};
use crate::observe::{Tools, merge};
use crate::store::MethodEntry;
use crate::text;

/// The records are present only where they differ from those on file.
#[derive(Default)]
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
    /// The guard, the state folder or a malformed variable stopped this run.
    CouldNotRun,
}

impl Look {
    pub(super) fn missed(gap: Gap, why: impl ToString) -> Self {
        Self { gap: Some((gap, why.to_string())), ..Self::default() }
    }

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

    /// Takes the outcome of listing the tools.
    pub(super) fn take(
        &mut self,
        method: MethodEntry,
        tools: Tools,
        source: ToolSource,
        today: &Date,
    ) {
        let (gap, why) = match tools {
            Tools::Listed(list) => return self.take_list(method, list, source, today),
            Tools::Locked(_) => (Gap::Locked, "the server asks for a credential".to_owned()),
            Tools::Gone(why) => (Gap::Gone, format!("the endpoint is gone: {why}")),
            // Its provider file has said why no run can be expected to start it.
            Tools::Crashed(why) if method.unwatched.is_some() => {
                (Gap::Skipped, why.lines().next().unwrap_or_default().to_owned())
            }
            Tools::Crashed(why) => (Gap::Crashed, why),
            Tools::Incomplete(_, why) => {
                (Gap::Outage, format!("the tools could not be listed: {why}"))
            }
        };
        self.miss(gap, why);
    }

    fn take_list(
        &mut self,
        method: MethodEntry,
        mut list: ToolList,
        mut source: ToolSource,
        today: &Date,
    ) {
        let recorded = method.records.inventory.as_deref();
        let moved = crate::review::tools_listed_elsewhere(method).is_some();
        let recorded = recorded.filter(|_| !moved);
        if source == ToolSource::SavedList {
            // A saved list has no instructions, which is not to say that the server has none.
            list.instructions = recorded.and_then(|old| old.instructions.clone());
        }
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
        if !recorded.is_some_and(|recorded| merge::is_recorded(&list, recorded)) {
            self.inventory = Some(merge::inventory(&method, list, source, today));
        }
    }
}
