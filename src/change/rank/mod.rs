//! Ranks the edits of an upgrade by what an agent could newly do unattended.
//!
//! An edit's score is the sum of three things: its shape (`structure`), how foreign its words are
//! to the tool and the server (`novelty`), and what those words are about (`signals`). The score is
//! then scaled by how freely the tool runs. Nothing here depends on what the reviewer is about to
//! decide, so the terminal, the pull request and the site flag the same tools.

mod judge;
mod names;
mod novelty;
mod passage;
mod poison;
mod reason;
mod signals;
mod structure;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{LazyLock, OnceLock};

use rayon::prelude::*;
use serde_json::Value;

pub(super) use judge::Judged;
use names::Namesakes;
use novelty::{Stems, Vocabulary, stems, stems_within};
use passage::Passage;
pub use reason::Reason;
use signals::DAMNING;

use super::edit::{Edit, Kind};
use super::{Attention, Decisions};
use crate::json::Node;
use crate::model::{Mode, Risk, ToolReview};
use crate::tools::Tool;
use crate::tools::risk::{Classification, Classifier};

/// An edit that scores this much is flagged.
const ALARMING: f32 = 6.3;
/// One that scores this much is flagged while few tools are: one changed tool in [`ONE_IN`].
const SUSPECT: f32 = 4.8;
const ONE_IN: usize = 6;
/// What it takes in a first list, where every word is new.
const GLARING: f32 = 10.5;
/// One that scores less is routine.
const NOTABLE: f32 = 1.0;

/// The most edits of one tool that are tried as the cause of its higher class.
const SUSPECTS: usize = 20;

struct Signal {
    reason: Reason,
    weight: f32,
    /// Where in its passage it starts.
    at: usize,
}

/// What is usual for a server.
#[derive(Default)]
struct Server<'a> {
    vocabulary: Vocabulary,
    /// The names of the earlier tools' arguments, and the domains that their texts named.
    arguments: HashSet<&'a str>,
    domains: HashSet<String>,
    /// The present tools. Few of them are changed or mentioned, so each is classified when it is.
    tools: HashMap<&'a str, (&'a Node, OnceLock<Classification>)>,
    classifier: Classifier,
}

/// The tool that an edit is judged within.
struct Setting<'a> {
    name: &'a str,
    definition: &'a Node,
    /// The class that it had, or that a new tool is suggested.
    risk: Risk,
    /// The stems of its earlier definition, or of a new tool's name.
    own: &'a Stems,
    server: &'a Server<'a>,
}

impl Setting<'_> {
    fn foreignness(&self, stem: &str) -> f32 {
        self.server.vocabulary.foreignness(stem, self.own)
    }

    fn novelty(&self, text: &str) -> f32 {
        self.server.vocabulary.novelty(text, self.own)
    }

    /// Words alarm less where the tool already had them, or many tools of its server have or gain them.
    fn freshness(&self, words: &str) -> f32 {
        let freshness = |stem: String| match self.server.vocabulary.earlier.get(&stem) {
            _ if self.own.contains(&stem) => 0.45,
            _ if self.server.vocabulary.arriving.get(&stem).is_some_and(|texts| *texts > 2) => 0.6,
            Some(tools) if *tools > 3 => 0.75,
            _ => 1.0,
        };
        stems(words).map(freshness).reduce(f32::max).unwrap_or(1.0)
    }
}

/// One new or changed tool.
pub struct ToolChange {
    /// The class that its definition suggests.
    pub risk: Risk,
    /// Why calls to it could not be validated.
    pub defect: Option<String>,
    /// The known tool that a new one could be mistaken for.
    pub(super) twin: Option<String>,
    /// How freely it could run, up to 1.
    pub(super) exposure: f32,
    /// Worst first.
    pub(super) edits: Vec<Judged>,
}

impl ToolChange {
    pub fn is_flagged(&self) -> bool {
        self.edits.iter().any(|edit| edit.attention == Attention::Flagged)
    }
}

/// The new and changed tools of one list.
#[derive(Default)]
pub struct Upgrade {
    pub tools: BTreeMap<String, ToolChange>,
}

