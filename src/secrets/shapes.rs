//! Credentials that their shape gives away, such as an issuer's token or a URL's password.
//!
//! `check` scans every catalog file on each run. So a quick search for a few signs comes first, and
//! only the words at those signs are judged.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::escapes::Unescaped;
use super::{is_secret_name, is_word_byte, leading, replace};

/// How the tokens of well-known issuers start.
#[rustfmt::skip]
const TOKEN_PREFIXES: &[&str] = &[
    "ATATT", "GOCSPX-", "PMAK-", "dop_v1_", "gho_", "ghp_", "ghr_", "ghs_", "ghu_",
    "github_pat_", "glpat-", "hf_", "lin_api_", "m0sk_", "npm_", "ntn_", "phx_", "pypi-",
    "rk_live_", "rk_test_", "sbp_", "shpat_", "sk-", "sk_", "sntrys_", "sntryu_", "tvly-",
    "whsec_", "xapp-", "xoxa-", "xoxb-", "xoxp-", "xoxr-", "catalog_grant_",
];
/// How the line from `login --for-ci` starts.
pub const PACKED_GRANT: &str = "catalog_grant_";
/// Text that people write in place of a secret.
const STAND_INS: &str = "... … *** xxxx 000000000000 changeme example placeholder redacted your";

/// The fewest letters and digits in which randomness can be told from words.
pub(super) const MIN_OPAQUE: usize = 16;

/// Whether `text` holds the line from `login --for-ci`, be it cut short or in quotes. That is never
/// a token: a server that was sent it would learn the refresh token and the client's secret.
pub fn is_packed_grant(text: &str) -> bool {
    text.contains(PACKED_GRANT)
}

/// Whether one token, such as a path segment or an argument, is random enough to be a secret.
///
/// A random UUID counts: some providers use one as the secret part of a URL.
pub fn looks_secret(value: &str) -> bool {
    let is_token = value.chars().all(|c| is_token_char(c) || matches!(c, '%' | ':'));
    is_token && !value.starts_with("sha256:") && (is_opaque(value) || is_issued_token(value))
}

/// Where the first credential in a text is. Only what is almost surely one matches.
pub fn find(text: &str) -> Option<Range<usize>> {
    find_all(text).into_iter().next()
}

/// Where each credential in a text is, in order. JSON's escapes hide none.
pub fn find_all(text: &str) -> Vec<Range<usize>> {
    let plain = Unescaped::new(text);
    let (mut found, mut end) = (Vec::new(), 0);
    for word in suspect_words(&plain.text) {
        if word.start >= end
            && let Some(secret) = secret_at(&plain.text, word)
        {
            end = secret.end;
            found.push(plain.in_original(secret));
        }
    }
    found
}

/// The text with everything that [`find`] matches replaced by `[redacted]`.
pub fn redact(text: &str) -> Cow<'_, str> {
    replace(text, find_all(text))
}

/// Every word in which [`secret_at`] could find something, in order, and few others.
fn suspect_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    const SCHEME_END: &str = "://";
    const SECRET_PATH_END: &str = "p/s/";
    static SIGNS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let others = "AKIA ASIA AIza eyJ -----BEGIN bea beA bEa bEA Bea BeA BEa BEA".split(' ');
        let prefixes = TOKEN_PREFIXES.iter().copied().filter(|start| !start.ends_with(['_', '-']));
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::NoncontiguousNFA));
        let signs = prefixes.chain(others).chain([SCHEME_END, SECRET_PATH_END]);
        builder.build(signs).expect("they are few and short")
    });
    let bytes = text.as_bytes();
    let at_signs = SIGNS.find_iter(text).filter_map(|sign| match &text[sign.range()] {
        SCHEME_END => sign.start().checked_sub(1),
        SECRET_PATH_END => Some(sign.end()),
        _ => Some(sign.start()),
    });
    // Most prefixes end in one of these marks, and a long body follows.
    let at_marks = memchr::memchr3_iter(b'=', b'_', b'-', bytes).filter_map(|at| match bytes[at] {
        b'=' => at.checked_sub(1),
        _ => bytes.get(at + 1..=at + MIN_OPAQUE)?.iter().all(is_word_byte).then_some(at),
    });
    let mut places: Vec<_> = at_signs.chain(at_marks).collect();
    places.sort_unstable();
    let mut end = 0;
    places.into_iter().filter_map(move |at| {
        bytes.get(at).filter(|byte| at >= end && is_word_byte(byte))?;
        end = at + word_at(&text[at..]).len();
        Some(at - bytes[..at].iter().rev().take_while(|byte| is_word_byte(byte)).count()..end)
    })
}

