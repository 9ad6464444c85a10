//! Answers questions about a catalog: which methods and tools match some filters.
//!
//! Where the catalog cannot tell, the method is named apart, so that unknown never passes for no.

mod answer;

use std::collections::BTreeSet;

use clap::ValueEnum;

pub use answer::{Answer, MethodName, MethodRow, ToolRow};

use crate::model::{Config, Date, Mark, Mode, Policy, ProofStep, Risk, Tier};
use crate::review::{MethodStatus, ProviderStatus, Standing};
use crate::rules::online::expired_review;
use crate::store::Entry;
use crate::text::matches_glob;

/// Every filter must match. A filter with several values matches any of them.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// A tool has this class
    #[arg(long, value_name = "CLASS", value_delimiter = ',', ignore_case = true)]
    risk: Vec<Risk>,
    /// A tool has this mode
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    mode: Vec<Mode>,
    /// A tool has this mark, recorded or suggested
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    mark: Vec<Mark>,
    /// The method requests this scope, and a tool may need it; `*` matches anything
    #[arg(long)]
    scope: Vec<String>,
    /// The method has this tier
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    tier: Vec<Tier>,
    /// The review is older than `max_review_age_days`
    #[arg(long)]
    overdue: bool,
    /// A step of live proof has failed, or was not run
    #[arg(long)]
    unproven: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    Methods,
    Tools,
}

pub struct Query<'a> {
    pub filters: &'a Filters,
    pub rows: Rows,
    pub config: &'a Config,
    pub today: Date,
}

fn allows<T>(values: &[T], matches: impl Fn(&T) -> bool) -> bool {
    values.is_empty() || values.iter().any(matches)
}

impl Query<'_> {
    /// The answer for one provider.
    pub fn ask(&self, entry: &Entry) -> Answer {
        let mut answer = Answer::new(self.rows);
        for status in ProviderStatus::of(entry).iter().flat_map(|provider| &provider.methods) {
            self.ask_method(status, &mut answer);
        }
        answer
    }

    fn ask_method(&self, status: &MethodStatus, answer: &mut Answer) {
        let (filters, method) = (self.filters, status.method);
        let is_overdue = expired_review(method, self.config, &self.today).is_some();
        let is_proven = status.holds()
            && status.review.is_some_and(|review| {
                review.passed_steps().count() == ProofStep::value_variants().len()
            });
        if !allows(&filters.tier, |tier| *tier == method.risk_tier)
            || (filters.overdue && !is_overdue)
            || (filters.unproven && is_proven)
        {
            return;
        }
        let is_asked_for = |scope: &&String| filters.scope.iter().any(|p| matches_glob(p, scope));
        let scopes: Vec<_> = method.scopes().iter().filter(is_asked_for).collect();
        if !filters.scope.is_empty() && scopes.is_empty() {
            let is_open = Policy::of(&method) == Policy::ProviderDefault;
            answer.unscoped.extend(is_open.then(|| MethodName::of(method)));
            return;
        }
        answer.unlisted.extend((!status.knows_its_tools()).then(|| MethodName::of(method)));

        let uses = |needs: BTreeSet<&str>| {
            needs.iter().any(|needed| scopes.iter().any(|s| status.scope_serves(s, needed)))
        };
        let matches = |tool: &Standing| {
            allows(&filters.risk, |risk| *risk == tool.decision.risk)
                && allows(&filters.mode, |mode| Some(*mode) == tool.mode)
                && allows(&filters.mark, |mark| tool.has(*mark))
                && (scopes.is_empty() || status.scopes_of(tool.name).is_none_or(uses))
        };
        let tools = status.standings().filter(matches);
        match answer {
            Answer { tools: Some(rows), .. } => rows.extend(tools.map(|t| ToolRow::of(status, t))),
            Answer { methods, .. } => {
                let tools: Vec<_> = tools.collect();
                if !tools.is_empty() || !self.is_about_tools() {
                    let row = MethodRow::of(status, &tools);
                    methods.get_or_insert_default().push(MethodRow { overdue: is_overdue, ..row });
                }
            }
        }
    }

    /// Whether a method whose tools are unknown cannot be answered for.
    pub fn is_about_tools(&self) -> bool {
        let Filters { risk, mode, mark, .. } = self.filters;
        self.rows == Rows::Tools || !(risk.is_empty() && mode.is_empty() && mark.is_empty())
    }
}
