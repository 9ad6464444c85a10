//! The provider against its reviews, and the reviews on their own merits.

use super::{Found, Subject};
use crate::finding::{Code, Finding};
use crate::json::Change;
use crate::links::{host, registrable_domain};
use crate::model::{Capability, Mark, Mode, Policy, Risk, Tier};
use crate::review::{MethodStatus, Objection, Standing, gaps};
use crate::store::MethodEntry;
use crate::text;

/// Hosts of the specifications, which say nothing about any one provider.
const SPECIFICATION_HOSTS: [&str; 4] =
    ["modelcontextprotocol.io", "rfc-editor.org", "ietf.org", "oauth.net"];

/// Why a method's review does not hold.
pub fn objections(status: &MethodStatus, found: &mut Found) {
    let method = status.method;
    let in_review = |pointer: &str, message: &str| {
        let review = method.records.review.as_ref();
        review.map(|review| method.claim(review.flag(Code::ReviewStale, pointer, message)))
    };
    let finding = |objection: &Objection| match objection {
        Objection::Missing => {
            Some(method.flag(Code::ReviewMissing, "key", "this method has never been reviewed"))
        }
        Objection::Unsealed => {
            in_review("/digest", "the review was edited, or made for another slug or method")
        }
        Objection::ObservationGone => in_review("/baseline", "the reviewed observation is gone"),
        Objection::ToolListGone => in_review("/tools", "the reviewed tool list is gone"),
        Objection::Drifted(changes) => {
            let message = format!("the server's sign-in has changed: {}", places(changes, 0));
            Some(in_review("/baseline", &message)?.detail(summaries(changes, 0)))
        }
        Objection::Changed(changes) => {
            let message = format!("{} changed since the review", places(changes, 1));
            let (table, pointer) = (&changes[0].path.first()?, changes[0].path[1..].join("/"));
            let finding = match table.as_str() {
                "method" => method.flag(Code::ReviewStale, &pointer, message),
                _ => method.claim(method.provider.flag(Code::ReviewStale, &pointer, message)),
            };
            Some(finding.detail(summaries(changes, 1)))
        }
        Objection::Scopes { gained, lost } => Some(scopes_differ(status, gained, lost)),
    };
    for objection in &status.objections {
        let is_lost = matches!(objection, Objection::ObservationGone | Objection::ToolListGone);
        let help = method.command(if is_lost { "refresh" } else { "review" });
        found.extend(finding(objection).map(|finding| finding.help(help)));
    }
}

pub fn safety_text(status: &MethodStatus, found: &mut Found) {
    let (method, changes) = (status.method, &status.safety_changes);
    if let Some(first) = changes.first() {
        let message = format!("{} changed since the review", places(changes, 0));
        let list = first.path[0].split('.').next().unwrap_or_default();
        let finding = method.flag(Code::SafetyUnreviewed, list, message);
        found.push(finding.detail(summaries(changes, 0)).help(method.command("review")));
    } else if let Some(review) = &method.records.review
        && status.holds()
        && review.safety.is_none()
    {
        let finding = Finding::new(
            Code::SafetyUnrecorded,
            "the review is older than the rule that covers safety text",
        );
        found.push(method.claim(finding.file(&review.path)));
    }
}

fn places(changes: &[Change], skipped: usize) -> String {
    text::quoted(
        changes.iter().map(|change| change.path[skipped.min(change.path.len())..].join(".")),
    )
}

fn summaries(changes: &[Change], skipped: usize) -> impl Iterator<Item = String> {
    changes.iter().take(12).map(move |change| {
        let place = places(std::slice::from_ref(change), skipped);
        format!("{place} {}", text::shorten(&change.summary(), 300))
    })
}

fn scopes_differ(status: &MethodStatus, gained: &[String], lost: &[String]) -> Finding {
    let requested = status.method.scopes();
    let key = match requested.iter().position(|scope| gained.contains(scope)) {
        Some(index) => format!("scopes/{index}"),
        None => "scopes".to_owned(),
    };
    let parts = [("requested, not reviewed", gained), ("reviewed, not requested", lost)]
        .into_iter()
        .filter(|(_, scopes)| !scopes.is_empty())
        .map(|(what, scopes)| format!("{what}: {}", text::quoted(scopes)));
    let message =
        format!("the scopes differ from the review ({})", parts.collect::<Vec<_>>().join("; "));
    status.method.flag(Code::ScopesDiffer, &key, message)
}

pub fn orphans(subject: &Subject, found: &mut Found) {
    let entry = subject.entry;
    for (key, records) in &entry.records {
        if let Some(review) = &records.review
            && !entry.tool_methods().any(|method| method.key == *key)
        {
            let message = match entry.provider {
                Some(_) => format!("the provider has no tool method `{key}`"),
                None => "this review is of a provider that does not exist".to_owned(),
            };
            let help = format!("restore the method, or delete {}", review.path);
            found.push(review.flag(Code::ReviewOrphaned, "", message).method(key).help(help));
        }
    }
}

