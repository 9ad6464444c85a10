//! How a method differs from its last review, as items of a report.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};

use super::{MethodStatus, Objection};
use crate::change::{Decisions, Effect, Notes, Upgrade};
use crate::json::{self, Change};
use crate::model::{Review, SignIn, ToolList};
use crate::store::Store;
use crate::tools::{self, Tool};

/// What awaits a reviewer in one method.
pub struct Pending {
    /// The definitions and instructions that the last review saw.
    pub reviewed: ToolList,
    pub upgrade: Upgrade,
}

impl<'a> MethodStatus<'a> {
    /// Every decision of the last review, whether or not its tool has changed since.
    pub fn recorded(&self) -> &'a Decisions {
        static NONE: Decisions = Decisions::new();
        self.review.map_or(&NONE, |review| &review.tools)
    }

    pub(super) fn has_drifted(&self) -> bool {
        self.objections.iter().any(|objection| matches!(objection, Objection::Drifted(_)))
    }

    pub fn reviewed_list(&self, store: &Store) -> Result<ToolList> {
        store.reviewed_tools(self.method.slug(), &self.method.key).map_err(|damage| {
            anyhow!("{}: {}; {}", damage.file.unwrap_or_default(), damage.message, damage.help)
        })
    }

    /// The tools of `list` that the review vouches for. The list itself has no seal.
    pub fn vouched_for<'l>(&self, list: &'l ToolList) -> BTreeMap<&'l str, Tool<'l>> {
        let mut tools = tools::index(&list.tools);
        tools.retain(|name, tool| {
            self.recorded().get(*name).is_some_and(|last| last.fingerprint == tool.fingerprint)
        });
        tools
    }
}

impl Pending {
    pub fn of(status: &MethodStatus, reviewed: ToolList) -> Self {
        let changed: BTreeSet<_> = status.unreviewed_tools().map(|(name, _)| name).collect();
        let before = (&status.vouched_for(&reviewed), status.recorded());
        Self { upgrade: Upgrade::between(before, &status.tools, &changed), reviewed }
    }

    /// All but the tools. `next` is the review that would be recorded, if one is being made.
    pub fn report_access(&self, notes: &mut Notes, status: &MethodStatus, next: Option<&Review>) {
        for objection in &status.objections {
            match (objection, status.review) {
                (Objection::Changed(changes), _) => changes.iter().for_each(|change| {
                    notes.covered_value(&Change { path: change.path[1..].into(), ..change.clone() })
                }),
                (Objection::Scopes { .. }, Some(last)) => {
                    notes.scopes(&last.scopes, &status.method)
                }
                (Objection::ObservationGone | Objection::ToolListGone, _) => {
                    notes.say(Effect::Widens, objection);
                }
                _ => {}
            }
        }
        if let Some((before, seen)) = status.reference().zip(status.method.observation()) {
            let effect = if status.has_drifted() { Effect::Widens } else { Effect::Neutral };
            for change in json::changes(&facts(before), &facts(&seen.sign_in)) {
                notes.value(effect, "the server's sign-in changed", &change);
            }
        }
        status.safety_changes.iter().for_each(|change| notes.safety_text(change));
        if status.instructions_changed() {
            let before = self.reviewed.instructions.as_deref();
            let before = before.filter(|text| status.reviewed_instructions_are(Some(text)));
            let review = next.or(status.review);
            notes.instructions(before, status.instructions(), review, &status.tools);
        }
        if let Some((last, next)) = status.review.zip(next) {
            notes.statement(last, next);
        }
    }

    /// Everything, while nobody has begun the next review.
    pub fn report(&self, notes: &mut Notes, status: &MethodStatus) {
        self.report_access(notes, status, None);
        notes.upgrade(self.upgrade.tools.iter(), status.recorded(), |_| None);
        let gone = status.gone_tools();
        notes.summary(Effect::Narrows, "tools that the server no longer lists", gone);
    }
}

/// The issuer's own scope list is on record only as far as it is requested.
fn facts(sign_in: &SignIn) -> serde_json::Value {
    let mut sign_in = sign_in.clone().sorted();
    sign_in.issuer.iter_mut().for_each(|issuer| issuer.scopes.clear());
    json::compact(&sign_in)
}
