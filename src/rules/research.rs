//! The provider against its research row.

use url::Url;

use super::{Found, Subject};
use crate::finding::Code;
use crate::model::{Method, Status};
use crate::text;

pub fn check(subject: &Subject, found: &mut Found) {
    let Some(row) = &subject.entry.research else { return };
    if text::wordiness(&row.prerequisite) <= 10 {
        let message = "the prerequisite must say what a user needs, in more than 10 characters";
        found.push(row.flag(Code::ResearchIncomplete, "/prerequisite", message));
    }
    let Some(provider) = &subject.entry.provider else {
        if row.status == Status::SelfServe {
            let message = "the vendor is self-serve, and has no provider";
            let help = "add the provider with `catalog ingest`, or set `status = \"blocked\"`";
            found.push(row.flag(Code::ResearchIncomplete, "/status", message).help(help));
        }
        return;
    };

    if let Some(tier) = provider.tier().filter(|tier| *tier != row.risk_tier) {
        let message =
            format!("research says {}, and the highest method tier is {tier}", row.risk_tier);
        found.push(row.flag(Code::TierDiffers, "/risk_tier", message).about(tier));
    }
    if row.status == Status::Blocked {
        if !provider.is_unavailable() {
            let message = "the vendor is blocked, and its provider is still available";
            found.push(row.flag(Code::BlockedButOffered, "/status", message));
        }
        return;
    }

    let endpoints: Vec<_> = provider.methods.iter().filter_map(|m| m.server_url.as_ref()).collect();
    let is_open_ended =
        |method: &Method| method.generated_url || method.server_url_template.is_some();
    if let Some(url) = &row.server_url
        && !endpoints.iter().any(|endpoint| same_url(endpoint, url))
        && !provider.methods.iter().any(is_open_ended)
    {
        let message = format!("research names {url}, which is no method's `server_url`");
        let finding = row.flag(Code::ResearchDiffers, "/server_url", message);
        found.push(finding.about(text::listed(endpoints, usize::MAX)));
    }
    if !row.auth_mode.is_met_by(&provider.methods) {
        let message = format!("research says `{}`, which the methods do not offer", row.auth_mode);
        found.push(row.flag(Code::ResearchDiffers, "/auth_mode", message));
    }
    if let Some(docs) = provider.docs_url.as_ref().filter(|docs| !same_url(docs, &row.docs_url)) {
        let message = format!("the provider links to {docs} instead");
        found.push(row.flag(Code::DocsDiffer, "/docs_url", message));
    }
}

pub(super) fn same_url(a: &str, b: &str) -> bool {
    a == b || Url::parse(a).is_ok_and(|a| Url::parse(b) == Ok(a))
}
