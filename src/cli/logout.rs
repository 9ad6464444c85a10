use anyhow::Result;
use serde_json::json;

use super::{Context, Exit, inputs};
use crate::model::{MethodKey, Slug};
use crate::text;

/// Remove a provider's stored tokens and keys from this machine
///
/// It needs no catalog, and contacts nobody: the grant remains until you revoke it at the provider.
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

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (slug, vault) = (&self.slug, context.vault()?);
        let forgetting = vault.forget(slug, self.method.as_ref(), self.user.as_deref());
        let removed = context.block_on(forgetting)??;
        // Removing needs no key, so a wrong one does not stand in its way.
        if let Err(error) = context.block_on(vault.encrypt_all())? {
            context.out.warn(format!("the remaining tokens were left as they are: {error:#}"));
        }
        context.out.line(match removed {
            0 => format!("There was nothing to remove for `{slug}`."),
            _ => format!("Removed {} for `{slug}`.", text::count(removed, "stored credential")),
        });
        context.out.line("The provider's grant, or the key, remains until you revoke it there.");
        context.out.json(|| json!({"provider": slug, "removed": removed, "grantRemains": true}));
        Ok(Exit::Fine)
    }
}
