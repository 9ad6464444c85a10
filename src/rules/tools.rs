//! The observed tools against the reviewed ones.

use rayon::prelude::*;

use super::Found;
use crate::finding::{Code, Finding};
use crate::model::{Hints, Mode, Risk, ToolReview};
use crate::review::MethodStatus;
use crate::text;
use crate::tools::{self, Tool};

/// A finding in the method's inventory.
fn flag(status: &MethodStatus, code: Code, message: String) -> Finding {
    let records = status.method.records;
    let file = (records.inventory.as_ref().map(|inventory| &inventory.path))
        .or(records.review.as_ref().map(|review| &review.path));
    let finding = Finding::new(code, message).file(file.unwrap_or(&status.method.provider.path));
    status.method.claim(finding)
}

pub fn unreviewed(status: &MethodStatus, found: &mut Found) {
    let was_reviewed = |name: &&str| status.review.is_some_and(|r| r.tools.contains_key(*name));
    let (changed, new): (Vec<_>, Vec<_>) =
        status.unreviewed_tools().map(|(name, _)| name).partition(was_reviewed);
    let mut parts: Vec<_> = [("new tool", new), ("changed tool", changed)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(noun, names)| {
            format!("{} ({})", text::count(names.len(), noun), text::quoted(names))
        })
        .collect();
    if status.instructions_changed() {
        parts.push("the server's instructions".to_owned());
    }
    let review = || status.method.command("review");
    if !parts.is_empty() {
        let message = format!("not reviewed: {}", parts.join(", "));
        found.push(flag(status, Code::ToolUnreviewed, message).help(review()));
    }

    let gone: Vec<_> = status.gone_tools().collect();
    if !gone.is_empty() {
        let message = format!("reviewed, and not in the last list: {}", text::quoted(&gone));
        let finding = flag(status, Code::ToolGone, message).about(gone.join(", "));
        found.push(finding.help(format!("if they are gone for good, run `{} --prune`", review())));
    }
}

/// Decisions that the gate could not follow.
pub fn policy_problems(status: &MethodStatus, found: &mut Found) {
    let Some(review) = &status.method.records.review else { return };
    for (name, problem) in status.policy_problems() {
        let (pointer, message) = (format!("/tools/{name}"), format!("`{name}` {problem}"));
        found.push(status.method.claim(review.flag(Code::ToolPolicyInvalid, &pointer, message)));
    }
}

fn is_denied(decision: Option<&ToolReview>) -> bool {
    decision.is_some_and(|decision| decision.mode == Mode::Deny)
}

/// The tools that can run, and that the gate offers without their views.
pub fn views(status: &MethodStatus, found: &mut Found) {
    let running = status.listed().filter(|(.., decision)| !is_denied(*decision));
    let with_views = running.filter(|(_, tool, _)| tools::has_view(tool.definition));
    let names: Vec<_> = with_views.map(|(name, ..)| name).collect();
    if !names.is_empty() {
        let message =
            format!("the gate offers these without their views: {}", text::quoted(&names));
        found.push(flag(status, Code::ToolViewDropped, message).about(names.join(", ")));
    }
}

/// What is wrong with the definitions themselves, unless a reviewer has dealt with it.
pub fn definitions(status: &MethodStatus, found: &mut Found) {
    if status.tools.is_empty() {
        return;
    }
    let classifier = status.classifier();
    let judge = |(name, tool, decision): (&str, &Tool, Option<&ToolReview>)| {
        let defect = (!is_denied(decision)).then(|| tool.defect()).flatten();
        let conflict = decision.is_none_or(|decision| decision.risk != Risk::Read)
            && Hints::of(tool.definition).read_only == Some(true)
            && classifier.classify(tool.definition).hint_conflict;
        (defect.map(|why| format!("`{name}`: {why}")), conflict.then(|| name.to_owned()))
    };
    // Only a long list is worth sharing among threads, which have other entries to go on with.
    let tools = Vec::from_iter(status.listed()).into_par_iter().with_min_len(250);
    let (defects, conflicts): (Vec<_>, Vec<_>) = tools.map(judge).unzip();

    let defects: Vec<_> = defects.into_iter().flatten().collect();
    if !defects.is_empty() {
        let message = format!("the gate cannot offer {}", text::count(defects.len(), "tool"));
        let finding = flag(status, Code::ToolMalformed, message).about(defects.join(", "));
        found.push(finding.detail(defects.iter().take(12)));
    }
    let conflicts: Vec<_> = conflicts.into_iter().flatten().collect();
    if !conflicts.is_empty() {
        let message =
            format!("hinted as read-only, and named like a write: {}", text::quoted(&conflicts));
        found.push(flag(status, Code::ToolHintConflict, message).about(conflicts.join(", ")));
    }
}
