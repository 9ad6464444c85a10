//! Applies the catalog's rule levels and exemptions to what the rules found.

use std::collections::{BTreeMap, BTreeSet};

use crate::finding::{Code, Finding};
use crate::model::{Config, Exemptions, Slug};
use crate::store::Source;

/// Sets each finding's level, drops those that are off, marks those that are exempt, and adds one
/// for each exemption that matched nothing.
pub fn apply(
    config: &Config,
    files: &BTreeMap<Slug, Source<Exemptions>>,
    findings: &mut Vec<Finding>,
) {
    let files: BTreeMap<&str, _> = files.iter().map(|(slug, file)| (&**slug, file)).collect();
    let mut used = BTreeSet::new();
    for finding in findings.iter_mut() {
        let Some((&slug, file)) = finding.provider.as_deref().and_then(|s| files.get_key_value(s))
        else {
            continue;
        };
        if let Some(index) = file.exemptions.iter().position(|exemption| exemption.covers(finding))
        {
            finding.exempt = true;
            used.insert((slug, index));
        }
    }
    for (slug, file) in files {
        for (index, exemption) in file.exemptions.iter().enumerate() {
            // These rules run only with `--online`, so their silence proves nothing.
            let needs_network = matches!(exemption.code, Code::ReviewExpired | Code::EvidenceDead);
            if needs_network || used.contains(&(slug, index)) {
                continue;
            }
            let message = match exemption.code {
                code if !code.is_exemptable() => format!("`{code}` cannot be exempted"),
                _ if exemption.reason.trim().is_empty() => "an exemption needs a reason".to_owned(),
                code => format!("this exemption of `{code}` matches no finding"),
            };
            let mut finding =
                file.flag(Code::ExemptionUnused, &format!("/exemptions/{index}/code"), message);
            finding.subject = index.to_string();
            findings.push(finding.provider(slug));
        }
    }
    findings.retain_mut(|finding| {
        !config.rules.contains_key(&finding.code)
            || config.level(finding.code).map(|level| finding.level = level).is_some()
    });
}

/// The position, in its file, of the exemption that `finding` reports as unused.
pub fn unused_index(finding: &Finding) -> Option<usize> {
    finding.subject.parse().ok().filter(|_| finding.code == Code::ExemptionUnused)
}
