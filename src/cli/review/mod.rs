mod all;
mod editor;
mod flags;
mod json;
mod prompts;
mod queue;
mod show;

use anyhow::{Context as _, Result, ensure};

pub use flags::Args;

use super::changes::Depth;
use super::{Context, Document, Exit, generate, inputs};
use crate::git;
use crate::model::Slug;
use crate::render::stored;
use crate::review::plan::{self, Origin};
use crate::review::{Digest, Input, MethodStatus, Objection, Proposal};
use crate::store::{Batch, MethodEntry, Store};
use editor::Draft;

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match &self.slug {
            _ if self.baseline => queue::accept_baselines(context, &self),
            None if self.all => all::run(&self, context),
            None => queue::list(context),
            Some(slug) => self.review(context, slug),
        }
    }

    /// Never the name on the last review, which is somebody's who may not be here.
    fn reviewer(&self, context: &Context, store: &Store) -> Result<Option<String>> {
        match self.reviewer.clone().or_else(|| inputs::words(&git::user_name(store.root())?).ok()) {
            // A review of one provider asks later, along with whatever else it lacks.
            None if (self.all || self.baseline) && context.out.can_ask() => {
                context.out.ask("Who is reviewing", inputs::words).map(Some)
            }
            name => Ok(name),
        }
    }

    fn input(&self, context: &Context, store: &Store) -> Result<Input> {
        let (input, guard) =
            (self.recording.input(self.reviewer(context, store)?), context.guard()?);
        for link in &input.statement.evidence {
            guard.parse(link).with_context(|| format!("`--evidence {link}` is refused"))?;
        }
        Ok(input)
    }

    fn review(&self, context: &Context, slug: &Slug) -> Result<Exit> {
        let (lock, out) = (context.lock()?, &context.out);
        let catalog = context.load_one(&lock, slug)?;
        let entry = &catalog.entries[0];
        let methods: Vec<MethodEntry> = match entry.tool_methods().next() {
            Some(_) if self.all_methods => entry.tool_methods().collect(),
            _ => vec![context.method(entry, self.method.as_ref())?],
        };
        let input = self.input(context, &lock)?;

        let propose =
            |method| Proposal::new(&lock, MethodStatus::of(method), input.clone(), context.today());
        let mut proposals = methods.into_iter().map(propose).collect::<Result<Vec<_>>>()?;
        let tools: Vec<_> =
            proposals.iter().flat_map(|p| p.review.tools.keys()).map(String::as_str).collect();
        input.choices.validate(&tools)?;

        if let Some(file) = &self.recording.plan {
            plan::apply(&mut proposals, &inputs::plan(file)?, Origin::File)
                .with_context(|| format!("nothing was recorded: {}", file.display()))?;
        }
        if self.recording.print_plan {
            let plan = plan::text(&proposals);
            out.verbatim(&plan);
            out.json(|| Document::Plan { plan: &plan });
            return Ok(Exit::Fine);
        }
        let mut draft = None;
        if self.recording.edit {
            draft.insert(Draft::of(context, &lock, &proposals)?).edit(&mut proposals)?;
        }

        let digest = self.expected(&Digest::of(&proposals))?;
        let lacks_tools = |p: &&Proposal| p.status.objections.contains(&Objection::ToolListGone);
        if let Some(stuck) = proposals.iter().filter(lacks_tools).find(|p| !p.is_news()) {
            let method = stuck.status.method;
            let (refresh, review) = (method.command("refresh"), method.command("review"));
            return Err(Exit::Findings.because(format!(
                "the tool list of {method} is gone; `{refresh}` lists it again, and `{review} --prune` forgets its decisions"
            )));
        }
        proposals.retain(Proposal::is_news);
        if proposals.is_empty() {
            out.line(format!("Nothing has changed since the last review of {slug}."));
            out.json(|| json::Reviewed { digest, ..Default::default() });
            return Ok(Exit::Fine);
        }

        show::proposals(out, &proposals, Depth::of(out, self.recording.full));
        out.line(format!("To record exactly this from a script: --yes --expect {digest}"));
        let settled = self.settle(context, &lock, &mut proposals, &mut draft);
        let recorded = settled.and_then(|()| lock.commit(files(&proposals)?));
        let reviews = proposals.iter().map(json::review);
        let (is_recorded, left) = (recorded.is_ok(), Vec::new());
        out.json(|| json::Reviewed {
            digest,
            recorded: is_recorded,
            reviews: reviews.collect(),
            left,
        });
        recorded?;
        draft.into_iter().for_each(Draft::discard);
        generate::after_change(context, &lock, [slug])?;
        for Proposal { status, input, .. } in &proposals {
            let reviewer = input.reviewer.as_deref().unwrap_or_default();
            out.line(format!("Recorded the review of {} by {reviewer}.", status.method));
        }
        out.line("Next: `catalog check`.");
        Ok(Exit::Fine)
    }

    /// The digest as it is shown, unless `--expect` names another.
    fn expected(&self, digest: &Digest) -> Result<String> {
        ensure!(
            self.recording.expect.as_ref().is_none_or(|shown| digest.was_shown_as(shown)),
            "nothing was recorded: what would be recorded is not what `--expect` names; give the \
             same flags as when it was shown, or look again with `catalog review {}`",
            self.slug.as_deref().unwrap_or("--all")
        );
        Ok(digest.text())
    }

    /// Gets what is still missing, the decisions on the tools, and the reviewer's consent.
    fn settle(
        &self,
        context: &Context,
        store: &Store,
        proposals: &mut [Proposal],
        draft: &mut Option<Draft>,
    ) -> Result<()> {
        let out = &context.out;
        prompts::fill_gaps(context, proposals)?;
        let has_tools = proposals.iter().any(|proposal| !proposal.status.tools.is_empty());
        let is_settled = out.agreed || self.recording.expect.is_some() || self.recording.edit;
        if has_tools && out.can_ask() && !is_settled {
            let draft = draft.insert(Draft::of(context, store, proposals)?);
            return prompts::decide(context, proposals, draft);
        }
        let reviewer = proposals[0].input.reviewer.as_deref().unwrap_or_default();
        out.confirm(&format!("Record this review as {reviewer}?"))
    }
}

/// The review goes last: until it lands, the old one stands.
fn files(proposals: &[Proposal]) -> Result<Batch> {
    let mut batch = Batch::default();
    for proposal in proposals {
        let (slug, key) = (proposal.status.method.slug(), &proposal.status.method.key);
        if let Some(definitions) = proposal.definitions() {
            stored::reviewed_tools(&mut batch, slug, key, &definitions)?;
        }
        if let Some(list) = crate::review::list_with_origin(proposal.status.method) {
            stored::inventory(&mut batch, slug, key, &list)?;
        }
        stored::review(&mut batch, slug, key, &proposal.review)?;
    }
    Ok(batch)
}
