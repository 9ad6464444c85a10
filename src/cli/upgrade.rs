use anyhow::{Context as _, Result, ensure};
use serde::Serialize;

use super::context::environment;
use super::inputs::Connecting;
use super::watching::Selection;
use super::{Console, Context, Exit, generate};
use crate::access::Given;
use crate::model::{MethodKey, Slug};
use crate::packages::{Asker, Launcher, Package, Unanswered, Version};
use crate::review::tools_listed_elsewhere;
use crate::store::{Batch, Catalog, Lock, MethodEntry, toml_style};
use crate::watch::{self, Pinning, Wanted};
use crate::{json, text};

/// Pin a newer release of a local server, and list its tools for one review
///
/// The new code is unreviewed, so it gets a placeholder for each key, and none of the variables
/// that the provider file passes on. Until the review, the gate does not serve the method.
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
        let has_packages = |method: MethodEntry| !Package::all_of(&method).is_empty();
        let catalog = (context.open(&lock, &self.slugs)?)
            .load_where(|entry| !self.all || entry.methods().any(has_packages));
        let selection =
            Selection::of(context, &catalog.entries, &self.slugs, self.method.as_ref())?;
        let mut methods = selection.methods;
        methods.retain(|method| {
            let packages = Package::all_of(method);
            // A package may float on purpose, so it is pinned only when its provider is named.
            !packages.is_empty() && (!self.all || packages.iter().all(Package::is_exact))
        });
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
        for method in methods {
            let Some(mut upgraded) = self.pin(context, &lock, method, &mut problems)? else {
                continue;
            };
            if self.connecting.allow_command {
                match list_tools(context, &lock, method, &given)? {
                    Ok(count) => upgraded.tools = Some(count),
                    Err(why) => {
                        out.warn(format!("{method}: {why}"));
                        problems.push(Exit::Findings);
                    }
                }
            }
            generate::after_change(context, &lock, [method.slug()])?;
            let (review, refresh) = (method.command("review"), method.command("refresh"));
            out.line(match upgraded.tools {
                Some(count) => format!("Listed {}. Next: `{review}`.", text::count(count, "tool")),
                None => format!(
                    "The tools were not listed. Next: `{review}`, then `{refresh} --allow-command`."
                ),
            });
            upgrades.push(upgraded);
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
    ) -> Result<Option<Upgraded>> {
        // An earlier method's upgrade may have changed the same file.
        let catalog = context.load_one(lock, method.slug())?;
        let method = reloaded(&catalog, method)?;
        ensure!(
            !method.entry.is_masked,
            "{method} holds a credential; `catalog check` shows where"
        );
        let wanted = self.to.as_deref().map_or(Wanted::Newest, Wanted::Version);
        let mut pinned = method.declared.clone();
        let pinnings = context.block_on(watch::pin(&asker(context)?, &mut pinned, wanted))?;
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
            let (Version::Exact(from) | Version::Floating(from)) = package.version else {
                return None;
            };
            Some(Moved { name: package.name, from, to: outcome.ok()??.version })
        });
        let (provider, method) = (method.slug().clone(), method.key.clone());
        Ok(Some(Upgraded { provider, method, packages: moved.collect(), tools: None }))
    }
}

fn reloaded<'a>(catalog: &'a Catalog, method: MethodEntry) -> Result<MethodEntry<'a>> {
    let mut methods = catalog.entries.iter().flat_map(|entry| entry.methods());
    methods.find(|found| found.key == method.key).with_context(|| format!("{method} is gone"))
}

/// Records the tools of the new code, and says how many they are, or why they were not listed.
fn list_tools(
    context: &Context,
    lock: &Lock,
    method: MethodEntry,
    given: &Given,
) -> Result<Result<usize, String>> {
    let catalog = context.load_one(lock, method.slug())?;
    let (method, client) = (reloaded(&catalog, method)?, context.client()?);
    let (environment, today) = (environment(), context.today());
    let listing = watch::with_placeholders(&client, method, &environment, given, &today);
    let (mut round, mut batch) = (context.block_on(listing)?, Batch::default());
    round.record(&mut batch);
    lock.commit(batch)?;
    if let Some((.., why)) = round.gaps().next() {
        return Ok(Err(why.to_owned()));
    }
    let seen = round.looks.iter().find_map(|(_, look)| look.inventory.as_ref());
    Ok(Ok(seen.or(method.records.inventory.as_deref()).map_or(0, |seen| seen.tools.len())))
}

pub fn asker(context: &Context) -> Result<Asker> {
    Ok(Asker { guard: context.guard()?, now: jiff::Timestamp::now() })
}

/// Says what each pin covers, and what it leaves open.
pub fn show(out: &Console, pinnings: &[Pinning]) {
    for Pinning { package, outcome } in pinnings {
        match outcome {
            Ok(None) => {}
            Ok(Some(release)) => {
                let dependencies = match package.launcher {
                    Launcher::Docker => "",
                    _ if release.can_freeze => ", with its dependencies as they are now",
                    _ => "; its launcher or registry cannot freeze its dependencies",
                };
                out.line(format!("Pinned {}{dependencies}.", package.at(&release.version)));
            }
            Err(why) => out.warn(format!("`{}` was not pinned: {why}", package.name)),
        }
    }
}
