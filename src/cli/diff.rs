use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::changes::{self, Depth, Owners};
use super::{Context, Exit, Format};
use crate::change::{Outline, markdown};
use crate::diff::{self, Comparison};
use crate::model::Slug;
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  catalog diff origin/main --format markdown")]
pub struct Args {
    /// The branch, tag or commit to compare with
    #[arg(value_name = "REV")]
    revision: String,
    /// Unfold every change, as when the output is not a terminal
    #[arg(long)]
    full: bool,
}

#[derive(Serialize)]
struct Json<'a> {
    changes: Vec<changes::Change<'a>>,
    copy: &'a BTreeSet<Slug>,
    unreviewed: &'a [String],
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let out = &context.out;
        let is_markdown = out.format == Format::Markdown;
        ensure!(
            !(is_markdown && self.full),
            "`--full` is not for Markdown, which has its own folds"
        );
        let Comparison { report, copy, unreviewed } =
            diff::since(&context.store()?, &self.revision)?;
        let mut outline = Outline::of(&report);
        if outline.open.is_empty() && outline.folded.is_empty() && !copy.is_empty() {
            outline.summary = Outline::NO_WIDENING.to_owned();
        }
        let copied: Vec<_> = copy.iter().map(Slug::to_string).collect();
        let notes = [("Awaiting review", &unreviewed), ("Text or artwork changed", &copied)];
        let notes = notes.into_iter().filter(|(_, names)| !names.is_empty());
        if is_markdown {
            let notes = notes.map(|(what, names)| {
                let names = text::listed(names.iter().map(|name| markdown::code(name)), 20);
                format!("\n**{what}:** {names}.\n")
            });
            let title = format!("Permission changes since {}", markdown::code(&self.revision));
            out.verbatim(&markdown::render(&title, &notes.collect::<String>(), &outline));
        } else {
            out.line(&outline.summary);
            notes.for_each(|(what, names)| {
                out.line(format!("{what}: {}.", text::listed(names, 20)))
            });
            changes::show(out, &outline, Owners::Named, Depth::of(out, self.full));
        }
        out.json(|| Json { changes: changes::json(&report), copy: &copy, unreviewed: &unreviewed });
        Ok(Exit::Fine)
    }
}
