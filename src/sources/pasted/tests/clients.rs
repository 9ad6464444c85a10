use super::{API_KEY, BEARER, LOCAL, OPEN, assert_reads};

#[test]
fn remote_servers_of_json_clients() {
    let configs = [
        r#"{"mcpServers": {"wiki": {"url": @URL@, @AUTH@}}}"#,
        r#"{"mcpServers": {"wiki": {"serverUrl": @URL@, @AUTH@}}}"#,
        r#"{"mcp": {"allowed": ["wiki"]}, "mcpServers": {"wiki": {"httpUrl": @URL@, @AUTH@}}}"#,
        r#"{"projects": {"/src": {"mcpServers": {"wiki": {"url": @URL@, @AUTH@}}}}}"#,
        r#"{"mcp": {"wiki": {"type": "remote", "url": @URL@, @AUTH@}}}"#,
        r#"{"json.schemas": [{"url": @URL@}], "mcp": {"servers": {"wiki": {"url": @URL@, @AUTH@}}}}"#,
        r#"{"agent_servers": {"a": {"command": "a"}}, "context_servers": {"wiki": {"url": @URL@, @AUTH@,},}}"#,
        r#"{"modelContextProtocolServers": [{"name": "wiki", "transport": {"url": @URL@, @AUTH@}}]}"#,
        "// mcp.json\n\"servers\": {\n...\n\"wiki\": {\"url\": @URL@, @AUTH@}},",
        r#""wiki": {"url": @URL@, @AUTH@},"#,
    ];
    for config in configs {
        let config = config
            .replace("@URL@", r#""https://wiki.test/mcp""#)
            .replace("@AUTH@", r#""headers": {"Accept": "*/*", "Authorization": "Bearer @KEY@"}"#);
        assert_reads(&config, &[BEARER]);
    }
}

#[test]
fn local_servers_keep_only_the_names_of_their_variables() {
    let configs = [
        r#"{"mcpServers": {"wiki": {"command": "uvx", "args": ["wiki-mcp"], "env": {"WIKI_TOKEN": "@KEY@"}}}}"#,
        r#"{"mcp": {"wiki": {"command": ["uvx", "wiki-mcp"], "environment": {"WIKI_TOKEN": "@KEY@"}}}}"#,
        r#"{"context_servers": {"wiki": {"command": {"path": "uvx", "args": ["wiki-mcp"], "env": {"WIKI_TOKEN": 1}}}}}"#,
        "[mcp_servers.wiki]\ncommand = 'uvx wiki-mcp'\nenv_vars = ['WIKI_TOKEN']\nadded = 2025-01-02",
        "extensions:\n  shell: {type: builtin}\n  wiki:\n    cmd: uvx\n    args: [wiki-mcp]\n    envs: {WIKI_TOKEN: @KEY@}",
    ];
    for config in configs {
        assert_reads(config, &[LOCAL]);
    }
}

#[test]
fn codex_continue_and_goose() {
    let codex = "[mcp_servers.wiki]\nurl = 'https://wiki.test/mcp'\n";
    assert_reads(&format!("{codex}bearer_token_env_var = 'W'"), &[BEARER]);
    assert_reads(&format!("{codex}http_headers.X-Api-Key = '@KEY@'"), &[API_KEY]);
    assert_reads(&format!("{codex}env_http_headers = {{ X-Zone = 'ZONE' }}"), &[OPEN]);

    let listed = "- name: wiki\n  url: https://wiki.test/mcp\n";
    assert_reads(listed, &[OPEN]);
    assert_reads(&listed.replace('\n', "\r"), &[OPEN]);
    assert_reads(&format!("mcpServers:\n{listed}  apiKey: ${{{{ secrets.W }}}}"), &[BEARER]);
    assert_reads(
        &format!("mcpServers:\n{listed}  requestOptions:\n    headers: {{X-Api-Key: 12}}"),
        &[API_KEY],
    );
    assert_reads(
        "extensions:\n  wiki:\n    uri: https://wiki.test/mcp\n    headers:\n      Authorization: Bearer ${ W }",
        &[BEARER],
    );
}

#[test]
fn a_password_prompt_marks_its_variable_as_secret() {
    assert_reads(
        r#"{"inputs": [{"id": "code", "password": true}], "servers": {"wiki": {"url": "https://wiki.test/${input:code}"}}}"#,
        &["wiki template https://wiki.test/{secret} [Path secret '']"],
    );
}

#[test]
fn server_json_gives_its_remotes_or_else_its_packages() {
    let packages = r#""packages": [{"registryType": "pypi", "identifier": "wiki-mcp", "version": "2",
        "packageArguments": [{"type": "named", "name": "--pin", "value": "@KEY@", "isSecret": true}],
        "environmentVariables": [{"name": "WIKI_TOKEN", "default": "@KEY@"}]}]"#;
    let remotes = r#""remotes": [
        {"url": "https://{tenant}.wiki.test/mcp", "headers": [{"name": "X-Pin", "isSecret": true}]},
        {"url": "https://wiki.test/{pin}", "variables": {"pin": {"isSecret": true}}}]"#;
    assert_reads(
        &format!(
            r#"{{"name": "test/wiki", "repository": {{"url": "https://git.test"}}, {packages}}}"#
        ),
        &["test/wiki run uvx wiki-mcp@2 --pin {WIKI_PIN} (WIKI_PIN WIKI_TOKEN)"],
    );
    assert_reads(
        &format!(
            r#"{{"servers": [{{"server": {{"name": "test/wiki", {packages}, {remotes}}}}}]}}"#
        ),
        &[
            "test/wiki template https://{tenant}.wiki.test/mcp [Header X-Pin '']",
            "test/wiki template https://wiki.test/{secret} [Path secret '']",
        ],
    );
}

#[test]
fn docker_server_yaml() {
    let common = "name: wiki\nconfig:\n  secrets:\n    - {env: PIN, example: @KEY@}\n";
    assert_reads(
        &format!("{common}remote:\n  url: https://wiki.test/mcp\n  headers:\n    X-Wiki: ${{PIN}}"),
        &["wiki https://wiki.test/mcp [Header X-Wiki '']"],
    );
    assert_reads(
        &format!("{common}type: server\nimage: mcp/wiki"),
        &["wiki run docker run -i --rm -e PIN mcp/wiki (PIN)"],
    );
}

#[test]
fn a_readme_gives_each_server_once() {
    let readme = r#"# Wiki

Note: see https://wiki.test/docs/mcp, or use claude mcp add to set it up.

1. In Cursor:

   ```json title="mcp.json"
   { "mcpServers": { "wiki": { "url": "https://wiki.test/mcp" } } }
   ```

2. Or run `codex mcp add wiki --url https://wiki.test/mcp`.

```json
{ "broken
```

~~~console
$ claude mcp add wiki -e WIKI_TOKEN=@KEY@ -- uvx wiki-mcp
~~~
"#;
    assert_reads(readme, &[OPEN, LOCAL]);
    assert_reads(
        "Add this:\n\n{\n\"wiki\": {\"url\": \"https://wiki.test/mcp\"}\n}\nThen restart.",
        &[OPEN],
    );
    assert_reads("Connect to `https://wiki.test/mcp`.", &["- https://wiki.test/mcp"]);
}
