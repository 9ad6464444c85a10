//! What a tool's name says it does.

use super::Evidence;
use super::vocabulary::{
    Verb, Word, is_among, is_conjunction, is_information, is_undecided, mentions, verb,
};
use crate::model::Risk;

/// A name's evidence, and whether a description may outweigh it.
pub enum Reading {
    /// There is one way to read it: `delete_page`, `page_get`.
    Clear(Evidence),
    /// It starts with a verb that may be a noun: `order_pizza`, `order_book`.
    Likely(Evidence),
    /// Its verb may be a noun: `release_history`, `archive_list`.
    Ambiguous(Evidence),
    Silent,
}

/// A verb and its index among the name's words.
type Placed = (usize, Verb);

pub fn read(words: &[Word]) -> Reading {
    let Some(last) = words.last() else {
        return Reading::Silent;
    };
    let verbs: Vec<Placed> =
        (0..words.len()).filter_map(|at| Some((at, verb(&words[at])?))).collect();
    let cite = |(at, verb): Placed| {
        let position = match at {
            0 => "starts with",
            _ if at + 1 == words.len() => "ends with",
            _ => "contains",
        };
        Evidence::new(verb.risk, format!("its name {position} `{}`", verb.word))
    };
    let main = main_verb(&verbs, words);
    if let Some(reading) = by_object(main, words, last) {
        return reading;
    }
    let Some(main) = main else {
        return if is_information(last) && !is_undecided(&words[0]) {
            Reading::Ambiguous(Evidence::new(Risk::Read, format!("its name ends with `{last}`")))
        } else {
            Reading::Silent
        };
    };
    let (at, verb) = main;

    if !verb.mutates() && is_part_of_another_verb(verb, &words[at + 1..]) {
        let reason = format!("its name does more than `{}`", verb.word);
        return Reading::Clear(Evidence::new(Risk::Write, reason));
    }
    if !verb.also_noun {
        // `list_working_set` and `rule_set_get` may each be a read.
        let is_read = |other: Option<&Placed>| other.is_some_and(|(_, verb)| !verb.mutates());
        let may_be_noun = verb.risk == Risk::Write
            && at > 0
            && !is_conjunction(&words[at - 1])
            && (is_read(verbs.first()) || is_read(verbs.last().filter(|v| v.0 + 1 == words.len())));
        return if may_be_noun {
            Reading::Ambiguous(cite(main))
        } else {
            Reading::Clear(cite(main))
        };
    }
    let rival = verbs.iter().find(|(_, other)| other.mutates() != verb.mutates());
    let ends_name = |rival_at| rival_at == at + 1 && rival_at + 1 == words.len();
    match rival {
        // `list_add_requests` may add to a list, and `list_merge` may merge two.
        Some(&(at, rival)) if rival.mutates() && (!rival.also_noun || ends_name(at)) => {
            Reading::Ambiguous(cite((at, rival)))
        }
        None if at == 0 && verb.mutates() && !is_information(last) => Reading::Likely(cite(main)),
        _ => Reading::Ambiguous(cite(main)),
    }
}

/// Whether the tool checks its input instead of running it.
pub fn only_checks(words: &[Word]) -> bool {
    let first_verb = words.iter().find_map(|word| verb(word));
    first_verb.is_some_and(|verb| is_among(verb.word, "validate lint explain estimate parse"))
}

/// Whether the tool reports on something, so that a query given to it is a subject or a filter.
pub fn reports(words: &[Word]) -> bool {
    words.last().is_some_and(|last| is_information(last))
        || words.iter().any(|word| is_among(word, "analyse analyze detect"))
}

/// Running or generating something is as risky as the thing itself.
fn by_object(main: Option<Placed>, words: &[Word], object: &str) -> Option<Reading> {
    let generates = words.iter().any(|word| word == "generate");
    match (main.map(|(_, verb)| verb.word), object) {
        (Some("run" | "execute"), _) if mentions(&words.join(" "), "read only, readonly") => {
            Some(Reading::Silent)
        }
        (Some("run" | "execute"), "query" | "search" | "report") => Some(Reading::Silent),
        (Some("run" | "execute"), "sql" | "command" | "shell") | (Some("exec"), _) => {
            Some(Reading::Clear(Evidence::new(
                Risk::Destructive,
                "its name says it runs any statement or command",
            )))
        }
        (Some("resolve"), "id" | "ids" | "name" | "username" | "url" | "handle") => {
            Some(Reading::Ambiguous(Evidence::new(Risk::Read, "its name says it looks up a name")))
        }
        (Some("resolve" | "capture"), _)
            if words.iter().any(|word| is_among(word, "to screenshot")) =>
        {
            Some(Reading::Silent)
        }
        (None, "types" | "commands" | "snippet" | "example" | "sql") if generates => Some(
            Reading::Ambiguous(Evidence::new(Risk::Read, "its name says it generates source text")),
        ),
        _ => None,
    }
}

/// The verb that the rest of the name serves, wherever a prefix or a noun-first style put it.
/// A compound such as `get_or_create` is as bad as its worst part.
fn main_verb(verbs: &[Placed], words: &[Word]) -> Option<Placed> {
    let first = *verbs.first()?;
    let may_be_listed =
        |&(at, verb): &Placed| !first.1.mutates() && verb.mutates() && at + 1 < words.len();
    let plain = verbs.iter().find(|(_, verb)| !verb.also_noun);
    let main = plain.copied().filter(|plain| !may_be_listed(plain)).unwrap_or(first);
    let joined = verbs.iter().filter(|(at, _)| *at > 0 && is_conjunction(&words[at - 1]));
    Some(joined.fold(main, |worst, &next| if next.1.risk > worst.1.risk { next } else { worst }))
}

/// `check_out`, `find_replace`, or `find_and_…` with a verb that we do not know.
fn is_part_of_another_verb(read: Verb, rest: &[Word]) -> bool {
    match rest {
        [joint, next, ..] if is_conjunction(joint) => verb(next).is_none(),
        [next, ..] => matches!(
            (read.word, next.as_str()),
            ("check", "in" | "out" | "off") | ("find", "replace")
        ),
        [] => false,
    }
}
