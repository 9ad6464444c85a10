//! From the network to observations: what a server needs, and which tools it offers.

mod links;
pub mod merge;
mod probe;

pub use links::dead_links;
pub use probe::{Probe, Tools, list_tools, probe};
