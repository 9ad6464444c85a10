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
const RULES: Rules = Rules {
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

/// What the rules of every catalog, and those of its `targets`, find in each entry by itself.
pub fn check<'a>(targets: impl Iterator<Item = &'a Rules>, subjects: &[Subject]) -> Vec<Found> {
    let mut found = vec![Found::new(); subjects.len()];
    // Each rule goes through all the subjects while the processor has its code at hand.
    let mut each = |apply: &dyn Fn(&Subject, &mut Found)| {
        subjects.iter().zip(&mut found).for_each(|(subject, found)| apply(subject, found));
    };
    for rules in [&RULES].into_iter().chain(targets) {
        rules.of_entries.iter().for_each(|rule| each(rule));
        for rule in rules.of_methods {
            each(&|subject, found| subject.entry.methods().for_each(|method| rule(method, found)));
        }
        for rule in rules.of_tool_methods {
            each(&|subject, found| {
                let methods = subject.status.iter().flat_map(|status| &status.methods);
                methods.for_each(|status| rule(status, found));
            });
        }
    }
    let claim = |(found, subject): (Found, &Subject)| {
        found.into_iter().map(|finding| finding.provider(&subject.entry.slug)).collect()
    };
    found.into_iter().zip(subjects).map(claim).collect()
}
