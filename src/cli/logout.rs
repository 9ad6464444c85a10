use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::{Context, Exit, inputs};
use crate::model::{MethodKey, Slug};
use crate::signin::Revocation;
use crate::text;

/// Remove a provider's stored tokens and keys, and have its issuer revoke the tokens
///
/// It needs no catalog. A key, or a token whose issuer revokes none, keeps working until you revoke
/// it at the provider.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  catalog logout linear\n  catalog logout linear --user U1042")]
pub struct Args {
    /// The provider
    slug: Slug,
    /// Remove only this method's
    #[arg(long, value_name = "KEY")]
    method: Option<MethodKey>,
    /// Remove only this user's; yours are those of `local`
    #[arg(long, value_name = "ID", value_parser = inputs::words)]
    user: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    provider: &'a Slug,
    removed: usize,
    revoked: usize,
    /// Whether the provider may still honour a credential.
    grant_remains: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (slug, vault, client) = (&self.slug, context.vault()?, context.client()?);
        let forgetting = vault.forget(&client, slug, self.method.as_ref(), self.user.as_deref());
        let revocations = context.block_on(forgetting)??;
        // Removing needs no key, so a wrong one does not stand in its way.
        if let Err(error) = context.block_on(vault.encrypt_all())? {
            context.out.warn(format!("the remaining tokens were left as they are: {error:#}"));
        }
        let removed = revocations.len();
        let revoked = revocations.iter().filter(|r| matches!(r, Revocation::Revoked)).count();
        context.out.line(match removed {
            0 => format!("There was nothing to remove for `{slug}`."),
            _ => format!("Removed {} for `{slug}`.", text::count(removed, "stored credential")),
        });
        for outcome in BTreeSet::from_iter(revocations.iter().map(Revocation::to_string)) {
            context.out.line(outcome);
        }
        let grant_remains = revoked < removed;
        context.out.json(|| Report { provider: slug, removed, revoked, grant_remains });
        Ok(Exit::Fine)
    }
}