pub fn quality(status: &MethodStatus, found: &mut Found) {
    let method = status.method;
    let Some(review) = method.records.review.as_ref().filter(|_| status.review.is_some()) else {
        return;
    };
    let mut flag = |code, key: &str, message: String, flags: &str| {
        let help = format!("{} {flags}", method.command("review"));
        found.push(method.claim(review.flag(code, key, message)).help(help.trim_end()));
    };

    for gap in gaps(method, review) {
        let message = format!("the review must give {}", gap.wanted());
        flag(Code::ReviewIncomplete, &gap.to_string(), message, &format!("--{gap} …"));
    }
    let fitting = Policy::for_access(method.auth, &review.scopes);
    if review.policy != fitting && status.holds() {
        let message = format!("the policy is `{}`, and the method's is `{fitting}`", review.policy);
        flag(Code::ReviewIncomplete, "policy", message, "");
    }
    if !review.evidence.is_empty() && review.evidence.iter().all(|link| is_specification(link)) {
        let message = "the only evidence is the protocol specification".to_owned();
        flag(Code::EvidenceGeneric, "evidence", message, "--evidence URL");
    } else if is_all_foreign(method, &review.evidence) {
        let message = "none of the evidence is on one of the provider's domains".to_owned();
        flag(Code::EvidenceForeign, "evidence", message, "--evidence URL");
    }

    let mut writers = (status.tools_in_force())
        .filter(|(_, tool)| tool.risk > Risk::Read && tool.mode != Mode::Deny)
        .map(|(name, _)| name)
        .peekable();
    let writes = writers.peek().is_some();
    if review.capability == Capability::Read && writes {
        let message = format!("the capability is `read`, and {} can run", text::quoted(writers));
        flag(Code::AccessUnderstated, "capability", message, "--capability write");
    }
    if method.risk_tier == Tier::S1 && (writes || review.capability == Capability::Write) {
        let message = "S1 is for harmless reads, and the review allows writes";
        found.push(method.flag(Code::AccessUnderstated, "risk_tier", message));
    }
    if method.risk_tier < Tier::S4 {
        let grave = status.standings().filter(|tool| tool.can_run() && tool.is_grave());
        let grave: Vec<_> = grave.collect();
        // Each kind has its own finding, so that exempting one hides no other.
        let (known, marked): (Vec<_>, Vec<_>) = grave
            .iter()
            .partition(|tool| tool.decision.risk == Risk::Destructive || tool.has(Mark::Billable));
        let names = |tools: &[&Standing]| text::quoted(tools.iter().map(|tool| tool.name));
        let mut flag = |deeds: &str, tools: &[&Standing]| {
            if tools.is_empty() {
                return;
            }
            let message = format!("{deeds} are S4, and {} can run", names(tools));
            let finding = method.flag(Code::AccessUnderstated, "risk_tier", message);
            let suggested =
                tools.iter().filter(|tool| !tool.suggested_marks.is_empty()).map(|tool| {
                    let marks = text::quoted(&tool.suggested_marks);
                    format!("for `{}`, {marks} is only suggested; `--unmark` removes it", tool.name)
                });
            found.push(finding.about(names(tools)).detail(suggested.take(12)));
        };
        flag("deletion and spending", &known);
        flag("moving money, sending to outsiders and running code", &marked);
    }
}

pub fn failed_proof(status: &MethodStatus, found: &mut Found) {
    let method = status.method;
    let Some(review) = &method.records.review else { return };
    for (step, proof) in review.failed_steps() {
        let message = format!("`{step}` failed on {}: {}", proof.date, proof.note);
        let finding = review.flag(Code::ProofFailed, &format!("/live_proof/{step}/note"), message);
        let review = method.command("review");
        let help =
            format!("fix the cause, run the step again, then `{review} --proof {step}=NOTE`");
        found.push(method.claim(finding.about(format!("{step} on {}", proof.date))).help(help));
    }
}

fn is_all_foreign(method: MethodEntry, evidence: &[String]) -> bool {
    // Without its suffix, so that `acme.dev` passes for `acme.com`.
    let owner = |url: &String| Some(registrable_domain(&host(url)?).split('.').next()?.to_owned());
    let links = method.console_links.iter().flat_map(|links| &links.docs);
    let own = (method.provider.docs_url.iter().chain(&method.server_url)).chain(links);
    let own: Vec<_> = own.filter_map(owner).collect();
    !own.is_empty()
        && !evidence.is_empty()
        && !evidence.iter().filter_map(owner).any(|cited| own.contains(&cited))
}

fn is_specification(link: &str) -> bool {
    let host = format!(".{}", host(link).unwrap_or_default());
    SPECIFICATION_HOSTS.iter().any(|known| host.ends_with(&format!(".{known}")))
        || link.starts_with("https://github.com/modelcontextprotocol/modelcontextprotocol")
}
