//! Chooses which values of a provider and its methods to compare across a revision.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::access::Address;
use crate::change::{Effect, Notes};
use crate::json::{self, Change};
use crate::model::{Availability, KeyRole, Provider, Review, role_of};
use crate::review::{self, Covered, ProviderStatus};
use crate::store::{Entry, MethodEntry};

/// Keys that add up to the availability, which is reported as one thing.
const AVAILABILITY: [&str; 4] = ["availability", "experimental_feature_key", "blocked", "hidden"];

pub fn provider(
    notes: &mut Notes,
    before: Option<&ProviderStatus>,
    after: Option<&ProviderStatus>,
) {
    let Some(after) = after else {
        return before.into_iter().for_each(|_| notes.say(Effect::Narrows, "provider removed"));
    };
    match before {
        Some(before) => changed_provider(notes, before, after),
        None => {
            notes.add(Effect::Widens, "new provider", [after.availability()]);
            notes.list(Effect::Widens, "URL patterns gained", &after.provider.url_patterns);
            let instructions = after.provider.agent_instructions.iter().map(|i| &i.text);
            notes.list(Effect::Widens, "instructions for agents", instructions);
            let shown = ["url_patterns", "agent_instructions"];
            notes.first_values(&Covered::of_provider(after.entry).access, &shown);
        }
    }
    let earlier = || before.into_iter().flat_map(|before| before.entry.methods());
    for method in after.entry.methods() {
        let notes = &mut notes.of_method(method);
        match earlier().find(|old| old.key == method.key) {
            Some(earlier) => changed_method(notes, earlier, method),
            None => new_method(notes, method),
        }
    }
    for gone in earlier().filter(|old| !after.entry.methods().any(|new| new.key == old.key)) {
        notes.of_method(gone).say(Effect::Narrows, "method removed");
    }
}

fn changed_provider(notes: &mut Notes, before: &ProviderStatus, after: &ProviderStatus) {
    let (was, is) = (before.availability(), after.availability());
    let is_moved = was.to_string() != is.to_string();
    if is_moved {
        let effect = Effect::widens_if(reach(&is) >= reach(&was));
        notes.add(effect, "availability", [format!("{was} → {is}")]);
    }
    match (before.is_published(), after.is_published()) {
        (false, true) => notes.say(Effect::Widens, "reviewed, and now published"),
        (true, false) => {
            notes.say(Effect::Neutral, "left out of the registry until it is reviewed")
        }
        _ => {}
    }
    if is_same_file(before.entry, after.entry)
        && before.entry.research.as_deref() == after.entry.research.as_deref()
    {
        return;
    }
    let is_untold = |change: &&Change| !is_moved || !AVAILABILITY.contains(&&*change.path[0]);
    let [old, new] = [before, after].map(|side| Covered::of_provider(side.entry).access);
    json::changes(&old, &new).iter().filter(is_untold).for_each(|c| notes.covered_value(c));
    let [old, new] = [before, after].map(|side| own_values(side.provider));
    let changes = json::changes(&old, &new);
    for change in changes.iter().filter(is_untold).filter(|change| is_listing(&change.path[0])) {
        notes.value(Effect::Neutral, "listing changed", change);
    }

    // Users are offered the first method, and some tools take it for the only one.
    let [old, new] =
        [before, after].map(|side| Vec::from_iter(side.provider.methods.iter().map(|m| &*m.key)));
    let kept = |keys: &[&str], other: &[&str]| -> String {
        keys.iter().filter(|key| other.contains(key)).copied().collect::<Vec<_>>().join(", ")
    };
    let is_displaced = old.first().is_some_and(|first| new.contains(first) && *first != new[0]);
    if kept(&old, &new) != kept(&new, &old) || is_displaced {
        let order = format!("{} → {}", old.join(", "), new.join(", "));
        notes.add(Effect::Widens, "methods reordered, and the first is offered first", [order]);
    }
}

/// Most changes are to the ledger alone, and comparing a provider key by key is slow.
fn is_same_file(before: &Entry, after: &Entry) -> bool {
    before.provider.as_deref() == after.provider.as_deref()
}

fn own_values(provider: &Provider) -> Value {
    json::compact(&Provider { methods: Vec::new(), ..provider.clone() })
}

