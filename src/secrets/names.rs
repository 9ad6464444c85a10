//! Names that say that their value is a secret.

/// Last words of a name that holds a secret.
const SECRET_WORDS: &str = "auth authentication authorization bearer cookie credential \
    credentials dsn jwt pass passcode pat pwd sig signature";
/// The same, but also recognised without a word break, as in `accesstoken`.
const SECRET_ENDINGS: &str = "accesskey apikey authkey passphrase passwd password privatekey \
    secret secretkey token";
/// Words that turn a following `key` or `token` into an identifier, a cursor or a count.
const HARMLESS_QUALIFIERS: &str = "board cache column continuation cursor dedup dedupe epic \
    feature field flag foreign group idempotency issue item label lookup max method next object \
    page pagination parent partition primary progress project property public record repo row \
    sort space sync tag team";
/// Last words of a name that describes a secret and does not hold it, as in `token_type`.
const DESCRIPTIONS: &str = "count dir enabled endpoint expiry file format id ids length limit \
    method mode name names path prefix provider required scheme scope scopes sock type uri url";
/// Words that turn a following `tokens` into a model's unit of text.
const TOKEN_COUNTS: &str = "budget cached completion input min num output prompt reasoning total";

/// Whether a header, parameter, variable or JSON key of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let mut words = words(name);
    while words.last().is_some_and(|word| listed("here value", word)) {
        words.pop();
    }
    words.split_last().is_some_and(|(last, before)| holds_secret(before, last))
}

/// Whether a secret may be anywhere under this name, as under `api_keys` or `SecretString`.
pub fn suggests_secret(name: &str) -> bool {
    let words = words(name);
    let ends_secret_name = |at: usize| {
        let (before, word) = (&words[..at], words[at].as_str());
        let is_count = word == "tokens" && before.last().is_some_and(|w| listed(TOKEN_COUNTS, w));
        // `key_placement` and `keyPoints` are about something else, unlike `api_key_old`.
        let is_adjective = at == 0 && words.len() > 1 && word == "key";
        let singular = word.strip_suffix('s').unwrap_or(word);
        !is_count && !is_adjective && (holds_secret(before, word) || holds_secret(before, singular))
    };
    is_secret_name(name)
        || (words.last().is_some_and(|last| !listed(DESCRIPTIONS, last))
            && (0..words.len()).any(ends_secret_name))
}

fn holds_secret(before: &[String], last: &str) -> bool {
    if listed("key token", last) {
        return !before.last().is_some_and(|word| listed(HARMLESS_QUALIFIERS, word));
    }
    listed(SECRET_WORDS, last)
        || SECRET_ENDINGS.split(' ').any(|ending| {
            last.strip_suffix(ending).is_some_and(|start| !listed(HARMLESS_QUALIFIERS, start))
        })
}

/// The lowercase words of a name in any convention: `X-API-Key`, `xApiKey`, `X_API_KEY_2`.
fn words(name: &str) -> Vec<String> {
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
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|item| item == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged_by_their_last_words() {
        let secret = "api_key X-API-Key accessToken password Authorization key apikey APIKey \
            ACME_KEY_2 client_secret GITHUB_PAT Cookie --auth-token YOUR_TOKEN_HERE accesstoken";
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
