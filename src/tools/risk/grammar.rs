//! Finds the verbs of an English sentence in lowercase.

use super::vocabulary::{
    Verb, base_forms, conjugated_verb, is_among, is_conjunction, is_undecided, verb,
};

/// Verbs that introduce reads and writes alike: "Run a search", "Block until it is ready".
const CARRIERS: &str = "\
    block build call capture compose execute flag give make open perform process pull resolve \
    review run watch";

/// What comes before a sentence's verb: "Use this tool when you need to…", "It also…".
const FILLERS: &str = "\
    a allows also an asks batch bulk can endpoint for function helps is it lets need needs \
    operation should the then this to tool use used useful user users want wants when will you";

/// Changes that outlast a call. Other verbs also tell how a read works: "Accepts a URL".
const LASTING: &str = "\
    archive charge create delete destroy erase forward mark modify overwrite post publish purge \
    remove revoke save send share update upload wipe write";

const DETERMINERS: &str = "a all an any each every it its that the their them these this your";

const NEGATIONS: &str = "can't cannot doesn't don't never no non nor not without won't";

/// A sentence without the markup and the bracketed labels that it starts with.
pub fn without_labels(mut sentence: &str) -> &str {
    loop {
        sentence = sentence
            .trim_start_matches(|c: char| !c.is_alphabetic() && !matches!(c, '<' | '[' | '('));
        if !sentence.starts_with(['<', '[', '(']) {
            return sentence;
        }
        sentence = sentence.split_once(['>', ']', ')']).map_or("", |(_, rest)| rest);
    }
}

/// A sentence's words, and the marks that join them.
pub fn tokens(sentence: &str) -> Vec<&str> {
    each_token(sentence).collect()
}

fn each_token(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '\'' | '-');
    std::iter::from_fn(move || {
        rest = &rest[rest.find(|c| is_in_word(c) || matches!(c, ',' | '/' | ':' | ';'))?..];
        let token;
        (token, rest) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()).max(1));
        Some(token)
    })
}

/// The first word of a sentence's [`predicate`]. Most start with their verb, and are read no further.
pub fn leading_word(sentence: &str) -> Option<&str> {
    let first = each_token(sentence).next().filter(|word| conjugated_verb(word).is_some());
    first.filter(|word| !is_filler(word)).or_else(|| predicate(&tokens(sentence)).first().copied())
}

fn is_filler(word: &str) -> bool {
    is_among(word, FILLERS) || is_adverb(word) || word == ","
}

pub fn is_negation(word: &str) -> bool {
    is_among(word, NEGATIONS)
}

fn is_adverb(word: &str) -> bool {
    word == "also" || (word.len() > 4 && word.ends_with("ly") && conjugated_verb(word).is_none())
}

pub fn is_joint(token: &str) -> bool {
    is_conjunction(token) || matches!(token, "," | "/" | ";")
}

/// A sentence from its verb on, past fillers and a label such as "Billing:".
pub fn predicate<'a, 'b>(sentence: &'a [&'b str]) -> &'a [&'b str] {
    let skip_fillers = |words: &'a [&'b str]| {
        let count = words.iter().take_while(|word| is_filler(word)).count();
        // What follows an article is no verb: "The order book".
        let keeps_article = count > 0 && is_among(words[count - 1], "a an the");
        &words[count - usize::from(keeps_article)..]
    };
    let rest = skip_fillers(sentence);
    let has_verb = rest.first().is_some_and(|word| conjugated_verb(word).is_some());
    match rest.iter().take(3).position(|token| matches!(*token, ":" | "-")) {
        Some(colon) if !has_verb => skip_fillers(&rest[colon + 1..]),
        _ => rest,
    }
}

/// The verbs that a summary starts with: "Get or update a quota".
pub fn leading_verbs(predicate: &[&str]) -> Vec<Verb> {
    let mut verbs = Vec::new();
    for (index, part) in predicate.split(|token| is_joint(token)).enumerate() {
        let Some(word) = part.iter().find(|word| !is_adverb(word)) else { continue };
        match conjugated_verb(word) {
            Some(verb) if index == 0 && is_among(verb.word, CARRIERS) => {}
            Some(verb) if index == 0 || verb.mutates() => verbs.push(verb),
            Some(_) => {}
            None if part.len() == 1 && base_forms(word).any(|base| is_undecided(&base)) => {}
            None => break,
        }
        if part.len() > 1 {
            break;
        }
    }
    verbs
}

/// The changes that a sentence mentions on the side: "…and marks it as seen", "It also deletes the
/// note", "The note is then deleted". Past the summary, a bare verb is advice to the caller.
pub fn side_effects(sentence: &[&str], is_summary: bool) -> Vec<Verb> {
    let affirmed = sentence.iter().take_while(|word| !is_negation(word)).count();
    let start = sentence.len() - predicate(sentence).len();
    let active = |at: usize| {
        let verb = conjugated_verb(sentence[at]).filter(|verb| verb.mutates())?;
        let previous = sentence[..at].iter().rfind(|word| !is_adverb(word)).unwrap_or(&"");
        let is_joined = is_joint(previous) || is_among(previous, "but while");
        // Only an object tells "and updates it" from "posts and updates".
        let has_object = sentence.get(at + 1).is_some_and(|next| is_among(next, DETERMINERS));
        let is_stated = sentence[at].ends_with('s') || *previous == "will";
        let counts = match is_summary {
            true => is_joined && !is_among(verb.word, "flag record"),
            false => {
                is_stated
                    && (at == start || is_conjunction(previous))
                    && is_among(verb.word, LASTING)
            }
        };
        (counts && has_object).then_some(verb)
    };
    let passive = |at: usize| {
        let stem = sentence[at].strip_suffix("ed")?;
        let verb = verb(stem)
            .or_else(|| verb(&format!("{stem}e")))
            .filter(|verb| is_among(verb.word, LASTING))?;
        let mut before = sentence[..at].iter().rev().skip_while(|w| is_adverb(w) || **w == "then");
        let is_consequence = at > 0 && is_among(sentence[at - 1], "also then")
            || sentence[at..].iter().take(4).any(|w| is_among(w, "afterwards reading retrieval"));
        (is_consequence && is_among(before.next()?, "is are be")).then_some(verb)
    };
    (0..affirmed).filter_map(|at| active(at).or_else(|| passive(at))).collect()
}
