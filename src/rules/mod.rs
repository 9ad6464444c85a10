//! Pure functions from a loaded catalog to findings, one family a file.

pub mod artwork;
mod collisions;
mod drift;
pub mod exemptions;
mod fields;
mod hygiene;
pub mod methods;
pub mod online;
mod packages;
pub mod research;
mod reviews;
mod scopes;
mod tools;
pub mod urls;

pub use collisions::collisions;
pub use drift::against_provider as contradictions;

use crate::finding::Finding;
use crate::model::Config;
use crate::net::Guard;
use crate::review::{MethodStatus, ProviderStatus};
use crate::store::{Entry, MethodEntry};

/// One entry, with all that its rules may look at.
pub struct Subject<'a> {
    pub entry: &'a Entry,
    pub status: Option<&'a ProviderStatus<'a>>,
    pub artwork: &'a artwork::Files,
    /// `None` when the settings did not load, and so cannot be held against the entry.
    pub config: Option<&'a Config>,
    pub guard: &'a Guard,
}

pub type Found = Vec<Finding>;

pub struct Rules {
    pub of_entries: &'static [fn(&Subject, &mut Found)],
    pub of_methods: &'static [fn(MethodEntry, &mut Found)],
    pub of_tool_methods: &'static [fn(&MethodStatus, &mut Found)],
}

/// The rules of every catalog. Each target may have more.
pub const RULES: Rules = Rules {
    of_entries: &[
        hygiene::reserved_names,
        hygiene::strays,
        methods::provider,
        reviews::orphans,
        urls::patterns,
        urls::safety,
    ],
    of_methods: &[
        fields::credentials,
        fields::forms,
        methods::endpoint,
        methods::placements,
        methods::scopes,
        packages::pins,
        methods::tool_rules,
    ],
    of_tool_methods: &[
        drift::against_provider,
        drift::against_review,
        drift::unconfirmed_pins,
        reviews::failed_proof,
        reviews::objections,
        reviews::quality,
        reviews::safety_text,
        scopes::least_privilege,
        tools::definitions,
        tools::policy_problems,
        tools::unreviewed,
        tools::views,
    ],
};

impl Rules {
    /// Everything that they find by looking at one entry alone.
    pub fn check(&self, subject: &Subject) -> Vec<Finding> {
        let mut found = Vec::new();
        self.of_entries.iter().for_each(|rule| rule(subject, &mut found));
        for method in subject.entry.methods() {
            self.of_methods.iter().for_each(|rule| rule(method, &mut found));
        }
        for status in subject.status.iter().flat_map(|status| &status.methods) {
            self.of_tool_methods.iter().for_each(|rule| rule(status, &mut found));
        }
        found.into_iter().map(|finding| finding.provider(&subject.entry.slug)).collect()
    }
}