fn is_listing(key: &str) -> bool {
    role_of(Provider::KEY_ROLES, key) == KeyRole::Listing
}

fn reach(availability: &Availability) -> u8 {
    match availability {
        Availability::Blocked { .. } | Availability::Unavailable { .. } => 0,
        Availability::Feature { .. } => 1,
        Availability::Hidden => 2,
        Availability::Store => 3,
    }
}

fn new_method(notes: &mut Notes, method: MethodEntry) {
    let what = format!("new method at tier {}, with sign-in {}", method.risk_tier, method.auth);
    notes.add(Effect::Widens, what, Address::of(&method));
    notes.scopes(&[], &method);
    let endpoints = [&method.authorization_endpoint, &method.token_endpoint].into_iter().flatten();
    let pins = endpoints.map(String::as_str).chain(method.discovery_pins().map(|(_, url)| url));
    notes.list(Effect::Widens, "pinned OAuth endpoints", pins);
    let shown = ["risk_tier", "auth", "server_url", "authorization_endpoint", "token_endpoint"];
    notes.first_values(&Covered::of_method(&method).access, &shown);
    let safety = Covered::of(method).safety;
    notes.summary(Effect::Widens, "links lead to", &safety.link_hosts);
    let texts = safety.text.iter().map(|(place, texts)| format!("{place}: {}", texts.join(" ")));
    notes.summary(Effect::Neutral, "safety text", texts);
}

fn changed_method(notes: &mut Notes, before: MethodEntry, after: MethodEntry) {
    if BTreeSet::from_iter(before.scopes()) != BTreeSet::from_iter(after.scopes()) {
        notes.scopes(before.scopes(), &after);
    }
    if !is_same_file(before.entry, after.entry) {
        let [old, new] = [&before, &after].map(|side| Covered::of_method(side).access);
        json::changes(&old, &new).iter().for_each(|change| notes.covered_value(change));
        let [old, new] = [before, after].map(|side| Covered::of(side).safety);
        review::safety_changes(&old, &new).iter().for_each(|change| notes.safety_text(change));
    }
    match (before.observation(), after.observation()) {
        (Some(old), Some(new)) if old != new => {
            let drift = review::sign_in_changes(&after, &old.sign_in, &new.sign_in);
            notes.observation(old, new, &drift);
        }
        (None, Some(_)) => notes.say(Effect::Neutral, "first observation recorded"),
        (Some(_), None) if after.records.observation.is_none() => {
            notes.say(Effect::Widens, "observation removed");
        }
        _ => {}
    }
}

pub fn review(notes: &mut Notes, before: Option<&Review>, after: Option<&Review>) {
    match (before, after) {
        (Some(_), None) => notes.say(Effect::Neutral, "the review was removed, or edited by hand"),
        (_, Some(next)) if before.is_none_or(|last| last.digest != next.digest) => {
            notes.list(Effect::Neutral, "review recorded by", next.signers_since(before));
            before.into_iter().for_each(|last| notes.statement(last, next));
        }
        _ => {}
    }
}

/// Whether a provider that stays has changed in text that no review covers.
pub fn copy_changed(before: &Entry, after: &Entry) -> bool {
    let (Some(old), Some(new)) = (&before.provider, &after.provider) else { return false };
    if is_same_file(before, after) {
        return false;
    }
    let provider = (
        json::changes(&own_values(old), &own_values(new)),
        [before, after].map(|entry| Covered::of_provider(entry).access),
    );
    let methods = new.methods.iter().filter_map(|method| {
        let earlier = old.methods.iter().find(|earlier| earlier.key == method.key)?;
        let changes = json::changes(&json::compact(earlier), &json::compact(method));
        Some((changes, [earlier, method].map(|method| Covered::of_method(method).access)))
    });
    std::iter::once(provider).chain(methods).any(|(changes, covered)| {
        let is_told = |key: &str| key == "scopes" || is_listing(key);
        changes.iter().filter(|change| !is_told(&change.path[0])).any(|change| {
            let pointer = format!("/{}", change.path.join("/"));
            covered.iter().all(|values| values.pointer(&pointer).is_none())
        })
    })
}
