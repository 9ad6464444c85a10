use std::path::PathBuf;

use anyhow::Result;
use clap::builder::styling::Style;
use rayon::prelude::*;

use super::console::{BOLD, GREEN, PLAIN, RED, YELLOW};
use super::documents::ClassifiedTool;
use super::{Context, Document, Exit, inputs};
use crate::model::{Mark, Risk};
use crate::tools::{self, risk::Classifier};

/// Suggest a risk class for each tool of a saved `tools/list`
#[derive(clap::Args)]
#[command(after_help = "Example:\n  catalog classify tools.json")]
pub struct Args {
    /// A `tools/list` response, its result, or an array of tools; `-` for standard input
    file: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let definitions = inputs::saved_tools(&self.file)?;
        let classifier = Classifier::new(&definitions);
        let judge = |d| (tools::name(d), classifier.classify(d), classifier.stakes(d));
        let classes: Vec<_> = definitions.par_iter().map(judge).collect();
        for (name, class, stakes) in &classes {
            let stakes: String = stakes.iter().map(|mark| format!("; {mark}")).collect();
            let privileged = class.privileged.as_ref().map(|why| format!("; privileged: {why}"));
            let conflict =
                if class.hint_conflict { "; its read-only hint is disregarded" } else { "" };
            context.out.spans(&[
                (risk_style(class.risk), &format!("{:<12}", class.risk)),
                (BOLD, name),
                (
                    PLAIN,
                    &format!(
                        ": {}{}{stakes}{conflict}",
                        class.reason,
                        privileged.unwrap_or_default()
                    ),
                ),
            ]);
        }
        let tools = classes.iter().map(|(name, class, stakes)| ClassifiedTool {
            name,
            risk: class.risk,
            reason: &class.reason,
            privileged: class.privileged.as_deref(),
            marks: class
                .privileged
                .iter()
                .map(|_| Mark::Privileged)
                .chain(stakes.clone())
                .collect(),
            hint_conflict: class.hint_conflict,
        });
        context.out.json(|| Document::Classified { tools: tools.collect() });
        Ok(Exit::Fine)
    }
}

fn risk_style(risk: Risk) -> Style {
    match risk {
        Risk::Read => GREEN,
        Risk::Write => YELLOW,
        Risk::Destructive => RED,
    }
}
