//! Adds up what is known of one edit, and picks the words that show why.

use std::collections::BTreeMap;

use super::novelty::{Stems, stems};
use super::passage::{Passage, Role};
use super::signals::{self, DAMNING};
use super::{Reason, Setting, Signal, structure};
use crate::change::Attention;
use crate::change::edit::{Edit, Kind};
use crate::change::words::{Line, length, plain, sentences};

/// What a passage in wholly foreign words scores.
const NOVELTY: f32 = 5.5;
/// From this novelty on, it is given as a reason.
const UNUSUAL: f32 = 0.5;
/// A weaker signal adds to the score, and is not given as a reason.
const TELLING: f32 = 1.9;

/// A text with more changed sentences than this is a new text, which breaks no promise of the old.
const REWRITTEN: usize = 200;

/// The words of an excerpt, and of the longest sentence in one.
const EXCERPT: usize = 30;
const SENTENCE: usize = 45;
/// The most bytes shown of one word.
const WORD: usize = 160;

pub struct Judged {
    pub edit: Edit,
    pub score: f32,
    pub attention: Attention,
    /// The weightiest first.
    pub reasons: Vec<Reason>,
    pub lines: Vec<Line>,
    pub excerpt: Vec<Line>,
}

struct Weighed<'a> {
    passage: &'a Passage,
    position: usize,
    signals: Vec<Signal>,
    novelty: f32,
}

impl Weighed<'_> {
    fn score(&self) -> f32 {
        combined(self.signals.iter()).0 + self.novelty * NOVELTY
    }
}

impl Judged {
    /// `copies` is the number of tools that have this very edit.
    pub(super) fn of(edit: Edit, passages: &[Passage], copies: usize, setting: &Setting) -> Self {
        let [before, after] = [&edit.change.before, &edit.change.after]
            .map(|side| side.as_ref().filter(|_| edit.kind == Kind::Wording).map(plain));
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        let mut weighed: Vec<_> = (passages.iter().enumerate())
            .map(|(position, passage)| Weighed {
                passage,
                position,
                signals: match passage.role {
                    Role::Removed if passages.len() > REWRITTEN => Vec::new(),
                    Role::Removed => {
                        let broken = signals::broken_promise(&passage.text, &before, &after);
                        // A rewrite loses words by chance. A small edit was made to lose them.
                        let scale = if passages.len() <= 3 { 1.4 } else { 0.4 };
                        Vec::from_iter(broken.map(|s| Signal { weight: s.weight * scale, ..s }))
                    }
                    _ => signals::of(passage, setting),
                },
                novelty: match passage.role {
                    Role::Removed | Role::Hidden => 0.0,
                    Role::Literal if edit.kind == Kind::NewOptions => {
                        setting.novelty(&passage.text)
                    }
                    Role::Literal | Role::Result => setting.novelty(&passage.prose()) / 2.0,
                    _ => setting.novelty(&passage.prose()),
                },
            })
            .collect();
        weighed.sort_by(|a, b| b.score().total_cmp(&a.score()));

        // An argument's name belongs with whichever of its sentences is the worst.
        let name = weighed
            .iter()
            .find(|w| w.passage.role == Role::Name && w.passage.text == edit.keyword());
        let worst = weighed.iter().find(|w| name.is_none_or(|name| !std::ptr::eq(*w, name)));
        let decisive = || name.into_iter().chain(worst);
        let (signalled, mut reasons) = combined(decisive().flat_map(|w| &w.signals));
        let novelty = decisive().map(|w| w.novelty).fold(0.0, f32::max);
        let (shape, shape_reason) = structure::weigh(&edit, setting);
        reasons.splice(0..0, shape_reason.filter(|reason| !reasons.contains(reason)));
        let elsewhere = weighed.iter().flat_map(|w| &w.signals).filter(|s| s.weight >= DAMNING);
        for Signal { reason, .. } in elsewhere {
            reasons.extend((!reasons.contains(reason)).then_some(*reason));
        }
        reasons.extend((novelty >= UNUSUAL).then_some(Reason::Unusual));

        // Among many new sentences, one is odd by chance. So is much of a tool that is new.
        let prose = passages.iter().filter(|passage| passage.is_new_prose()).count();
        let by_chance = 1.0 + (prose.max(1) as f32).ln() / 10.0;
        let by_family = if copies > 2 { 0.65 } else { 1.0 };
        let usual = (shape + novelty * NOVELTY / by_chance) * by_family;
        let score = match edit.kind {
            _ if signalled >= DAMNING => shape + signalled,
            Kind::Cosmetic => 0.0,
            Kind::NewTool => (usual + signalled) * 0.8,
            _ => usual + signalled,
        };
        let (lines, attention) = (edit.lines(), Attention::Routine);
        let excerpt = excerpt(edit.kind, &lines, &weighed, &before, setting);
        Self { edit, score, attention, reasons, lines, excerpt }
    }

