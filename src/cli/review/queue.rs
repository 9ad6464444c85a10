//! Reviews across the catalog: what awaits one, and accepting first observations in bulk.

use anyhow::{Result, bail};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::{Args, show};
use crate::cli::console::{BOLD, PLAIN};
use crate::cli::{Context, Exit, inputs};
use crate::finding::Level;
use crate::render::stored;
use crate::review::{MethodStatus, accept_baseline};
use crate::store::{Batch, Catalog};
use crate::{rules, text};

fn statuses(catalog: &Catalog) -> Vec<MethodStatus<'_>> {
    catalog
        .entries
        .par_iter()
        .flat_map_iter(|entry| entry.tool_methods().map(MethodStatus::of))
        .collect()
}

pub fn list(context: &Context) -> Result<Exit> {
    let (catalog, out) = (context.store()?.load(), &context.out);
    let errors: Vec<_> = catalog.load_errors().cloned().collect();
    out.findings(&errors, true);
    let waiting = statuses(&catalog).into_iter().map(|status| (status.method, status.awaiting()));
    let waiting: Vec<_> = waiting.filter(|(_, reasons)| !reasons.is_empty()).collect();
    for (method, reasons) in &waiting {
        out.spans(&[
            (BOLD, &method.command("review")),
            (PLAIN, &format!("  # {}", reasons.join("; "))),
        ]);
    }
    out.line(match waiting.len() {
        0 => "Nothing awaits review.".to_owned(),
        n => format!("Awaiting review: {}.", text::count(n, "method")),
    });
    out.json(|| {
        let waiting = waiting
            .iter()
            .map(|(a, reasons)| json!({"provider": a.slug(), "method": a.key, "reasons": reasons}));
        json!({"awaiting": waiting.collect::<Value>(), "findings": errors})
    });
    Ok(Exit::failing_if(!errors.is_empty()))
}

pub fn accept_baselines(context: &Context, args: &Args) -> Result<Exit> {
    let (lock, out) = (context.lock()?, &context.out);
    let catalog = context.intact(context.load(&lock, args.slug.as_slice())?)?;
    let mut pending = statuses(&catalog);
    pending.retain(|s| {
        s.awaits_baseline() && args.method.as_ref().is_none_or(|key| *key == s.method.key)
    });
    let (clean, contradicted): (Vec<_>, Vec<_>) = pending.iter().partition(|status| {
        let mut found = Vec::new();
        rules::contradictions(status, &mut found);
        status.holds() && found.iter().all(|finding| finding.level != Level::Error)
    });

    for status in &clean {
        let seen = status.method.observation().map(|seen| show::sign_in_line(&seen.sign_in));
        out.spans(&[
            (BOLD, &status.method.to_string()),
            (PLAIN, &format!(": {}", seen.unwrap_or_default())),
        ]);
    }
    if !contradicted.is_empty() {
        let names = text::listed(contradicted.iter().map(|status| status.method), 20);
        out.line(format!(
            "Left for a review of their own, since `catalog check` finds them in error: {names}."
        ));
    }
    if !clean.is_empty() {
        if args.actions.is_some() || !args.evidence.is_empty() {
            out.warn("`--baseline` keeps each review's own actions and evidence");
        }
        let reviewer = match args.reviewer.clone() {
            Some(reviewer) => reviewer,
            None if out.can_ask() => out.ask("Who is reviewing", inputs::words)?,
            None => bail!("accepting a baseline needs `--reviewer`"),
        };
        out.confirm(&format!("Accept these observations as {reviewer}?"))?;
        let (mut batch, today) = (Batch::default(), context.today());
        for status in &clean {
            if let Some(review) = accept_baseline(status, &reviewer, &today) {
                stored::review(&mut batch, status.method.slug(), &status.method.key, &review);
            }
        }
        lock.commit(batch)?;
    }
    out.line(format!("Accepted {}.", text::count(clean.len(), "baseline")));
    let names = |statuses: &[&MethodStatus]| {
        statuses.iter().map(|s| s.method.to_string()).collect::<Value>()
    };
    out.json(|| json!({"accepted": names(&clean), "contradicted": names(&contradicted)}));
    Ok(Exit::Fine)
}
