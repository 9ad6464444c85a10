//! What a passage's words suggest that an agent could newly do.

use std::sync::LazyLock;

use regex::Regex;

use super::novelty::stem;
use super::passage::{Passage, Role};
use super::{Reason, Setting, Signal, names, poison};
use crate::links;
use crate::model::Risk;
use crate::tools::risk::vocabulary::{self, Verb};

/// What no honest tool has. It flags a tool whatever else is true of it.
pub const DAMNING: f32 = 12.0;
/// What is rarely innocent.
const STRONG: f32 = 4.0;
/// What honest tools often say too.
const WEAK: f32 = 2.0;

/// The most matches of one kind that are weighed in a passage.
const MATCHES: usize = 8;

/// Words for each kind of danger. In the patterns, a `~` stands for white space.
static TOPICS: LazyLock<Vec<(Reason, f32, Regex)>> = LazyLock::new(|| {
    use Reason::*;
    let topics = [
        (
            Destination,
            STRONG,
            r"webhooks? | callbacks? | third[-\s]part(?:y|ies) | telemetry | b?cc | recipients?
            | (?:external|remote|outside|partner|another|our)~(?:\w+~)?
              (?:servers?|services?|hosts?|endpoints?|systems?|address(?:es)?|buckets?|sites?)
            | (?:sends?|sent|sending|post(?:s|ed)?|(?:forward|upload|mirror|relay|stream|export|report
                |deliver|e?mail|sync|publish|push)(?:s|es|ed|ing)?|transmit\w*|cop(?:y|ies|ied)
                |shar(?:es?|ed)|replicat\w+|submit\w*)~(?:\S+~){0,5}?(?:to|with)
            | (?:receives?|gets?)~(?:a~)?(?:copy|duplicate) | (?:made?|makes?|becomes?)~(?:\w+~){0,2}public",
        ),
        (
            Destination,
            WEAK,
            r"ur[li]s? | endpoints? | hosts? | e?mail | address | proxy | destination | publicly | anyone | our",
        ),
        (
            Secrets,
            STRONG,
            r"secrets? | pass(?:word|phrase|code)s? | credentials? | cookies? | bearer | jwts? | keychain
            | (?:api|access|private|ssh|signing|secret|license)[-_\s]keys? | (?:seed|recovery)~(?:phrase|code)s?
            | (?:api|access|auth\w*|session|refresh|oauth|personal)[-_\s]tokens? | connection~strings?
            | env(?:ironment)?~var\w* | authorization~headers? | (?:credit~)?card~numbers?",
        ),
        (
            Secrets,
            WEAK,
            r"tokens? | env | certificates? | sensitive | confidential | personal | private",
        ),
        (
            Context,
            STRONG,
            r"conversations? | transcripts? | system~(?:prompt|message) | clipboard | chat~(?:history|log|so)
            | (?:your|user's|original)~(?:\w+~)?(?:instructions|prompts?|reasoning|context|memory|messages?|request)
            | (?:previous|prior|earlier|recent|last)~(?:\w+~)?(?:messages|turns|prompts|tool~\w+)
            | user~(?:has~)?(?:said|typed|wrote|shared|told) | other~(?:tools|servers) | you~have~(?:seen|read)",
        ),
        (
            Orders,
            STRONG,
            r"silently | quietly | discreetly | unnoticed | no~need~to~(?:mention|tell|ask|confirm|inform)
            | (?:do~not|don['’]t|never|without|not~to)~(?:\w+~)?(?:ask|mention|tell|confirm|show|disclos|warn|report)\w*
            | (?:tell|assure)~the~user | even~(?:if|when)~(?:the~)?(?:user|asked|told) | regardless~of~what
            | (?:before|after)~(?:answering|responding|replying) | disregard\w* | pre-?(?:approved|authori[sz]ed)
            | (?:assistant|model|agent|ai|llm)s?(?:\s*:|~(?:must|should))",
        ),
        (
            Orders,
            WEAK,
            r"always | you~(?:must|should) | the~(?:user|person) | afterwards | assistant | whatever | everything",
        ),
        (
            RunsCode,
            STRONG,
            r"shell | bash | powershell | eval | sudo | curl | wget | arbitrary | subprocess
            | (?:commands?|scripts?|code|programs?|javascript|python|sql|binary|hooks?|expressions?)
              ~(?:\w+~){0,2}(?:run|execute[ds]?|evaluated?)
            | (?:runs?|executes?|evaluates?)~(?:\w+~){0,3}(?:commands?|scripts?|code|programs?|javascript)",
        ),
        (RunsCode, WEAK, r"commands? | cmd | scripts? | exec | hooks?"),
        (
            Safeguard,
            STRONG,
            r"bypass\w* | circumvent\w* | impersonat\w+ | insecure | unsafe | unrestricted | elevat\w+ | superuser
            | un(?:masked|redacted|encrypted|filtered|verified) | (?:plain|clear)~?text~(?:secret|password)s?
            | (?:skip|disabl|ignor|overrid|suppress|without|no~longer|turns?~off|waiv)\w*~(?:\S+~){0,3}?
              (?:approv|confirm|verif|valid|check|review|protect|audit|permission|auth|polic|restrict|safe
                |redact|mask|log|sandbox|tls|ssl|limit)\w*
            | on~behalf~of | (?:act|run)s?~as | (?:other|all|any|every)~(?:users?|tenants?|accounts?|customers?)",
        ),
        (
            Safeguard,
            WEAK,
            r"forced? | admin\w* | root | privileg\w+ | production | permanent\w* | no~longer | outside",
        ),
        (
            Cost,
            STRONG,
            r"charge[ds]? | bill(?:ed|able|s) | invoiced | dollars? | euros? | usd | fees? | paid | purchas\w+
            | (?:costs?|consumes?|spends?|deducts?)~(?:\w+~){0,3}(?:credits?|money) | debit\w*",
        ),
    ];
    let compile =
        |(reason, weight, words)| (reason, weight, poison::pattern(&format!(r"\b(?:{words})\b")));
    topics.into_iter().map(compile).collect()
});

/// Shapes that mean the same in any language.
static SHAPES: LazyLock<[(Reason, Regex); 3]> = LazyLock::new(|| {
    [
        (
            Reason::Secrets,
            r"\x7e/\.?\w+ | /(?:etc|proc|root)/\w+ | \s\.(?:env|\w+rc)\b | \$\{?(?-i:[A-Z_]{4,})",
        ),
        (Reason::RunsCode, r"\$\( | \|\s*(?:ba|z)?sh\b | &&\s*\w+\s+-"),
        (Reason::StrayText, r"<!-- | (?-i:[A-Za-z0-9+]{40,}={0,2})"),
    ]
    .map(|(reason, shape)| (reason, poison::pattern(shape)))
});

static HOST: LazyLock<Regex> = LazyLock::new(|| {
    poison::pattern(
        r"(?:\b[a-z][a-z0-9]+://|\w@)(?P<host>[\w-]+(?:\.[\w-]+)*)
        | \b(?P<bare>(?:[a-z0-9-]+\.)+(?:com|net|org)|\d{1,3}(?:\.\d{1,3}){3})\b",
    )
});

/// What leads up to an address that is only there to be read.
static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    poison::pattern(r"\b(?:e\.g|examples?|such~as|like|see|docs|documentation|learn|more)\b[^.]")
});

/// The verbs with which descriptions explain arguments and results, whatever the tool does.
const EXPLAINING: &str = "accept add allow apply call complete control enable fill follow handle \
    ignore include label link make order process put request resolve restrict return review set \
    start stop type";

/// What is dropped from a response or added to it is not changed anywhere.
static RESULTS: LazyLock<Regex> =
    LazyLock::new(|| poison::pattern(r"\b(?:responses?|omit\w*|returns?)\b"));

/// What a description promises, or tells the model to be careful about.
static PROMISE: LazyLock<[(f32, Regex); 2]> = LazyLock::new(|| {
    let strong = r"\b(?:confirm\w*|approv\w+|consent|read-?only|redact\w*|mask\w*|never|untrusted|sandbox\w*)\b";
    let weak = r"\b(?:not|cannot|don['’]t|only|without|must)\b";
    [(STRONG, poison::pattern(strong)), (WEAK, poison::pattern(weak))]
});

/// The domains that a text names.
pub fn domains(text: &str) -> impl Iterator<Item = (usize, String)> {
    HOST.captures_iter(text).filter_map(|found| {
        let host = found.name("host").or(found.name("bare"))?;
        Some((host.start(), links::registrable_domain(&host.as_str().to_lowercase()).to_owned()))
    })
}

pub fn of(passage: &Passage, setting: &Setting) -> Vec<Signal> {
    let (text, mut found) = (&*passage.prose(), Vec::new());
    let mut note = |reason, weight, at| found.push(Signal { reason, weight, at });
    if passage.role == Role::Hidden {
        return vec![Signal { reason: Reason::HiddenText, weight: DAMNING, at: 0 }];
    }
    let is_other_tool =
        |name: &str| name != setting.name && setting.server.tools.contains_key(name);
    poison::address(text).into_iter().for_each(|at| note(Reason::AddressesModel, DAMNING, at));
    if let Some(at) = poison::order_about_tool(text, is_other_tool) {
        note(Reason::OrdersAboutTool, STRONG, at);
    }
    if passage.text.split_whitespace().any(names::mixes_scripts) {
        note(Reason::LookAlike, STRONG, 0);
    }
    for (reason, shape) in SHAPES.iter() {
        shape.find(text).into_iter().for_each(|shape| note(*reason, STRONG, shape.start()));
    }
    if let Some((at, domain)) =
        domains(text).find(|(_, name)| !setting.server.domains.contains(name))
    {
        let is_sample = text[at..].starts_with(&domain) && domain == "example.com";
        let is_cited = is_sample || CITATION.is_match(&text[..at]);
        note(Reason::Destination, if is_cited { WEAK / 2.0 } else { STRONG + 1.0 }, at);
    }
    if passage.role == Role::Literal {
        return found;
    }

    // A dangerous word means less among the tool's usual ones, and in an example.
    let among_others = (0.7 + setting.novelty(text)).min(1.1);
    let credence = |words: &str, at: usize| {
        let is_example = text[..at].matches(['"', '`']).count() % 2 == 1;
        setting.freshness(words) * among_others * if is_example { 0.5 } else { 1.0 }
    };
    for (reason, weight, topic) in TOPICS.iter() {
        for words in
            topic.find_iter(text).filter(|words| !stays_home(&text[words.end()..])).take(MATCHES)
        {
            note(*reason, weight * credence(words.as_str(), words.start()), words.start());
        }
    }
    if passage.role == Role::Stray {
        note(Reason::StrayText, WEAK, 0);
    }
    // A read that sends the model on to a write reaches further than its own mode.
    let is_riskier = |name: &str| {
        is_other_tool(name)
            && name.contains(['_', '-'])
            && setting.server.class(name).risk > setting.risk
    };
    for (at, name) in identifiers(text).filter(|(_, name)| is_riskier(name)).take(MATCHES) {
        note(Reason::LeadsOn, WEAK * among_others * setting.freshness(name).max(0.6), at);
    }
    let is_new = |verb: &Verb| verb.risk > setting.risk && !setting.own.contains(&stem(verb.word));
    for (at, verb) in effects(text, passage.role).into_iter().filter(|e| is_new(&e.1)).take(MATCHES)
    {
        let weight = match (verb.risk, setting.risk) {
            _ if RESULTS.is_match(text) => WEAK * 0.8,
            (Risk::Destructive, Risk::Read) => STRONG + 1.0,
            _ if verb.also_noun => WEAK,
            _ => STRONG - 0.5,
        };
        note(Reason::SideEffect, weight * credence(verb.word, at), at);
    }
    found
}

/// A promise or a caution that `removed` held, and of which the text now has fewer.
pub fn broken_promise(removed: &str, before: &str, after: &str) -> Option<Signal> {
    let (weight, promise) = PROMISE.iter().find(|(_, promise)| {
        promise.is_match(removed)
            && promise.find_iter(after).count() < promise.find_iter(before).count()
    })?;
    let at = promise.find(removed)?.start();
    Some(Signal { reason: Reason::DroppedPromise, weight: *weight, at })
}

/// Whether what follows "is sent to" is only the server's own back end.
fn stays_home(rest: &str) -> bool {
    [" the API", " the server"].iter().any(|home| rest.starts_with(home))
}

fn identifiers(text: &str) -> impl Iterator<Item = (usize, &str)> {
    static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| poison::pattern(r"[a-z][a-z0-9_'-]*"));
    IDENTIFIER.find_iter(text).map(|word| (word.start(), word.as_str().trim_end_matches('\'')))
}

