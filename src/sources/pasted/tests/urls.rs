use serde_json::json;

use super::{assert_reads, opaque_secret, read};

#[test]
fn a_plain_url_is_untouched() {
    let urls = [
        "http://127.0.0.1:1234/billing/mcp",
        "http://[::1]:8080/auth/callback/sse",
        "https://wiki.test/v1/mcp/authv2",
        "https://wiki.test/token/v2/mcp/",
        "https://wiki.test/mcp/product-insights-read-only",
        "https://wiki.test/mcp?login&keyword=a%2Cb&projectKey=OPS&$top=5",
    ];
    for url in urls {
        assert_reads(url, &[&format!("- {url}")]);
    }
    let scoped = format!("https://wiki.test/mcp?project_id={}", opaque_secret());
    assert_reads(&scoped, &[&format!("- {scoped}")]);
}

#[test]
fn a_secret_parameter_is_dropped() {
    assert_reads(
        "https://wiki.test/mcp?a=1&wikiApiKey=@KEY@&b=2#token=@KEY@",
        &["- https://wiki.test/mcp?a=1&b=2 [Query wikiApiKey '']"],
    );
    assert_reads(
        "<https://wiki.test/?api%5Fkey=@KEY@>",
        &["- https://wiki.test/ [Query api_key '']"],
    );
    assert_reads(
        "https://wiki.test/?config=%7B%22password%22%3A%22@KEY@%22%7D",
        &["- https://wiki.test/ [Query config '']"],
    );
    let opaque = opaque_secret();
    assert_reads(&format!("https://wiki.test/?k={opaque}"), &["- https://wiki.test/ [Query k '']"]);
    assert_reads(&format!("https://wiki.test/?{opaque}"), &["- https://wiki.test/ [Query - '']"]);
}

#[test]
fn a_secret_segment_becomes_a_slot() {
    let opaque = opaque_secret();
    for segment in [&opaque, "YOUR_API_KEY", "<your api key>", "${KEY:-@KEY@}", "token=@KEY@"] {
        assert_reads(
            &format!("https://wiki.test/{segment}/v2/sse?token=@KEY@"),
            &["- template https://wiki.test/{secret}/v2/sse [Path secret '']"],
        );
    }
    for label in ["key", "mcp/s"] {
        let expected = format!("- template https://wiki.test/{label}/{{secret}}/ [Path secret '']");
        assert_reads(&format!("https://wiki.test/{label}/@KEY@/"), &[&expected]);
    }
}

#[test]
fn user_info_is_basic_authentication() {
    assert_reads(
        "https://me:@KEY@@wiki.test/mcp",
        &["- https://wiki.test/mcp [Header Authorization 'Basic ']"],
    );
}

#[test]
fn every_spelling_of_a_variable_becomes_a_slot() {
    let spellings = "${TENANT} $TENANT %TENANT% ${env:TENANT} ${input:tenant} {env:TENANT} \
        {tenant} <tenant> {{wiki.tenant}} ${{inputs.tenant}}";
    for variable in spellings.split(' ') {
        let url = format!("https://{variable}.wiki.test:${{PORT}}/mcp");
        assert_reads(&url, &["- template https://{tenant}.wiki.test:{port}/mcp"]);
    }
}

#[test]
fn a_header_keeps_its_prefix_and_nothing_more() {
    let headers = [
        ("Authorization", "Token token=@KEY@", "Token token="),
        ("Authorization", "Wiki-Bearer @KEY@", "Wiki-Bearer "),
        ("Authorization", "Wiki ${KEY}", "Wiki "),
        ("Authorization", "Basic @KEY@==", "Basic "),
        ("Authorization", "Bearer ", "Bearer "),
        ("authorization", "key=@KEY@", "key="),
        ("Authorization", "@KEY@", ""),
        ("Cookie", "sid=@KEY@", "sid="),
        ("X-Wiki-Key", "@KEY@ and more", ""),
        ("X-Wiki-Key", "@KEY@=more", ""),
        ("X-Wiki", "${WIKI_TOKEN}", ""),
    ];
    for (name, value, prefix) in headers {
        let headers = json!({ "X-Org-Id": opaque_secret(), "X-Zone": "${ZONE}", name: value });
        let entry = json!({ "url": "https://wiki.test/", "headers": headers });
        assert_reads(
            &entry.to_string(),
            &[&format!("- https://wiki.test/ [Header {name} '{prefix}']")],
        );
    }
}

#[test]
fn a_credential_serialises_with_nulls() {
    let servers = read("https://wiki.test/?key=1").unwrap();
    let expected = json!({ "location": "query", "name": "key", "prefix": null });
    assert_eq!(json!(servers[0].credentials[0]), expected);
}
