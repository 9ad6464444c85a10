//! Live proof as the one line of text that Paperclip's ledger has for it.

use std::collections::BTreeMap;

use clap::ValueEnum;

use crate::model::{Proof, ProofStep, Review};
use crate::text;

const NOT_RUN: &str = "not-run";
const SEPARATOR: &str = "; ";
const FAILED: &str = " FAILED on ";

/// The steps that passed, then each that failed with its note.
pub fn write(review: &Review) -> String {
    let passed = review.passed_steps().map(|(step, proof)| format!("{step} on {}", proof.date));
    let passed = Some(text::listed(passed, usize::MAX)).filter(|steps| !steps.is_empty());
    let failed = review.failed_steps();
    let failed =
        failed.map(|(step, proof)| format!("{step}{FAILED}{}: {}", proof.date, proof.note));
    let parts: Vec<_> =
        passed.or(review.imported_proof.clone()).into_iter().chain(failed).collect();
    if parts.is_empty() { NOT_RUN.to_owned() } else { parts.join(SEPARATOR) }
}

/// The failures, signed `by`, and whatever else the line says. A claim of success stays text.
pub fn read(line: &str, by: &str) -> (BTreeMap<ProofStep, Proof>, Option<String>) {
    let failure = |part: &str| {
        let (step, rest) = part.split_once(FAILED)?;
        let (date, note) = rest.split_once(": ")?;
        let (by, note) = (by.to_owned(), note.to_owned());
        let proof = Proof { by, date: date.parse().ok()?, note, failed: true };
        Some((ProofStep::from_str(step, false).ok()?, proof))
    };
    let (mut failures, mut rest) = (Vec::<(ProofStep, Proof)>::new(), Vec::new());
    for part in line.split(SEPARATOR) {
        match (failure(part), failures.last_mut()) {
            (Some(next), _) => failures.push(next),
            (None, Some((_, last))) => last.note.extend([SEPARATOR, part]),
            (None, None) => rest.push(part),
        }
    }
    let rest = (!rest.is_empty() && line != NOT_RUN).then(|| rest.join(SEPARATOR));
    (failures.into_iter().collect(), rest)
}
