use anyhow::{Context as _, Result};
use rayon::prelude::*;
use url::Url;

use super::{Context, Document, Exit};
use crate::model::{Slug, UrlPattern};
use crate::review::ProviderStatus;
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  catalog lookup https://mcp.example.com/mcp")]
pub struct Args {
    /// The URL of an MCP server
    url: String,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, out) = (context.store()?, &context.out);
        // The URL may be secret, so it is never repeated.
        let url =
            Url::parse(self.url.trim()).context("give a whole URL, starting with https://")?;
        let claims = |slug: &Slug| {
            let provider = store.provider(slug);
            let mut patterns = provider.iter().flat_map(|provider| &provider.url_patterns);
            let mut methods = provider.iter().flat_map(|provider| &provider.methods);
            methods.any(|method| method.server_url.as_deref() == Some(url.as_str()))
                || patterns.any(|pattern| {
                    pattern.parse::<UrlPattern>().is_ok_and(|pattern| pattern.matches(&url))
                })
        };
        let owners: Vec<_> = store.slugs().0.into_par_iter().filter(claims).collect();
        let [slug] = owners.as_slice() else {
            out.line(match owners.as_slice() {
                [] => "No provider matches: this is an unverified server.".to_owned(),
                several => format!(
                    "No single provider matches: the patterns of {} collide.",
                    text::listed(several, 5)
                ),
            });
            out.json(|| Document::Unmatched { provider: () });
            return Ok(Exit::Findings);
        };

        let catalog = store.load_only([slug.clone()].into());
        let status = catalog.entries.first().and_then(ProviderStatus::of);
        let published = status.as_ref().is_some_and(ProviderStatus::is_published);
        let availability = status.as_ref().map(ProviderStatus::availability);
        out.line(&**slug);
        if let Some(availability) =
            availability.as_ref().filter(|a| published && !a.is_connectable())
        {
            out.note(format!("It is {availability}."));
        } else if !published {
            out.note("It is not published: its access awaits review.");
        }
        out.json(|| Document::Matched { provider: slug, published, availability });
        Ok(Exit::Fine)
    }
}
