//! Turns what a round did not see into findings, so that no run passes without having looked.

use clap::ValueEnum;

use super::{Gap, Look, Round};
use crate::access::{Access, Address, Credential, Environment, Placement, Variable};
use crate::finding::{Code, Finding, Level};
use crate::model::{Auth, Availability, Slug};
use crate::signin::command_for_ci;
use crate::store::{Catalog, MethodEntry, paths};
use crate::text;

/// Whose run it is. The scheduled job is the one that everybody else relies on.
#[derive(Clone, Copy, PartialEq)]
pub enum Run {
    Scheduled,
    ByHand,
}

impl Round<'_> {
    /// A finding for each server that gave no usable answer.
    pub fn failures(&self) -> impl Iterator<Item = Finding> {
        self.gaps().filter_map(|(method, gap, why)| {
            let code = match gap {
                Gap::NoServer | Gap::Locked | Gap::Skipped | Gap::Unreviewed => return None,
                Gap::Gone if is_in_use(method) => Code::EndpointGone,
                Gap::Crashed if is_in_use(method) => return Some(crash(method, why)),
                Gap::Refused => Code::CredentialRefused,
                Gap::Gone | Gap::Crashed | Gap::Outage => Code::ServerUnreachable,
                Gap::CouldNotRun => {
                    let help = "correct that and run again, since it will not pass by itself";
                    return Some(at_address(method, Code::ServerUnreachable, why).help(help));
                }
            };
            Some(at_address(method, code, why))
        })
    }

    /// A finding for each reviewed method that could change without this run noticing.
    pub fn unwatched(&self, run: Run) -> impl Iterator<Item = Finding> {
        self.looks.iter().filter_map(move |(method, look)| {
            let finding = unwatched(*method, look)?;
            let level = if run == Run::Scheduled { Level::Error } else { finding.level };
            Some(Finding { level, ..finding })
        })
    }
}

fn crash(method: MethodEntry, why: &str) -> Finding {
    let (what, last_words) = why.split_once('\n').unwrap_or((why, ""));
    let finding = at_address(method, Code::CommandFailed, what).detail(last_words.lines());
    let keys =
        Access::of(method).ok().into_iter().flat_map(|a| a.key_placements().collect::<Vec<_>>());
    match text::listed(keys.filter_map(Placement::own_variable), 10).as_str() {
        "" => finding,
        keys => finding.help(format!("fix what it reports; it takes its keys from {keys}")),
    }
}

fn unwatched(method: MethodEntry, look: &Look) -> Option<Finding> {
    let (gap @ (Gap::NoServer | Gap::Locked | Gap::Skipped), why) = look.gap()? else {
        return None;
    };
    if method.unwatched.is_some() || method.unprobeable.is_some() || !is_in_use(method) {
        return None;
    }
    let message = match method.records.review.as_ref()?.tools.len() {
        0 if look.saw_metadata || gap == Gap::NoServer => return None,
        0 => format!("the server was not looked at: {why}"),
        n => format!("{} could not be listed: {why}", text::count(n, "reviewed tool")),
    };
    let excuse = "say why it cannot be watched, with `unwatched = \"REASON\"`";
    let help = remedy(method).map_or(excuse.to_owned(), |remedy| format!("{remedy}, or {excuse}"));
    Some(at_address(method, Code::ToolsUnwatched, &message).help(help))
}

fn remedy(method: MethodEntry) -> Option<String> {
    let access = Access::of(method).ok()?;
    let name = |variable: Variable| variable.name_for(method.slug(), &method.key);
    let mut needed = Vec::new();
    needed.extend(access.address.is_command().then(|| "`--allow-command`".to_owned()));
    needed.extend((access.address == Address::PerUser).then(|| name(Variable::Url)));
    needed.extend(access.needs_fields().then(|| name(Variable::Fields)));
    needed.extend((!access.further_keys.is_empty()).then(|| name(Variable::Keys)));
    if access.credential != Credential::None || needed.is_empty() {
        needed.push(name(Variable::Token));
    }
    let source = match method.auth {
        Auth::Oauth => format!(" (`{}`)", command_for_ci(method)),
        _ => String::new(),
    };
    Some(format!("give the run {}{source}", needed.join(" and ")))
}

/// Nobody connects through a provider that is blocked or unavailable, so nobody has to watch it.
pub(super) fn is_in_use(method: MethodEntry) -> bool {
    !matches!(
        method.availability(),
        Availability::Blocked { .. } | Availability::Unavailable { .. }
    )
}

pub(super) fn at_address(method: MethodEntry, code: Code, message: &str) -> Finding {
    let key = match Address::of(&method) {
        Some(Address::Command(_)) => "command",
        Some(Address::Template(_)) => "server_url_template",
        Some(Address::PerUser) => "generated_url",
        Some(Address::Url(_)) | None => "server_url",
    };
    method.flag(code, key, message)
}

/// A finding for each variable that is named like a method's own, and belongs to none.
pub fn stray_variables(environment: &Environment, catalog: &Catalog<Slug>) -> Vec<Finding> {
    let prefixes: Vec<_> = Variable::value_variants().iter().map(|it| format!("{it}_")).collect();
    let is_specific = |name: &&str| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let given: Vec<_> = environment.names().filter(is_specific).collect();
    if given.is_empty() {
        return Vec::new();
    }
    // Nothing can be said of the methods of a provider that is not loaded.
    let (mut known, mut unloaded) = (Vec::new(), Vec::new());
    for slug in catalog.store.slugs().0 {
        let is_named = catalog.entries.binary_search(&slug).is_ok();
        match is_named.then(|| catalog.store.provider(&slug)).flatten() {
            Some(provider) => {
                for method in provider.methods.iter().filter(|method| method.gives_tools()) {
                    let variables = Variable::value_variants().iter();
                    known.extend(variables.map(|it| it.name_for(&slug, &method.key)));
                }
            }
            None if is_named && !catalog.store.has(&paths::provider(&slug)) => {}
            None => {
                unloaded.extend(prefixes.iter().map(|p| format!("{p}{}__", slug.as_variable())))
            }
        }
    }
    let is_stray = |name: &&str| {
        !known.iter().any(|own| own == name) && !unloaded.iter().any(|it| name.starts_with(it))
    };
    let finding = |name: &str| {
        let finding = Finding::new(Code::VariableUnmatched, format!("{name} matches no method"));
        match text::closest(name, known.iter().map(String::as_str)) {
            Some(nearest) => finding.help(format!("the nearest name is {nearest}")),
            None => finding,
        }
    };
    given.into_iter().filter(is_stray).map(finding).collect()
}
