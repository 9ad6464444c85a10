//! Compares suggested risk classes with the annotations that vendors gave their own tools.
//!
//! `cargo run --example class_accuracy -- FOLDER...`, where each JSON file is one server's
//! `tools/list`. It prints a Markdown table with a row for each folder. Disagreements about reading
//! go to standard error.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use catalog::model::Risk::{self, Destructive, Read, Write};
use catalog::tools::{self, risk::Classifier};
use serde_json::Value;

/// The vendor's label, if the tool has a hint that gives one.
fn label(hints: &Value) -> Option<Risk> {
    match (hints["readOnlyHint"].as_bool(), hints["destructiveHint"].as_bool()) {
        (Some(true), _) => Some(Read),
        (_, Some(true)) => Some(Destructive),
        _ => hints.is_object().then_some(Write),
    }
}

fn main() -> Result<()> {
    let folders: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    ensure!(!folders.is_empty(), "name a folder of saved tool lists");
    let rows = folders.iter().map(|folder| row(folder)).collect::<Result<Vec<_>>>()?;
    println!(
        "| Tools | Changes called reads | Reads called changes | Destructive found | Right when called destructive |"
    );
    println!("| --- | --- | --- | --- | --- |\n{}", rows.join("\n"));
    Ok(())
}

fn row(folder: &Path) -> Result<String> {
    let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    files.sort();

    let mut pairs = Vec::new();
    for file in &files {
        let read = || {
            let saved = serde_json::from_slice(&std::fs::read(file)?)?;
            tools::from_saved(saved).map_err(|problem| anyhow!(problem))
        };
        let definitions = read().with_context(|| format!("cannot read {}", file.display()))?;
        let classifier = Classifier::new(&definitions);
        for tool in definitions {
            let mut tool = tool.to_value();
            let Some(label) = label(&tool["annotations"].take()) else { continue };
            let tool = tool.into();
            let class = classifier.classify(&tool);
            if (label == Read) != (class.risk == Read) {
                let name = tools::name(&tool);
                eprintln!("{name:?} is labelled {label}, called {}: {}", class.risk, class.reason);
            }
            pairs.push((label, class.risk));
        }
    }
    ensure!(!pairs.is_empty(), "the folder has no annotated tools");

    let count = |labels: &[Risk], classes: &[Risk]| {
        pairs
            .iter()
            .filter(|(label, class)| labels.contains(label) && classes.contains(class))
            .count()
    };
    let (all, mutating) = (&[Read, Write, Destructive], &[Write, Destructive]);
    let found = count(&[Destructive], &[Destructive]);
    let shares = [
        (count(mutating, &[Read]), count(mutating, all)),
        (count(&[Read], mutating), count(&[Read], all)),
        (found, count(&[Destructive], all)),
        (found, count(all, &[Destructive])),
    ];
    let cells = shares.map(|(part, whole)| {
        format!("{part} of {whole} ({:.1}%)", 100.0 * part as f64 / whole.max(1) as f64)
    });
    Ok(format!("| {} tools of {} servers | {} |", pairs.len(), files.len(), cells.join(" | ")))
}