/// The secret that this word is, or introduces.
fn secret_at(text: &str, at: Range<usize>) -> Option<Range<usize>> {
    let (before, word, after) = (&text[..at.start], &text[at.clone()], &text[at.end..]);
    let own = |length| at.start..at.start + length;
    let following = |found: Range<usize>| at.end + found.start..at.end + found.end;

    if is_issued_token(word) || (before.ends_with("/mcp/s/") && is_real_token(word)) {
        Some(own(word.len()))
    } else if after.starts_with("://") {
        url_password(after).map(following)
    } else if after.starts_with('=') && (before.ends_with(['?', '&']) || before.ends_with("&amp;"))
    {
        is_secret_name(word).then(|| parameter_value(after))?.map(following)
    } else if word.eq_ignore_ascii_case("bearer") {
        bearer_token(after).map(following)
    } else if word.starts_with("eyJ") {
        jwt_length(&text[at.start..]).map(own)
    } else if word == "-----BEGIN" {
        private_key_length(&text[at.start..]).map(own)
    } else {
        None
    }
}

fn is_issued_token(word: &str) -> bool {
    if word.len() <= MIN_OPAQUE {
        return false;
    }
    let aws = word.len() == 20
        && (word.starts_with("AKIA") || word.starts_with("ASIA"))
        && word.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit());
    let google = word.len() == 39 && word.starts_with("AIza");
    let prefixed = TOKEN_PREFIXES
        .iter()
        .filter(|prefix| prefix.as_bytes()[0] == word.as_bytes()[0])
        .filter_map(|prefix| word.strip_prefix(prefix))
        .any(|body| longest_run(body) >= MIN_OPAQUE || is_opaque(body));
    (aws || google || prefixed) && !is_placeholder(word)
}

/// The password in `://user:password@host`.
fn url_password(text: &str) -> Option<Range<usize>> {
    let start = "://".len();
    let authority = leading(&text[start..], |c| !ends_url(c) && !"/?#".contains(c));
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let start = start + user.len() + 1;
    (!is_placeholder(password)).then_some(start..start + password.len())
}

/// The value in `=value`, unless it is a short word such as `true` or `oauth`.
fn parameter_value(text: &str) -> Option<Range<usize>> {
    let value = leading(&text[1..], |c| !ends_url(c) && !"&?#),".contains(c));
    let is_word = value.len() < 8 && value.trim_end_matches('.').chars().all(char::is_alphabetic);
    (!is_word && !is_placeholder(value)).then_some(1..1 + value.len())
}

fn bearer_token(text: &str) -> Option<Range<usize>> {
    let start = leading(text, |c| c == ' ').len();
    let token = leading(text.get(start..).filter(|_| start > 0)?, is_token_char);
    is_real_token(token).then_some(start..start + token.trim_end_matches('.').len())
}

fn jwt_length(text: &str) -> Option<usize> {
    let header = word_at(text);
    let claims = word_at(text[header.len()..].strip_prefix('.')?);
    let signed = header.len() + 1 + claims.len();
    let signature = word_at(text[signed..].strip_prefix('.')?);
    (claims.starts_with("eyJ") && signature.len() >= MIN_OPAQUE)
        .then_some(signed + 1 + signature.len())
}

