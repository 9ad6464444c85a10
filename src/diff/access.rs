//! How a provider and its methods differ in the values that a review covers.

use serde_json::Value;

use super::{Effect, Notes, tools};
use crate::access::Address;
use crate::json::{self, Change, missing_from};
use crate::model::{Auth, Availability, Capability, Method, Provider, Review};
use crate::review::{self, Covered, MethodStatus, ProviderStatus};
use crate::store::{Entry, MethodEntry};

/// Covered keys that add up to the availability, which is reported as one thing.
const AVAILABILITY: [&str; 3] = ["availability", "experimental_feature_key", "blocked"];

pub fn provider(notes: &mut Notes, before: &Entry, after: &Entry) {
    let (old, new) = (ProviderStatus::of(before), ProviderStatus::of(after));
    match (&old, &new) {
        (None, None) => return,
        (Some(_), None) => return notes.say(Effect::Narrows, "provider removed"),
        (None, Some(new)) => {
            notes.add(Effect::Widens, "new provider", [new.availability()]);
            notes.list(Effect::Widens, "URL patterns gained", &new.provider.url_patterns);
            notes.list(
                Effect::Widens,
                "instructions for agents",
                new.provider.agent_instructions.iter().map(|i| &i.text),
            );
        }
        (Some(old), Some(new)) => {
            let (was, is) = (old.availability(), new.availability());
            if was.to_string() != is.to_string() {
                notes.add(
                    Effect::widens_if(reach(&is) >= reach(&was)),
                    "availability",
                    [format!("{was} → {is}")],
                );
            }
            match (old.is_published(), new.is_published()) {
                (false, true) => notes.say(Effect::Widens, "reviewed, and now published"),
                (true, false) => {
                    notes.say(Effect::Neutral, "left out of the registry until it is reviewed")
                }
                _ => {}
            }
            let changes = json::changes(
                &Covered::of_provider(before).access,
                &Covered::of_provider(after).access,
            );
            let own =
                changes.iter().filter(|change| !AVAILABILITY.contains(&change.path[0].as_str()));
            own.for_each(|change| covered_value(notes, change));
        }
    }

    for method in after.methods() {
        let notes = &mut notes.of_method(&method.key);
        let earlier = before.methods().find(|old| old.key == method.key);
        match earlier {
            Some(earlier) => changed_method(notes, earlier, method),
            None => new_method(notes, method.declared),
        }
        let status =
            new.iter().flat_map(|new| &new.methods).find(|s| s.method.index == method.index);
        let Some(status) = status else { continue };
        let was = old.iter().flat_map(|old| &old.methods).find(|s| s.method.key == method.key);
        tools::compare(notes, was, status);
        was.into_iter().for_each(|was| statement(notes, was, status));
        if !status.awaiting().is_empty() {
            notes.report.unreviewed.push(method.to_string());
        }
    }
    for gone in before.methods().filter(|old| !after.methods().any(|new| new.key == old.key)) {
        notes.of_method(&gone.key).say(Effect::Narrows, "method removed");
    }
}

fn reach(availability: &Availability) -> u8 {
    match availability {
        Availability::Blocked { .. } | Availability::Withheld { .. } => 0,
        Availability::Feature { .. } => 1,
        Availability::Hidden => 2,
        Availability::Store => 3,
    }
}

fn new_method(notes: &mut Notes, method: &Method) {
    let what = format!("new method at tier {}, with sign-in {}", method.risk_tier, method.auth);
    notes.add(Effect::Widens, what, Address::of(method));
    scopes(notes, &[], method);
    let pins = [&method.authorization_endpoint, &method.token_endpoint]
        .into_iter()
        .flatten()
        .map(String::as_str);
    notes.list(
        Effect::Widens,
        "pinned OAuth endpoints",
        pins.chain(method.discovery_pins().map(|(_, url)| url)),
    );
}

fn scopes(notes: &mut Notes, before: &[String], method: &Method) {
    notes.list(Effect::Widens, "scopes gained", missing_from(method.scopes(), before));
    if method.auth == Auth::Oauth && method.scopes().is_empty() {
        notes.add(
            Effect::Widens,
            "requests no scopes, so the provider chooses",
            before.iter().map(|s| format!("was {s}")),
        );
    } else {
        notes.list(Effect::Narrows, "scopes lost", missing_from(before, method.scopes()));
    }
}

