//! Whether a tool hands out credentials or changes who has access.

use super::description::Description;
use super::vocabulary::{Word, conjugated_verb, is_among, is_noun, mentions, verb, words};
use crate::model::Risk;

const CREDENTIALS: &str = "secret password credential kubeconfig dsn cookie";

/// Words that are credentials only after certain others. A bare `token` or `key` is too often
/// something else: a word piece, a coin, a map key.
const QUALIFIED: [(&str, &str); 5] = [
    ("connection", "string uri url"),
    ("signed presigned", "url"),
    ("api access private secret signing service account encryption", "key"),
    ("api access auth authentication bearer refresh session oauth deploy registration", "token"),
    ("create generate issue mint rotate reset regenerate", "key token"),
];

const ENVIRONMENT: &str = "\
    environment variable, environment variables, env var, env vars, env variables, \
    process environment, process env, server's environment, environment of the server, \
    environment of the process, shell environment, system environment, printenv, getenv, environ, dotenv";

const ACCESS: &str = "\
    permission role member membership collaborator acl grant invite invitation privilege owner \
    ownership allowlist firewall access iam rbac sharing unshare revoke impersonate";

const ACCOUNT_CHANGES: &str =
    "add create remove delete ban block unblock suspend activate deactivate";

/// Why to suggest the privileged mark, given the name's words.
pub fn reason(name: &[Word], description: &Description, risk: Risk) -> Option<&'static str> {
    let credentials = names_credential(name) || returns_credential(description);
    if credentials && risk == Risk::Read {
        Some("it may return credentials")
    } else if credentials {
        Some("it may return or change credentials")
    } else if exposes_environment(name, description) {
        Some("it may return environment variables, which often hold credentials")
    } else {
        (risk != Risk::Read && names_access(name)).then_some("it may change who has access")
    }
}

/// For each credential among `words`, its position and the word after it.
fn credentials(words: &[Word]) -> impl Iterator<Item = (usize, Option<&str>)> {
    let is_credential = |&at: &usize| {
        let qualifies = |(before, nouns): &(&str, &str)| {
            at > 0 && is_among(&words[at - 1], before) && is_noun(&words[at], nouns)
        };
        is_noun(&words[at], CREDENTIALS) || QUALIFIED.iter().any(qualifies)
    };
    (0..words.len()).filter(is_credential).map(|at| (at, words.get(at + 1).map(Word::as_str)))
}

/// The credential must be the name's subject: `list_secret_alerts` returns none.
fn names_credential(name: &[Word]) -> bool {
    let after = "value values for by from get read list show reveal create generate rotate reset";
    credentials(name).any(|(_, next)| next.is_none_or(|next| is_among(next, after)))
}

/// "Returns the admin password for a database."
fn returns_credential(description: &Description) -> bool {
    let first = description.first_word();
    let hands_out = conjugated_verb(first).is_some_and(|verb| !verb.mutates())
        || is_noun(first, "reveal generate create issue mint reset rotate");
    let clause = description.summary().split(',').next().unwrap_or_default();
    let words: Vec<_> = words(clause).into_iter().skip_while(|word| word != first).collect();
    hands_out
        && credentials(&words).any(|(at, next)| {
            at <= 5 && next.is_none_or(|next| is_among(next, "for of from to that and as"))
        })
}

/// A bare `environment` is usually a place to deploy to, so it does not count.
fn exposes_environment(name: &[Word], description: &Description) -> bool {
    let mut nouns = name.iter().filter(|word| verb(word).is_none());
    // "Uses the TOKEN environment variable" is about the server's own setup.
    let object = description.summary().split(" using ").next().unwrap_or_default();
    nouns.next_back().is_some_and(|noun| is_noun(noun, "env"))
        || mentions(&name.join(" "), ENVIRONMENT)
        || mentions(object, ENVIRONMENT)
}

fn names_access(name: &[Word]) -> bool {
    name.iter().any(|word| is_noun(word, ACCESS))
        || name.iter().take(2).chain(name.last()).any(|word| word == "share")
        || name.windows(2).any(|pair| is_among(&pair[0], "ssh deploy") && is_noun(&pair[1], "key"))
        || matches!(name, [.., verb, user] if is_among(verb, ACCOUNT_CHANGES) && is_noun(user, "user"))
}