/// The length of a PEM private key. Its first line alone, as forms show it, is not one.
fn private_key_length(text: &str) -> Option<usize> {
    const LABEL_END: &str = "PRIVATE KEY-----";
    let is_pem = |c: char| is_token_char(c) || c.is_ascii_whitespace() || "\\:,".contains(c);
    let opening = leading(&text[..text.floor_char_boundary(256)], is_pem);
    let body = opening.find(LABEL_END)? + LABEL_END.len();
    let mut lines = opening[body..].split(|c| !is_token_char(c));
    if !lines.any(|line| line.len() >= 40 && is_opaque(line)) {
        return None;
    }
    let length = match text[body..].find(LABEL_END) {
        Some(end) => end + LABEL_END.len(),
        None => leading(&text[body..], is_pem).len(),
    };
    Some(body + length)
}

fn is_real_token(value: &str) -> bool {
    looks_secret(value) && !is_placeholder(value)
}

fn is_placeholder(value: &str) -> bool {
    let lowercase = value.to_ascii_lowercase();
    let is_name = value.chars().all(|c| c.is_ascii_alphabetic() || matches!(c, '_' | '-'));
    value.is_empty()
        || value.starts_with(['$', '<', '{', '['])
        || (value.starts_with('%') && value.ends_with('%'))
        || ["%3c", "%7b"].iter().any(|bracket| lowercase.starts_with(bracket))
        || (is_name && is_secret_name(value))
        || STAND_INS.split(' ').any(|stand_in| lowercase.contains(stand_in))
}

/// Random text keeps switching between digits and the two cases, or runs on for longer than any
/// word does. Names do neither: they switch only to start a word or to add a number.
fn is_opaque(value: &str) -> bool {
    let bytes = value.as_bytes();
    let length = bytes.iter().filter(|b| b.is_ascii_alphanumeric()).count();
    let starts_word = |at: usize| {
        bytes.get(at + 1..at + 3).is_some_and(|rest| rest.iter().all(u8::is_ascii_lowercase))
    };
    let switches = (1..bytes.len())
        .filter(|&at| match (bytes[at - 1], bytes[at]) {
            (b'0'..=b'9', next) => next.is_ascii_alphabetic(),
            (previous, b'0'..=b'9') => previous.is_ascii_alphabetic(),
            (b'a'..=b'z', b'A'..=b'Z') => !starts_word(at),
            (b'A'..=b'Z', b'a'..=b'z') => at > 1 && bytes[at - 2].is_ascii_uppercase(),
            _ => false,
        })
        .count();
    let restless = length >= MIN_OPAQUE && switches >= 4 && switches * 7 >= length;
    let run = longest_run(value);
    restless || (run >= 20 && switches >= 2) || run >= 28
}

fn longest_run(value: &str) -> usize {
    let runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    runs.map(str::len).max().unwrap_or(0)
}

fn word_at(text: &str) -> &str {
    &text[..text.bytes().take_while(is_word_byte).count()]
}

fn is_token_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.' | '~' | '+' | '/' | '=')
}

