//! From the network to observations: what a server needs, and which tools it offers.

mod links;
pub mod merge;
mod probe;
mod survey;

pub use links::dead_links;
pub use probe::{Probe, Tools, list_tools, probe, probe_again};
pub use survey::{Plan, Sighting, survey};

/// How many servers are being asked at any one time.
const CONCURRENCY: usize = 128;
