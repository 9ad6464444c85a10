//! How far a server in a config is from a method of the catalog.
//!
//! Every server is compared with every method, so each side is taken apart once, beforehand.
//! A difference quotes the catalog's values. Of the config's it gives only names and versions.

mod local;
mod remote;

use std::collections::BTreeSet;

use regex::Regex;

use crate::access::{Access, Address};
use crate::model::fill_slots;
use crate::sources::pasted::{Configured, Endpoint};
use crate::store::MethodEntry;
use crate::text;
pub use local::code_of;

pub struct Likeness {
    pub distance: Distance,
    pub differences: Vec<String>,
}

/// What a server and a method have in common, most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    /// It reaches the method through the gate.
    Gate,
    Address,
    HostOrCode,
    Name,
}

impl Likeness {
    pub const GATED: Self = Self { distance: Distance::Gate, differences: Vec::new() };

    fn elsewhere(distance: Distance, access: &Access) -> Self {
        let differences = vec![format!("its endpoint is not the reviewed `{}`", access.address)];
        Self { distance, differences }
    }
}

/// The endpoint of a server in a config.
pub enum Found {
    Remote(remote::Place),
    Local(local::Words<String>),
}

impl Found {
    pub fn of(endpoint: &Endpoint) -> Option<Self> {
        match endpoint {
            Endpoint::Url(url) => remote::Place::of(url.as_str()).map(Self::Remote),
            Endpoint::Template(template) => remote::Place::of(template).map(Self::Remote),
            Endpoint::Stdio(program) => Some(Self::Local(local::Words::of(program))),
        }
    }
}

/// A method of the catalog.
pub struct Reviewed<'a> {
    method: MethodEntry<'a>,
    access: Access<'a>,
    endpoint: Kind<'a>,
}

enum Kind<'a> {
    Remote(Box<remote::Reviewed>),
    Local(local::Reviewed<'a>),
}

impl<'a> Reviewed<'a> {
    pub fn of(method: MethodEntry<'a>) -> Option<Self> {
        let access = Access::of(method).ok()?;
        let remote = |url| Kind::Remote(remote::Reviewed::of(method, url).into());
        let endpoint = match access.address {
            Address::Url(url) | Address::Template(url) => remote(Some(url)),
            Address::PerUser => remote(None),
            Address::Command(command) => Kind::Local(local::Reviewed::of(command, &access)),
        };
        Some(Self { method, access, endpoint })
    }

    /// `None` if `entry`, whose endpoint is `found`, has nothing in common with the method.
    pub fn likeness(&self, entry: &Configured, found: Option<&Found>) -> Option<Likeness> {
        let Self { method, access, endpoint } = self;
        let related = match (endpoint, found, &entry.server.as_ref()?.endpoint) {
            (Kind::Remote(own), Some(Found::Remote(found)), _) => {
                own.likeness(found, entry, *method, access)
            }
            (Kind::Local(own), Some(Found::Local(found)), Endpoint::Stdio(program)) => {
                own.likeness(found, program, access)
            }
            _ => None,
        };
        let namesake = entry.name.as_ref().filter(|name| name.eq_ignore_ascii_case(method.slug()));
        let mut likeness =
            related.or_else(|| namesake.map(|_| Likeness::elsewhere(Distance::Name, access)))?;
        likeness.differences.extend(listed("it also has", entry.unread.iter().copied()));
        Some(likeness)
    }
}

/// A reviewed text, which a config may have with its slots filled.
enum Template {
    Fixed(String),
    /// `None` if it is too large to be matched.
    WithSlots(Option<Regex>),
}

impl Template {
    /// Nothing in a slot is one of `barred`.
    fn of(reviewed: &str, is_slot: impl Fn(&str) -> bool, barred: &str) -> Self {
        const SLOT: &str = "\0";
        let mark = |name: &str| if is_slot(name) { SLOT.to_owned() } else { format!("{{{name}}}") };
        let marked = fill_slots(reviewed, mark);
        if !marked.contains(SLOT) {
            return Self::Fixed(marked);
        }
        let literals: Vec<_> = marked.split(SLOT).map(regex::escape).collect();
        let pattern = format!("^{}$", literals.join(&format!("[^\n{barred}]+")));
        Self::WithSlots(Regex::new(&pattern).ok())
    }

    fn fits(&self, found: &str) -> bool {
        match self {
            Self::Fixed(text) => text == found,
            Self::WithSlots(pattern) => pattern.as_ref().is_some_and(|it| it.is_match(found)),
        }
    }
}

fn listed<'n>(lead: &str, names: impl Iterator<Item = &'n str>) -> Option<String> {
    let names: BTreeSet<_> = names.collect();
    (!names.is_empty()).then(|| format!("{lead} {}", text::quoted(names)))
}
