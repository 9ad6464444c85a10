//! The formats that go out, one folder for each consumer of the catalog.

pub mod paperclip;
pub mod registry;

use crate::store::Batch;

/// Another catalog's layout, ready to be written into a folder.
#[derive(Default)]
pub struct Export {
    pub batch: Batch,
    pub providers: usize,
    /// What the files cannot say or do.
    pub notes: Vec<String>,
}
