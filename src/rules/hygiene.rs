//! What should not be in the files at all.

use super::{Found, Subject};
use crate::finding::{Code, Finding};
use crate::model::is_reserved_name;
use crate::store::paths;

/// A name that Windows keeps for a device would stop the whole checkout there.
pub fn reserved_names(subject: &Subject, found: &mut Found) {
    let entry = subject.entry;
    let reserved = |name: &str| format!("Windows cannot have a file named `{name}`");
    if is_reserved_name(&entry.slug) {
        let finding = Finding::new(Code::NameReserved, reserved(&entry.slug));
        found.push(finding.file(paths::provider(&entry.slug)));
    }
    for method in entry.tool_methods().filter(|method| is_reserved_name(&method.key)) {
        found.push(method.flag(Code::NameReserved, "key", reserved(&method.key)));
    }
    let Some(brand) = &entry.brand else { return };
    for (theme, logo) in brand.logos().filter(|(_, logo)| is_reserved_name(&logo.file)) {
        found.push(brand.flag(Code::NameReserved, &format!("{theme}/file"), reserved(&logo.file)));
    }
}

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
