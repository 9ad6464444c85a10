use anyhow::{Context as _, Result};
use serde::Serialize;

use super::{Context, Exit, inputs};
use crate::gate::state::{Decision, Journal, NewEntry, Subject};
use crate::model::{MethodKey, Slug};
use crate::signin::{Binding, Forgotten, LOCAL_USER, Revocation};
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  catalog logout linear\n  catalog logout --user U1042")]
pub struct Args {
    /// The provider [default with `--user`: every provider]
    #[arg(required_unless_present = "user")]
    slug: Option<Slug>,
    /// Remove only this method's
    #[arg(long, value_name = "KEY", requires = "slug")]
    method: Option<MethodKey>,
    /// Remove only this user's; yours are those of `local`
    #[arg(long, value_name = "ID", value_parser = inputs::words)]
    user: Option<String>,
    /// Contact nobody, and so need no state key
    #[arg(long)]
    no_revoke: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    provider: Option<&'a Slug>,
    removed: usize,
    revoked: usize,
    /// Whether a provider may still honour a credential.
    grant_remains: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (out, vault, client) = (&context.out, context.vault()?, context.client()?);
        let revoke_with = (!self.no_revoke).then_some(&client);
        let state_folder = context.state_folder()?;
        let journal = Journal::at(&state_folder);
        let mut revocations = Vec::new();
        for slug in self.slug.clone().map_or_else(|| vault.providers(), |slug| Ok(vec![slug]))? {
            let forgetting =
                vault.forget(&slug, self.method.as_ref(), self.user.as_deref(), revoke_with);
            let forgotten = context.block_on(forgetting)?.with_context(|| {
                format!("cannot log out of `{slug}` (`--no-revoke` needs no state key)")
            })?;
            if !forgotten.is_empty() {
                let count = text::count(forgotten.len(), "stored credential");
                out.line(format!("Removed {count} for `{slug}`."));
            }
            for Forgotten { binding, revocation } in forgotten {
                out.line(match &binding {
                    Some(Binding { method, user, .. }) => {
                        format!("  {method}, `{user}`: {revocation}")
                    }
                    None => format!("  {revocation}"),
                });
                // A shared gate's log says who is connected, so it has to hear of this too.
                if let Some(binding) = binding.filter(|binding| binding.user != LOCAL_USER) {
                    let (account, reason) = (
                        Subject::account(&binding),
                        format!("with `catalog logout`. {revocation}"),
                    );
                    journal.record(&NewEntry::of(&account, Decision::Disconnected, &reason))?;
                }
                revocations.push(revocation);
            }
        }
        let removed = revocations.len();
        if removed == 0 {
            out.line(format!("There was nothing to remove in {}.", state_folder.display()));
            out.line("If a gate keeps its state elsewhere, set CATALOG_STATE_DIR to that folder.");
        }
        let revoked = revocations.iter().filter(|r| matches!(r, Revocation::Revoked)).count();
        let (provider, grant_remains) = (self.slug.as_ref(), revoked < removed);
        out.json(|| Report { provider, removed, revoked, grant_remains });
        Ok(Exit::Fine)
    }
}
