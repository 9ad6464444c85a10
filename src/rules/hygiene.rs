//! What should not be in the files at all.

use std::ops::Range;

use super::{Found, Subject};
use crate::finding::{Code, Finding};
use crate::secrets;
use crate::store::Source;

fn committed<T>(file: &Source<T>, span: Range<usize>) -> Finding {
    let finding = Finding::new(Code::SecretCommitted, "this looks like a credential");
    finding.file(&file.path).span(&file.text, span.clone()).concealed(&file.text[span])
}

pub fn committed_secrets<T>(file: &Source<T>, found: &mut Found) {
    let mut offset = 0;
    while let Some(hit) = secrets::find(&file.text[offset..]) {
        found.push(committed(file, offset + hit.start..offset + hit.end));
        offset += hit.end;
    }
}

pub fn secrets(subject: &Subject, found: &mut Found) {
    let entry = subject.entry;
    entry.provider.iter().for_each(|file| committed_secrets(file, found));
    entry.research.iter().for_each(|file| committed_secrets(file, found));
    entry.brand.iter().for_each(|file| committed_secrets(file, found));
    entry.exemptions.iter().for_each(|file| committed_secrets(file, found));
    let reviews = entry.records.values().flat_map(|records| &records.review);
    reviews.for_each(|file| committed_secrets(file, found));

    for method in entry.methods() {
        for secret in method.secret_arguments().into_iter().filter(|s| secrets::find(s).is_none()) {
            let start = method.provider.text.find(secret).map(|start| start..start + secret.len());
            found.push(method.claim(committed(method.provider, start.unwrap_or_default())));
        }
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
