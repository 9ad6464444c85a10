//! `review --all`: every provider that waits, with only a few of them in memory at a time.

use anyhow::{Context as _, Result};

use super::editor::Draft;
use super::json::{self, Reviewed};
use super::{Args, files, show};
use crate::cli::changes::Depth;
use crate::cli::{Context, Exit, Format, generate};
use crate::model::Slug;
use crate::review::{Digest, Gap, Input, MethodStatus, Proposal, Statement};
use crate::store::{Entry, Lock};
use crate::text;

/// How many providers are worked on before their part of the report is printed.
const PROVIDERS_AT_ONCE: usize = 64;

struct Session<'a> {
    args: &'a Args,
    context: &'a Context,
    lock: Lock,
    input: Input,
    /// A person confirms each provider, and is asked for whatever its review lacks.
    is_guided: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<Exit> {
    let (lock, out) = (context.lock()?, &context.out);
    context.settings(&lock)?;
    let input = args.input(context, &lock)?;
    // Looked up now, since a worker thread that started the lookup could end up waiting for itself.
    lock.abandoned_ledgers();
    let is_guided = out.can_ask() && !out.agreed && args.recording.expect.is_none();
    let session = Session { args, context, lock, input, is_guided };
    session.validate_choices()?;

    let mut report = Reviewed::default();
    let recorded = match is_guided {
        true => session.one_by_one(&mut report.left),
        false => session.all_at_once(&mut report),
    };
    report.left.iter().for_each(|why| out.warn(why));
    match recorded? {
        none if none.is_empty() && report.left.is_empty() => out.line("Nothing awaits review."),
        none if none.is_empty() => out.line("Nothing was recorded."),
        methods => out.line(format!("Recorded the review of {}.", text::listed(methods, 50))),
    }
    Ok(Exit::failing_if(!report.left.is_empty()))
}

