//! What a project has switched off or denied in a client's own settings.
//!
//! These rules name a server as its old config did, and an export names it by its slug.

use anyhow::{Result, ensure};

use super::Client;
use super::description::{Layout, Naming, Place, Rule};
use super::entry::Entry;
use super::server::Server;
use crate::model::Slug;
use crate::store::{Store, shared};
use crate::text;

impl Client {
    /// The servers that the settings in `project` switch off, if `config` is its file for servers.
    pub fn switched_off(&self, project: &Store, config: &str) -> Vec<String> {
        let is_ours = self.project.servers.is_some_and(|Place(file, _)| file == config);
        let names = |rule: &Rule| match *rule {
            Rule::Restrictions(place, Naming::Server)
            | Rule::OwnRestrictions(place, Naming::Server) => place.texts(project),
            _ => Vec::new(),
        };
        self.project.always.iter().filter(|_| is_ours).flat_map(names).collect()
    }
}

/// Each of `rules` that is about a renamed server, with the slug in place of the old name.
pub fn for_slugs(rules: &[String], naming: Naming, servers: &[(Server, Entry)]) -> Vec<String> {
    let for_slug = |rule: &String| {
        let (before, (name, rest)) = match naming {
            Naming::Server => ("", (rule.as_str(), "")),
            Naming::Tools { before, after } => {
                let named = rule.strip_prefix(before)?;
                (before, named.split_at(named.find(after).unwrap_or(named.len())))
            }
        };
        let slug = Slug::from_name(name).ok().filter(|slug| **slug != *name)?;
        let is_exported = servers.iter().any(|(server, _)| server.name == *slug);
        is_exported.then(|| format!("{before}{slug}{rest}"))
    };
    rules.iter().filter_map(for_slug).collect()
}

/// Fails if the export would lift a restriction in a file that only its user may change.
pub fn require_own_kept(
    layout: &Layout,
    servers: &[(Server, Entry)],
    folder: &Store,
) -> Result<()> {
    for rule in layout.always {
        let Rule::OwnRestrictions(place @ Place(file, keys), naming) = *rule else { continue };
        let saved = place.texts(folder);
        let mut lacking = for_slugs(&saved, naming, servers);
        lacking.retain(|rule| !saved.contains(rule));
        ensure!(
            lacking.is_empty(),
            "{file} restricts a server under its old name, which the export no longer uses; \
             add {} to its `{keys}`",
            text::quoted(lacking)
        );
    }
    Ok(())
}

impl Place {
    pub(super) fn texts(self, folder: &Store) -> Vec<String> {
        shared::texts_at(folder, self.0, self.1)
    }
}
