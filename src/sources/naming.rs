//! Slugs and names for the entries of a public catalog.
//!
//! Users take a bare name such as `supabase` for the vendor's own server. So an entry gets one only
//! if it is served from that vendor's domain, or if nothing suggests that it is somebody else's.
//! Any other is qualified by its publisher, as in `waystation-supabase`.

use std::collections::HashMap;

use url::Url;

use crate::model::Slug;
use crate::text::folded;
use crate::{json, links};

/// Words that say nothing of whose server it is.
const FILLER: [&str; 4] = ["mcp", "server", "remote", "www"];
/// Leaves room for a qualifier and a number within a slug.
const MAX_WORD_CHARACTERS: usize = 40;

/// What an entry's name and address say of whose it is.
pub struct Identity {
    id: String,
    /// `notes`, for `com.example/notes-mcp` and for `com.notes/mcp`.
    bare: String,
    /// `example`, for `com.example/notes`. Without a namespace, it is whoever serves the entry.
    publisher: String,
    standing: Standing,
}

/// How well an entry's claim to its bare name is founded, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// The name starts with that of the domain that serves it.
    Vendor,
    Unknown,
    /// It has a subdomain of its own, which resellers and vendors both give their servers.
    OwnSubdomain,
    /// It is a path or a name on somebody else's host, or comes from a personal account.
    Reseller,
}

impl Identity {
    /// `id` is the entry's name in the other catalog, and `url` that of its first remote.
    pub fn new(id: &str, url: &Url) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "./_-".contains(c);
        if id.len() > 200 || !id.chars().all(is_plain) {
            return Err("its name is not one that a registry allows".to_owned());
        }
        let lowercase = id.to_lowercase();
        let (namespace, name) = lowercase.rsplit_once('/').unwrap_or(("", &lowercase));
        let host = url.host_str().unwrap_or_default();
        let domain = namespace.rsplit('.').collect::<Vec<_>>().join(".");
        let is_personal = domain.ends_with(".github.io");
        let (operator, suffix) = owner(host);
        let publisher = match domain.split_once('.') {
            Some((account, _)) if is_personal => account.to_owned(),
            Some(_) => owner(&domain).0,
            None if domain.is_empty() => operator.clone(),
            None => domain.clone(),
        };

        let name = name.strip_suffix(&format!(".{suffix}")).unwrap_or(name);
        // Without words of its own, it goes by its publisher and any subdomain of theirs.
        let subdomain = namespace.split('.').skip_while(|label| *label != publisher).skip(1);
        let of_namespace = [publisher.clone()].into_iter().chain(subdomain.filter_map(own_words));
        let bare = own_words(name).or_else(|| namespace.is_empty().then(|| name.to_owned()));
        let bare = bare.unwrap_or_else(|| of_namespace.collect::<Vec<_>>().join("-"));
        let is_named = |part: &str| own_words(part).is_some_and(|w| folded(&w) == folded(&bare));
        let standing = if starts_with_words(&bare, &operator) {
            Standing::Vendor
        } else if url.path().split('/').any(is_named)
            || (is_personal && !is_named(&publisher))
            || (links::hosting_suffix(host).is_some() && host.split('.').any(is_named))
        {
            Standing::Reseller
        } else if !namespace.is_empty() && publisher == operator && host.split('.').any(is_named) {
            Standing::OwnSubdomain
        } else {
            Standing::Unknown
        };
        Ok(Self { id: id.to_owned(), bare, publisher, standing })
    }

    /// Vendors choose first, so that nobody else's title takes their name.
    pub fn precedence(&self) -> impl Ord + use<> {
        self.standing
    }

    /// The slug that the entry would have if it were the vendor's own.
    pub fn vendors_slug(&self) -> Option<&str> {
        (self.standing == Standing::Vendor).then_some(&self.bare)
    }
}

/// Who else is in the list.
pub struct Rivals {
    /// How many entries want each bare name, and how many of those are vendors.
    by_name: HashMap<String, (usize, usize)>,
    by_publisher: HashMap<String, usize>,
}

