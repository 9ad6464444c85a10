//! Reviews across the catalog: what awaits one, and accepting first observations in bulk.

use anyhow::{Result, bail};
use serde::Serialize;

use super::{Args, show};
use crate::cli::console::{BOLD, PLAIN};
use crate::cli::{Context, Document, Exit, generate, inputs};
use crate::finding::{Finding, Level};
use crate::model::{MethodKey, Signature, Slug};
use crate::render::stored;
use crate::review::{Covered, MethodStatus, accept_baseline};
use crate::store::{Batch, Entry, MethodEntry};
use crate::{rules, text};

#[derive(Serialize)]
struct Waiting {
    provider: Slug,
    method: MethodKey,
    reasons: Vec<String>,
    #[serde(skip)]
    command: String,
}

#[derive(Serialize)]
struct Queue<'a> {
    awaiting: &'a [Waiting],
    findings: &'a [Finding],
}

pub fn list(context: &Context) -> Result<Exit> {
    let awaiting = |entry: Entry| {
        let reasons = entry.tool_methods().map(|m| (m, MethodStatus::of(m).awaiting()));
        let waiting = reasons.filter(|(_, reasons)| !reasons.is_empty());
        let row = |(method, reasons): (MethodEntry, _)| Waiting {
            provider: method.slug().clone(),
            method: method.key.clone(),
            reasons,
            command: method.command("review"),
        };
        waiting.map(row).collect::<Vec<_>>()
    };
    let (catalog, out) = (context.store()?.open().visit(awaiting), &context.out);
    let errors: Vec<_> = catalog.load_errors().cloned().collect();
    out.findings(&errors, true);
    let waiting: Vec<_> = catalog.entries.into_iter().flatten().collect();
    for Waiting { command, reasons, .. } in &waiting {
        out.spans(&[(BOLD, command), (PLAIN, &format!("  # {}", reasons.join("; ")))]);
    }
    out.line(match waiting.len() {
        0 => "Nothing awaits review.".to_owned(),
        n => format!("Awaiting review: {}.", text::count(n, "method")),
    });
    out.json(|| Queue { awaiting: &waiting, findings: &errors });
    Ok(Exit::failing_if(!errors.is_empty()))
}

pub fn accept_baselines(context: &Context, args: &Args) -> Result<Exit> {
    let (lock, out) = (context.lock()?, &context.out);
    let is_pending = |status: &MethodStatus| {
        (status.awaits_baseline() || status.review.is_some_and(|review| review.safety.is_none()))
            && args.method.as_ref().is_none_or(|key| *key == status.method.key)
    };
    let catalog =
        context.intact(context.open(&lock, args.slug.as_slice())?.load_where(|entry| {
            args.slug.is_some()
                || entry.is_masked
                || entry.tool_methods().any(|method| is_pending(&MethodStatus::of(method)))
        }))?;
    if let (Some(entry), Some(key)) = (catalog.entries.first(), &args.method) {
        context.method(entry, Some(key))?;
    }
    let methods = catalog.entries.iter().flat_map(Entry::tool_methods);
    let pending: Vec<_> = methods.map(MethodStatus::of).filter(is_pending).collect();
    let (clean, contradicted): (Vec<_>, Vec<_>) = pending.iter().partition(|status| {
        let mut found = Vec::new();
        rules::contradictions(status, &mut found);
        status.holds() && found.iter().all(|finding| finding.level != Level::Error)
    });

    for status in &clean {
        out.styled(BOLD, status.method.to_string());
        if let Some(seen) = status.method.observation().filter(|_| status.awaits_baseline()) {
            out.line(format!("  observed: {}", show::sign_in_line(&seen.sign_in)));
        }
        if status.review.is_some_and(|review| review.safety.is_none()) {
            show::safety_text(out, &Covered::of(status.method).safety);
        }
    }
    if !contradicted.is_empty() {
        let names = text::listed(contradicted.iter().map(|status| status.method), 20);
        out.line(format!(
            "Not accepted, since `catalog check` finds errors in them; review each one: {names}."
        ));
    }
    if !clean.is_empty() {
        let reviewer = match args.reviewer(&lock) {
            Some(reviewer) => reviewer,
            None if out.can_ask() => out.ask("Who is reviewing", inputs::words)?,
            None => bail!("accepting a baseline needs `--reviewer`"),
        };
        out.confirm(&format!("Accept these as {reviewer}?"))?;
        let (mut batch, signature) =
            (Batch::default(), Signature { by: reviewer, date: context.today() });
        for status in &clean {
            if let Some(review) = accept_baseline(status, &signature) {
                stored::review(&mut batch, status.method.slug(), &status.method.key, &review)?;
            }
        }
        lock.commit(batch)?;
        generate::after_change(context, &lock, clean.iter().map(|status| status.method.slug()))?;
    }
    out.line(format!("Accepted {}.", text::count(clean.len(), "baseline")));
    let names =
        |statuses: &[&MethodStatus]| statuses.iter().map(|s| s.method.to_string()).collect();
    out.json(|| Document::Baselines {
        accepted: names(&clean),
        contradicted: names(&contradicted),
    });
    Ok(Exit::Fine)
}