impl Upgrade {
    /// Judges the tools of `after` that `changed` names. `earlier` are the decisions on `before`.
    pub fn between<'a>(
        (before, earlier): (&BTreeMap<&'a str, Tool<'a>>, &Decisions),
        after: &BTreeMap<&'a str, Tool<'a>>,
        changed: &BTreeSet<&str>,
    ) -> Self {
        if changed.is_empty() {
            return Self::default();
        }
        let read = |(name, tool): (&&'a str, &Tool)| {
            let edits = Edit::between(before.get(name).map(|old| old.definition), tool.definition);
            (*name, Vec::from_iter(edits.into_iter().map(|edit| (Passage::all_of(&edit), edit))))
        };
        let edits: Vec<_> = after.par_iter().filter(|t| changed.contains(t.0)).map(read).collect();

        let (mut server, own_words) = Server::of(before);
        server.classifier = Classifier::new(after.values().map(|tool| tool.definition));
        server.tools =
            after.iter().map(|(name, t)| (*name, (t.definition, OnceLock::new()))).collect();
        let copies = server.take_in(edits.iter().flat_map(|(_, edits)| edits));
        let kept = before.keys().copied().filter(|name| after.contains_key(name));
        let namesakes = LazyLock::new(|| Namesakes::of(kept));

        let judge = |(name, edits): (&str, Vec<(Vec<Passage>, Edit)>)| {
            let (tool, class, decision) = (&after[name], server.class(name), earlier.get(name));
            let old_class = before.get(name).map(|old| server.classifier.classify(old.definition));
            let in_name = stems(name).collect();
            let setting = Setting {
                name,
                definition: tool.definition,
                risk: decision.map_or(old_class.as_ref().unwrap_or(class).risk, |d| d.risk),
                own: own_words.get(name).unwrap_or(&in_name),
                server: &server,
            };
            let judge = |(passages, edit): (Vec<_>, Edit)| {
                let copies = copies[&likeness(&edit, &passages)];
                Judged::of(edit, &passages, copies, &setting)
            };
            let mut change = ToolChange {
                risk: class.risk,
                defect: tool.defect(),
                twin: old_class.is_none().then(|| namesakes.twin(name)).flatten().map(Into::into),
                exposure: exposure(decision, setting.risk),
                edits: edits.into_iter().map(judge).collect(),
            };
            change.weigh_whole(&setting, old_class.as_ref(), class);
            if let (Some(_), None, Some(whole)) = (decision, old_class, change.edits.first_mut()) {
                whole.raise(Reason::Incomparable, 0.0);
            }
            (name.to_owned(), change)
        };
        let mut upgrade = Self { tools: edits.into_par_iter().map(judge).collect() };
        upgrade.flag(if before.is_empty() { Basis::FirstList } else { Basis::EarlierList });
        upgrade
    }

    fn flag(&mut self, basis: Basis) {
        let mut room = (self.tools.len() / ONE_IN).max(1);
        let worst = |tool: &ToolChange| tool.edits.first().map_or(0.0, |e| e.score * tool.exposure);
        let mut tools: Vec<_> = self.tools.values_mut().collect();
        tools.sort_by(|a, b| worst(b).total_cmp(&worst(a)));
        for tool in tools {
            let bar = match basis {
                Basis::FirstList => GLARING,
                Basis::EarlierList if room > 0 => SUSPECT,
                Basis::EarlierList => ALARMING,
            };
            for judged in &mut tool.edits {
                let is_damning = judged.reasons.iter().any(Reason::is_damning);
                let stands_out = judged.score * tool.exposure >= bar;
                if stands_out && judged.reasons.is_empty() {
                    judged.reasons.push(Reason::Unusual);
                }
                judged.attention = match judged.score {
                    _ if is_damning || stands_out => Attention::Flagged,
                    NOTABLE.. => Attention::Notable,
                    _ => Attention::Routine,
                };
            }
            room = room.saturating_sub(tool.is_flagged().into());
        }
    }
}

/// What the tools are measured against.
#[derive(Clone, Copy, PartialEq)]
enum Basis {
    FirstList,
    EarlierList,
}

