//! What a reader sees first, and what is folded. Every view renders this same outline.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::words::length;
use super::{Attention, Effect, Item, Kind, Line, Owner, Report, Subject, Words};
use crate::text;

/// The words that the lead is filled up to: a little over two minutes of reading.
const LEAD: usize = 500;
/// The words that are left for the lines that sum up the rest.
const BRIEF: usize = 180;
/// The most names in one unfolded line.
const NAMES: usize = 10;
/// The most tools that the heading of an unfolded entry names.
const TOOLS: usize = 4;
const REASONS: usize = 3;
/// The most edits among the headlines, and the most characters of a value in one.
const HEADLINES: usize = 3;
const HEADLINE_VALUE: usize = 300;

/// One change, with every tool and method that it was made to.
#[derive(Clone)]
pub struct Entry<'a> {
    pub item: &'a Item,
    /// Empty where the summary has said whose tools these are.
    owners: Vec<&'a Owner>,
    pub tools: Vec<&'a Subject>,
    pub lines: Vec<Line>,
    most_tools: usize,
    most_values: usize,
}

pub struct Section<'a> {
    pub title: String,
    pub entries: Vec<Entry<'a>>,
}

pub struct Outline<'a> {
    /// The answer to the reviewer's question, in one sentence.
    pub summary: String,
    pub open: Vec<Section<'a>>,
    /// In full, each change of which `open` shows nothing or only a part.
    pub folded: Vec<Section<'a>>,
}

impl<'a> Outline<'a> {
    pub const NO_WIDENING: &'static str = "Agents can do nothing that they could not do before.";

    /// The facts and the worst edits in a line each, without the changed words.
    pub fn headlines(report: &Report) -> Vec<String> {
        let (edits, facts): (Vec<_>, Vec<_>) =
            merged(report).into_iter().partition(|entry| entry.item.tool.is_some());
        let flagged: Vec<_> =
            edits.iter().filter(|e| e.item.attention == Attention::Flagged).collect();
        let headline = |entry: &Entry| {
            let entry = Entry { most_tools: TOOLS, most_values: NAMES, ..entry.clone() };
            let short = |value: &str| text::shorten(value, HEADLINE_VALUE).into_owned();
            let (subjects, event) = (entry.subjects(short), entry.event(short));
            let why = entry.why().map(|why| format!(" ({why})")).unwrap_or_default();
            if subjects.is_empty() { event + &why } else { format!("! {subjects}: {event}{why}") }
        };
        let more = flagged.len().saturating_sub(HEADLINES);
        let more =
            (more > 0).then(|| format!("! and {} to attend to", text::count(more, "more change")));
        facts.iter().chain(flagged.into_iter().take(HEADLINES)).map(headline).chain(more).collect()
    }

    pub fn of(report: &'a Report) -> Self {
        let mut entries = merged(report);
        let summary = summary(&entries);
        if sole_owner(&entries).is_some() {
            let edits = entries.iter_mut().filter(|entry| entry.item.tool.is_some());
            edits.for_each(|entry| entry.owners.clear());
        }
        let is_short = entries.iter().map(Entry::length).sum::<usize>() <= LEAD + BRIEF;
        let (mut flagged, mut notable, mut brief) = (Vec::new(), Vec::new(), Vec::new());
        let (mut lead_room, mut brief_room) = (LEAD, BRIEF);
        let mut folded: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for whole in &entries {
            let (item, entry) =
                (whole.item, if is_short { whole.clone() } else { whole.excerpted() });
            let (section, room) = match item.attention {
                Attention::Flagged => (&mut flagged, &mut lead_room),
                Attention::Notable => (&mut notable, &mut lead_room),
                Attention::Routine => (&mut brief, &mut brief_room),
            };
            let is_detail = item.attention == Attention::Routine && item.tool.is_some();
            let is_due = is_short || item.attention == Attention::Flagged;
            let is_open = is_due || (!is_detail && entry.length() <= *room);
            if !is_open || !entry.is_all_of(whole) {
                folded.entry(Fold::of(item)).or_default().push(whole.clone());
            }
            if is_open || item.attention == Attention::Notable {
                *room = room.saturating_sub(entry.length());
            }
            section.extend(is_open.then_some(entry));
        }

        let open =
            [("Needs attention", flagged), ("Also worth reading", notable), ("In brief", brief)];
        let open = open.into_iter().filter(|(_, entries)| !entries.is_empty());
        let open = open.map(|(title, entries)| Section { title: title.to_owned(), entries });
        let folded = folded.into_iter().map(|(fold, entries)| Section {
            title: format!("{fold} ({})", entries.len()),
            entries,
        });
        Self { summary, open: open.collect(), folded: folded.collect() }
    }
}

crate::model::words!(Fold {
    Flagged = "What needs attention, in full",
    Changed = "Changes to tools",
    New = "New tools",
    Facts = "Decisions and other facts",
    Minor = "Narrowing and minor changes",
});

impl Fold {
    fn of(item: &Item) -> Self {
        match item.attention {
            Attention::Flagged => Self::Flagged,
            _ if item.tool.is_none() => Self::Facts,
            _ if item.kind == Some(Kind::NewTool) => Self::New,
            Attention::Notable => Self::Changed,
            Attention::Routine => Self::Minor,
        }
    }
}

