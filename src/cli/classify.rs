use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use super::console::{BOLD, GREEN, PLAIN, RED, YELLOW};
use super::documents::ClassifiedTool;
use super::{Console, Context, Document, Exit, inputs};
use crate::model::{Mark, Risk};
use crate::tools;
use crate::tools::risk::{Classification, Classifier};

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
        let classified = |definition| {
            let Classification { risk, reason, privileged, hint_conflict, .. } =
                classifier.classify(definition);
            let marks =
                privileged.iter().map(|_| Mark::Privileged).chain(classifier.stakes(definition));
            let (name, marks) = (tools::name(definition), marks.collect());
            ClassifiedTool { name, risk, reason, privileged, marks, hint_conflict }
        };
        let tools: Vec<_> = definitions.par_iter().map(classified).collect();
        tools.iter().for_each(|tool| show(&context.out, tool));
        context.out.json(|| Document::Classified { tools });
        Ok(Exit::Fine)
    }
}

fn show(out: &Console, tool: &ClassifiedTool) {
    let mut about = format!(": {}", tool.reason);
    about.extend(tool.marks.iter().map(|mark| match (mark, &tool.privileged) {
        (Mark::Privileged, Some(why)) => format!("; {mark}: {why}"),
        _ => format!("; {mark}"),
    }));
    about.extend(tool.hint_conflict.then_some("; its read-only hint is disregarded"));
    let colour = match tool.risk {
        Risk::Read => GREEN,
        Risk::Write => YELLOW,
        Risk::Destructive => RED,
    };
    out.spans(&[(colour, &format!("{:<12}", tool.risk)), (BOLD, tool.name), (PLAIN, &about)]);
}
