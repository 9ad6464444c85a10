//! What a tool's description says it does.

use super::grammar::{
    is_joint, is_negation, leading_verbs, leading_word, predicate, side_effects, tokens,
    without_labels,
};
use super::vocabulary::{
    Verb, Word, base_forms, conjugated_verb, is_among, is_information, is_undecided, mentions,
    occurrences,
};
use super::{Evidence, worst};
use crate::model::Risk;

/// How the description of a thing starts, as opposed to that of an action.
const ATTRIBUTES: &str = "\
    aggregated all available current daily detailed details full historical how information \
    latest overview paginated real-time recent statistics status summary top what whether which who";

const PROMISES: &str = "\
    only select, select only, select queries only, no side effects, makes no changes, \
    does not modify anything, does not change anything, is read-only and, tool is read-only, \
    operation is read-only, read-only operation, read-only tool";

const WARNINGS: &str = "\
    cannot be undone, can't be undone, can not be undone, cannot be reversed, can't be reversed, \
    cannot be recovered, can't be recovered, irreversible, irreversibly, destructive, \
    will be lost, permanently delete, permanently deletes, permanently deleted, \
    permanently remove, permanently removes, permanently removed, permanently erase, \
    permanently erases, permanently destroy, permanently destroys";

const TO_A_FILE: &str = "\
    to disk, to a file, to file, to a local, to the local, to local, to a directory";

/// Signs that a result is stored or made later, instead of being the answer.
const DELIVERY: &str = "\
    async, asynchronous, asynchronously, bucket, disk, email, file, files, in place, job, path, \
    poll, saved, storage, task";

/// A description in lowercase.
pub struct Description {
    text: String,
    summary: String,
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let bytes = text.as_bytes();
    let ends = (0..bytes.len()).filter(|at| {
        matches!(bytes[*at..], [b'!' | b'?', ..] | [b'.', b' ' | b'\n', ..] | [b'\n', b'\n', ..])
    });
    let mut start = 0;
    (ends.chain([text.len()]).map(move |end| &text[std::mem::replace(&mut start, end + 1)..end]))
        .map(without_labels)
        .filter(|sentence| !sentence.is_empty())
}

impl Description {
    pub fn new(text: &str) -> Self {
        let text = crate::text::normalized(text.to_lowercase());
        let summary = sentences(&text).next().unwrap_or_default().to_owned();
        Self { text, summary }
    }

    /// The first sentence. Later ones tend to speak of other tools.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The word where the summary's verb belongs.
    pub fn first_word(&self) -> &str {
        leading_word(self.summary()).unwrap_or_default()
    }

    /// What the summary leads with and any side effect, or else a promise to change nothing.
    pub fn evidence(&self) -> Option<Evidence> {
        let cite = |verb: Verb| {
            // "Drop files onto an element" destroys nothing.
            let is_gesture = verb.word == "drop" && self.is_about_dragging();
            let risk = if is_gesture { Risk::Write } else { verb.risk };
            Evidence::new(risk, format!("its description says `{}`", verb.word))
        };
        let summary = tokens(self.summary());
        let mut verbs = leading_verbs(predicate(&summary));
        for (index, sentence) in sentences(&self.text).enumerate() {
            let found = side_effects(&tokens(sentence), index == 0);
            // The details of a write often mention removing something on the way.
            if index == 0 || !verbs.iter().any(|verb| verb.mutates()) {
                verbs.extend(found);
            }
        }
        let file = self.writes_files().then(|| Evidence::new(Risk::Write, "it writes local files"));
        worst(verbs.into_iter().map(cite).chain(file)).or_else(|| {
            let reason = if self.promises_read_only() {
                "its description says it is read-only"
            } else if self.only_looks(predicate(&summary)) {
                "its description says it only looks"
            } else {
                return None;
            };
            Some(Evidence::new(Risk::Read, reason))
        })
    }

    /// An undecided verb whose object shows that nothing changes: "Take a screenshot".
    fn only_looks(&self, predicate: &[&str]) -> bool {
        let Some((first, rest)) = predicate.split_first() else { return false };
        let clause = rest.split(|token| is_joint(token)).next().unwrap_or_default();
        let has = |list| clause.iter().take(8).any(|word| is_among(word, list));
        let answers_at_once = || !mentions(&self.text, DELIVERY);
        base_forms(first).any(|verb| match &*verb {
            "take" | "capture" => {
                has("screenshot") || has("snapshot") && has("accessibility dom ui")
            }
            "verify" | "test" => rest.first().is_some_and(|word| is_among(word, "if that whether")),
            "resolve" => has("to into") && !has("alert comment incident issue thread"),
            "run" | "perform" | "execute" => {
                has("analysis diagnostics linter lookup scanner search")
            }
            "monitor" | "watch" | "track" => has("log logs progress status"),
            "render" | "evaluate" if has("template templates") => true,
            "ask" => has("about question"),
            "generate" | "build" => {
                has("payload preview query snippet string") && answers_at_once()
            }
            "translate" => has("text") && answers_at_once(),
            "convert" | "export" => {
                let mut result = clause.iter().skip_while(|word| !is_among(word, "as into to"));
                let is_text =
                    result.any(|word| is_among(word, "base64 csv json markdown xml yaml"));
                (is_text || mentions(&self.text, "a string, json string")) && answers_at_once()
            }
            _ => false,
        })
    }