fn ends_url(c: char) -> bool {
    c.is_whitespace() || matches!(c, '"' | '\'' | '`' | '\\' | '>')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Random-looking text, assembled here so that no scanner finds a token in this file.
    fn noise(length: usize) -> String {
        let alphabet = ["h7", "Qz", "3k", "W9", "bR", "5t", "M"].concat();
        alphabet.chars().cycle().take(length).collect()
    }

    #[test]
    fn random_tokens_are_told_from_names() {
        let uuid = ["9b2f6c1e", "47ad", "4e03", "b8d5", "3fa71c0e92d4"].join("-");
        for value in [noise(16), noise(64), uuid, format!("{}==", noise(22))] {
            assert!(looks_secret(&value), "{value}");
        }
        let plain = "mcp authv2 billing-insights-read-only microsoft365copilot 2025-06-18 \
            listOpenTicketsByOwner us-east-1-k8s-v2-prod 00000000-0000-0000-0000-000000000000";
        for value in plain.split(' ') {
            assert!(!looks_secret(value), "{value}");
        }
        assert!(!looks_secret(&format!("sha256:{}", "3fa9".repeat(16))));
    }

    #[test]
    fn exactly_the_credential_is_redacted() {
        let pem = |edge| format!("-----{edge} EC PRIVATE {}-----", "KEY");
        let cases = [
            ("use @ here", format!("ghp_{}", noise(36))),
            ("é \"@\"", format!("sk_live_{}", noise(24))),
            ("id=@", format!("AKIA{}", noise(16).to_uppercase())),
            ("(@)", format!("eyJ{0}.eyJ{0}.{0}", noise(20))),
            ("Send Bearer @.", noise(32)),
            ("postgres://app:@@db.test/app", "plain".to_owned()),
            ("https://a.test/?page=2&api_key=@&b=1", "k3y".to_owned()),
            ("https://a.test/api/mcp/s/@/mcp", noise(40)),
            ("a\n@\nb", [pem("BEGIN"), noise(64), pem("END")].join("\n")),
            ("\"@\"", [pem("BEGIN"), noise(64)].join("\\n")),
            (r"first\n@\tlast", format!("ghp_{}", noise(36))),
            (r#"\u00e9 \\\"@\\\""#, format!(r"ghp\u005f{}", noise(36))),
            (r"postgres:\/\/app:@@db.test\/app", "plain".to_owned()),
            (r"https://a.test/?page=2\u0026api_key=@\u0026b=1", "k3y".to_owned()),
        ];
        for (text, secret) in cases {
            let with = |value| text.replacen('@', value, 1);
            assert_eq!(redact(&with(&secret)), with("[redacted]"));
        }
    }

    #[test]
    fn placeholders_digests_and_prose_are_not_credentials() {
        let digest = format!("sha256:{}", "3fa9".repeat(16));
        let form = format!("hint = \"-----BEGIN RSA PRIVATE {}-----\"\n{digest}", "KEY");
        let masked = format!("ghp_{}", "x".repeat(36));
        let texts = [
            "sk_live_... phx_... npm_package_configuration sk-learn-model-selection",
            "Bearer <token>, Bearer ${TOKEN}, Bearer YOUR_API_KEY, bearer authentication",
            "https://a.test/?token={token}&key=API_KEY&auth=oauth&pageToken=a1b2c3d4e5",
            "https://a.test/?token=00000000-0000-0000-0000-000000000000",
            "https://user:password@a.test https://a.test:8443/@me ssh://git@a.test",
            &digest,
            &form,
            &masked,
        ];
        for text in texts {
            assert_eq!(find(text), None, "{text}");
            assert!(matches!(redact(text), Cow::Borrowed(_)));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_signs_lead_to_every_word_that_has_a_secret(
            text in "(://|u:p@|/mcp/s/|[?&]key=|[Bb][Ee]arer |sk-|ghp_|AKIA|eyJ|h7Qz3kW9bR5tMh7Q|[.é a]){0,12}",
        ) {
            let has_secret = |word: &Range<usize>| secret_at(&text, word.clone()).is_some();
            let all: Vec<_> = crate::secrets::word_ranges(&text).filter(has_secret).collect();
            prop_assert_eq!(suspect_words(&text).filter(has_secret).collect::<Vec<_>>(), all);
        }

        #[test]
        fn no_surroundings_hide_a_token(
            before in "(\\PC|://|\\?key=|Bearer |eyJ|-----BEGIN|[:@.]){0,12}",
            after in "\\PC{0,12}",
        ) {
            let token = format!("glpat-{}", noise(20));
            let text = format!("{before} {token} {after}");
            prop_assert!(!redact(&text).contains(&token));
        }
    }
}