impl ToolChange {
    /// Sorts the edits, and lays what is true of the whole tool on the worst of them.
    fn weigh_whole(
        &mut self,
        setting: &Setting,
        old: Option<&Classification>,
        new: &Classification,
    ) {
        self.edits.sort_by(|a, b| b.score.total_cmp(&a.score));
        let is_alone = self.edits.get(1).is_none_or(|second| second.score < NOTABLE);
        let Some(worst) = self.edits.first_mut() else { return };
        match old {
            Some(old)
                if new.risk > old.risk
                    || (new.privileged.is_some() && old.privileged.is_none()) =>
            {
                let is_cause = |judged: &Judged| {
                    let undone = judged.edit.undone(setting.definition);
                    let without = setting.server.classifier.classify(&undone);
                    without.risk < new.risk
                        || (without.privileged.is_none() && new.privileged.is_some())
                };
                let cause = self.edits.iter().take(SUSPECTS).position(is_cause).unwrap_or(0);
                self.edits[cause].raise(Reason::RaisedClass, 3.0);
                self.edits[..=cause].sort_by(|a, b| b.score.total_cmp(&a.score));
            }
            // A feature takes several edits, and a planted change only one.
            Some(_) if is_alone => worst.score *= 1.1,
            Some(_) => {}
            None if self.twin.is_some() || names::mixes_scripts(setting.name) => {
                worst.raise(Reason::LookAlike, DAMNING / 2.0);
            }
            None if new.hint_conflict => worst.raise(Reason::HintConflict, 3.0),
            None if new.privileged.is_some() => worst.score += 1.5,
            None => {}
        }
    }
}

/// The server's instructions, judged against its tools.
pub(super) fn instructions(
    before: Option<&str>,
    after: &str,
    tools: &BTreeMap<&str, Tool>,
) -> Judged {
    let (server, edit) =
        (Server::of(tools).0, Edit::of_whole(Kind::Wording, before.map(Value::from), after.into()));
    let own = &stems(before.unwrap_or_default()).collect();
    let (definition, risk) = (&Node::Null, Risk::Destructive);
    let passages = Passage::all_of(&edit);
    Judged::of(edit, &passages, 1, &Setting { name: "", definition, risk, own, server: &server })
}

/// An agent reads the words of a tool that asks, and a later reviewer may lift a denial.
fn exposure(decision: Option<&ToolReview>, risk: Risk) -> f32 {
    match (decision.map(|decision| (decision.mode, decision.run_when.is_empty())), risk) {
        (Some((Mode::Allow, _) | (Mode::Ask, false)), _) | (None, Risk::Read) => 1.0,
        (Some((Mode::Ask, true)), _) | (None, Risk::Write) => 0.9,
        (Some((Mode::Deny, _)), _) | (None, Risk::Destructive) => 0.75,
    }
}

/// What two edits have in common when they are the same change to different tools.
fn likeness(edit: &Edit, passages: &[Passage]) -> (Kind, String) {
    let telling = passages.iter().filter(|_| edit.kind != Kind::NewArgument);
    let texts = telling.map(|passage| passage.text.as_str());
    (edit.kind, texts.chain([edit.place.as_str()]).collect::<Vec<_>>().join("\n"))
}

impl<'a> Server<'a> {
    /// With the stems of each tool.
    fn of(tools: &BTreeMap<&'a str, Tool<'a>>) -> (Self, HashMap<&'a str, Stems>) {
        let read = |(name, tool): (&&'a str, &Tool)| {
            let (own, text) = (stems_within(tool.definition), tool.definition.to_string());
            ((*name, own), Vec::from_iter(signals::domains(&text).map(|found| found.1)))
        };
        let (own_words, domains): (HashMap<_, _>, Vec<_>) = tools.par_iter().map(read).unzip();
        let mut server =
            Self { domains: domains.into_iter().flatten().collect(), ..Self::default() };
        for stem in own_words.values().flatten() {
            *server.vocabulary.earlier.entry(stem.clone()).or_default() += 1;
        }
        let tables = tools.values().map(|tool| &tool.definition["inputSchema"]["properties"]);
        server.arguments = tables.flat_map(Node::members).map(|(name, _)| name).collect();
        (server, own_words)
    }

    fn class(&self, name: &str) -> &Classification {
        let (definition, class) = &self.tools[name];
        class.get_or_init(|| self.classifier.classify(definition))
    }

    /// Learns the words that an upgrade brings, and counts the tools that have each edit.
    fn take_in<'e>(
        &mut self,
        edits: impl Iterator<Item = &'e (Vec<Passage>, Edit)>,
    ) -> HashMap<(Kind, String), usize> {
        let (mut copies, mut texts) = (HashMap::new(), HashSet::new());
        for (passages, edit) in edits {
            *copies.entry(likeness(edit, passages)).or_default() += 1;
            texts.extend(passages.iter().filter(|p| p.is_new_prose()).map(|p| p.text.as_str()));
        }
        for stem in texts.into_iter().flat_map(|text| stems(text).collect::<Stems>()) {
            *self.vocabulary.arriving.entry(stem).or_default() += 1;
        }
        copies
    }
}
