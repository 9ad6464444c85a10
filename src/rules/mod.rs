//! Pure functions from a loaded catalog to findings, one family a file.

pub mod artwork;
mod collisions;
mod copy;
mod drift;
pub mod exemptions;
mod fields;
mod hygiene;
mod methods;
pub mod online;
mod research;
mod reviews;
mod schema;
mod tools;
mod urls;

pub use collisions::collisions;
pub use drift::against_provider as contradictions;
pub use schema::prepare;

use crate::finding::Finding;
use crate::model::Config;
use crate::net::Guard;
use crate::review::{MethodStatus, ProviderStatus};
use crate::store::{Entry, MethodEntry};

/// One entry, with all that its rules may look at.
pub struct Subject<'a> {
    pub entry: &'a Entry,
    pub dossier: Option<&'a ProviderStatus<'a>>,
    pub artwork: &'a artwork::Files,
    /// `None` when the settings did not load, and so cannot be held against the entry.
    pub config: Option<&'a Config>,
    pub guard: &'a Guard,
}

type Found = Vec<Finding>;

const ENTRY_RULES: &[fn(&Subject, &mut Found)] = &[
    artwork::check,
    copy::provider,
    hygiene::strays,
    methods::provider,
    research::check,
    reviews::orphans,
    schema::check,
    urls::patterns,
    urls::safety,
];

const METHOD_RULES: &[fn(MethodEntry, &mut Found)] = &[
    copy::key_form,
    fields::credentials,
    fields::forms,
    methods::channel,
    methods::endpoint,
    methods::oauth,
    methods::runtime_auth,
    methods::scopes,
];

const TOOL_METHOD_RULES: &[fn(&MethodStatus, &mut Found)] = &[
    copy::promises,
    drift::against_provider,
    drift::against_review,
    drift::unconfirmed_pins,
    reviews::objections,
    reviews::quality,
    reviews::safety_text,
    tools::definitions,
    tools::policy_problems,
    tools::unreviewed,
];

/// Everything that can be found by looking at one entry alone.
pub fn check(subject: &Subject) -> Vec<Finding> {
    let mut found = Vec::new();
    ENTRY_RULES.iter().for_each(|rule| rule(subject, &mut found));
    for method in subject.entry.methods() {
        METHOD_RULES.iter().for_each(|rule| rule(method, &mut found));
    }
    for status in subject.dossier.iter().flat_map(|dossier| &dossier.methods) {
        TOOL_METHOD_RULES.iter().for_each(|rule| rule(status, &mut found));
    }
    found.into_iter().map(|finding| finding.provider(&subject.entry.slug)).collect()
}
