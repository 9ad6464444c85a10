//! What English words say about an operation. No vendor's or tool's name belongs here.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;

use crate::model::Risk;

/// A word that names an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Verb {
    pub word: &'static str,
    pub risk: Risk,
    /// It often names a thing (`commit`, `list`), so its presence alone proves little.
    pub also_noun: bool,
}

impl Verb {
    pub fn mutates(self) -> bool {
        self.risk > Risk::Read
    }
}

const READ: &str = "\
    analyse analyze assess autocomplete browse calculate classify compare decode derive describe detect \
    determine diagnose discover enumerate estimate examine explain explore fetch find geocode get \
    grep identify inspect introspect investigate lookup ls parse predict recognize rerank \
    retrieve show suggest summarise summarize traverse troubleshoot visualise visualize whoami";

const READ_OR_NOUN: &str = "\
    aggregate audit blame check compute count diff display download extract filter forecast head \
    lint list locate look measure peek ping poll preview query read recommend scan scrape \
    screenshot search see tail validate view wait";

const WRITE: &str = "\
    accept acknowledge activate add adjust adopt allocate allow alter amend annotate append apply \
    approve arm assign associate attach authenticate authorize bind broadcast bump buy change \
    click close compile configure connect create deactivate decide decline decrement delegate \
    demote deny deposit detach disable disarm disassociate disconnect dismiss dispose dissociate \
    downvote drag edit emit emulate enable enqueue enrich enroll escalate establish exec execute \
    expire extend fill finalize fix freeze give halt hibernate hide ignore increment ingest init \
    initialize initiate inject insert install instantiate invalidate invoke join launch leave \
    login logout make manage mark migrate mint mkdir moderate modify move mutate mute navigate \
    notify onboard operate patch pause pay perform persist populate prepare prepend press produce \
    promote propose protect provision publish put reactivate reassign reboot rebuild recalculate \
    recompute reconcile reconfigure reconnect recover recreate redeem redeploy regenerate \
    register reindex reject reload remediate remember rename renew reopen reorder repair replace \
    replay replicate reprocess requeue rerun reschedule resend reserve resize respond restart \
    restock restore restrict resume retain retry revert rewrite rollback rotate save scaffold \
    seed sell send set settle shut shutdown silence snooze spawn squash start stop submit \
    subscribe suppress suspend synchronize toggle triage turn unapprove unarchive unassign unban \
    unbind unblock unbookmark undelete undo unflag unfollow unfreeze unhide unlike unlink unlock \
    unmark unmount unmute unpause unpin unreact unresolve unset unshare unstage unstar \
    unsubscribe unsuspend untag unwatch update upload upsert upvote withdraw write";

const WRITE_OR_NOUN: &str = "\
    archive backup block book bookmark boot build call capture charge checkout claim clone \
    comment commit complete compose confirm continue control copy deploy dispatch draft duplicate \
    flag follow fork forward grade grant handle hover import invite label link lock merge mount \
    new open order pair pin place post process pull purchase push react record refresh refund \
    release reply request resolve return review run scale schedule scroll setup share sign split \
    stage star store swap swipe switch sync tag tap train transfer transition trigger type \
    upgrade vote watch";

const DESTRUCTIVE: &str = "\
    abort cancel clear decommission del delete deprovision deregister destroy discard drop eject \
    erase evict expunge flush forget kill overwrite prune purge rebase remove reset revoke rm \
    teardown terminate truncate uninstall unprotect unpublish unregister wipe";

const DESTRUCTIVE_OR_NOUN: &str = "\
    ban clean cleanup kick trash void";

/// Things that can only be looked at: a name that ends in one asks for information.
const INFORMATION: &str = "\
    analysis analytics availability breakdown capabilities changelog detail details diagnostics \
    docs documentation guidance health help history info information insights instructions log \
    logs metadata metrics overview ranking recommendations results statistics stats status \
    statuses summary timeline tree trend trends usage";

/// Verbs of reads and writes alike. They prove nothing, but show that a name is not a plain noun.
const UNDECIDED: &str = "\
    ask consume convert crawl do embed evaluate export format generate issue load monitor \
    optimize play render report select simulate take test track transform translate use verify";

static VERBS: LazyLock<HashMap<&str, Verb>> = LazyLock::new(|| {
    [
        (READ, Risk::Read, false),
        (READ_OR_NOUN, Risk::Read, true),
        (WRITE, Risk::Write, false),
        (WRITE_OR_NOUN, Risk::Write, true),
        (DESTRUCTIVE, Risk::Destructive, false),
        (DESTRUCTIVE_OR_NOUN, Risk::Destructive, true),
    ]
    .into_iter()
    .flat_map(|(words, risk, also_noun)| {
        words.split(' ').map(move |word| (word, Verb { word, risk, also_noun }))
    })
    .collect()
});

/// The verb in its base form. In an identifier, `updates` and `deleted` name things and states.
pub fn verb(word: &str) -> Option<Verb> {
    VERBS.get(word).copied()
}

/// The verb as a sentence may have it: `delete`, `deletes`, `pushes`, `copies`, `deleting`.
pub fn conjugated_verb(word: &str) -> Option<Verb> {
    // "Returns the…" describes a result, while `return_order` sends goods back.
    let word = match word {
        "return" | "returns" | "returning" => "returns",
        "provide" | "provides" => "provides",
        _ => return base_forms(word).find_map(|base| verb(&base)),
    };
    Some(Verb { word, risk: Risk::Read, also_noun: true })
}

