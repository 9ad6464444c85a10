//! What should not be in the files at all.

use super::{Found, Subject};
use crate::finding::{Code, Finding};

/// Observations of methods that are gone.
pub fn strays(subject: &Subject, found: &mut Found) {
    let entry = subject.entry;
    for (key, records) in &entry.records {
        if entry.methods().any(|method| method.key == *key) {
            continue;
        }
        let observation = records.observation.as_ref().map(|file| &file.path);
        for path in observation.into_iter().chain(records.inventory.as_ref().map(|file| &file.path))
        {
            let finding = Finding::new(Code::FileStray, format!("there is no method `{key}`"));
            found.push(finding.file(path).about(path).method(key));
        }
    }
}