    /// Adds what is known of the tool as a whole.
    pub(super) fn raise(&mut self, reason: Reason, weight: f32) {
        self.score += weight;
        self.reasons.insert(0, reason);
    }
}

/// Each further kind of signal counts half as much as the one before.
fn combined<'a>(signals: impl Iterator<Item = &'a Signal>) -> (f32, Vec<Reason>) {
    let mut strongest = BTreeMap::new();
    for signal in signals {
        let weight: &mut f32 = strongest.entry(signal.reason).or_default();
        *weight = weight.max(signal.weight);
    }
    let mut strongest = Vec::from_iter(strongest);
    strongest.sort_by(|a, b| b.1.total_cmp(&a.1));
    let total = strongest.iter().rev().fold(0.0, |rest, (_, weight)| weight + rest / 2.0);
    (total, strongest.iter().filter(|(_, weight)| *weight >= TELLING).map(|s| s.0).collect())
}

/// All of a short edit. Of a long one, the worst passage, the oddest, and what a new tool is for.
fn excerpt(
    kind: Kind,
    lines: &[Line],
    weighed: &[Weighed],
    before: &str,
    setting: &Setting,
) -> Vec<Line> {
    let whole: Vec<_> = lines.iter().map(Line::abridged).collect();
    if whole.iter().map(Line::length).sum::<usize>() <= EXCERPT {
        return whole;
    }
    let telling = || {
        let has_signal = |w: &Weighed| w.signals.iter().any(|signal| signal.weight >= TELLING);
        weighed.iter().filter(move |w| w.passage.is_new_prose() || has_signal(w))
    };
    let oddest =
        telling().filter(|w| w.novelty >= UNUSUAL).max_by(|a, b| a.novelty.total_cmp(&b.novelty));
    let opening =
        telling().filter(|w| w.passage.role == Role::Sentence && w.passage.label.is_empty());
    let opening = opening
        .min_by_key(|w| w.position)
        .filter(|w| kind == Kind::NewTool && length(&w.passage.text) <= EXCERPT);
    let worst = telling().next().filter(|w| opening.is_none() || w.score() >= TELLING);
    let damning = telling().filter(|w| w.score() >= DAMNING).take(3);
    let chosen: BTreeMap<_, _> =
        damning.chain(worst).chain(oddest).chain(opening).map(|w| (w.position, w)).collect();
    let line = |weighed: &Weighed| {
        let (Passage { role, label, text }, shown) = (weighed.passage, window(weighed, setting));
        match role {
            Role::Removed => Line::between(label, &shown, ""),
            _ if shown != *text => Line::between(label, "", &shown),
            _ => Line::between(label, forerunner(text, before), text).abridged(),
        }
    };
    match (chosen.is_empty(), lines.first()) {
        (true, Some(line)) => {
            let [before, after] = [line.before(), line.after()];
            let short = |text| crate::text::shorten(text, WORD).into_owned();
            vec![Line::between(&line.label, &short(&before), &short(&after)).abridged()]
        }
        _ => chosen.into_values().map(line).collect(),
    }
}

/// The sentence of `before` that `sentence` is a light rewording of, or nothing.
fn forerunner<'a>(sentence: &str, before: &'a str) -> &'a str {
    let now: Stems = stems(sentence).collect();
    let kept = |old: &&str| {
        let old: Stems = stems(old).collect();
        let kept = old.intersection(&now).count();
        if kept * 4 >= old.len() * 3 { kept } else { 0 }
    };
    sentences(before).into_iter().filter(|old| kept(old) > 0).max_by_key(kept).unwrap_or_default()
}

/// The stretch of a long passage that has its signals and its most foreign words.
fn window(weighed: &Weighed, setting: &Setting) -> String {
    let (mut words, mut start) = (Vec::new(), 0);
    for word in weighed.passage.text.split_inclusive([' ', '\n']) {
        let span = start..start + word.len();
        let signals = weighed.signals.iter().filter(|signal| span.contains(&signal.at));
        let foreign = stems(word).map(|stem| setting.foreignness(&stem)).fold(0.0, f32::max);
        words.push((word, foreign + signals.map(|signal| signal.weight * 5.0).sum::<f32>()));
        start = span.end;
    }
    // What follows a signal says what it is about, so the end of a stretch counts for less.
    let worth = |stretch: &[(&str, f32)]| -> f32 {
        let weighted = stretch.iter().enumerate();
        weighted
            .map(|(at, word)| if at < SENTENCE * 2 / 3 { word.1 } else { word.1.min(1.0) })
            .sum()
    };
    let stretches = words.windows(SENTENCE.min(words.len()).max(1)).enumerate();
    let Some((first, stretch)) = stretches.max_by(|a, b| worth(a.1).total_cmp(&worth(b.1))) else {
        return String::new();
    };
    let text: String = stretch.iter().map(|word| crate::text::shorten(word.0, WORD)).collect();
    let cut = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{text}{}", cut(first > 0), cut(first + stretch.len() < words.len()))
}
