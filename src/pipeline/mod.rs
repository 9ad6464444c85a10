//! The passes over a whole catalog. `generate` and `export` write the derived files, and `check`
//! runs the rules and compares the very same files with the disk.

mod check;
mod export;
mod generate;
mod generator;
mod staleness;

pub use check::{Check, Checked, Extent};
pub use export::{Destination, inside_repository};
pub use generate::{Generated, generate, regenerate};
