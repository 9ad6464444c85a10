//! A key method has no browser step, and its key is kept like a token.

use serde_json::json;

use super::{PROVIDER, stored};
use crate::support::provider::KEY;
use crate::support::{DRAFT, Provider, STATEMENT, Sandbox};

fn signed_in(provider: &Provider, flags: &str) -> Sandbox {
    let mut sandbox = Sandbox::reviewed(provider);
    sandbox.set("CATALOG_TOKEN", KEY);
    assert!(!sandbox.ok(&format!("login notes {flags}")).printed().contains(KEY));
    sandbox.env.remove("CATALOG_TOKEN");
    sandbox
}

#[test]
fn a_stored_key_serves_until_the_environment_has_one() {
    let provider = Provider::keyed();
    let mut sandbox = signed_in(&provider, "");
    sandbox.ok("refresh").says("first list: 3 tools");
    sandbox.set("CATALOG_TOKEN", "another-key");
    sandbox.exits(1, "refresh notes").says("refused the credential");
}

#[test]
fn a_key_that_the_server_refuses_replaces_nothing() {
    let provider = Provider::keyed();
    let mut sandbox = signed_in(&provider, "");
    let before = stored(&sandbox);
    sandbox.exits(2, "login notes").says("set CATALOG_TOKEN");
    sandbox.set("CATALOG_TOKEN", "mistyped");
    sandbox.exits(2, "login notes").says("nothing was stored");
    assert_eq!(stored(&sandbox), before);
}

#[test]
fn one_users_key_is_not_anothers() {
    let provider = Provider::keyed();
    let mut sandbox = signed_in(&provider, "--user ../../U1");
    sandbox.ok("refresh").says("Could not see the tools");
    sandbox.set("CATALOG_TOKEN", KEY);
    sandbox.ok("login notes --user u2");
    sandbox.ok("login notes");
    assert!(
        stored(&sandbox)
            .iter()
            .all(|(path, _)| path.starts_with(sandbox.beside("state/tokens/notes")))
    );

    let removed =
        |flags| sandbox.ok(&format!("logout notes --format json {flags}")).json()["removed"].take();
    let counts = ["--method other", "--user U2", "--user u2", "", ""].map(removed);
    assert_eq!(json!(counts), json!([0, 0, 1, 2, 0]));
}

#[test]
fn an_open_server_has_no_sign_in() {
    let provider = Provider::open();
    Sandbox::reviewed(&provider).exits(2, "login notes").says("takes no credentials");
}

#[test]
fn a_key_is_bound_to_its_tenant() {
    let provider = Provider::keyed();
    let mut sandbox = Sandbox::drafted(&provider);
    let template = provider.url.replace("/mcp", "/{site}");
    let fields = "tenant_fields = [{ key = 'site', label = 'Site' }, { key = 'view', label = 'View', \
        transport = { location = 'query', name = 'view' } }]";
    let fixed = format!("server_url = \"{}\"", provider.url);
    sandbox.replace(PROVIDER, &fixed, &format!("server_url_template = '{template}'\n{fields}"));
    sandbox.ok("refresh notes --field site=mcp");
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox.set("CATALOG_TOKEN", KEY);
    sandbox.exits(2, "login notes").says("needs `--field site=VALUE`");
    sandbox.ok("login notes --field site=mcp --field view=a");
    sandbox.env.remove("CATALOG_TOKEN");

    sandbox.ok("refresh notes --field site=mcp --field view=b").says("first list: 3 tools");
    sandbox.run("refresh notes --field site=other").says("was for another endpoint");
    let others = provider.server.requests().into_iter().filter(|request| request.path == "/other");
    assert_eq!(others.map(|request| request.header("authorization").len()).max(), Some(0));
}

#[test]
fn a_malformed_variable_is_named_and_hides_no_other_provider() {
    let (keyed, open) = (Provider::keyed(), Provider::open());
    let mut sandbox = Sandbox::reviewed(&keyed);
    sandbox.ok(&format!("ingest {} {}", open.url, DRAFT.replace("Notes", "Tasks")));
    open.change(|state| state.tools.truncate(1));
    sandbox.set("CATALOG_TOKEN_NOTES__MCP_API_KEY", "two\nlines");
    sandbox
        .exits(2, "refresh")
        .says("CATALOG_TOKEN_NOTES__MCP_API_KEY")
        .says("changes to 1 method");
}

#[test]
fn a_broken_file_prints_nothing_that_could_be_piped_into_a_secret() {
    let sandbox = Sandbox::reviewed(&Provider::oauth());
    sandbox.write(PROVIDER, "oops");
    assert_eq!(sandbox.exits(1, "login notes --for-ci").says("file-invalid").stdout, "");
}
