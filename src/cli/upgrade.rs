use anyhow::{Result, ensure};
use serde::Serialize;

use super::context::environment;
use super::inputs::Connecting;
use super::watching::Selection;
use super::{Console, Context, Exit, generate};
use crate::access::Given;
use crate::model::{MethodKey, Slug, ToolSource};
use crate::packages::{Asker, Launcher, Package, Pinning, Unanswered, Wanted};
use crate::review::tools_listed_elsewhere;
use crate::store::{Batch, Lock, MethodEntry, toml_style};
use crate::watch::{self, Round};
use crate::{json, text};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  catalog upgrade notes --allow-command
  catalog upgrade notes --to 2.1.0 --allow-command")]
pub struct Args {
    /// The providers to upgrade
    #[arg(value_name = "SLUG", required_unless_present = "all")]
    slugs: Vec<Slug>,
    /// Upgrade every pinned package
    #[arg(long, conflicts_with = "slugs")]
    all: bool,
    /// Upgrade only this method
    #[arg(long, value_name = "KEY", requires = "slugs")]
    method: Option<MethodKey>,
    /// Pin this version or tag, with today's dependencies [default: the latest]
    #[arg(long, value_name = "VERSION", conflicts_with = "all")]
    to: Option<String>,
    #[command(flatten)]
    connecting: Connecting,
}

#[derive(Serialize)]
struct Report {
    upgraded: Vec<Upgraded>,
}

#[derive(Serialize)]
struct Upgraded {
    provider: Slug,
    method: MethodKey,
    packages: Vec<Moved>,
    /// How many tools the new code has; `None` if they were not listed.
    tools: Option<usize>,
}

#[derive(Serialize)]
struct Moved {
    name: String,
    from: String,
    to: String,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (lock, out) = (context.lock()?, &context.out);
        let (catalog, mut methods) = (context.open(&lock, &self.slugs)?, Vec::new());
        for entry in catalog.entries.iter().filter_map(|slug| catalog.load_entry(slug).0.ok()) {
            for method in Selection::of(context, &entry, &self.slugs, self.method.as_ref())?.methods
            {
                let packages = Package::all_of(&method);
                // A package may float on purpose, so it is pinned only when its provider is named.
                if !packages.is_empty() && (!self.all || packages.iter().all(Package::is_exact)) {
                    methods.push((method.slug().clone(), method.key.clone()));
                }
            }
        }
        ensure!(
            self.all || !methods.is_empty(),
            "{} runs no package through npx, pnpm dlx, bunx, uvx, pipx run or docker run",
            text::quoted(&self.slugs)
        );
        ensure!(
            methods.len() == 1 || (self.to.is_none() && self.connecting.fields.is_empty()),
            "`--to` and `--field` apply to one method; name its provider, and its `--method`"
        );
        let given = match methods.len() == 1 && !self.all {
            true => Given::Alone { fields: self.connecting.fields.iter().cloned().collect() },
            false => Given::AmongOthers,
        };

