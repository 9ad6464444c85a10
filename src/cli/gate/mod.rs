mod listening;

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};

use super::context::environment;
use super::inputs::Connecting;
use super::{Console, Context, Exit, Format};
use crate::access::{Access, Credential, Given, Supplied};
use crate::gate::{self, Closed, Gate, Settings, Target};
use crate::model::{MethodKey, Slug};
use crate::signin::Failure;
use crate::store::MethodEntry;
use listening::Listening;

/// Serve a method's reviewed tools over stdio or HTTP, and enforce the review on every call
#[derive(clap::Args)]
#[command(after_help = "Examples:
  CATALOG_TOKEN=… catalog gate notes
  catalog gate notes --listen 127.0.0.1:8080 --jwks https://id.example.com/keys \\
    --issuer https://id.example.com --audience notes-gate")]
pub struct Args {
    /// The provider to stand before
    slug: Slug,
    /// Serve this method, where the provider has several
    #[arg(long, value_name = "KEY")]
    method: Option<MethodKey>,
    /// Turn on a provider that is behind this feature key
    #[arg(long = "feature", value_name = "KEY")]
    features: Vec<String>,
    #[command(flatten)]
    connecting: Connecting,
    /// Leave every decision to `catalog approvals`, even if the client can ask
    #[arg(long)]
    no_prompts: bool,
    /// How long a held call can be approved and run
    #[arg(long, value_name = "SECONDS", default_value = "1800", value_parser = seconds)]
    approval_ttl: Duration,
    /// How long the server may take over one call
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    call_timeout: Duration,
    #[command(flatten)]
    listening: Listening,
}

fn seconds(text: &str) -> Result<Duration, std::num::ParseIntError> {
    Ok(Duration::from_secs(text.parse::<std::num::NonZeroU32>()?.get().into()))
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        self.serve(context).map_err(|error| {
            let is_unreviewed = matches!(error.downcast_ref(), Some(Failure::Unreviewed(_)));
            match is_unreviewed || error.is::<Closed>() {
                true => Exit::Findings.because(error.to_string()),
                false => error,
            }
        })?;
        Ok(Exit::Fine)
    }

    /// Standard output belongs to the protocol, so findings are not printed here.
    fn serve(self, context: &Context) -> Result<()> {
        let Self { slug, connecting, listening, .. } = self;
        listening.validate()?;
        let store = context.project_store()?;
        let entry = Closed::unless_intact(context.load(&store, std::slice::from_ref(&slug))?)?;
        let method = context.method(&entry, self.method.as_ref())?.key.clone();

        let may_share = listening.may_share_credentials();
        let supply = Box::new(move |method: MethodEntry, access: &Access| {
            supply(method, access, &connecting, may_share)
        });
        let target = Target { store, slug, method, features: self.features, supply };
        let settings = Settings {
            state_folder: context.state_folder()?,
            vault: context.vault()?,
            approval_lifetime: self.approval_ttl,
            call_timeout: self.call_timeout,
            prompts: !self.no_prompts,
            listening: listening.address.is_some(),
            warn: Box::new(warn),
        };
        context.block_on(settings.vault.encrypt_all())??;
        let client = context.client()?;
        let gate = Gate::new(target, client.clone(), settings)?;
        match listening.address {
            Some(address) => listening.serve(context, address, gate, client),
            None => context.block_on(async {
                gate.require_local_credential().await?;
                gate::stdio::serve(gate, told_to_stop()?).await
            })?,
        }
    }
}

fn warn(message: String) {
    Console::new(Format::Human, false).warn(message);
}

/// What the environment has for the method, as far as every caller may use it.
fn supply(
    method: MethodEntry,
    access: &Access,
    connecting: &Connecting,
    may_share: bool,
) -> Result<Supplied> {
    ensure!(
        !access.address.is_command() || connecting.allow_command,
        "the command of {method} runs only with `--allow-command`"
    );
    let given = Given::Alone { fields: connecting.fields.iter().cloned().collect() };
    let mut supplied = environment().supplied(method, access, &given)?;
    access.require_keys(&supplied).with_context(|| format!("cannot serve {method}"))?;
    if !may_share {
        let had_key = supplied.token.take().is_some();
        let needs_key = access.address.is_command() && access.credential != Credential::None;
        ensure!(
            !needs_key && !supplied.is_confidential(),
            "every user would share what {method} takes from the environment; pass `--shared-key` if that is meant"
        );
        if had_key {
            warn("the key in the environment is not used without `--shared-key`".to_owned());
        }
    }
    Ok(supplied)
}

/// Ends at an interrupt or a request to terminate. It listens from the moment that it is made.
#[cfg(unix)]
fn told_to_stop() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn told_to_stop() -> Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
