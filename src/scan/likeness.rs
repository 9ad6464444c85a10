//! How far a server in a config is from a method of the catalog.
//!
//! A difference quotes the catalog's values. Of the config's it gives only names and versions.

use std::collections::BTreeSet;

use url::Url;

use crate::access::{Access, Address, Carrier, Command, Credential, Placement};
use crate::model::{KeyLocation, UrlPattern, fill_slots, slots};
use crate::packages::{Package, Pinned, Version, packages_in};
use crate::sources::pasted::{
    Blank, Configured, Endpoint, Location, Program, Server, SettingValue,
};
use crate::store::MethodEntry;
use crate::{process, text};

/// Programs that say nothing of a server until their first argument.
const INTERPRETERS: &str = "bash bun bunx cmd deno docker dotnet env go java node npm npx pipx \
    pnpm podman python python3 ruby sh uv uvx wsl yarn";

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

    /// `None` if they have nothing in common.
    pub fn of(
        entry: &Configured,
        server: &Server,
        method: MethodEntry,
        access: &Access,
    ) -> Option<Self> {
        let related = match (&server.endpoint, access.address) {
            (Endpoint::Stdio(program), Address::Command(command)) => {
                local(program, command, access)
            }
            (Endpoint::Stdio(_), _) => None,
            (Endpoint::Url(url), _) => remote(url.as_str(), entry, server, method, access),
            (Endpoint::Template(template), _) => remote(template, entry, server, method, access),
        };
        let namesake = entry.name.as_ref().filter(|name| name.eq_ignore_ascii_case(method.slug()));
        let mut likeness =
            related.or_else(|| namesake.map(|_| Self::elsewhere(Distance::Name, access)))?;
        likeness.differences.extend(listed("it also has", entry.unread.iter().copied()));
        Some(likeness)
    }

    fn elsewhere(distance: Distance, access: &Access) -> Self {
        let differences = vec![format!("its endpoint is not the reviewed `{}`", access.address)];
        Self { distance, differences }
    }
}

/// Whether `found` is `reviewed` with its slots filled. Nothing in a slot is one of `barred`.
fn fits(reviewed: &str, found: &str, is_slot: impl Fn(&str) -> bool, barred: &str) -> bool {
    const SLOT: &str = "\0";
    let mark = |name: &str| if is_slot(name) { SLOT.to_owned() } else { format!("{{{name}}}") };
    let marked = fill_slots(reviewed, mark);
    if !marked.contains(SLOT) {
        return reviewed == found;
    }
    let literals: Vec<_> = marked.split(SLOT).map(regex::escape).collect();
    let pattern = format!("^{}$", literals.join(&format!("[^\n{barred}]+")));
    regex::Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(found))
}