        let (mut upgrades, mut problems) = (Vec::new(), Vec::new());
        for (slug, key) in methods {
            let before = context.load_one(&lock, &slug)?;
            let method = context.method(&before.entries[0], Some(&key))?;
            let Some(packages) = self.pin(context, &lock, method, &mut problems)? else { continue };
            let mut tools = None;
            if self.connecting.allow_command {
                let after = context.load_one(&lock, &slug)?;
                let method = context.method(&after.entries[0], Some(&key))?;
                match list_tools(context, &lock, method, &given)? {
                    Ok(count) => tools = Some(count),
                    Err(why) => {
                        let (what, its_words) = why.split_once('\n').unwrap_or((&why, ""));
                        out.warn(format!("{method}: {what}"));
                        its_words.lines().for_each(|line| out.line(format!("  {line}")));
                        problems.push(Exit::Findings);
                    }
                }
            }
            generate::after_change(context, &lock, [&slug])?;
            let (review, refresh) = (method.command("review"), method.command("refresh"));
            out.line(match tools {
                Some(count) => format!("Listed {}. Next: `{review}`.", text::count(count, "tool")),
                None => format!("The tools were not listed. Next: `{review}`, then `{refresh}`."),
            });
            upgrades.push(Upgraded { provider: slug, method: key, packages, tools });
        }
        if upgrades.is_empty() && problems.is_empty() {
            out.line("Nothing newer was found.");
        }
        out.json(|| Report { upgraded: upgrades });
        Ok(problems.into_iter().min_by_key(|exit| *exit as u8).unwrap_or(Exit::Fine))
    }

    /// Writes the method's new pins; `None` if there is nothing to do.
    fn pin(
        &self,
        context: &Context,
        lock: &Lock,
        method: MethodEntry,
        problems: &mut Vec<Exit>,
    ) -> Result<Option<Vec<Moved>>> {
        let wanted = self.to.as_deref().map_or(Wanted::Newest, Wanted::Version);
        let mut pinned = method.declared.clone();
        let pinnings = context.block_on(asker(context)?.pin(&mut pinned, wanted))?;
        show(&context.out, &pinnings);
        problems.extend(pinnings.iter().filter_map(|pinning| match &pinning.outcome {
            Ok(_) => None,
            Err(Unanswered::Outage(_)) => Some(Exit::Inconclusive),
            Err(Unanswered::Absent(_) | Unanswered::Refused(_)) => Some(Exit::CouldNotRun),
        }));
        // An earlier run may have pinned it and not listed its tools.
        let lacks_tools = self.connecting.allow_command && tools_listed_elsewhere(method).is_some();
        if pinned == *method.declared && !lacks_tools {
            return Ok(None);
        }
        let keys =
            [("command", json::compact(&pinned.command)), ("pins", json::compact(&pinned.pins))];
        let text = keys.iter().fold(method.provider.text.clone(), |text, (key, value)| {
            toml_style::set_in_list(&text, ("methods", method.index), key, value)
        });
        let mut batch = Batch::default();
        batch.edit(lock, method.provider, text)?;
        lock.commit(batch)?;

        let moved = pinnings.into_iter().filter_map(|Pinning { package, outcome }| {
            let from = package.version.written().to_owned();
            Some(Moved { name: package.name, from, to: outcome.ok()?.version })
        });
        Ok(Some(moved.collect()))
    }
}

/// Records the tools of the new code, and says how many they are, or why they were not listed.
fn list_tools(
    context: &Context,
    lock: &Lock,
    method: MethodEntry,
    given: &Given,
) -> Result<Result<usize, String>> {
    let (client, environment) = (context.client()?, environment());
    let list =
        match context.block_on(watch::with_placeholders(&client, method, &environment, given))? {
            Ok(list) => list,
            Err(why) => return Ok(Err(why.to_string())),
        };
    let count = list.tools.len();
    let mut round = Round::of(method, list, ToolSource::Command, &context.today());
    lock.commit(round.record())?;
    Ok(round.gaps().next().map_or(Ok(count), |(.., why)| Err(why.to_owned())))
}

pub fn asker(context: &Context) -> Result<Asker> {
    Ok(Asker { guard: context.guard()?, now: jiff::Timestamp::now() })
}

/// Says what each pin covers, and what it leaves open.
pub fn show(out: &Console, pinnings: &[Pinning]) {
    for Pinning { package, outcome } in pinnings {
        match outcome {
            Ok(release) => {
                let dependencies = match package.launcher {
                    Launcher::Docker => "",
                    _ if release.can_freeze => ", with its dependencies as they are now",
                    _ => "; its package manager or index cannot freeze its dependencies",
                };
                out.line(format!("Pinned {}{dependencies}.", package.at(&release.version)));
            }
            Err(why) => out.warn(format!("`{}` was not pinned: {why}", package.name)),
        }
    }
}