impl Rivals {
    pub fn of<'a>(identities: impl IntoIterator<Item = &'a Identity>) -> Self {
        let mut list = Self { by_name: HashMap::new(), by_publisher: HashMap::new() };
        for identity in identities {
            let (all, vendors) = list.by_name.entry(folded(&identity.bare)).or_default();
            *all += 1;
            *vendors += usize::from(identity.standing == Standing::Vendor);
            *list.by_publisher.entry(identity.publisher.clone()).or_default() += 1;
        }
        list
    }

    fn grants_bare_name(&self, identity: &Identity) -> bool {
        let (all, vendors) = self.by_name[&folded(&identity.bare)];
        match identity.standing {
            Standing::Vendor => vendors == 1,
            Standing::Unknown => all == 1,
            Standing::OwnSubdomain => all == 1 && self.by_publisher[&identity.publisher] == 1,
            Standing::Reseller => false,
        }
    }

    /// The slugs to try, best first. The last is the entry's alone.
    pub fn slugs(&self, identity: &Identity) -> Vec<Slug> {
        let Identity { id, bare, publisher, .. } = identity;
        let cut = |words: &str| words[..words.len().min(MAX_WORD_CHARACTERS)].to_owned();
        let qualified = match starts_with_words(bare, publisher) {
            true => None,
            false => Some(format!("{}-{}", &publisher[..publisher.len().min(16)], cut(bare))),
        };
        let stem = qualified.clone().unwrap_or(cut(bare));
        let unique = format!("{stem}-{}", &json::sha256(id.as_bytes())[..6]);
        let bare = self.grants_bare_name(identity).then(|| cut(bare));
        let slugs = bare.into_iter().chain(qualified).chain([unique]);
        slugs.filter_map(|words| Slug::from_name(&words).ok()).collect()
    }

    /// The names to try for an entry that has `title` and `slug`, best first.
    pub fn names(&self, identity: &Identity, title: Option<&str>, slug: &Slug) -> Vec<String> {
        let Some(title) = title else { return vec![slug.to_string()] };
        let is_bare = own_words(&title.replace(' ', "-"))
            .is_some_and(|words| folded(&words) == folded(&identity.bare));
        let plain = (!is_bare || self.grants_bare_name(identity)).then(|| title.to_owned());
        let qualified = [&identity.publisher, &**slug].map(|owner| format!("{title} ({owner})"));
        plain.into_iter().chain(qualified).collect()
    }
}

/// The name under which `host` is registered, and the rest of that domain. Anyone can have a name
/// under a hosting company's domain, so there the company is the owner.
fn owner(host: &str) -> (String, &str) {
    let domain = links::hosting_suffix(host).unwrap_or(links::registrable_domain(host));
    let (name, rest) = domain.split_once('.').unwrap_or((domain, ""));
    (name.to_owned(), rest)
}

/// `name` without the filler at its ends; `None` if nothing is left.
fn own_words(name: &str) -> Option<String> {
    let name = name.to_lowercase();
    let words: Vec<_> = name.split(['-', '_', '.']).filter(|word| !word.is_empty()).collect();
    let is_telling = |word: &&str| !FILLER.contains(word);
    let (first, last) = (words.iter().position(is_telling)?, words.iter().rposition(is_telling)?);
    Some(words[first..=last].join("-"))
}

/// Whether the first words of `name` spell `owner`, as those of `hugging-face-hub` do `huggingface`.
fn starts_with_words(name: &str, owner: &str) -> bool {
    let ends = name.match_indices('-').map(|(at, _)| at).chain([name.len()]);
    ends.into_iter().any(|end| folded(&name[..end]) == folded(owner))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first choice of each entry, which is its name and its URL without the scheme.
    fn slugs(entries: &[&str]) -> Vec<String> {
        let identity = |entry: &&str| {
            let (id, url) = entry.split_once(' ').unwrap();
            Identity::new(id, &format!("https://{url}").parse().unwrap()).unwrap()
        };
        let identities: Vec<_> = entries.iter().map(identity).collect();
        let rivals = Rivals::of(&identities);
        identities.iter().map(|identity| rivals.slugs(identity)[0].to_string()).collect()
    }

    #[test]
    fn a_bare_name_goes_only_to_an_entry_that_could_be_the_vendors() {
        let cases: [(&[&str], &[&str]); 10] = [
            (&["com.acme/notes-mcp mcp.acme.com/mcp"], &["notes"]),
            (&["com.acme.mcp/server mcp.acme.com"], &["acme"]),
            (&["com.hub.notes/mcp notes.hub.com"], &["hub-notes"]),
            (&["com.acme/acme.com mcp.acme.com"], &["acme"]),
            (&["ai.hub/notes hub.ai/notes/mcp"], &["hub-notes"]),
            (&["io.github.kim/notes mcp.kim.dev"], &["kim-notes"]),
            (&["io.github.kim/notes-remote mcp.notes.com"], &["notes"]),
            (&["ai.hub/notes api.hub.ai", "com.notes/mcp mcp.notes.com"], &["hub-notes", "notes"]),
            (&["ai.hub/mail mail.hub.ai", "ai.hub/cal cal.hub.ai"], &["hub-mail", "hub-cal"]),
            (&["app.vercel.notes/mcp notes.vercel.app"], &["vercel-notes"]),
        ];
        for (entries, expected) in cases {
            assert_eq!(slugs(entries), expected);
        }
        let namesakes = slugs(&["com.notes/mcp notes.com", "xyz.notes/mcp notes.xyz"]);
        assert!(namesakes.iter().all(|slug| slug != "notes") && namesakes[0] != namesakes[1]);
    }
}
