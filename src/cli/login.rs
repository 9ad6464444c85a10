use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use console::Term;
use url::Url;

use super::console::Format;
use super::context::{environment, variable};
use super::{Context, Document, Exit, inputs};
use crate::access::{Access, Credential, Given, Supplied, Variable};
use crate::model::{MethodKey, Slug};
use crate::review::{MethodStatus, Use};
use crate::signin::{
    self, Binding, Callback, CallbackHost, ClientChoice, Confirmed, Failure, Grant, Granted,
    LOCAL_USER, StateKey, Vault,
};
use crate::store::MethodEntry;
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  catalog login linear
  CATALOG_CLIENT_SECRET=… catalog login box --client-id 8h2k1 --port 8976
  CATALOG_CLIENT_SECRET=… catalog login box --client-id 8h2k1 --client-credentials
  catalog login linear --for-ci | gh secret set CATALOG_TOKEN_LINEAR__MCP_OAUTH --env catalog-drift
  CATALOG_TOKEN=… catalog login neon --method mcp-api-key --user U1042")]
pub struct Args {
    /// The provider
    slug: Slug,
    /// The method, where the provider has several
    #[arg(long, value_name = "KEY")]
    method: Option<MethodKey>,
    /// Whose credential it is: the user that the gate reads from a caller's token
    #[arg(long, value_name = "ID", default_value = LOCAL_USER, value_parser = inputs::words)]
    user: String,
    /// An OAuth client that you registered, with any secret in CATALOG_CLIENT_SECRET, or the HTTPS
    /// URL of a client ID metadata document [default: register an OAuth client]
    #[arg(long, value_name = "ID", value_parser = inputs::words)]
    client_id: Option<String>,
    /// Sign in as the OAuth client itself, with no user and no browser
    #[arg(long, requires = "client_id", conflicts_with_all = ["port", "callback_host"])]
    client_credentials: bool,
    /// Store nothing, and print one secret line with which a scheduled job can list the tools
    #[arg(long, conflicts_with_all = ["user", "client_credentials"])]
    for_ci: bool,
    /// Have the browser return to http://127.0.0.1:PORT/callback [default: a free port]
    #[arg(long)]
    port: Option<u16>,
    /// The host in the address that the browser returns to; some issuers take only `localhost`
    #[arg(long, value_name = "HOST", default_value_t = CallbackHost::Address)]
    callback_host: CallbackHost,
    /// How long to wait for the browser
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    wait: u16,
    /// Print the address without opening a browser
    #[arg(long)]
    no_browser: bool,
    /// Fill one of the method's tenant fields
    #[arg(long = "field", value_name = "KEY=VALUE", value_parser = inputs::pair)]
    fields: Vec<(String, String)>,
    /// Turn on the providers behind this feature key
    #[arg(long = "feature", value_name = "KEY")]
    features: Vec<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = context.store()?;
        let catalog = context.load_one(&store, &self.slug)?;
        let entry = catalog.entries.first().context("there is no such provider")?;
        let method = context.method(entry, self.method.as_ref())?;
        let admitted = MethodStatus::of(method).admit(Use::Login { features: &self.features });
        admitted.map_err(|refused| Exit::Findings.because(refused.to_string()))?;
        context.block_on(self.sign_in(context, method))?.map_err(with_status)?;
        Ok(Exit::Fine)
    }

    /// Where the credential is to be kept, once that is known to work; nowhere for CI.
    async fn vault(&self, context: &Context) -> Result<Option<Vault>> {
        if self.for_ci {
            let prints_text = context.out.format == Format::Human;
            ensure!(prints_text, "`--for-ci` prints one line, and takes no `--format`");
            return Ok(None);
        }
        let vault = context.vault()?;
        vault.check_key()?;
        vault.encrypt_all().await?;
        Ok(Some(vault))
    }

    async fn sign_in(&self, context: &Context, method: MethodEntry<'_>) -> Result<()> {
        let vault = self.vault(context).await?;
        let status = MethodStatus::of(method);
        let cannot = || format!("cannot sign in to {method}");
        let access = Access::of(method).with_context(cannot)?;
        let given = Given::Alone { fields: self.fields.iter().cloned().collect() };
        let supplied = environment().supplied(method, &access, &given).with_context(cannot)?;
        let supplied = Supplied { token: None, ..supplied };
        let address = access.bind(&supplied).with_context(cannot)?.url().cloned();
        let address = address.with_context(|| {
            format!("{method} is no remote MCP server; a command takes its key from CATALOG_TOKEN")
        })?;
        let binding = Binding::of(&status, &address, &self.user)?;
        let client = context.client()?;
        client.guard().check(&address)?;

        let keep = async |granted: Granted| {
            let token = Some(granted.grant.token.clone());
            let endpoint = access.bind(&Supplied { token, ..supplied.clone() })?;
            let tools = match signin::try_out(&client, endpoint).await {
                Err(Failure::Outage(why)) => {
                    context.out.warn(format!("the credential could not be tried: {why}"));
                    None
                }
                tried => Some(tried.context("nothing was stored")?),
            };
            warn_of_scopes(context, method, &granted);
            match &vault {
                Some(vault) => {
                    vault.store(&binding, granted.grant.clone()).await?;
                    self.report(context, method, &granted, tools);
                    Ok(())
                }
                None => print_for_ci(context, method, &binding, granted.grant),
            }
        };
        if matches!(access.credential, Credential::Key(_)) {
            ensure!(self.client_id.is_none(), "{method} takes a key, and no `--client-id`");
            let own = Variable::Token.name_for(method.slug(), &method.key);
            ensure!(!self.for_ci, "{method} takes a key, so store the key itself as {own}");
            let scopes = method.scopes().iter().cloned().collect();
            return keep(Granted { grant: Grant::key(key(context, method)?), scopes }).await;
        }

        let server = (access.public_url(&supplied.fields))
            .with_context(|| format!("{method} has no public URL to request a token for"))?;
        let confirmed = Confirmed::probe(&client, &status, &binding, &server);
        if let Some(id) = self.client_id.as_ref().filter(|_| self.client_credentials) {
            let secret = client_secret(method).with_context(|| {
                format!("{method} needs the OAuth client's secret; set {}", Variable::ClientSecret)
            })?;
            return keep(confirmed.await?.sign_in_as_client(id, &secret).await?).await;
        }
        let callback = Callback::listen(self.callback_host, self.port.unwrap_or_default()).await?;
        let choice = ClientChoice::of(method, self.client_id.clone(), client_secret(method))?;
        let attempt = confirmed.await?.ask_user(choice, callback.redirect()).await?;
        self.direct(context, method, &attempt.url);
        let conclude = async |answer| keep(attempt.conclude(&answer).await?).await;
        callback
            .receive(&attempt.challenge.state, Duration::from_secs(self.wait.into()), conclude)
            .await
    }

    /// Sends the user to `url`, which stands alone on its line for a script to find.
    fn direct(&self, context: &Context, method: MethodEntry, url: &Url) {
        let scopes = match text::quoted(method.scopes()) {
            none if none.is_empty() => "no scopes".to_owned(),
            some => some,
        };
        context.out.note(format!("To sign in to {method} with {scopes}, open:"));
        // Not a note, which would redact a client ID that looks like a token.
        let _ = writeln!(std::io::stderr(), "{}", text::terminal(url.as_str()));
        if context.out.can_ask() && !self.no_browser {
            let url = url.to_string();
            // A text browser returns only when it is closed.
            std::thread::spawn(move || webbrowser::open(&url));
        }
    }

    fn report(
        &self,
        context: &Context,
        method: MethodEntry,
        granted: &Granted,
        tools: Option<usize>,
    ) {
        let (out, user) = (&context.out, &self.user);
        let requested: BTreeSet<_> = method.scopes().iter().cloned().collect();
        if granted.grant.days_left().is_some() {
            out.note("The issuer gave no refresh token, so sign in again when this one ends.");
        }
        out.line(format!("Signed in to {method} as `{user}`."));
        if let Some(tools) = tools.filter(|_| user == LOCAL_USER) {
            let (tools, refresh) = (text::count(tools, "tool"), method.command("refresh"));
            out.line(format!("The server lists {tools}. Next: `{refresh}`."));
        }
        out.json(|| Document::SignedIn {
            provider: method.slug(),
            method: &method.key,
            user,
            requested_scopes: &requested,
            granted_scopes: &granted.scopes,
            extra_scopes: &granted.scopes - &requested,
            tools,
        });
    }
}