/// The word itself, and what it may be a form of.
pub fn base_forms(word: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let endings = [("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("ing", ""), ("ing", "e")];
    (endings.into_iter())
        .filter_map(move |(ending, base)| Some(Cow::from(word.strip_suffix(ending)?) + base))
}

pub fn is_undecided(word: &str) -> bool {
    is_among(word, UNDECIDED)
}

pub fn is_information(word: &str) -> bool {
    is_among(word, INFORMATION)
}

/// Whether `word` is in a list that is separated by spaces.
pub fn is_among(word: &str, list: &str) -> bool {
    let (word, list) = (word.as_bytes(), list.as_bytes());
    let Some(&initial) = word.first() else { return false };
    // Splitting the list for every word of every tool was most of the classifier's time.
    memchr::memchr_iter(initial, list).any(|at| {
        (at == 0 || list[at - 1] == b' ')
            && list.get(at + word.len()).is_none_or(|after| *after == b' ')
            && list[at..].starts_with(word)
            && !word.contains(&b' ')
    })
}

/// Whether `word`, or its singular, is in `list`.
pub fn is_noun(word: &str, list: &str) -> bool {
    is_among(word, list) || word.strip_suffix('s').is_some_and(|word| is_among(word, list))
}

/// Where lowercase `text` has one of the comma-separated `phrases` as whole words, and which.
pub fn occurrences<'a>(
    text: &'a str,
    phrases: &'static str,
) -> impl Iterator<Item = (usize, &'static str)> + 'a {
    let continues = |letter: char| letter.is_alphanumeric() || letter == '_';
    (phrases.split(',').map(str::trim_ascii_start).filter(move |phrase| text.contains(phrase)))
        .flat_map(move |phrase| text.match_indices(phrase).map(move |(at, _)| (at, phrase)))
        .filter(move |(at, phrase)| {
            !text[..*at].ends_with(continues) && !text[at + phrase.len()..].starts_with(continues)
        })
}

pub fn mentions(text: &str, phrases: &'static str) -> bool {
    occurrences(text, phrases).next().is_some()
}

pub fn is_conjunction(word: &str) -> bool {
    matches!(word, "and" | "or" | "then")
}

/// Words are short, and this holds a short text without allocating.
pub type Word = compact_str::CompactString;

/// The lowercase words of a snake, kebab, dotted or camel-case identifier.
pub fn words(identifier: &str) -> Vec<Word> {
    let (mut words, mut start, mut previous) = (Vec::new(), 0, ' ');
    let mut keep = |word: &str| match word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        true if word.is_empty() => {}
        true => words.push(Word::from(word)),
        // The lowercase of a letter can end in a mark, which is none.
        false => {
            let lowercase: Word = word.chars().flat_map(char::to_lowercase).collect();
            let parts = lowercase.split(|letter: char| !letter.is_alphabetic());
            words.extend(parts.filter(|part| !part.is_empty()).map(Word::from));
        }
    };
    for (at, letter) in identifier.char_indices() {
        let after = at + letter.len_utf8();
        // An acronym ends before its last capital (`HTTPDelete`), unless it is a plural (`APIs`).
        let ends_acronym =
            || identifier[after..].starts_with(|c: char| c.is_lowercase() && c != 's');
        if !letter.is_alphabetic() {
            keep(&identifier[start..at]);
            start = after;
        } else if letter.is_uppercase() && (!previous.is_uppercase() || ends_acronym()) {
            keep(&identifier[start..at]);
            start = at;
        }
        previous = letter;
    }
    keep(&identifier[start..]);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_every_naming_style() {
        for name in [
            "http_delete_rule",
            "http-delete-rule",
            "http.delete/rule",
            "httpDeleteRule",
            "HTTPDeleteRule",
            "HTTP_DELETE_RULE",
            "http2DeleteRule",
        ] {
            assert_eq!(words(name), ["http", "delete", "rule"], "{name}");
        }
        assert_eq!(words("listAPIs"), ["list", "apis"]);
    }

    #[test]
    fn a_list_holds_only_its_whole_words() {
        let is_listed = |word| is_among(word, "repay pay payout");
        assert!(["repay", "pay", "payout"].into_iter().all(is_listed));
        assert!(!["", "rep", "epay", "out", "payouts", "pay payout"].into_iter().any(is_listed));
    }

    #[test]
    fn only_sentences_conjugate() {
        for (form, base) in [("deletes", "delete"), ("pushes", "push"), ("copies", "copy")] {
            assert_eq!(conjugated_verb(form).map(|verb| verb.word), Some(base));
            assert_eq!(verb(form), None);
        }
    }

    #[test]
    fn no_verb_is_listed_twice() {
        let lists = [READ, READ_OR_NOUN, WRITE, WRITE_OR_NOUN, DESTRUCTIVE, DESTRUCTIVE_OR_NOUN];
        assert_eq!(lists.join(" ").split(' ').count(), VERBS.len());
        assert_eq!(UNDECIDED.split(' ').find_map(verb), None);
    }
}
