use proptest::prelude::*;

use super::super::{MAX_BYTES, parse_yaml};
use super::{assert_reads, opaque_secret, read};

#[track_caller]
fn assert_refused(text: &str, message: &str) {
    let error = read(text).expect_err(message);
    assert!(error.to_string().contains(message), "{error}");
    assert!(!format!("{error} {error:?}").contains("plum"), "{error}");
}

#[test]
fn a_syntax_error_names_its_line_and_quotes_nothing() {
    assert_refused("{\n\"a\": 1,\n\"token\": plum\n}", "line 3: expected valid JSON");
    assert_refused("\"a\": {\n\"token\": plum\n}", "line 2: expected valid JSON");
    assert_refused("[a]\ntoken = plum", "line 2: expected valid TOML");
    assert_refused("plum: 1\nplum: 2", "line 2: expected valid YAML");
    assert_refused("Note: a: b\n\n```\n{\n\"a\": plum }\n```", "line 5: expected valid JSON");
    assert_refused("\nclaude mcp add a 'plum", "line 2: expected valid shell quoting");
    assert_refused(
        "https://cursor.com/install-mcp?config=plum",
        "line 1: expected an install link",
    );
}

#[test]
fn other_texts_are_told_what_was_expected() {
    let texts = [
        "",
        "plum",
        "See https://wiki.test/docs for more.",
        "ftp://wiki.test/plum",
        "https://me:plum/@wiki.test",
        "# claude mcp add old https://wiki.test/mcp",
        r#"{"mcpServers": {}}"#,
        r#"{"name": "app", "repository": {"url": "https://git.test/app"}}"#,
        "openapi: 3.1.0\nservers:\n  - url: https://api.test",
    ];
    for text in texts {
        assert_refused(text, "found no MCP server; expected");
    }
}

#[test]
fn huge_and_deep_texts_are_refused() {
    assert_refused(&" ".repeat(MAX_BYTES + 1), "longer than 1 MiB");
    assert!(parse_yaml(&"a".repeat(MAX_BYTES + 1)).is_err());
    assert_refused(&"{\"a\":".repeat(100_000), "JSON");
    assert_refused(&format!("a = {}", "[".repeat(100_000)), "TOML");
    assert_refused(&format!("a: {}", "[".repeat(100_000)), "YAML");
    assert_refused(&format!("a:\n{}b", "- ".repeat(100_000)), "YAML");
}

#[test]
fn aliases_and_variables_cannot_blow_up() {
    let levels = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    assert!(parse_yaml(&format!("a0: &a0 x\n{}", levels.collect::<String>())).is_err());

    let many = "${A}".repeat(2000);
    let config = format!(r#"{{"url": "https://wiki.test/{many}", "env": {{"A": "{many}"}}}}"#);
    assert_refused(&config, "found no MCP server");
}

#[test]
fn a_secret_beside_something_public_is_still_dropped() {
    assert_refused("https://wiki.test&key=plum", "found no MCP server");
    assert_reads(
        "https://wiki.test/?project=a;key=@KEY@",
        &["- https://wiki.test/ [Query project '']"],
    );
    assert_reads("claude mcp add a -- tool b@sha256:ab,key=@KEY@", &["a run tool {A_KEY} (A_KEY)"]);
}

const PIECES: [&str; 24] = [
    "claude mcp add ",
    "npx mcp-remote ",
    "https://wiki.test/",
    "?a=",
    "&",
    " -- ",
    " -e ",
    " -H ",
    "Authorization: ",
    "Bearer ",
    "{\"url\": \"",
    "{\"command\": \"",
    "\"}",
    "wiki ",
    "${",
    "}",
    "'",
    "\n",
    "```\n",
    "=",
    "/",
    "é",
    " @KEY@ ",
    "/@KEY@/",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

    #[test]
    fn no_arrangement_repeats_a_secret(
        start in prop::sample::select(&PIECES[..3]),
        pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..10),
    ) {
        let secret = opaque_secret();
        let outcome = read(&format!("{start}{}", pieces.concat()).replace("@KEY@", &secret));
        let shown = format!("{outcome:?}").to_lowercase();
        prop_assert!(!shown.contains(&secret.to_lowercase()), "{shown}");
        prop_assert_ne!(outcome, Ok(Vec::new()));
    }
}
