use std::path::PathBuf;

use anyhow::Result;
use clap::builder::styling::Style;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::console::{BOLD, GREEN, PLAIN, RED, YELLOW};
use super::{Context, Exit, inputs};
use crate::model::Risk;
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
        let classes: Vec<_> =
            definitions.par_iter().map(|d| (tools::name(d), classifier.classify(d))).collect();
        for (name, class) in &classes {
            let privileged = class.privileged.as_ref().map(|why| format!("; privileged: {why}"));
            let conflict =
                if class.hint_conflict { "; its read-only hint is disregarded" } else { "" };
            context.out.spans(&[
                (risk_style(class.risk), &format!("{:<12}", class.risk)),
                (BOLD, name),
                (PLAIN, &format!(": {}{}{conflict}", class.reason, privileged.unwrap_or_default())),
            ]);
        }
        context.out.json(|| {
            let tools = classes.iter().map(|(name, class)| {
                json!({
                    "name": name,
                    "risk": class.risk,
                    "reason": class.reason,
                    "privileged": class.privileged,
                    "hintConflict": class.hint_conflict,
                })
            });
            json!({"tools": tools.collect::<Value>()})
        });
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