fn warn_of_scopes(context: &Context, method: MethodEntry, granted: &Granted) {
    if let Some(excess) = granted.grant.excess() {
        context.out.warn(excess);
    }
    // Issuers seldom list `offline_access`, and the lack of a refresh token is reported by itself.
    let is_missing =
        |scope: &&String| *scope != "offline_access" && !granted.scopes.contains(*scope);
    let missing = text::quoted(method.scopes().iter().filter(is_missing));
    if !missing.is_empty() {
        context.out.warn(format!("some scopes were not granted: {missing}"));
    }
}

/// Standard output gets the line and nothing else, so that it can be piped.
fn print_for_ci(
    context: &Context,
    method: MethodEntry,
    binding: &Binding,
    grant: Grant,
) -> Result<()> {
    let (out, days) = (&context.out, grant.days_left());
    let line = signin::pack(binding, grant)?;
    if let Some(days) = days {
        out.warn(format!("the issuer gave no refresh token, so this sign-in ends in {days} days"));
    }
    out.note(format!("Signed in to {method}. Nothing is kept here; the secret line is for:"));
    out.note(format!("  {}", signin::command_for_ci(method)));
    out.note(format!(
        "The job also needs {}, and the same state folder each run.",
        StateKey::VARIABLE
    ));
    out.verbatim(&(line + "\n"));
    Ok(())
}

fn client_secret(method: MethodEntry) -> Option<String> {
    environment().value(Variable::ClientSecret, method, &Given::Alone { fields: [].into() })
}

/// A method's own variable is not read: it holds a key that everyone shares.
fn key(context: &Context, method: MethodEntry) -> Result<String> {
    if let Some(key) = variable("CATALOG_TOKEN") {
        return Ok(key);
    }
    ensure!(context.out.can_ask(), "{method} takes a key; set CATALOG_TOKEN");
    context.out.note(format!("Paste the key for {method}. It is not shown."));
    match Term::stderr().read_secure_line()?.trim() {
        "" => bail!("no key was given"),
        key => Ok(key.to_owned()),
    }
}

fn with_status(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(Failure::Unreviewed(_)) => Exit::Findings.because(format!("{error:#}")),
        Some(Failure::Outage(_)) => Exit::Inconclusive.because(format!("{error:#}")),
        _ => error,
    }
}
