mod all;
mod answers;
mod needs;

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};

use super::console::BOLD;
use super::context::{environment, variable};
use super::{Context, Document, Exit, generate, inputs, probe, upgrade};
use crate::access::{Access, Supplied, Unbound};
use crate::finding::Finding;
use crate::intake::{self, Drafted, Intake, Reach, ToolListing};
use crate::model::{
    Auth, Category, Config, Method, MethodKey, SignIn, Slug, Tier, ToolList, ToolSource,
};
use crate::observe::{self, Probe, Tools};
use crate::pipeline::{Check, Extent};
use crate::sources::draft::{self, Draft};
use crate::sources::entry;
use crate::sources::pasted::Server;
use crate::store::Store;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  catalog ingest ../.mcp.json --all --allow-command
  catalog ingest https://mcp.example.com/mcp --name Example --category data --tier S3 \\
    --description 'Query the warehouse.' --docs https://docs.example.com/mcp
  catalog ingest https://mcp.example.com/mcp --slug example --add-method mcp-api-key --auth api_key")]
pub struct Args {
    /// A URL, a file that holds a pasted config, or `-` for standard input
    source: String,
    /// The provider's permanent name [default: made from --name]
    #[arg(long)]
    slug: Option<Slug>,
    /// The name that users see
    #[arg(long, value_parser = inputs::words)]
    name: Option<String>,
    /// What agents can do with it, in one sentence
    #[arg(long, value_name = "TEXT", value_parser = inputs::words)]
    description: Option<String>,
    /// Where the store lists it
    #[arg(long = "category", value_name = "CATEGORY", value_delimiter = ',')]
    categories: Vec<Category>,
    /// How much harm the access can do
    #[arg(long, ignore_case = true)]
    tier: Option<Tier>,
    /// The vendor's documentation of its MCP server
    #[arg(long, value_name = "URL", value_parser = inputs::link)]
    docs: Option<String>,
    /// Draft a private pilot, which is off until this feature is on and needs no --docs
    #[arg(long, value_name = "KEY", conflicts_with_all = ["add_method", "all"], value_parser = inputs::words)]
    feature: Option<String>,
    /// An SVG, PNG, JPEG or WebP logo [default: a placeholder monogram]
    #[arg(long, value_name = "FILE|URL")]
    logo: Option<String>,
    /// Where the vendor publishes that logo
    #[arg(long, value_name = "URL", requires = "logo", value_parser = inputs::words)]
    logo_source: Option<String>,
    /// A saved `tools/list`, for a server that lists its tools only to an account
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// Add a method with this key to an existing provider
    #[arg(long, value_name = "KEY", conflicts_with = "logo")]
    add_method: Option<MethodKey>,
    /// Draft this kind of sign-in, whatever was discovered
    #[arg(long, value_name = "KIND")]
    auth: Option<Auth>,
    /// Request this scope, instead of those that the server advertises
    #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ' ', value_parser = inputs::words)]
    scopes: Vec<String>,
    /// The server to take from a source that has several: its name, its URL or its number
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Draft without contacting the server or a package registry
    #[arg(long)]
    offline: bool,
    /// Draft every server of a config, with its name there as the slug
    #[arg(long, conflicts_with_all = [
        "slug", "name", "description", "docs", "logo", "tools", "add_method", "scopes", "server",
    ])]
    all: bool,
    /// Also start each local server, with a placeholder for each key, to list its tools
    #[arg(long, requires = "all", conflicts_with = "offline")]
    allow_command: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        if self.all {
            return self.all(context);
        }
        let (store, out) = (context.store()?, &context.out);
        let mut server = self.pick_server(context)?;
        let config = context.settings(&store)?.config.value;
        let (slug, draft) = self.answers(context, &store, &config)?;
        let saved = self.tools.as_deref().map(inputs::saved_tools).transpose()?;
        let fetch = |logo| super::brand::fetch(context, logo, self.logo_source.clone());
        let logo = self.logo.as_deref().map(fetch).transpose()?;

        let intake = self.intake(context, &config)?;
        let probed = context.block_on(intake.probe(&mut server))?;
        let probed = probed.context("refused to contact the server")?;
        probed.iter().try_for_each(|probed| show(context, probed))?;
        let mut method = self.method(&draft, &server, probed.as_ref())?;
        let pinnings = context.block_on(intake.pin(&mut method))?;
        upgrade::show(out, &pinnings);
        let listed = match saved {
            Some(tools) => Ok((ToolList { instructions: None, tools }, ToolSource::SavedList)),
            None => self.list_tools(context, &method, probed.as_ref())?,
        };
        let mut new = Drafted {
            observation: probed
                .as_ref()
                .and_then(|it| it.first_observation(&method, &intake.today)),
            inventory: intake.inventory(&method, listed),
            provider: draft.provider(&server, vec![method]),
            slug,
            server,
            pinnings,
        };
        new.provider.experimental_feature_key = self.feature.clone();
        let (Drafted { slug, server, provider, .. }, method) = (&new, new.method());

        let (key, mut batch, lock) = (&method.key, new.records()?, context.lock()?);
        if self.add_method.is_some() {
            let entry = &context.load_one(&lock, slug)?.entries[0];
            entry::add_method(&mut batch, &lock, entry, server, method)?;
        } else {
            if let Some(key) = &self.feature {
                entry::declare_feature(&mut batch, &lock, &context.settings(&lock)?.config, key)?;
            }
            let research = draft.research(provider, server);
            let logo =
                logo.map(|logo| logo.file_under(&mut batch, slug, crate::brand::Theme::Light));
            entry::new_entry(&mut batch, (&lock, &config), slug, provider, research, logo)?;
        }
        let written = batch.paths();
        lock.commit(batch)?;
        generate::after_change(context, &lock, [slug])?;

        let next = self.next_steps(&config, &new);
        out.styled(BOLD, format!("Drafted {slug}/{key}:"));
        written.iter().rev().for_each(|path| out.line(format!("  {path}")));
        needs::show(out, method, server);
        let defects = defects(context, &lock, slug)?;
        if !defects.is_empty() {
            out.styled(BOLD, "`check` will reject the draft until you correct this:");
            out.findings(&defects);
        }
        out.styled(BOLD, "Next:");
        next.iter().zip(1..).for_each(|(step, number)| out.line(format!("  {number}. {step}")));
        let findings =
            [probed.map(|probed| probed.findings()).unwrap_or_default(), defects].concat();
        out.json(|| Document::Drafted {
            provider: slug,
            method: key,
            auth: method.auth,
            written: &written,
            findings: &findings,
            next: &next,
        });
        Ok(Exit::Fine)
    }

    fn pick_server(&self, context: &Context) -> Result<Server> {
        let mut servers = inputs::servers(&self.source)?;
        let index = match &self.server {
            Some(wanted) => inputs::chosen(&servers, wanted)?,
            None if servers.len() == 1 => 0,
            None if context.out.can_ask() => {
                let titles: Vec<_> = servers.iter().map(Server::title).collect();
                context.out.choose("Which server?", &titles)?
            }
            None => bail!(
                "the source has several servers; take `--all`, or {}",
                inputs::choices(&servers)
            ),
        };
        Ok(servers.swap_remove(index))
    }

    fn intake<'a>(&'a self, context: &Context, config: &'a Config) -> Result<Intake<'a>> {
        Ok(Intake {
            config,
            client: context.client()?,
            asker: upgrade::asker(context)?,
            environment: environment(),
            today: context.today(),
            reach: match (self.offline, self.allow_command) {
                (true, _) => Reach::Offline,
                (false, false) => Reach::Network,
                (false, true) => Reach::Commands,
            },
            auth: self.auth,
            tier: self.tier,
            categories: &self.categories,
        })
    }

    fn method(&self, draft: &Draft, server: &Server, probed: Option<&Probe>) -> Result<Method> {
        let sign_in = probed.and_then(|probed| probed.sign_in.as_ref().ok());
        let auth = self.auth.or(draft::implied_auth(server)).or(sign_in.map(|seen| seen.auth));
        let auth =
            auth.context("the server was not probed, so pass `--auth oauth`, `api_key` or `none`")?;
        let mut method = draft.method(server, auth, sign_in);
        method.key = self.add_method.clone().unwrap_or(method.key);
        if !self.scopes.is_empty() {
            ensure!(
                auth == Auth::Oauth,
                "`--scope` applies only to OAuth, and this method's sign-in is `{auth}`"
            );
            let scopes = self.scopes.iter().flat_map(|scope| scopes_in(scope, sign_in));
            method.scopes = Some(scopes.map(str::to_owned).collect());
        }
        Ok(method)
    }

    /// With `CATALOG_TOKEN` where that can be sent, else as anyone sees them.
    fn list_tools(
        &self,
        context: &Context,
        method: &Method,
        probed: Option<&Probe>,
    ) -> Result<ToolListing> {
        let token = variable("CATALOG_TOKEN").filter(|_| method.auth != Auth::None);
        let Some((token, Probe { url, asked, .. })) = token.zip(probed) else {
            return Ok(intake::open_list(probed));
        };
        let without_token = |why: String| {
            context.out.warn(why);
            Ok(intake::open_list(probed))
        };
        let typed = url::Url::parse(self.source.trim());
        let was_typed = url == asked && typed.is_ok_and(|typed| typed.origin() == url.origin());
        if !was_typed && !context.out.consents(&format!("Send CATALOG_TOKEN to {url}?"))? {
            return without_token(format!(
                "CATALOG_TOKEN was not sent, since you did not type the URL {url}"
            ));
        }
        let supplied = Supplied { token: Some(token), ..Supplied::default() };
        without_token(match Access::resolve(method, &[])?.bind(&supplied) {
            Err(invalid @ Unbound::Invalid(_)) => return Err(invalid.into()),
            Err(_) => "CATALOG_TOKEN was not sent, since the server needs more than it".to_owned(),
            Ok(endpoint) => {
                match context.block_on(observe::list_tools(&context.client()?, endpoint))? {
                    Tools::Listed(list) => return Ok(Ok((list, ToolSource::SignedIn))),
                    Tools::Locked(why) => format!("the server refused CATALOG_TOKEN: {why}"),
                    Tools::Incomplete(_, why) | Tools::Gone(why) | Tools::Crashed(why) => {
                        format!("the tools could not be listed: {why}")
                    }
                }
            }
        })
    }

    fn next_steps(&self, config: &Config, new: &Drafted) -> Vec<String> {
        let (slug, method, has_tools) = (&new.slug, new.method(), new.inventory.is_ok());
        let target = match &self.add_method {
            Some(key) => format!("{slug} --method {key}"),
            None => slug.to_string(),
        };
        let (advice, reason) = match method.auth {
            Auth::Oauth if method.scopes().is_empty() => {
                ("add the scopes that the documentation names, if any", " --reason TEXT")
            }
            Auth::Oauth => ("keep only the scopes that agents need", ""),
            Auth::ApiKey => ("confirm in the documentation that keys exist and where they go", ""),
            Auth::None => ("confirm that calls need no credentials", ""),
        };
        let parameters = Access::resolve(method, &[]).into_iter().flat_map(|it| it.parameters);
        let open = parameters.filter(|field| field.must_be_given() && field.own_variable.is_none());
        let fields: String = open.map(|field| format!(" --field {}=…", field.key())).collect();
        let listing = match method.auth {
            _ if method.command.is_some() => format!("catalog refresh {target} --allow-command"),
            _ if method.generated_url => format!("CATALOG_URL=… catalog refresh {target}"),
            Auth::Oauth => format!("catalog login {target} && catalog refresh {target}"),
            Auth::ApiKey => format!("CATALOG_TOKEN=… catalog refresh {target}"),
            Auth::None => format!("catalog refresh {target}"),
        } + &fields;
        let copy = if config.has_store() { "write the store text, and " } else { "" };
        let statement = match config.has_store() || !has_tools {
            true => format!(" --actions TEXT --evidence URL{reason}"),
            false => String::new(),
        };
        let mut steps = vec![
            format!("Edit providers/{slug}.toml: {copy}{advice}."),
            format!("catalog review {target} --reviewer NAME{statement}"),
        ];
        steps.extend((!has_tools).then(|| {
            format!("To list the tools and review them too: {listing} && catalog review {target}")
        }));
        steps.push("catalog check".to_owned());
        steps
    }
}

