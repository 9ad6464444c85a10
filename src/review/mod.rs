//! What a review covers, whether it still holds, and how the next one is made.
//!
//! A [`MethodStatus`] compares one method with its ledger. Everything else follows from it: the
//! [`ReviewState`] that lists show, the findings of `check`, and [`MethodStatus::admit`], which
//! every command asks before it publishes, serves or signs in to the method.
//!
//! A change costs what it risks. One to the access voids the review. One to a tool withholds that
//! tool. One to safety text keeps the definition from being published, and stops no call.

mod admit;
mod choices;
mod covers;
mod decide;
mod objection;
mod pending;
pub mod plan;
pub mod policy;
mod proposal;
mod record;
mod scopes;
mod standing;
mod status;
#[cfg(test)]
mod tests;
mod tool_origin;

pub use admit::{Ground, NotAdmitted, Use};
pub use choices::{Choice, Selector, ToolChoices};
pub use covers::{Covered, safety_changes, sign_in_changes};
pub use decide::suggest;
pub use objection::Objection;
pub use pending::Pending;
pub use proposal::{Digest, Input, Proposal, Trial};
pub use record::{Gap, Statement, accept_baseline, gaps, gaps_for_store};
pub use scopes::ScopeFit;
pub use standing::Standing;
pub use status::{MethodStatus, ProviderStatus, ReviewState};
pub use tool_origin::{list_with_origin, tools_listed_elsewhere};
