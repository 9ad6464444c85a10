//! `ingest --all`.

use anyhow::Result;
use serde::Serialize;

use super::{Args, needs};
use crate::cli::console::{BOLD, PLAIN};
use crate::cli::{Console, Context, Exit, generate, inputs, upgrade};
use crate::intake::{Drafted, Outcome};
use crate::model::{Method, Slug, words};
use crate::sources::entry;
use crate::{secrets, text};

words!(Status {
    Drafted = "drafted",
    Known = "known",
    Disabled = "disabled",
    Unreachable = "unreachable",
    Failed = "failed",
});

#[derive(Serialize)]
struct Report<'a> {
    servers: &'a [Ingested],
}

#[derive(Serialize)]
struct Ingested {
    name: String,
    status: Status,
    provider: Option<Slug>,
    /// How many tools were listed.
    tools: Option<usize>,
    /// Why it was not drafted, or why its tools were not listed.
    problem: Option<String>,
}

impl Args {
    pub(super) fn all(&self, context: &Context) -> Result<Exit> {
        let (entries, out) = (inputs::configured(&self.source)?, &context.out);
        let lock = context.lock()?;
        let config = context.settings(&lock)?.config;
        let write = |new: &Drafted| {
            let mut batch = new.records()?;
            entry::new_entry(&mut batch, (&lock, &config), &new.slug, &new.provider, None, None)?;
            lock.commit(batch)
        };
        let (intake, mut servers) = (self.intake(context, &config)?, Vec::new());
        for (name, mut outcome) in context.block_on(intake.run(&lock, entries))? {
            if let Outcome::Drafted(new) = &outcome
                && let Err(why) = write(new)
            {
                outcome = Outcome::Failed(format!("{why:#}"));
            }
            servers.push(show(out, name, outcome));
        }
        let with =
            |status| servers.iter().filter(move |server: &&Ingested| server.status == status);
        generate::after_change(context, &lock, with(Status::Drafted).flat_map(|s| &s.provider))?;

        let drafted = with(Status::Drafted).count();
        out.line(format!("Drafted {drafted} of {}.", text::count(servers.len(), "server")));
        let unlisted = with(Status::Drafted).filter(|server| server.tools.is_none()).count();
        if unlisted > 0 {
            let servers = text::count(unlisted, "server");
            out.line(format!(
                "The tools of {servers} are unknown until `catalog refresh` lists them."
            ));
        }
        if drafted > 0 {
            out.line("Next: `catalog review --all`.");
        }
        out.json(|| Report { servers: &servers });
        Ok(match (with(Status::Failed).next(), with(Status::Unreachable).next()) {
            (Some(_), _) => Exit::Findings,
            (None, Some(_)) => Exit::Inconclusive,
            (None, None) => Exit::Fine,
        })
    }
}

fn show(out: &Console, name: String, outcome: Outcome) -> Ingested {
    let say = |words: String| out.spans(&[(BOLD, &name), (PLAIN, &format!(": {words}"))]);
    let (status, provider, tools, problem) = match outcome {
        Outcome::Drafted(new) => {
            let (Drafted { slug, inventory, .. }, method) = (&*new, new.method());
            let tools = inventory.as_ref().ok().map(|seen| seen.tools.len());
            let listed = tools.map_or("unlisted tools".to_owned(), |n| text::count(n, "tool"));
            let Method { key, risk_tier, .. } = method;
            say(format!("drafted as {slug}/{key}, tier {risk_tier}, with {listed}"));
            if **slug != name {
                out.line(format!(
                    "An export names it `{slug}`, so check any client's rules that name `{name}`."
                ));
            }
            upgrade::show(out, &new.pinnings);
            needs::show(out, method, &new.server);
            (Status::Drafted, Some(slug.clone()), tools, inventory.clone().err())
        }
        Outcome::Known(slug) => {
            say(format!("the same server as `{slug}`, so it was not drafted again"));
            (Status::Known, Some(slug), None, None)
        }
        Outcome::Disabled => {
            say("switched off in the config, so it was not drafted".to_owned());
            (Status::Disabled, None, None, None)
        }
        Outcome::Unreachable(why) => (Status::Unreachable, None, None, Some(why)),
        Outcome::Failed(why) => (Status::Failed, None, None, Some(why)),
    };
    let problem = problem.map(|why| secrets::redact(&why).into_owned());
    match &problem {
        Some(why) if status == Status::Drafted => format!("The tools were not listed: {why}")
            .lines()
            .for_each(|line| out.line(format!("  {line}"))),
        Some(why) => out.warn(format!("`{name}` was not drafted: {why}")),
        None => {}
    }
    Ingested { name, status, provider, tools, problem }
}
