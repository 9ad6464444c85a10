//! Template filters that read rendered Markdown back: a page's facts, and a table's cells.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;

/// Markdown by topic. A method leaves out the topics that do not apply to it.
type Topics = BTreeMap<String, String>;

/// The methods' facts, each of them once.
#[derive(Default, Serialize)]
pub struct Factored {
    /// What is true of every method that the topic applies to.
    shared: Topics,
    methods: Vec<Own>,
}

#[derive(Default, Serialize)]
struct Own {
    facts: Topics,
    /// The labels of the facts that were already stated, by the method that states them.
    same_as: BTreeMap<String, Vec<String>>,
}

const LABEL: &str = "- **";

/// The topic that holds a maintainer's own Markdown, which may only look like a list of facts.
const PROSE: &str = "Guidance";

/// A fact this short is quicker to read again than to look up.
const SHORT: usize = 48;

/// Each item of a list of labelled facts. Any other text is one fact, labelled by its topic.
fn facts<'a>(topic: &'a str, text: &'a str) -> Vec<(&'a str, &'a str)> {
    if !text.starts_with(LABEL) || topic == PROSE {
        return Vec::from_iter((!text.is_empty()).then_some((topic, text)));
    }
    let mut starts = vec![0];
    starts.extend(
        (memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1))
            .filter(|at| text[*at..].starts_with(LABEL))
            .chain([text.len()]),
    );
    let labelled = |item: &'a str| {
        (item[LABEL.len()..].split("**").next().unwrap_or(topic).trim_end_matches(':'), item)
    };
    starts.windows(2).map(|ends| labelled(&text[ends[0]..ends[1]])).collect()
}

/// Takes each method's key with its facts.
pub fn factored(methods: &[(String, Topics)]) -> Factored {
    let (mut applying, mut holders) =
        (HashMap::<_, usize>::default(), HashMap::<_, Vec<_>>::default());
    for (index, (_, topics)) in methods.iter().enumerate() {
        for (topic, text) in topics {
            *applying.entry(topic).or_default() += 1;
            for (_, fact) in facts(topic, text) {
                let holders = holders.entry((topic, fact)).or_default();
                holders.extend((holders.last() != Some(&index)).then_some(index));
            }
        }
    }
    let mut factored = Factored::default();
    for (index, (_, topics)) in methods.iter().enumerate() {
        let mut own = Own::default();
        for (topic, text) in topics {
            for (label, fact) in facts(topic, text) {
                let holders = &holders[&(topic, fact)];
                // The only tool method among channels keeps its facts under its own name.
                let is_shared = holders.len() == methods.len()
                    || (holders.len() == applying[topic] && holders.len() > 1);
                let place = if is_shared { &mut factored.shared } else { &mut own.facts };
                if holders[0] == index || (!is_shared && fact.len() <= SHORT) {
                    *place.entry(topic.clone()).or_default() += fact;
                } else if !is_shared {
                    let first = methods[holders[0]].0.clone();
                    own.same_as.entry(first).or_default().push(label.to_owned());
                }
            }
        }
        factored.methods.push(own);
    }
    factored
}

/// The cells of each row of a table. A bar within a cell is escaped, so it splits nothing.
pub fn cells(rows: &str) -> Vec<Vec<&str>> {
    let rows = rows.lines().filter_map(|row| row.strip_prefix('|')?.strip_suffix(" |"));
    rows.map(|row| row.split(" |").map(str::trim).collect()).collect()
}