impl Session<'_> {
    fn validate_choices(&self) -> Result<()> {
        if self.input.choices.0.is_empty() {
            return Ok(());
        }
        let tools = self.lock.open().visit(|entry| {
            let proposals = self.propose(&entry).unwrap_or_default();
            Vec::from_iter(proposals.into_iter().flat_map(|p| p.review.tools.into_keys()))
        });
        let tools: Vec<_> = tools.entries.iter().flatten().map(String::as_str).collect();
        self.input.choices.validate(&tools)
    }

    /// Gives the methods that were recorded. A provider's files are staged from the very proposals
    /// that are shown, and all are put in place together or not at all.
    fn all_at_once(&self, report: &mut Reviewed) -> Result<Vec<String>> {
        let (lock, out, staging) = (&self.lock, &self.context.out, self.lock.staging());
        let prepare = |entry: Entry| -> Result<_> {
            let (page, mut own) = (out.aside(), Reviewed::default());
            let proposals = self.ready(&entry, &mut own.left);
            match out.format {
                Format::Json => own.reviews.extend(proposals.iter().map(json::review)),
                _ if proposals.is_empty() => {}
                _ => show::proposals(&page, &proposals, Depth::of(out, self.args.recording.full)),
            }
            if out.agreed || out.can_ask() {
                staging.add(files(&proposals)?)?;
            }
            Ok((entry.slug.clone(), names(&proposals), Digest::of(&proposals), page, own))
        };
        let (mut slugs, mut methods, mut digest) = (Vec::new(), Vec::new(), Digest::default());
        for some in lock.open().entries.chunks(PROVIDERS_AT_ONCE) {
            let visited = lock.open_only(some.iter().cloned().collect()).visit(prepare);
            report.left.extend(visited.broken.iter().map(unusable));
            for prepared in visited.entries {
                let (slug, names, own_digest, page, own) = prepared?;
                slugs.extend((!names.is_empty()).then_some(slug));
                methods.extend(names);
                digest.append(own_digest);
                out.append(page);
                report.reviews.extend(own.reviews);
                report.left.extend(own.left);
            }
            out.flush()?;
        }

        report.digest = self.args.expected(&digest)?;
        let record = || {
            out.line(format!(
                "To record exactly this from a script: --yes --expect {}",
                report.digest
            ));
            let reviewer = self.input.reviewer.as_ref().context("a review needs `--reviewer`")?;
            out.confirm(&format!("Record these reviews as {reviewer}?"))?;
            staging.commit(Default::default())
        };
        let recorded = (!methods.is_empty()).then(record);
        report.recorded = matches!(recorded, Some(Ok(())));
        out.json(|| &report);
        if recorded.transpose()?.is_some() {
            generate::after_change(self.context, lock, &slugs)?;
        }
        Ok(methods)
    }

    /// The same, but a provider that the reviewer turns down is `left` for later.
    fn one_by_one(&self, left: &mut Vec<String>) -> Result<Vec<String>> {
        let Self { args, context, lock, .. } = self;
        let (catalog, out, mut recorded) = (lock.open(), &context.out, Vec::new());
        for slug in &catalog.entries {
            let Ok(entry) = catalog.load_entry(slug).0 else {
                left.push(unusable(slug));
                continue;
            };
            let (mut proposals, mut draft) = (self.ready(&entry, left), None);
            if proposals.is_empty() {
                continue;
            }
            show::proposals(out, &proposals, Depth::of(out, args.recording.full));
            if let Err(why) = args.settle(context, lock, &mut proposals, &mut draft) {
                left.push(format!("{slug}: {why:#}"));
                continue;
            }
            lock.commit(files(&proposals)?)?;
            draft.into_iter().for_each(Draft::discard);
            generate::after_change(context, lock, [slug])?;
            recorded.extend(names(&proposals));
        }
        Ok(recorded)
    }

    /// The reviews of `entry` that can be recorded. `left` is told why any other cannot.
    fn ready<'e>(&self, entry: &'e Entry, left: &mut Vec<String>) -> Vec<Proposal<'e>> {
        if entry.is_masked {
            left.push(unusable(&entry.slug));
            return Vec::new();
        }
        let failed = |why| left.push(format!("{}: {why:#}", entry.slug));
        let mut proposals = self.propose(entry).map_err(failed).unwrap_or_default();
        proposals.retain(|proposal| self.obstacle(proposal).map(|why| left.push(why)).is_none());
        proposals
    }

    /// One statement for many providers is for those that lack one, and replaces nobody's.
    fn propose<'e>(&self, entry: &'e Entry) -> Result<Vec<Proposal<'e>>> {
        let waiting =
            entry.tool_methods().map(MethodStatus::of).filter(|s| !s.awaiting().is_empty());
        let propose = |status| {
            let mut unstated = self.input.clone();
            let mut given = std::mem::take(&mut unstated.statement);
            let mut proposal = Proposal::new(&self.lock, status, unstated, self.context.today())?;
            let gaps = proposal.gaps();
            given.reason.take_if(|_| !gaps.contains(&Gap::Reason));
            if proposal.status.review.is_some() {
                let Statement { actions, mut evidence, reason, .. } = given;
                let actions = actions.filter(|_| gaps.contains(&Gap::Actions));
                evidence.retain(|_| gaps.contains(&Gap::Evidence));
                given = Statement { actions, evidence, reason, ..Statement::default() };
            }
            if given != Statement::default() {
                proposal.input.statement = given;
                proposal.revise()?;
            }
            Ok(proposal)
        };
        waiting.map(propose).collect()
    }

    /// Why a method needs a command of its own.
    fn obstacle(&self, proposal: &Proposal) -> Option<String> {
        let (method, review) = (proposal.status.method, proposal.status.method.command("review"));
        if !proposal.is_news() {
            return Some(format!("{method} needs `{review}`"));
        }
        let gaps =
            proposal.gaps().into_iter().filter(|gap| *gap != Gap::Reviewer && !self.is_guided);
        let flags: String = gaps.map(|gap| format!(" --{gap} …")).collect();
        let unlisted = if method.records.inventory.is_none() {
            ", whose tools were never listed,"
        } else {
            ""
        };
        (!flags.is_empty()).then(|| format!("{method}{unlisted} needs `{review}{flags}`"))
    }
}

fn names(proposals: &[Proposal]) -> Vec<String> {
    proposals.iter().map(|proposal| proposal.status.method.to_string()).collect()
}

fn unusable(slug: &Slug) -> String {
    format!("{slug} cannot be used; `catalog check {slug}` says why")
}
