//! What only a person can say about a provider: from flags, or asked for on a terminal.

use anyhow::{Context as _, Result, bail, ensure};
use clap::ValueEnum;

use super::Args;
use crate::cli::{Console, Context, inputs};
use crate::model::{Config, Slug};
use crate::sources::draft::Draft;
use crate::sources::entry;
use crate::store::Store;
use crate::text;

impl Args {
    pub(super) fn answers<'a>(
        &self,
        context: &Context,
        store: &Store,
        config: &'a Config,
    ) -> Result<(Slug, Draft<'a>)> {
        let product = config.product();
        let derived = self.name.as_deref().and_then(|name| Slug::from_name(name).ok());
        let slug = self.slug.clone().or(derived);
        if self.add_method.is_some() {
            let slug =
                slug.context("`--add-method` needs the `--slug` of the provider to add it to")?;
            return Ok((slug.clone(), self.answers_on_file(context, store, &slug, product)?));
        }
        slug.iter().try_for_each(|slug| entry::require_new(store, slug))?;
        if let (None, Some(Err(why))) = (&slug, self.name.as_deref().map(Slug::from_name)) {
            ensure!(context.out.can_ask(), "the name gives no slug, so pass `--slug`: {why}");
        }

        let (out, guard) = (&context.out, context.guard()?);
        let needs_docs = config.has_store() && self.feature.is_none();
        let missing = [
            ("--name", self.name.is_none()),
            ("--description", self.description.is_none()),
            ("--category", self.categories.is_empty() && config.has_store()),
            ("--tier", self.tier.is_none()),
            ("--docs", self.docs.is_none() && needs_docs),
        ];
        let missing: Vec<_> =
            missing.into_iter().filter_map(|(flag, absent)| absent.then_some(flag)).collect();
        ensure!(missing.is_empty() || out.can_ask(), "a draft needs {}", text::quoted(missing));

        let given = |value: &Option<String>, question| {
            value.clone().map_or_else(|| out.ask(question, inputs::words), Ok)
        };
        let name = given(&self.name, "Name, as users see it")?;
        let slug = (slug.or(Slug::from_name(&name).ok()))
            .map_or_else(|| out.ask("Slug", str::parse), Ok)?;
        entry::require_new(store, &slug)?;
        let description = given(&self.description, "What can agents do with it")?;
        let mut categories = self.categories.clone();
        if categories.is_empty() && config.has_store() {
            categories.push(pick(out, "Category")?);
        }
        let tier = self.tier.map_or_else(|| pick(out, "Risk tier"), Ok)?;
        let checked = |url: &str| guard.parse(url).map(|_| url.to_owned());
        let docs = match &self.docs {
            Some(docs) => Some(checked(docs).context("`--docs` is refused")?),
            None if needs_docs => Some(out.ask("Link to its MCP documentation", checked)?),
            None => None,
        };
        Ok((slug, Draft { product, name, description, categories, tier, docs }))
    }

    fn answers_on_file<'a>(
        &self,
        context: &Context,
        store: &Store,
        slug: &Slug,
        product: &'a str,
    ) -> Result<Draft<'a>> {
        let provider = context.load_one(store, slug)?.entries.remove(0).provider;
        let provider = provider
            .with_context(|| format!("`{slug}` has no provider yet; leave out `--add-method`"))?
            .value;
        self.add_method.iter().try_for_each(|key| entry::require_new_method(&provider, key))?;
        let differing = [
            ("--name", self.name.as_ref().is_some_and(|name| *name != provider.name)),
            (
                "--description",
                self.description.as_ref().is_some_and(|d| *d != provider.description),
            ),
            ("--category", !self.categories.is_empty() && self.categories != provider.categories),
            ("--docs", self.docs.is_some() && self.docs != provider.docs_url),
        ];
        if let Some((flag, _)) = differing.iter().find(|(_, differs)| *differs) {
            bail!("`--add-method` does not change the provider's own `{flag}`; edit its file");
        }
        Ok(Draft {
            product,
            tier: self.tier.or(provider.tier()).context("a first method needs `--tier`")?,
            name: provider.name,
            description: provider.description,
            categories: provider.categories,
            docs: provider.docs_url,
        })
    }
}

fn pick<T: ValueEnum + Copy>(out: &Console, question: &str) -> Result<T> {
    let options = T::value_variants().iter().filter_map(T::to_possible_value).map(|value| {
        value
            .get_help()
            .map_or(value.get_name().to_owned(), |help| format!("{}: {help}", value.get_name()))
    });
    Ok(T::value_variants()[out.choose(question, &options.collect::<Vec<_>>())?])
}
