//! States each fact about a provider's methods once, however many of them it is true of.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;

use super::facts::{self, Fact, Topic};
use super::view::EntryView;

/// A fact this short is quicker to read again than to look up.
const SHORT: usize = 48;

/// Markdown for every topic, which is empty where there is nothing to say.
#[derive(Default, Serialize)]
struct Topics {
    purpose: String,
    guidance: String,
    connection: String,
    setup: String,
    policy: String,
    verified: String,
    tools: String,
}

impl Topics {
    fn add(&mut self, fact: &Fact) {
        let Self { purpose, guidance, connection, setup, policy, verified, tools } = self;
        *[purpose, guidance, connection, setup, policy, verified, tools][fact.topic as usize] +=
            &fact.markdown;
    }
}

#[derive(Default, Serialize)]
pub struct Factored<'a> {
    /// What is true of every method that the topic applies to.
    shared: Topics,
    methods: Vec<Own<'a>>,
}

#[derive(Default, Serialize)]
struct Own<'a> {
    facts: Topics,
    /// The labels of the facts that were already stated, by the method that states them.
    same_as: BTreeMap<&'a str, Vec<String>>,
}

impl<'a> Factored<'a> {
    pub fn of(entry: &EntryView<'a>, store: Option<&str>) -> Self {
        let methods = &entry.methods;
        let all: Vec<_> = methods.iter().map(|method| facts::of(entry, method, store)).collect();
        let mut holders = HashMap::<_, Vec<_>>::default();
        for (index, facts) in all.iter().enumerate() {
            for fact in facts {
                let holders = holders.entry((fact.topic, &fact.markdown)).or_default();
                holders.extend((holders.last() != Some(&index)).then_some(index));
            }
        }
        let applying =
            Topic::ALL.map(|topic| methods.iter().filter(|m| topic.applies_to(m)).count());
        let mut factored = Self::default();
        for (index, facts) in all.iter().enumerate() {
            let mut own = Own::default();
            for fact in facts {
                let holders = &holders[&(fact.topic, &fact.markdown)];
                // The only tool method among channels keeps its facts under its own name.
                let is_shared = holders.len() == methods.len()
                    || (holders.len() == applying[fact.topic as usize] && holders.len() > 1);
                let place = if is_shared { &mut factored.shared } else { &mut own.facts };
                if holders[0] == index || (!is_shared && fact.markdown.len() <= SHORT) {
                    place.add(fact);
                } else if !is_shared {
                    let first = &*methods[holders[0]].method.key;
                    own.same_as.entry(first).or_default().push(fact.label.clone());
                }
            }
            factored.methods.push(own);
        }
        factored
    }
}