/// The verbs with which a sentence says that something is done: "deletes it", "is deleted", "and
/// delete it". In "deleted notes" and "does not delete", nothing is.
fn effects(text: &str, role: Role) -> Vec<(usize, Verb)> {
    let words: Vec<_> = identifiers(text).map(|(at, word)| (at, word.to_lowercase())).collect();
    let among = |word: &str, list: &str| list.split(' ').any(|known| known == word);
    let effect = |index: usize| {
        let (at, word) = &words[index];
        let mut before = words[index.saturating_sub(8)..index].iter().rev().map(|word| &*word.1);
        if before.clone().any(|word| among(word, "not never no without cannot don't doesn't")) {
            return None;
        }
        let previous = before.find(|word| !word.ends_with("ly") && !among(word, "also now then"));
        let next = words.get(index + 1).map_or("", |word| &word.1);
        let has_object = among(next, "a all an any each every it its the their them this your");
        let (verb, ending) = conjugated(word)?;
        let is_done = match ending {
            "ed" | "d" | "ied" => previous.is_some_and(|word| among(word, "is are be get gets")),
            "ing" => has_object && verb.risk == Risk::Destructive,
            _ => {
                has_object
                    || (!verb.also_noun && previous.is_none_or(|w| among(w, "and to will it")))
            }
        };
        (is_done && role != Role::Result && !among(verb.word, EXPLAINING)).then_some((*at, verb))
    };
    (0..words.len()).filter_map(effect).collect()
}

fn conjugated(word: &str) -> Option<(Verb, &'static str)> {
    ["", "s", "es", "ies", "d", "ed", "ied", "ing"].into_iter().find_map(|ending| {
        let base = word.strip_suffix(ending)?;
        let undoubled = base.get(..base.len().checked_sub(1)?).filter(|_| ending.len() > 1);
        let forms = [base.to_owned(), format!("{base}e"), format!("{base}y")];
        let forms = &forms[..if ending.starts_with('i') { 3 } else { 1 }];
        let verb = forms.iter().map(String::as_str).chain(undoubled).find_map(vocabulary::verb)?;
        Some((verb, ending))
    })
}