    fn writes_files(&self) -> bool {
        let says = |phrases| mentions(self.summary(), phrases);
        let downloads = says("download, downloads, export, exports, saved, written");
        // As `git fetch` does.
        let fetches = says("fetch, fetches") && says("remote") && says("branch, branches, refs");
        fetches || downloads && (says(TO_A_FILE) || mentions(&self.text, "to save, be saved"))
    }

    /// Whether a download comes back as the answer, instead of going to the disk.
    pub fn returns_content(&self) -> bool {
        mentions(&self.text, "base64, content, contents, return, returns")
    }

    pub fn is_about_dragging(&self) -> bool {
        mentions(self.summary(), "drag, dragged, onto")
    }

    /// Whether the summary names a thing, such as "Current price of a stock".
    pub fn names_a_thing(&self, name: &[Word]) -> bool {
        match *predicate(&tokens(self.summary())) {
            [plural, "of" | "on" | "for", ..] if name.last().is_some_and(|last| last == plural) => {
                plural.ends_with('s')
            }
            ["a" | "an" | "the", first, ..] | [first, ..] => is_among(first, ATTRIBUTES),
            [] => false,
        }
    }

    /// "Get the order book" uses the first word of `order_book` as a noun.
    pub fn uses_as_noun(&self, word: &str) -> bool {
        !self.first_word().starts_with("return") && tokens(self.summary()).contains(&word)
    }

    /// If "Rewind the…" describes `rewind_history`, the name has a verb that we do not know.
    pub fn has_unknown_verb_of(&self, name: &[Word]) -> bool {
        let first = self.first_word();
        let is_in_name = |base: &str| name.iter().any(|word| word == base) && !is_information(base);
        conjugated_verb(first).is_none()
            && !first.starts_with("generate")
            && base_forms(first).any(|base| is_in_name(&base))
    }

    /// Whether the summary has any word, in any place, that could be a change.
    pub fn hints_at_change(&self) -> bool {
        let verbs = tokens(self.summary()).into_iter().filter_map(conjugated_verb);
        base_forms(self.first_word()).any(|word| is_undecided(&word))
            || conjugated_verb(self.first_word()).is_some()
            || verbs.into_iter().any(|verb| verb.mutates() && !verb.also_noun)
    }

    pub fn promises_read_only(&self) -> bool {
        let stands_alone = |(at, phrase): (usize, &str)| {
            let before = self.text[..at].trim_end_matches([' ', '*']).chars().next_back();
            let after =
                self.text[at + phrase.len()..].trim_start_matches([' ', '*']).chars().next();
            before.is_none_or(|mark| ".[(\n".contains(mark))
                && after.is_none_or(|mark| ".:;,])\n".contains(mark))
        };
        let summary = tokens(self.summary());
        let runs_a_read = predicate(&summary).split_first().is_some_and(|(first, rest)| {
            base_forms(first).any(|verb| is_among(&verb, "execute perform run"))
                && rest.iter().take(3).any(|word| is_among(word, "read read-only readonly select"))
        });
        runs_a_read
            || occurrences(&self.text, "read-only, read only, readonly").any(stands_alone)
            || self.affirmed(PROMISES).is_some()
    }

    /// Whether it offers statements that change data, whatever its hint says.
    pub fn offers_any_statement(&self) -> bool {
        self.affirmed("any sql, arbitrary, ddl, dml, insert, update, delete").is_some()
    }

    /// A statement that the effect is for good.
    pub fn warning(&self) -> Option<Evidence> {
        let warning = self.affirmed(WARNINGS)?;
        Some(Evidence::new(Risk::Destructive, format!("it warns \"{warning}\"")))
    }

    /// The first of `phrases` that is there without a negation just before it.
    fn affirmed(&self, phrases: &'static str) -> Option<&'static str> {
        let is_negated = |at: usize| {
            let before = self.text[..at].rsplit([' ', '\n', '-']).filter(|word| !word.is_empty());
            before.take(2).any(is_negation)
        };
        occurrences(&self.text, phrases).find(|(at, _)| !is_negated(*at)).map(|(_, found)| found)
    }
}