fn changed_method(notes: &mut Notes, before: MethodEntry, after: MethodEntry) {
    if before.scopes() != after.scopes() {
        scopes(notes, before.scopes(), after.declared);
    }
    let changes =
        json::changes(&Covered::of_method(&before).access, &Covered::of_method(&after).access);
    changes.iter().for_each(|change| covered_value(notes, change));
    let safety = review::safety_changes(&Covered::of(before).safety, &Covered::of(after).safety);
    notes.list(Effect::Widens, "safety text changed", safety.iter().map(transition));
    match (before.observation(), after.observation()) {
        (Some(old), Some(new)) => {
            for change in review::sign_in_changes(after.declared, &old.sign_in, &new.sign_in) {
                notes.add(Effect::Widens, "the server's sign-in changed", [transition(&change)]);
            }
        }
        (None, Some(_)) => notes.say(Effect::Neutral, "first observation recorded"),
        (Some(_), None) if after.records.observation.is_none() => {
            notes.say(Effect::Widens, "observation removed")
        }
        _ => {}
    }
}

fn covered_value(notes: &mut Notes, change: &Change) {
    match (change.path[0].as_str(), change.gained_and_lost()) {
        ("url_patterns", Some((gained, lost))) => {
            notes.list(Effect::Widens, "URL patterns gained", gained.into_iter().map(plain));
            notes.list(Effect::Narrows, "URL patterns lost", lost.into_iter().map(plain));
        }
        ("risk_tier", _) => notes.add(Effect::Widens, "tier changed", [sides(change)]),
        ("server_url" | "server_url_template" | "command", _) => {
            notes.add(Effect::Widens, "endpoint changed", [sides(change)]);
        }
        _ => notes.add(Effect::Widens, "changed", [transition(change)]),
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn transition(change: &Change) -> String {
    format!("{}: {}", change.place(), sides(change))
}

fn sides(change: &Change) -> String {
    let [before, after] =
        [&change.before, &change.after].map(|side| side.as_ref().map_or("none".to_owned(), plain));
    format!("{before} → {after}")
}

fn statement(notes: &mut Notes, before: &MethodStatus, after: &MethodStatus) {
    let digest = |review: Option<&Review>| review.map(|review| review.digest.clone());
    let Some(review) = after.review.filter(|_| digest(before.review) != digest(after.review))
    else {
        return;
    };
    notes.add(Effect::Neutral, "review recorded by", review.signers_since(before.review));
    let erased = before.review.iter().flat_map(|old| old.live_proof.keys());
    let erased = erased.filter(|step| !review.live_proof.contains_key(step));
    notes.list(Effect::Neutral, "steps of live proof erased", erased);
    if let Some(old) =
        before.review.filter(|old| old.instructions_denied != review.instructions_denied)
    {
        let what = if old.instructions_denied { "passed on" } else { "denied" };
        notes.say(
            Effect::widens_if(old.instructions_denied),
            format!("the server's instructions are now {what}"),
        );
    }
    if let Some(old) = before.review.filter(|old| old.capability != review.capability) {
        notes.add(
            Effect::widens_if(review.capability != Capability::Read),
            "capability changed",
            [format!("{} → {}", old.capability, review.capability)],
        );
    }
}

/// Whether a provider that stays has changed in text that no review covers.
pub fn copy_changed(before: &Entry, after: &Entry) -> bool {
    let (Some(old), Some(new)) = (&before.provider, &after.provider) else { return false };
    let own =
        |provider: &Provider| json::compact(&Provider { methods: Vec::new(), ..provider.clone() });
    let provider = (
        json::changes(&own(old), &own(new)),
        [before, after].map(|entry| Covered::of_provider(entry).access),
    );
    let methods = new.methods.iter().filter_map(|method| {
        let earlier = old.methods.iter().find(|earlier| earlier.key == method.key)?;
        let changes = json::changes(&json::compact(earlier), &json::compact(method));
        Some((changes, [earlier, method].map(|method| Covered::of_method(method).access)))
    });
    std::iter::once(provider).chain(methods).any(|(changes, covered)| {
        changes.iter().filter(|change| change.path[0] != "scopes").any(|change| {
            let pointer = format!("/{}", change.path.join("/"));
            covered.iter().all(|values| values.pointer(&pointer).is_none())
        })
    })
}
