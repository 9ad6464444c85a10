//! Keeps a reviewed catalog of MCP providers, and notices when anything in it drifts.
//!
//! Each module imports only from those listed before it; `docs/architecture.md` says why.

pub mod git;
pub mod links;
pub mod text;

pub mod json;

pub mod secrets;

pub mod finding;

pub mod model;
pub mod process;

pub mod brand;
pub mod net;
pub mod store;
pub mod tools;

pub mod packages;

pub mod access;
pub mod change;

pub mod mcp;
pub mod review;

pub mod oauth;

pub mod observe;
pub mod render;
pub mod rules;

pub mod signin;
pub mod targets;

pub mod diff;
pub mod pipeline;
pub mod query;
pub mod site;
pub mod sources;
pub mod watch;
pub mod workflows;

pub mod gate;
pub mod scan;

pub mod intake;

pub mod cli;

#[cfg(test)]
mod testing;

/// Property tests run the same few cases every time, so that a failure is the change's fault.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..proptest::test_runner::Config::default()
    }
}
