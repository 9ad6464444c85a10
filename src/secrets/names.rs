//! Names that say that their value is a secret.

use std::sync::LazyLock;

type Words = LazyLock<Vec<&'static str>>;

fn split(list: &str) -> Vec<&str> {
    list.split(' ').collect()
}

/// Last words of a name that holds a secret.
static SECRET_WORDS: Words = Words::new(|| {
    split(
        "auth authentication authorization bearer cookie credential \
    credentials dsn jwt pass passcode pat pw pwd sig signature",
    )
});
/// The same, but also recognised without a word break, as in `accesstoken`.
static SECRET_ENDINGS: Words = Words::new(|| {
    split(
        "accesskey apikey authkey passphrase passwd password privatekey \
    secret secretkey token",
    )
});
/// Words that turn a following `key` or `token` into an identifier, a cursor or a count.
static HARMLESS_QUALIFIERS: Words = Words::new(|| {
    split(
        "board cache column continuation cursor dedup dedupe epic \
    feature field flag foreign group idempotency issue item label lookup max method next object \
    page pagination parent partition primary progress project property public record repo row \
    sort space sync tag team",
    )
});
/// Last words of a name that describes a secret and does not hold it, as in `token_type`.
static DESCRIPTIONS: Words = Words::new(|| {
    split(
        "count dir enabled endpoint expiry file format id ids length limit \
    method mode name names path prefix provider required scheme scope scopes sock type uri url",
    )
});
/// Words that turn a following `tokens` into a model's unit of text.
static TOKEN_COUNTS: Words =
    Words::new(|| split("budget cached completion input min num output prompt reasoning total"));

/// Whether a header, parameter, variable or JSON key of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let spaced = spaced(name);
    let mut words =
        spaced.split_ascii_whitespace().rev().skip_while(|word| matches!(*word, "here" | "value"));
    words.next().is_some_and(|last| holds_secret(words.next(), last))
}

/// Whether a secret may be anywhere under this name, as under `api_keys` or `SecretString`.
pub fn suggests_secret(name: &str) -> bool {
    let spaced = spaced(name);
    let words = || spaced.split_ascii_whitespace();
    let ends_secret_name = |(before, word): (Option<&str>, &str)| match (before, word) {
        (Some(before), "tokens") if TOKEN_COUNTS.contains(&before) => false,
        // `key_placement` and `keyPoints` are about something else, unlike `api_key_old`.
        (None, "key") => is_secret_name(name),
        _ => {
            holds_secret(before, word)
                || word.strip_suffix('s').is_some_and(|one| holds_secret(before, one))
        }
    };
    words().next_back().is_some_and(|last| !DESCRIPTIONS.contains(&last))
        && [None].into_iter().chain(words().map(Some)).zip(words()).any(ends_secret_name)
}

fn holds_secret(before: Option<&str>, word: &str) -> bool {
    let is_harmless = |qualifier: &str| HARMLESS_QUALIFIERS.contains(&qualifier);
    if matches!(word, "key" | "token") {
        return !before.is_some_and(is_harmless);
    }
    SECRET_WORDS.contains(&word)
        || SECRET_ENDINGS
            .iter()
            .any(|ending| word.strip_suffix(ending).is_some_and(|start| !is_harmless(start)))
}

/// The lowercase words of a name in any convention: `X-API-Key`, `xApiKey`, `X_API_KEY_2`.
fn spaced(name: &str) -> String {
    let bytes = name.as_bytes();
    let mut spaced = String::with_capacity(name.len());
    for (at, &byte) in bytes.iter().enumerate() {
        let follows_word = at > 0 && bytes[at - 1].is_ascii_lowercase();
        let leads_word = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        if !byte.is_ascii_alphabetic()
            || (byte.is_ascii_uppercase() && (follows_word || leads_word))
        {
            spaced.push(' ');
        }
        if byte.is_ascii_alphabetic() {
            spaced.push(char::from(byte.to_ascii_lowercase()));
        }
    }
    spaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged_by_their_last_words() {
        let secret = "api_key X-API-Key accessToken password Authorization key apikey APIKey \
            ACME_KEY_2 client_secret GITHUB_PAT Cookie --auth-token YOUR_TOKEN_HERE accesstoken DB_PW";
        for name in secret.split(' ') {
            assert!(is_secret_name(name), "{name}");
        }
        let plain = "keyword projectKey max_tokens pageToken pagetoken monkey author bypass \
            Idempotency-Key token_type tokenEndpoint api_key_id secretary path value -";
        for name in plain.split(' ') {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn a_secret_is_suggested_by_any_word() {
        for name in "secrets api_keys password_confirmation SecretString tokens".split(' ') {
            assert!(suggests_secret(name), "{name}");
        }
        for name in "max_tokens input_tokens token_type secret_id keyPoints authors".split(' ') {
            assert!(!suggests_secret(name), "{name}");
        }
    }
}
