mod admission;
mod listening;
mod log;

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;

use super::context::environment;
use super::inputs::Connecting;
use super::{Context, Exit};
use crate::access::Given;
use crate::gate::{self, Closed, Gate, MethodName, Operator, Route, Settings, Sharing};
use crate::model::{MethodKey, Slug};
use listening::Listening;
use log::Log;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  CATALOG_TOKEN=… catalog gate notes
  catalog gate notes --listen 127.0.0.1:8080 --issuer https://id.example.com --audience notes-gate
  CATALOG_STATE_KEY=… catalog gate --listen 127.0.0.1:8080 --public-host gate.example.com \\
    --issuer https://id.example.com --page-client-id catalog-gate --approver group:leads")]
pub struct Args {
    /// The provider to serve [default with `--listen`: every provider]
    #[arg(required_unless_present = "address")]
    slug: Option<Slug>,
    /// Serve this method, where the provider has several
    #[arg(long, value_name = "KEY", requires = "slug")]
    method: Option<MethodKey>,
    /// Turn on a provider that is behind this feature key
    #[arg(long = "feature", value_name = "KEY")]
    features: Vec<String>,
    #[command(flatten)]
    connecting: Connecting,
    /// Never ask at the client's prompt, even if the client can ask
    #[arg(long)]
    no_prompts: bool,
    /// How long a held call can be approved and run
    #[arg(long, value_name = "SECONDS", default_value = "1800", value_parser = seconds)]
    approval_ttl: Duration,
    /// How long the server may take over one call
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
    call_timeout: Duration,
    /// Delete whatever is older than this from the audit log [default: keep everything]
    #[arg(long, value_name = "DAYS")]
    keep_days: Option<NonZeroU32>,
    #[command(flatten)]
    listening: Listening,
}

fn seconds(text: &str) -> Result<Duration, std::num::ParseIntError> {
    Ok(Duration::from_secs(text.parse::<NonZeroU32>()?.get().into()))
}

impl Args {
    /// Standard output belongs to the protocol, so findings are not printed here.
    pub fn run(self, context: &Context) -> Result<Exit> {
        let log = Log::start(context.out.format);
        let served = self.serve(context, &log);
        log.finish();
        served.map_err(|error| match error.downcast_ref() {
            Some(Closed::Unreadable(why) | Closed::ByCatalog(why)) => Exit::Findings.because(why),
            _ => error,
        })?;
        Ok(Exit::Fine)
    }

    fn serve(self, context: &Context, log: &Log) -> Result<()> {
        self.listening.validate()?;
        let settings = self.settings(context, log)?;
        let name = (self.slug.as_ref())
            .map(|slug| {
                let store = context.open(&settings.store, std::slice::from_ref(slug))?.store;
                let entry = store.load_methods(slug, &[]).map_err(Closed::from)?;
                let method = context.method(&entry, self.method.as_ref())?.key.clone();
                anyhow::Ok(MethodName { provider: slug.clone(), method })
            })
            .transpose()?;
        context.block_on(settings.vault.encrypt_all())??;
        match (self.listening.address, name) {
            (Some(address), name) => self.listening.serve(context, address, settings, name),
            (None, name) => {
                let gate = Gate::new(context.client()?, settings)?;
                let route = Route::open(&gate, name.expect("clap requires one of the two"))?;
                context.block_on(async { gate::stdio::serve(route, told_to_stop()?).await })?
            }
        }
    }

    fn settings(&self, context: &Context, log: &Log) -> Result<Settings> {
        let fields = &self.connecting.fields;
        anyhow::ensure!(
            fields.is_empty() || self.slug.is_some(),
            "`--field` is for a gate with one provider; set CATALOG_FIELDS_SLUG__METHOD for each method instead"
        );
        let listening = self.listening.address.is_some();
        let operator = Operator {
            environment: environment(),
            given: match self.slug {
                Some(_) => Given::Alone { fields: fields.iter().cloned().collect() },
                None => Given::AmongOthers,
            },
            features: self.features.clone(),
            allows_commands: self.connecting.allow_command,
            sharing: match listening && !self.listening.shared_key {
                true => Sharing::Forbidden,
                false => Sharing::Allowed,
            },
        };
        let log = log.clone();
        Ok(Settings {
            store: context.project_store()?,
            operator,
            state_folder: context.state_folder()?,
            vault: context.vault()?,
            approval_lifetime: self.approval_ttl,
            call_timeout: self.call_timeout,
            retention: self.keep_days.map(|days| Duration::from_hours(24) * days.get()),
            prompts: !self.no_prompts,
            listening,
            portal: None,
            report: Box::new(move |event| log.write(event)),
        })
    }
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
