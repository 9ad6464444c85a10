//! Reviews across the catalog: what awaits one, and accepting first observations in bulk.

use anyhow::{Context as _, Result};
use serde::Serialize;

use super::{Args, show};
use crate::cli::console::{BOLD, PLAIN};
use crate::cli::{Context, Document, Exit, generate};
use crate::finding::{Finding, Level};
use crate::model::{MethodKey, Signature, Slug};
use crate::render::stored;
use crate::review::{MethodStatus, accept_baseline};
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
    out.findings(&errors);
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
    let catalog = context.open(&lock, args.slug.as_slice())?;
    let named =
        context.intact(catalog.load_where(|entry| args.slug.is_some() || entry.is_masked))?;
    if let (Some(entry), Some(key)) = (named.entries.first(), &args.method) {
        context.method(entry, Some(key))?;
    }
    let (reviewer, staging) = (args.reviewer(context, &lock)?, lock.staging());
    let signature = Signature { by: reviewer.clone().unwrap_or_default(), date: context.today() };
    let prepare = |entry: Entry| -> Result<_> {
        let pending = entry.tool_methods().map(MethodStatus::of).filter(is_pending);
        let (clean, contradicted): (Vec<_>, Vec<_>) = pending.partition(|status| {
            let mut found = Vec::new();
            rules::contradictions(status, &mut found);
            status.holds() && found.iter().all(|finding| finding.level != Level::Error)
        });
        let (page, mut batch) = (out.aside(), Batch::default());
        for status in &clean {
            show::baseline(&page, status);
            let review = accept_baseline(status, &signature).expect("its review holds");
            stored::review(&mut batch, &entry.slug, &status.method.key, &review)?;
        }
        if out.agreed || out.can_ask() {
            staging.add(batch)?;
        }
        let names = [clean, contradicted]
            .map(|all| Vec::from_iter(all.iter().map(|s| s.method.to_string())));
        Ok((entry.slug.clone(), page, names))
    };
    let (mut slugs, mut accepted, mut contradicted) = (Vec::new(), Vec::new(), Vec::new());
    for prepared in catalog.visit(prepare).entries {
        let (slug, page, [clean, others]) = prepared?;
        out.append(page);
        slugs.extend((!clean.is_empty()).then_some(slug));
        accepted.extend(clean);
        contradicted.extend(others);
    }

    if !contradicted.is_empty() {
        let names = text::listed(&contradicted, 20);
        out.line(format!(
            "Not accepted, since `catalog check` finds errors in them; review each one: {names}."
        ));
    }
    if !accepted.is_empty() {
        let reviewer = reviewer.context("accepting a baseline needs `--reviewer`")?;
        out.confirm(&format!("Accept these as {reviewer}?"))?;
        staging.commit(Batch::default())?;
        generate::after_change(context, &lock, &slugs)?;
    }
    let methods = text::count(accepted.len(), "method");
    out.line(format!("Accepted the first observation or the safety text of {methods}."));
    out.json(|| Document::Baselines { accepted, contradicted });
    Ok(Exit::Fine)
}