/// A scope may contain a comma, so `given` is a list only if the server names each of its parts.
fn scopes_in<'a>(given: &'a str, sign_in: Option<&SignIn>) -> Vec<&'a str> {
    let parts: Vec<_> = given.split_terminator(',').collect();
    let is_named =
        |part: &&str| sign_in.is_some_and(|seen| seen.server_scopes().any(|s| s == part));
    if parts.iter().all(is_named) { parts } else { vec![given] }
}

/// Shows a probe, and stops unless it says how to sign in.
fn show(context: &Context, probed: &Probe) -> Result<()> {
    context.out.styled(BOLD, probed.asked.as_str());
    probe::show(&context.out, probed);
    context.out.line("");
    let Err(why) = &probed.sign_in else { return Ok(()) };
    let advice =
        "check the URL's path and try again, or draft it unobserved with `--offline --auth KIND`";
    Err(Exit::Inconclusive.because(format!("nothing was drafted: {why}; {advice}")))
}

/// The errors in a draft that no review would mend.
fn defects(context: &Context, store: &Store, slug: &Slug) -> Result<Vec<Finding>> {
    let (catalog, guard) = (context.open(store, std::slice::from_ref(slug))?, context.guard()?);
    let mut findings = Check::new(&catalog, &guard, Extent::SomeEntries).run().findings;
    findings.retain(|finding| finding.fails() && !finding.code.awaits_review());
    Ok(findings)
}
