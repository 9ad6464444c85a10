//! `init --ci github`. The workflows' scripts are run here as a runner would run them.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use catalog::sources::pasted::parse_yaml;
use serde_json::{Value, json};

use crate::support::{Provider, Reply, Sandbox};

const CHECK: &str = ".github/workflows/catalog.yml";
const DRIFT: &str = ".github/workflows/catalog-drift.yml";

/// Runs the step called `name`, and gives its outcome with the job summary that it wrote.
fn run_step(sandbox: &Sandbox, workflow: &str, name: &str) -> (Output, String) {
    let workflow = parse_yaml(&sandbox.read(workflow)).unwrap();
    let job = workflow["jobs"].as_object().unwrap().values().next().unwrap();
    let step = job["steps"].as_array().unwrap().iter().find(|step| step["name"] == name).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_catalog")).parent().unwrap();
    let summary = sandbox.beside("summary.md");
    fs::write(&summary, "").unwrap();
    let output = Command::new("bash")
        .args(["-eo", "pipefail", "-c", step["run"].as_str().unwrap()])
        .current_dir(sandbox.root())
        .env_clear()
        .envs(&sandbox.env)
        .env("PATH", format!("{}:{}", binaries.display(), sandbox.env["PATH"]))
        .env("CATALOG_FOLDER", workflow["env"]["CATALOG_FOLDER"].as_str().unwrap())
        .env("GITHUB_STEP_SUMMARY", &summary)
        .envs(["GITHUB_OUTPUT", "GITHUB_PATH"].map(|name| (name, sandbox.beside(name))))
        .output();
    (output.unwrap(), fs::read_to_string(summary).unwrap())
}

fn commit(sandbox: &Sandbox) {
    let script = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm Change";
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(sandbox.root()).env_clear().envs(&sandbox.env);
    assert!(shell.status().unwrap().success());
}

#[test]
fn the_workflows_can_only_read_and_a_pull_request_gets_no_key() {
    let sandbox = Sandbox::bare();
    sandbox.ok("init --ci github").says("CATALOG_GIT_URL");
    sandbox.ok("check");
    let [check, drift]: [Value; 2] = [CHECK, DRIFT].map(|f| parse_yaml(&sandbox.read(f)).unwrap());
    assert_eq!([&check["permissions"], &drift["permissions"]], [&json!({"contents": "read"}); 2]);
    assert!(!check.to_string().contains("secrets.") && !check.to_string().contains("--online"));
    assert!(!drift["on"].to_string().contains("pull_request"));
}

#[test]
fn nothing_is_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write(CHECK, "ours");
    let config = sandbox.read("catalog.toml");
    sandbox.exits(2, "init --ci github --product Other").says("catalog.toml");
    let report = sandbox.ok("init --ci github --format json").json();
    assert_eq!(report["kept"], json!([CHECK]));
    assert_eq!(report["written"], json!([DRIFT, ".github/CODEOWNERS.catalog.example"]));
    assert_eq!((sandbox.read(CHECK), sandbox.read("catalog.toml")), ("ours".to_owned(), config));
}

#[test]
fn a_catalog_in_a_subfolder_is_checked_from_the_root() {
    let sandbox = Sandbox::bare();
    sandbox.write("README.md", "A repository.");
    commit(&sandbox);
    sandbox.ok("-C 'our tools/mcp' init --ci github");
    let owners = sandbox.read(".github/CODEOWNERS.catalog-our-tools-mcp.example");
    for owned in ["ledger/", "catalog.toml", "templates/"] {
        assert!(owners.contains(&format!("\n/our\\ tools/mcp/{owned} @")), "{owners}");
    }

    sandbox.write("our tools/mcp/providers/broken.toml", "name = [");
    let (output, _) = run_step(&sandbox, ".github/workflows/catalog-our-tools-mcp.yml", "Check");
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stdout.starts_with(b"::error file=our tools/mcp/providers/broken.toml,line=1"));

    sandbox.exits(2, "-C '${{ x }}' init --ci github").says("cannot name the folder");
}

#[test]
fn the_summary_of_a_pull_request_names_the_new_scope() {
    let sandbox = Sandbox::reviewed(&Provider::oauth());
    sandbox.ok("init --ci github");
    commit(&sandbox);
    sandbox.replace("providers/notes.toml", "notes:write", "org:admin");
    commit(&sandbox);
    let (output, summary) = run_step(&sandbox, CHECK, "Summarise what agents can newly do");
    assert!(output.status.success() && summary.contains("org:admin"), "{output:?}");
}

#[test]
fn the_scheduled_run_fails_on_drift_and_only_warns_of_an_outage() {
    let provider = Provider::open();
    let sandbox = Sandbox::reviewed(&provider);
    sandbox.ok("init --ci github");
    let expect = |status, verdict: &str| {
        let (output, summary) = run_step(&sandbox, DRIFT, "Observe the servers");
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        assert!(summary.starts_with(verdict), "{summary}");
    };
    expect(0, "No drift");
    provider.change(|state| state.tools[0]["description"] = "Returns every note.".into());
    expect(1, "Drift");
    provider.quirk(|_| Some(Reply::status(503)));
    expect(0, "Outage");
}

#[test]
fn the_install_needs_a_git_url_and_resolves_its_commit() {
    let mut sandbox = Sandbox::bare();
    sandbox.ok("init --ci github");
    let (output, _) = run_step(&sandbox, CHECK, "Find the source of catalog");
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stdout.starts_with(b"::error title=CATALOG_GIT_URL is not set::"));

    commit(&sandbox);
    sandbox.set("CATALOG_GIT_URL", &sandbox.root().display().to_string());
    assert!(run_step(&sandbox, CHECK, "Find the source of catalog").0.status.success());
    assert_eq!(sandbox.read("../GITHUB_OUTPUT").len(), "commit=\n".len() + 40);

    sandbox.set("CATALOG_GIT_COMMIT", "main");
    assert!(!run_step(&sandbox, CHECK, "Find the source of catalog").0.status.success());
}
