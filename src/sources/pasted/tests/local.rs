use serde_json::{Value, json};

use super::super::SettingValue;
use super::{assert_reads, opaque_secret, read};

#[track_caller]
fn assert_runs(entry: Value, expected: &str) {
    assert_reads(
        &json!({"mcpServers": {"wiki": entry}}).to_string(),
        &[&format!("wiki run {expected}")],
    );
}

#[test]
fn a_hash_in_the_path_of_a_program_or_a_script_is_no_key() {
    let folder = format!("/nix/store/{}-wiki", opaque_secret());
    let (program, script) = (format!("{folder}/bin/wiki"), format!("{folder}/index.js"));
    assert_runs(json!({"command": program}), &format!("{program} ()"));
    assert_runs(json!({"command": "node", "args": [script]}), &format!("node {script} ()"));
    assert_runs(json!({"command": "tool", "args": [folder]}), "tool {WIKI_KEY} (WIKI_KEY)");
}

#[test]
fn a_secret_argument_becomes_a_key_and_a_harmless_one_stays() {
    let digest = format!("mcp/wiki@sha256:{}", "4be1".repeat(16));
    let commit = format!("git+https://git.test/wiki@{}", "4be1".repeat(10));
    #[rustfmt::skip]
    let cases = [
        ("--api-key @KEY@ --port 80", "--api-key {WIKI_API_KEY} --port 80 (WIKI_API_KEY)"),
        ("--token=@KEY@ --mode=ro", "--token={WIKI_TOKEN} --mode=ro (WIKI_TOKEN)"),
        ("--token @KEY@ --token @KEY@2", "--token {WIKI_TOKEN} --token {WIKI_TOKEN_2} (WIKI_TOKEN WIKI_TOKEN_2)"),
        ("--api-key ${MY_API_KEY}", "--api-key {MY_API_KEY} (MY_API_KEY)"),
        ("--api-key <your-api-key>", "--api-key {WIKI_API_KEY} (WIKI_API_KEY)"),
        ("--api-key ${A:-@KEY@}", "--api-key {WIKI_API_KEY} (WIKI_API_KEY)"),
        ("postgres://me:@KEY@@db.test/wiki /srv/wiki", "{WIKI_URL} /srv/wiki (WIKI_URL)"),
        ("postgres://me:${DB_PASSWORD}@db.test/wiki", "postgres://me:{DB_PASSWORD}@db.test/wiki (DB_PASSWORD)"),
        ("-H 'Authorization: Bearer @KEY@'", "-H Authorization: Bearer {WIKI_AUTHORIZATION} (WIKI_AUTHORIZATION)"),
        (r#"--config '{"apiKey": "@KEY@"}'"#, "--config {WIKI_CONFIG} (WIKI_CONFIG)"),
        (r#"--config '{"apiKey": "${A_KEY}", "password": "@KEY@"}'"#, "--config {WIKI_CONFIG} (WIKI_CONFIG)"),
        (&opaque_secret(), "{WIKI_KEY} (WIKI_KEY)"),
        ("${HOME}/src ${workspaceFolder}", "{HOME}/src {workspace_folder} (HOME? workspace_folder?)"),
        ("/path/to/a /Users/username/b --org your-org", "{path} {path_2} --org {org} (path? path_2? org?)"),
        ("--mount type=bind,src=/path/to/a,ro -v /path/to/b:/b:ro", "--mount type=bind,src={path},ro -v {path_2}:/b:ro (path? path_2?)"),
        ("--level=${LEVEL:-info}", "--level={LEVEL} (LEVEL?info)"),
    ];
    for (arguments, expected) in cases {
        let line = format!("claude mcp add wiki -- tool {arguments}");
        assert_reads(&line, &[&format!("wiki run tool {expected}")]);
    }
    let harmless = [
        "--authentication azcli --auth=none",
        "--no-auth /srv --token --verbose",
        "--tags Api20240101IncomingNoteNumber,StudioV2Flow",
        "--name {title}.md postgres://localhost/wiki",
        &digest,
        &commit,
    ];
    for arguments in harmless {
        let line = format!("claude mcp add wiki -- tool {arguments}");
        assert_reads(&line, &[&format!("wiki run tool {arguments} ()")]);
    }
}

#[test]
fn each_variable_is_a_key_a_fixed_value_or_a_blank() {
    #[rustfmt::skip]
    let cases = [
        (json!({"DB_URL": "pg://me:@KEY@@db", "A_TOKEN": "@KEY@", "B_SECRET": ""}), "A_TOKEN B_SECRET DB_URL"),
        (json!({"READ_ONLY": true, "USE_AUTH": "false", "PORT": 80}), "PORT=80 READ_ONLY=true USE_AUTH=false"),
        (json!({"ZONE": "${ZONE}", "DATA": "${userHome}/w"}), "DATA={HOME}/w $ZONE HOME?"),
        (json!({"SITE": "https://your-team.wiki.test", "USER_ID": "<id>"}), "SITE={SITE} USER_ID={USER_ID} SITE? USER_ID?"),
        (json!({"AUTH": "Bearer ${A_TOKEN}"}), "A_TOKEN AUTH=Bearer {A_TOKEN}"),
    ];
    for (env, expected) in cases {
        assert_runs(json!({"command": "tool", "env": env}), &format!("tool ({expected})"));
    }
    let repeated = json!({"command": "tool", "args": ["@KEY@"], "env": {"A_TOKEN": "@KEY@"}});
    assert_runs(repeated, "tool {A_TOKEN} (A_TOKEN)");
}

#[test]
fn wrappers_go_and_paths_stay_whole() {
    #[rustfmt::skip]
    let cases = [
        (json!(["cmd", "/c", "npx", "-y", "wiki"]), "npx -y wiki ()"),
        (json!(["docker", "run", "wiki/auth:4be14be14be14be14be1"]), "docker run wiki/auth:4be14be14be14be14be1 ()"),
        (json!(["npx", "--token", "@KEY@", "wiki"]), "npx --token {WIKI_TOKEN} wiki (WIKI_TOKEN)"),
        (json!(["npx -y wiki"]), "npx -y wiki ()"),
        (json!(["env", "A_KEY=@KEY@", "RO=1", "uvx", "wiki"]), "uvx wiki (A_KEY RO=1)"),
        (json!(["sh", "-c", "serve --password @KEY@"]), "serve --password {WIKI_PASSWORD} (WIKI_PASSWORD)"),
        (json!(["sh", "-c", "cd /w && serve $A_TOKEN"]), "sh -c cd /w && serve $A_TOKEN (A_TOKEN)"),
        (json!(["sh", "-c", "cd /w && serve --password @KEY@"]), "sh -c {secret} ()"),
        (json!(["docker", "run", "-e", "A_KEY=@KEY@", "-e", "RO=1", "-e", "ZONE", "w"]), "docker run -e A_KEY -e RO=1 -e ZONE w (A_KEY $ZONE)"),
    ];
    for (command, expected) in cases {
        assert_runs(json!({ "command": command }), expected);
    }
    for program in ["C:/Program Files/a.cmd", ".venv\\Scripts\\a.exe", "~/My Notes/a", "My Notes"] {
        let config = json!({"command": program, "args": ["serve"]}).to_string();
        let super::Endpoint::Stdio(read) = read(&config).unwrap().remove(0).endpoint else {
            panic!()
        };
        assert_eq!(read.command, [program, "serve"]);
    }
}

#[test]
fn a_package_follows_the_schema_of_server_json() {
    let document = |package: Value| json!({"name": "a/wiki", "packages": [package]}).to_string();
    let image = json!({"registryType": "oci", "identifier": "a.test/wiki", "version": "1", "environmentVariables": [
        {"name": "PIN", "isSecret": true, "isRequired": true},
        {"name": "SITE", "isRequired": true},
        {"name": "LEVEL", "default": "info"},
        {"name": "RO", "value": "1"},
        {"name": "ZONE"},
    ]});
    assert_reads(
        &document(image),
        &["a/wiki run docker run -i --rm -e PIN -e SITE -e LEVEL -e RO -e ZONE \
        a.test/wiki:1 (PIN LEVEL={LEVEL} RO=1 SITE={SITE} $ZONE SITE? LEVEL?info)"],
    );
    let package = json!({"registryType": "npm", "identifier": "wiki", "version": "1.0.0", "packageArguments": [
        {"type": "named", "name": "--port", "format": "number"},
        {"type": "named", "name": "--safe", "format": "boolean", "default": "true"},
        {"type": "named", "name": "--db", "value": "{dir}/db", "variables": {"dir": {"default": "/var"}}},
        {"type": "positional", "valueHint": "root", "isRequired": true},
    ]});
    assert_reads(
        &document(package),
        &["a/wiki run npx -y wiki@1.0.0 --safe --db {dir}/db {root} (dir?/var root?)"],
    );
    let http = json!({"registryType": "npm", "identifier": "wiki", "transport": {"type": "sse"}});
    assert!(read(&document(http)).unwrap_err().to_string().contains("serves HTTP"));
}

#[test]
fn no_header_is_dropped() {
    let headers = json!({"X-Api-Key": "${A}", "X-App-Key": "${B}", "X-Readonly": true, "X-Org": "${ORG}", "Accept": "*/*"});
    let config = json!({"url": "https://wiki.test/?token=1", "headers": headers});
    let server = read(&config.to_string()).unwrap().remove(0);
    let further = server.credentials[1..].iter().filter_map(|key| key.name.as_deref());
    assert_eq!(further.collect::<Vec<_>>(), ["X-App-Key", "token"]);
    let settings: Vec<_> = server.settings.into_iter().map(|setting| setting.value).collect();
    assert_eq!(settings, [SettingValue::Fixed("true".to_owned()), SettingValue::Required]);
}
