//! Where each tool of a method stands, for those who ask what it can do.

use std::borrow::Cow;

use super::{MethodStatus, suggest, tools_listed_elsewhere};
use crate::model::{Mark, Mode, Risk, ToolReview};
use crate::tools::Tool;

pub struct Standing<'a> {
    pub name: &'a str,
    /// Absent if the tool was reviewed, and the last list lacked it.
    pub tool: Option<&'a Tool<'a>>,
    /// The reviewer's, or else a suggestion.
    pub decision: Cow<'a, ToolReview>,
    /// Absent while the tool awaits review.
    pub mode: Option<Mode>,
    /// The marks that a reviewer recorded.
    pub marks: Vec<Mark>,
    /// The marks that no reviewer has accepted or removed.
    pub suggested_marks: Vec<Mark>,
}

impl<'a> Standing<'a> {
    /// `stakes` are the marks that the definition suggests.
    fn reviewed(
        name: &'a str,
        tool: Option<&'a Tool<'a>>,
        decision: &'a ToolReview,
        stakes: &[Mark],
    ) -> Self {
        let is_open =
            |mark: &Mark| !decision.marks.contains(mark) && !decision.unmarked.contains(mark);
        Self {
            name,
            tool,
            decision: Cow::Borrowed(decision),
            mode: Some(decision.mode),
            marks: decision.marks.iter().copied().collect(),
            suggested_marks: stakes.iter().copied().filter(is_open).collect(),
        }
    }

    pub fn can_run(&self) -> bool {
        self.mode.is_some_and(|mode| mode != Mode::Deny)
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.marks.contains(&mark) || self.suggested_marks.contains(&mark)
    }

    /// Whether it does what only the tier S4 admits to.
    pub fn is_grave(&self) -> bool {
        self.decision.risk == Risk::Destructive
            || self.has(Mark::Billable)
            || Mark::STAKES.into_iter().any(|mark| self.has(mark))
    }
}

impl MethodStatus<'_> {
    /// Whether a list from the method's present address is on record.
    pub fn knows_its_tools(&self) -> bool {
        self.method.records.inventory.is_some() && tools_listed_elsewhere(self.method).is_none()
    }

    /// Every listed tool, then every reviewed one that the list lacks: a wider key may see it.
    pub fn standings(&self) -> impl Iterator<Item = Standing<'_>> {
        let listed = self.listed().zip(self.stakes());
        let listed = listed.map(|((name, tool, decision), stakes)| match decision {
            Some(decision) => Standing::reviewed(name, Some(tool), decision, stakes),
            None => {
                let decision = suggest(&self.method, self.classifier(), name, tool);
                Standing {
                    name,
                    tool: Some(tool),
                    mode: None,
                    marks: Vec::new(),
                    suggested_marks: decision.marks.iter().copied().collect(),
                    decision: Cow::Owned(decision),
                }
            }
        });
        let gone = self
            .gone_tools()
            .map(|name| Standing::reviewed(name, None, &self.recorded()[name], &[]));
        listed.chain(gone)
    }
}
