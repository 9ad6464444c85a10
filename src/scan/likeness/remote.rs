//! Compares a URL in a config, and what is sent to it, with a remote method.

use url::{Origin, Url};

use super::{Distance, Likeness, Template, listed};
use crate::access::{Access, Address, Carrier, Credential, Placement};
use crate::model::{UrlPattern, fill_slots};
use crate::sources::pasted::{Configured, Location, Server, SettingValue};
use crate::store::MethodEntry;

/// A URL, which may have slots.
pub struct Place {
    path: String,
    query: Vec<(String, String)>,
    /// What it could become once its slots are filled.
    sample: Url,
    origin: Origin,
}

impl Place {
    pub fn of(url: &str) -> Option<Self> {
        let sample = Url::parse(&fill_slots(url, |_| "slot".to_owned())).ok()?;
        let (path, query) = split(url);
        Some(Self { path: path.to_owned(), query, origin: sample.origin(), sample })
    }
}

pub struct Reviewed {
    /// The URL before its query. `None` where each user has a URL of their own.
    path: Option<Template>,
    query: Vec<(String, String)>,
    /// The same URL, as a parser spells it.
    parsed: Option<Place>,
    patterns: Vec<UrlPattern>,
}

impl Reviewed {
    pub fn of(method: MethodEntry, url: Option<&str>) -> Self {
        let (path, query) = url.map(split).unzip();
        Self {
            path: path.map(|path| Template::of(path, |_| true, "/@")),
            query: query.unwrap_or_default(),
            parsed: path.and_then(Place::of).and_then(|place| Place::of(place.sample.as_str())),
            patterns: method.provider.url_patterns.iter().flat_map(|text| text.parse()).collect(),
        }
    }

    pub fn likeness(
        &self,
        found: &Place,
        entry: &Configured,
        method: MethodEntry,
        access: &Access,
    ) -> Option<Likeness> {
        let is_claimed = || self.patterns.iter().any(|pattern| pattern.matches(&found.sample));
        let parsed = self.parsed.as_ref();
        let reviewed_query = match &self.path {
            None => is_claimed().then_some(&found.query)?,
            Some(path) if path.fits(&found.path) => &self.query,
            Some(_) if parsed.is_some_and(|own| own.path == found.path) => &self.query,
            Some(_) => {
                let is_related =
                    parsed.is_some_and(|own| own.origin == found.origin) || is_claimed();
                return is_related.then(|| Likeness::elsewhere(Distance::HostOrCode, access));
            }
        };
        let mut differences =
            settings(entry.server.as_ref()?, &found.query, reviewed_query, access);
        let wider = entry.scopes.iter().filter(|scope| !method.scopes().contains(scope));
        differences.extend(listed("it also asks for", wider.map(String::as_str)));
        Some(Likeness { distance: Distance::Address, differences })
    }
}

/// How what `server` sends differs from what the review says of each name.
fn settings(
    server: &Server,
    query: &[(String, String)],
    reviewed_query: &[(String, String)],
    access: &Access,
) -> Vec<String> {
    let in_query = query.iter().cloned().map(|(name, value)| (Carrier::Query, name, Some(value)));
    let in_headers = server.settings.iter().map(|setting| {
        let value = match &setting.value {
            SettingValue::Fixed(value) => Some(value.clone()),
            _ => None,
        };
        (Carrier::Header, setting.header.clone(), value)
    });
    let sent: Vec<_> = in_query.chain(in_headers).collect();
    let value_at = |at: Placement| {
        let is_there = |(carrier, name, _): &&(Carrier, String, _)| is_at(at, *carrier, name);
        let mut values = sent.iter().filter(is_there).map(|(.., value)| value.as_deref());
        // Of a name that is sent twice, the server may take either.
        values.next().map(|value| value.filter(|_| values.next().is_none()))
    };
    let mut differences = Vec::new();
    // A token that the config brings to an OAuth method may have any scopes.
    let own_token = usize::from(access.credential == Credential::Oauth);
    let mut declared: Vec<_> = access.key_placements().skip(own_token).collect();
    for (name, value) in reviewed_query {
        let at = Placement { carrier: Carrier::Query, name, prefix: "" };
        if !value_at(at)
            .flatten()
            .is_some_and(|found| Template::of(value, |_| true, "").fits(found))
        {
            differences.push(format!("it lacks `{name}={value}`"));
        }
        declared.push(at);
    }
    for (parameter, at) in access.parameters.iter().filter_map(|p| Some((p, p.placement?))) {
        let default = parameter.default().and_then(|value| parameter.spelled(&value));
        match (default, value_at(at)) {
            (None, None) if parameter.must_be_given() => {
                differences.push(format!("it lacks `{}`", at.name));
            }
            (Some(value), found)
                if found.is_none() || (parameter.is_fixed() && found != Some(Some(&value))) =>
            {
                differences.push(format!("it lacks `{}={value}`", at.name));
            }
            (None, Some(_)) if parameter.is_fixed() => continue,
            _ => {}
        }
        declared.push(at);
    }
    let keys = server.credentials.iter().filter_map(|key| {
        let name = key.name.as_deref().unwrap_or("?");
        match key.location {
            Location::Header => Some((Carrier::Header, name)),
            // A user's own URL may hold any secret, and one in the path has fitted a slot.
            Location::Query if access.address != Address::PerUser => Some((Carrier::Query, name)),
            Location::Query | Location::Path => None,
        }
    });
    let all = sent.iter().map(|(carrier, name, _)| (*carrier, name.as_str())).chain(keys);
    let added = all.filter(|(carrier, name)| !declared.iter().any(|at| is_at(*at, *carrier, name)));
    differences.extend(listed("it also sends", added.map(|(_, name)| name)));
    differences
}

fn is_at(at: Placement, carrier: Carrier, name: &str) -> bool {
    let is_header = carrier == Carrier::Header;
    at.carrier == carrier && (at.name == name || (is_header && at.name.eq_ignore_ascii_case(name)))
}

/// A URL without its query and a final slash, and the pairs of that query.
fn split(url: &str) -> (&str, Vec<(String, String)>) {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let pairs = url::form_urlencoded::parse(query.as_bytes()).into_owned();
    (path.trim_end_matches('/'), pairs.collect())
}
