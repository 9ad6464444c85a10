use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{API_KEY, BEARER, LOCAL, OPEN, assert_reads};

#[test]
fn mcp_add_takes_flags_in_any_order_after_any_prompt() {
    let lines = [
        "claude mcp add -t http wiki @URL@ -H 'Authorization: Bearer @KEY@'",
        "me@box:~$ claude mcp add --header='Authorization: Bearer @KEY@' wiki --scope=user @URL@",
        "% claude mcp add --header 'A: b' 'Authorization: Bearer @KEY@' wiki @URL@ # done",
        "$ claude mcp add wiki \\\n> @URL@ \\\n> --header \"Authorization: Bearer $W\"",
        "PS C:\\o'k> claude mcp add wiki `\n  @URL@ ^\n  -H “Authorization: Bearer @KEY@”",
        "claude mcp add --header Authorization: Bearer @KEY@ wiki @URL@",
        "➜  app git:(main) gemini mcp add --trust wiki @URL@ --header 'Authorization: Bearer @KEY@'",
        "export W=@KEY@\ncodex mcp add --bearer-token-env-var W --url @URL@ wiki && codex mcp list",
        "W=@KEY@ codex mcp add wiki --url=@URL@ --bearer-token-env-var=W",
        "claude mcp add wiki -- npx mcp-remote @URL@ --header 'Authorization: Bearer @KEY@'",
        "claude mcp add-json -s user wiki '{\n\"url\": \"@URL@\",\n\"headers\": {\"Authorization\": \"Bearer @KEY@\"}\n}'",
    ];
    for line in lines {
        assert_reads(&line.replace("@URL@", "https://wiki.test/mcp"), &[BEARER]);
    }
}

#[test]
fn the_value_of_a_flag_is_never_the_name() {
    for flags in ["--client-secret", "--client-secret @KEY@", "--new @KEY@", "-e A=1 B=@KEY@"] {
        assert_reads(&format!("claude mcp add {flags} wiki https://wiki.test/mcp"), &[OPEN]);
    }
}

#[test]
fn mcp_add_of_a_local_server() {
    assert_reads("codex mcp add wiki --env WIKI_TOKEN=@KEY@ -- uvx wiki-mcp", &[LOCAL]);
    assert_reads("claude mcp add wiki uvx wiki-mcp -e WIKI_TOKEN=@KEY@", &[LOCAL]);
}

#[test]
fn mcp_remote_is_the_server_that_it_wraps() {
    let url = "https://wiki.test/mcp";
    let commands = [
        json!(["npx", "-y", "mcp-remote@0.1.9", url, "--header", "X-Api-Key:${PIN}"]),
        json!([
            "C:\\bin\\mcp-remote.cmd",
            "--resource",
            "https://a.test",
            "${BASE}/mcp",
            "--header",
            "${LINE}"
        ]),
        json!(["cmd", "/c", format!("npx mcp-remote {url} --header \"X-Api-Key: @KEY@\"")]),
    ];
    let env = json!({ "PIN": "@KEY@", "BASE": "https://wiki.test", "LINE": "X-Api-Key: @KEY@" });
    for command in commands {
        assert_reads(
            &json!({ "wiki": { "command": command, "env": env } }).to_string(),
            &[API_KEY],
        );
    }
    assert_reads("$ npx -y mcp-remote https://wiki.test/mcp", &["- https://wiki.test/mcp"]);
}

#[test]
fn install_links() {
    let headers = json!({ "X-Api-Key": "???>>>???>>>" });
    let config = json!({ "url": "https://wiki.test/mcp", "headers": headers }).to_string();
    let named = config.replacen('{', r#"{"name":"wiki","#, 1);
    let escape = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let cursor = "cursor://anysphere.cursor-deeplink/mcp/install?name=wiki&config=";
    let vscode = format!("vscode:mcp/install?{}", escape(&named));
    let links = [
        format!("{cursor}{}", BASE64_STANDARD.encode(&config)),
        format!("{cursor}{}", BASE64_STANDARD.encode(format!(r#"{{"wiki":{config}}}"#))),
        format!("{cursor}{}", escape(&BASE64_STANDARD.encode(escape(&config)))),
        format!(
            "[![Add](https://img.test/a.svg)](https://cursor.com/en/install-mcp?name=wiki&config={})",
            BASE64_URL_SAFE_NO_PAD.encode(&config)
        ),
        format!(
            r#"<a href="https://vscode.dev/redirect/mcp/install?name=wiki&amp;config={}">"#,
            escape(&config)
        ),
        format!("https://vscode.dev/redirect?url={}", escape(&vscode)),
        format!("code --add-mcp '{named}'"),
        vscode,
    ];
    for link in links {
        assert_reads(&link, &[API_KEY]);
    }
}
