use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use serde::Serialize;

use super::{Context, Exit, inputs};
use crate::gate::state::{Decision, Journal, NewEntry, Subject};
use crate::model::{MethodKey, Slug};
use crate::signin::{Forgotten, LOCAL_USER, Revocation};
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
        let journal = Journal::at(&context.state_folder()?);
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
            BTreeSet::from_iter(forgotten.iter().map(|one| one.revocation.to_string()))
                .into_iter()
                .for_each(|outcome| out.line(outcome));
            for Forgotten { binding, revocation } in forgotten {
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
        if let Err(error) = context.block_on(vault.encrypt_all())? {
            out.warn(format!("the remaining tokens were left as they are: {error:#}"));
        }
        let removed = revocations.len();
        if removed == 0 {
            out.line("There was nothing to remove.");
        }
        let revoked = revocations.iter().filter(|r| matches!(r, Revocation::Revoked)).count();
        let (provider, grant_remains) = (self.slug.as_ref(), revoked < removed);
        out.json(|| Report { provider, removed, revoked, grant_remains });
        Ok(Exit::Fine)
    }
}