/// Every change in full, worst first. The same change to several tools or methods of a provider
/// becomes one entry.
pub fn merged(report: &Report) -> Vec<Entry<'_>> {
    let (mut entries, mut places) = (Vec::<Entry>::new(), HashMap::new());
    for item in report.items() {
        let is_cosmetic = item.kind == Some(Kind::Cosmetic) && item.attention == Attention::Routine;
        let changed = item.lines.iter().filter(|_| !is_cosmetic).flat_map(|line| {
            let changed = line.words.iter().filter(|words| !matches!(words, Words::Same(_)));
            changed.map(|words| (&line.label, words))
        });
        // Nothing but its name tells one new tool from another.
        let alone = item.tool.as_ref().filter(|_| item.values.is_empty()).map(|tool| &tool.name);
        let event = (item.attention, &item.what, &item.values, Vec::from_iter(changed));
        let likeness = (&item.owner.provider, alone, event);
        let place = *places.entry(likeness).or_insert(entries.len());
        if place == entries.len() {
            let lines = item.lines.iter().map(Line::abridged).collect();
            let (owners, tools, most_tools, most_values) = (vec![], vec![], usize::MAX, usize::MAX);
            entries.push(Entry { item, owners, tools, lines, most_tools, most_values });
        } else if is_cosmetic {
            entries[place].lines.clear();
        }
        let entry = &mut entries[place];
        entry.owners.extend((!entry.owners.contains(&&item.owner)).then_some(&item.owner));
        entry.tools.extend(&item.tool);
    }
    for entry in &mut entries {
        entry.tools.sort_by_key(|tool| (tool.mode, tool.was, tool.risk, &tool.name));
        entry.tools.dedup();
    }
    entries
}

/// The method that every changed tool belongs to, if there is only one.
fn sole_owner<'a>(entries: &[Entry<'a>]) -> Option<&'a Owner> {
    let mut owners =
        entries.iter().filter(|entry| entry.item.tool.is_some()).flat_map(|entry| &entry.owners);
    let first = *owners.next()?;
    owners.all(|owner| *owner == first).then_some(first)
}

fn summary(entries: &[Entry]) -> String {
    let flagged = entries.iter().filter(|entry| entry.item.attention == Attention::Flagged).count();
    let tools = entries
        .iter()
        .flat_map(|entry| entry.tools.iter().map(|tool| (&entry.item.owner.provider, &tool.name)));
    let whose = sole_owner(entries).map(|owner| format!(" of {owner}")).unwrap_or_default();
    let tools = match tools.collect::<BTreeSet<_>>().len() {
        0 => String::new(),
        1 => format!(" 1 tool{whose} is new or changed."),
        many => format!(" {many} tools{whose} are new or changed."),
    };
    let verdict = match flagged {
        0 if entries.is_empty() => "Nothing has changed.".to_owned(),
        0 if entries.iter().all(|entry| entry.item.effect != Effect::Widens) => {
            Outline::NO_WIDENING.to_owned()
        }
        0 => "No change stands out, which does not prove that all are harmless.".to_owned(),
        1 => "1 change needs attention.".to_owned(),
        many => format!("{many} changes need attention."),
    };
    verdict + &tools
}

impl Entry<'_> {
    fn excerpted(&self) -> Self {
        let lines = if self.lines.is_empty() { Vec::new() } else { self.item.excerpt.clone() };
        let most_values = if self.item.attention == Attention::Flagged { NAMES * 5 } else { NAMES };
        Self { lines, most_tools: TOOLS, most_values, ..self.clone() }
    }

    fn is_all_of(&self, whole: &Self) -> bool {
        self.lines == whole.lines
            && self.tools.len() <= self.most_tools
            && self.item.values.len() <= self.most_values
    }

    /// Such as `notes/oauth`, or `notes/oauth+key` for a change to both methods.
    pub fn owner(&self) -> Option<String> {
        let (first, further) = self.owners.split_first()?;
        let further = further.iter().filter_map(|owner| owner.method.as_ref());
        Some(further.fold(first.to_string(), |all, key| format!("{all}+{key}")))
    }

    /// The tools, each run of them followed by its verdict. `quote` sets a name off from our words.
    pub fn subjects(&self, quote: impl Fn(&str) -> String) -> String {
        let (shown, more) = self.tools.split_at(self.most_tools.min(self.tools.len()));
        let runs = shown.chunk_by(|a, b| a.verdict() == b.verdict()).map(|run| {
            let names = text::listed(run.iter().map(|tool| quote(&tool.name)), usize::MAX);
            format!("{names} ({})", run[0].verdict())
        });
        let more = (!more.is_empty()).then(|| format!(" and {} more", more.len()));
        text::listed(runs, usize::MAX) + &more.unwrap_or_default()
    }

    /// What happened, and to which values.
    pub fn event(&self, quote: impl Fn(&str) -> String) -> String {
        let values =
            text::listed(self.item.values.iter().map(|value| quote(value)), self.most_values);
        let joint = match (values.is_empty(), &self.item.tool) {
            (true, _) => "",
            (false, Some(_)) => " ",
            (false, None) => ": ",
        };
        format!("{}{joint}{values}", self.item.what)
    }

    /// Why it needs attention.
    pub fn why(&self) -> Option<String> {
        let reasons = self.item.warnings().take(REASONS).map(ToString::to_string);
        let why = reasons.collect::<Vec<_>>().join("; ");
        Some(why).filter(|why| !why.is_empty())
    }

    /// In words. The signs that a view puts around an entry and its lines count too.
    fn length(&self) -> usize {
        let (subjects, event) = (self.subjects(str::to_owned), self.event(str::to_owned));
        let words = [subjects, event].into_iter().chain(self.why()).map(|text| length(&text));
        3 + words.chain(self.lines.iter().map(|line| line.length() + 1)).sum::<usize>()
    }
}
