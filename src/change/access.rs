//! How a provider and its methods differ in the values that a review covers.

use clap::ValueEnum;
use serde_json::Value;

use super::words::{Line, plain};
use super::{Attention, Effect, Notes};
use crate::json::{self, Change, missing_from};
use crate::model::{Auth, Capability, Method, Observation, ProofStep, Review};

impl Notes<'_> {
    pub fn scopes(&mut self, before: &[String], method: &Method) {
        self.list(Effect::Widens, "scopes gained", missing_from(method.scopes(), before));
        if method.auth == Auth::Oauth && method.scopes().is_empty() {
            let earlier = before.iter().map(|scope| format!("was {scope}"));
            self.add(Effect::Widens, "requests no scopes, so the provider chooses", earlier);
        } else {
            self.list(Effect::Narrows, "scopes lost", missing_from(before, method.scopes()));
        }
    }

    /// A change to a value of the classes access and route. Its path starts at the value's key.
    pub fn covered_value(&mut self, change: &Change) {
        match (change.path[0].as_str(), change.gained_and_lost()) {
            ("url_patterns", Some((gained, lost))) => {
                self.list(Effect::Widens, "URL patterns gained", gained.into_iter().map(plain));
                self.list(Effect::Narrows, "URL patterns lost", lost.into_iter().map(plain));
            }
            ("risk_tier", _) => self.list(Effect::Widens, "tier changed", [sides(change)]),
            (key, _) if Method::ADDRESS_KEYS.contains(&key) => {
                self.add(Effect::Widens, "endpoint changed", [sides(change)]);
            }
            _ => self.value(Effect::Widens, "changed", change),
        }
    }

    /// The covered values of something new, but for those that other items have `shown`.
    pub fn first_values(&mut self, covered: &Value, shown: &[&str]) {
        let values = covered.as_object().into_iter().flatten();
        let values = values.filter(|(key, _)| !shown.contains(&key.as_str()));
        let values = values.map(|(key, value)| format!("{key}: {}", plain(value)));
        self.summary(Effect::Widens, "starts with", values);
    }

    /// `drift` holds the changes in sign-in that void a review. The others are only news.
    pub fn observation(&mut self, before: &Observation, after: &Observation, drift: &[Change]) {
        drift.iter().for_each(|c| self.value(Effect::Widens, "the server's sign-in changed", c));
        let facts = |seen: &Observation| {
            let mut facts = json::compact(&seen.sign_in.clone().sorted());
            facts["redirects_to"] = seen.redirects_to.as_deref().into();
            facts["deviations"] = seen.deviations.iter().map(|d| d.message.as_str()).collect();
            json::compact(&facts)
        };
        for change in json::changes(&facts(before), &facts(after)) {
            if drift.iter().all(|d| (&d.before, &d.after) != (&change.before, &change.after)) {
                self.value(Effect::Neutral, "observed", &change);
            }
        }
    }

    pub fn safety_text(&mut self, change: &Change) {
        match change.gained_and_lost().filter(|_| change.path == ["link_hosts"]) {
            Some((hosts, _)) => {
                self.add(Effect::Widens, "links lead to a new host", hosts.into_iter().map(plain));
            }
            None => self.value(Effect::Widens, "safety text changed", change),
        }
    }

    /// Prose is compared word by word, and any other value is given before and after.
    pub fn value(&mut self, effect: Effect, what: &str, change: &Change) {
        let texts = [&change.before, &change.after]
            .map(|side| side.as_ref().map_or(Some(""), Value::as_str));
        match texts {
            [Some(before), Some(after)] if before.contains(' ') || after.contains(' ') => {
                let (item, line) =
                    (self.add(effect, what, [change.place()]), Line::between("", before, after));
                (item.excerpt, item.lines) = (vec![line.abridged()], vec![line]);
            }
            _ => self.list(effect, what, [format!("{}: {}", change.place(), sides(change))]),
        }
    }

    /// What the next review says differently from the last, apart from its tools.
    pub fn statement(&mut self, last: &Review, next: &Review) {
        let steps = ProofStep::value_variants().iter();
        let erased =
            steps.filter(|s| last.live_proof.contains_key(s) && !next.live_proof.contains_key(s));
        let imported = last.imported_proof.iter().filter(|_| next.imported_proof.is_none());
        let erased = erased.map(ToString::to_string).chain(imported.cloned());
        self.list_as(Attention::Flagged, Effect::Neutral, "steps of live proof erased", erased);
        let failed = next.failed_steps().filter(|(s, proof)| last.live_proof.get(s) != Some(proof));
        let mended = next.passed_steps().filter(|(s, _)| last.failed_steps().any(|(f, _)| f == *s));
        for (what, steps) in [
            ("live proof failed", failed.collect::<Vec<_>>()),
            ("live proof that had failed now passes", mended.collect()),
        ] {
            let steps = steps.iter().map(|(step, proof)| format!("{step}: {}", proof.note));
            self.list_as(Attention::Flagged, Effect::Neutral, what, steps);
        }
        match (last.instructions_denied, next.instructions_denied) {
            (true, false) => {
                self.say(Effect::Widens, "the server's instructions are now passed on")
            }
            (false, true) => self.say(Effect::Narrows, "the server's instructions are now denied"),
            _ => {}
        }
        let said = |review: &Review| {
            let Review { actions, reason, key_permissions, evidence, evidence_limit, .. } = review;
            json::compact(&serde_json::json!({
                "actions": actions,
                "reason": reason,
                "key_permissions": key_permissions,
                "evidence": evidence,
                "evidence_limit": evidence_limit,
            }))
        };
        for change in json::changes(&said(last), &said(next)) {
            self.value(Effect::Neutral, "the statement changed", &change);
        }
        if last.capability != next.capability {
            let effect = Effect::widens_if(next.capability != Capability::Read);
            let sides = format!("{} → {}", last.capability, next.capability);
            self.add(effect, "capability changed", [sides]);
        }
    }
}

fn sides(change: &Change) -> String {
    if change.gained_and_lost().is_some() {
        return change.summary();
    }
    let [before, after] =
        [&change.before, &change.after].map(|side| side.as_ref().map_or("none".to_owned(), plain));
    format!("{before} → {after}")
}