fn remote(
    found: &str,
    entry: &Configured,
    server: &Server,
    method: MethodEntry,
    access: &Access,
) -> Option<Likeness> {
    let sample = |text: &str| Url::parse(&fill_slots(text, |_| "slot".to_owned())).ok();
    let url = sample(found)?;
    let patterns = || method.provider.url_patterns.iter().flat_map(|p| p.parse::<UrlPattern>());
    let is_claimed = || patterns().any(|pattern| pattern.matches(&url));
    let reviewed = match access.address {
        Address::Url(reviewed) | Address::Template(reviewed) => reviewed,
        Address::PerUser if is_claimed() => found,
        Address::PerUser | Address::Command(_) => return None,
    };
    let ((path, query), (reviewed_path, reviewed_query)) = (split(found), split(reviewed));
    let is_same_url = || sample(reviewed_path).is_some_and(|own| split(own.as_str()).0 == path);
    if !fits(reviewed_path, path, |_| true, "/@") && !is_same_url() {
        let is_same_host = sample(reviewed).is_some_and(|own| own.origin() == url.origin());
        return (is_same_host || is_claimed())
            .then(|| Likeness::elsewhere(Distance::HostOrCode, access));
    }

    // What the config sends beside its keys, and what the review says of each name.
    let in_query = query.into_iter().map(|(name, value)| (Carrier::Query, name, Some(value)));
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
    for (name, value) in &reviewed_query {
        let at = Placement { carrier: Carrier::Query, name, prefix: "" };
        if !value_at(at).flatten().is_some_and(|found| fits(value, found, |_| true, "")) {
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
    let wider = entry.scopes.iter().filter(|scope| !method.scopes().contains(scope));
    differences.extend(listed("it also asks for", wider.map(String::as_str)));
    Some(Likeness { distance: Distance::Address, differences })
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

fn listed<'n>(lead: &str, names: impl Iterator<Item = &'n str>) -> Option<String> {
    let names: BTreeSet<_> = names.collect();
    (!names.is_empty()).then(|| format!("{lead} {}", text::quoted(names)))
}

/// The package or the program that a command runs, for a message.
pub fn code_of(command: &[String]) -> String {
    match packages_in(command).first() {
        Some(package) if !matches!(package.version, Version::Unpinnable(_)) => {
            format!("`{}`", package.name)
        }
        _ => "this command".to_owned(),
    }
}

/// The words that tell a command from others that start alike.
fn identity(command: &[String]) -> Vec<String> {
    if let Some(package) = packages_in(command).into_iter().next() {
        return vec![package.name];
    }
    let file = |word: &String| process::name(word);
    let is_interpreter =
        command.first().is_some_and(|p| INTERPRETERS.split(' ').any(|known| file(p) == known));
    let plain = command.iter().filter(|word| !word.starts_with('-'));
    match is_interpreter {
        true => plain.take(2).cloned().collect(),
        false => plain.take(1).map(file).collect(),
    }
}

/// A command without what only spares npx its question.
fn essential(command: &[String]) -> impl Iterator<Item = &String> {
    let is_npx = command.first().is_some_and(|program| process::name(program) == "npx");
    let words = command.iter().enumerate();
    words
        .filter(move |(at, word)| !(is_npx && *at == 1 && matches!(word.as_str(), "-y" | "--yes")))
        .map(|(_, word)| word)
}

fn local(program: &Program, command: Command, access: &Access) -> Option<Likeness> {
    let is_slot = |name: &str| {
        access.parameters.iter().any(|parameter| parameter.key() == name)
            || access.key_placements().any(|placement| placement.name == name)
    };
    let fits = |reviewed: &str, found: &str| fits(reviewed, found, is_slot, "");
    let [reviewed, found] =
        [command.words, &program.command].map(|words| Vec::from_iter(essential(words)));
    let mismatches =
        reviewed.iter().zip(&found).filter(|(reviewed, found)| !fits(reviewed, found)).count()
            + reviewed.len().abs_diff(found.len());
    if mismatches > 0 && identity(command.words) != identity(&program.command) {
        return None;
    }

    let mut differences = Vec::new();
    for (pinned, run) in packages_in(command.words).iter().zip(packages_in(&program.command)) {
        let (own, other) = (pinned.version.written(), run.version.written());
        let is_named = |package: &Package| !matches!(package.version, Version::Unpinnable(_));
        if is_named(pinned) && is_named(&run) && (own, &pinned.name) != (other, &run.name) {
            let run = run.at(if other.is_empty() { "latest" } else { other });
            differences.push(format!("it runs `{run}`, and `{}` was reviewed", pinned.at(own)));
        }
    }
    if mismatches > differences.len() {
        let reviewed = shell_words::join(command.words);
        differences.push(format!("its arguments are not those of the reviewed `{reviewed}`"));
    }

    let is_passed = |name: &String| {
        program.passed.contains(name) || program.keys.iter().any(|key| key.name == *name)
    };
    for (name, value) in command.fixed {
        let is_kept = match program.fixed.get(name) {
            Some(found) => fits(value, found),
            None => is_passed(name) && fits(value, "{any}"),
        };
        differences.extend((!is_kept).then(|| format!("it lacks `{name}={value}`")));
    }
    let pinned = Pinned::of(command.words, command.pins);
    let dates: Vec<_> = pinned.iter().flat_map(Pinned::date_variables).collect();
    // A variable that is only passed on has a slot of its own name, and no value in the config.
    let is_set = |(name, value): &(&String, &String)| {
        let has_example = |blank: &Blank| blank.key == **name && blank.example.is_some();
        !dates.contains(&(name, value))
            && (**value != format!("{{{name}}}") || program.blanks.iter().any(has_example))
    };
    // Any value that looks like a secret was read as a key, whatever it makes the server do.
    let keys = program.keys.iter().filter(|key| {
        let fills_slot = |value: &String| slots(value).any(|slot| slot == key.name);
        key.location == KeyLocation::Env && !program.fixed.values().any(fills_slot)
    });
    let set = program.fixed.iter().filter(is_set).map(|(name, _)| name);
    let added = set.chain(keys.map(|key| &key.name)).filter(|name| {
        !command.fixed.contains_key(*name)
            && !command.variables.contains(name)
            && access.key_placements().all(|placement| placement.name != *name)
    });
    differences.extend(listed("it also sets", added.map(String::as_str)));
    let distance = if mismatches == 0 { Distance::Address } else { Distance::HostOrCode };
    Some(Likeness { distance, differences })
}
