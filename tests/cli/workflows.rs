//! `init --ci github`. The workflows' scripts are run here as a runner would run them.

use catalog::sources::pasted::parse_yaml;
use serde_json::{Value, json};

use crate::support::{CHECK, DRIFT, Sandbox};

#[test]
fn neither_a_pull_request_nor_a_job_that_can_write_gets_a_key() {
    let sandbox = Sandbox::bare();
    sandbox.ok("init --ci github").says("CATALOG_GIT_URL");
    sandbox.ok("check");
    let [check, drift]: [Value; 2] = [CHECK, DRIFT].map(|f| parse_yaml(&sandbox.read(f)).unwrap());
    assert_eq!([&check["permissions"], &drift["permissions"]], [&json!({"contents": "read"}); 2]);
    assert!(!check.to_string().contains("secrets.") && !check.to_string().contains("--online"));
    assert!(!drift["on"].to_string().contains("pull_request"));
    let [observing, proposing] = ["drift", "propose"].map(|job| drift["jobs"][job].to_string());
    assert!(!observing.contains("permissions") && observing.contains("--allow-command"));
    for runs_commands in ["drift-local", "upgrade"].map(|job| &drift["jobs"][job]) {
        assert_eq!(runs_commands["cache-mode"], "read");
        assert!(!runs_commands.to_string().contains("secrets."));
    }
    assert_eq!(drift["jobs"]["drift"]["env"]["CATALOG_SERVERS"], "remote");
    let trying = drift["jobs"]["upgrade"].to_string();
    assert!(["secrets.", "environment", "permissions"].iter().all(|word| !trying.contains(word)));
    assert!(["secrets.", "environment", "--allow-command"].iter().all(|w| !proposing.contains(w)));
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

#[cfg(unix)]
#[test]
fn a_catalog_in_a_subfolder_is_checked_from_the_root() {
    let sandbox = Sandbox::bare();
    sandbox.write("README.md", "A repository.");
    sandbox.commit();
    sandbox.ok("-C 'our tools/mcp' init --ci github");
    let owners = sandbox.read(".github/CODEOWNERS.catalog-our-tools-mcp.example");
    for owned in ["ledger/", "catalog.toml", "templates/"] {
        assert!(owners.contains(&format!("\n/our\\ tools/mcp/{owned} @")), "{owners}");
    }

    sandbox.write("our tools/mcp/providers/broken.toml", "name = [");
    let output = sandbox.step(".github/workflows/catalog-our-tools-mcp.yml", "Check");
    assert_eq!(output.status, 1);
    assert!(output.stdout.starts_with("::error file=our tools/mcp/providers/broken.toml,line=1"));

    sandbox.exits(2, "-C '${{ x }}' init --ci github").says("cannot name the folder");
}

#[cfg(unix)]
#[test]
fn the_summary_of_a_pull_request_names_the_new_scope() {
    let sandbox = Sandbox::reviewed(&crate::support::Provider::oauth());
    sandbox.ok("init --ci github");
    sandbox.commit();
    sandbox.replace("providers/notes.toml", "notes:write", "org:admin");
    sandbox.commit();
    assert_eq!(sandbox.step(CHECK, "Summarise what agents can newly do").status, 0);
    assert!(sandbox.read("../summary.md").contains("org:admin"));
}

#[test]
fn the_advice_names_the_list_of_owners_that_is_in_force() {
    let sandbox = Sandbox::bare();
    sandbox.write("docs/CODEOWNERS", "* @example/security");
    sandbox.write(".git/HEAD", "");
    sandbox.ok("init --ci github").says("into docs/CODEOWNERS");
    assert!(sandbox.read(".github/CODEOWNERS.catalog.example").contains("\n/docs/CODEOWNERS @"));
}

#[cfg(unix)]
#[test]
fn the_install_needs_a_git_url_and_resolves_its_commit() {
    let mut sandbox = Sandbox::bare();
    sandbox.ok("init --ci github");
    let output = sandbox.step(CHECK, "Find the source of catalog");
    assert_eq!(output.status, 1);
    assert!(output.stdout.starts_with("::error title=CATALOG_GIT_URL is not set::"));

    sandbox.commit();
    sandbox.set("CATALOG_GIT_URL", &sandbox.root().display().to_string());
    assert_eq!(sandbox.step(CHECK, "Find the source of catalog").status, 0);
    assert_eq!(sandbox.read("../GITHUB_OUTPUT").len(), "commit=\n".len() + 40);

    sandbox.set("CATALOG_GIT_COMMIT", "main");
    assert_eq!(sandbox.step(CHECK, "Find the source of catalog").status, 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_binary_is_installed_only_with_its_pinned_checksum() {
    use crate::support::{Reply, Server};

    const BINARY: &str = "#!/bin/sh\necho released";
    let server = Server::start(|request| match request.path.as_str() {
        "/release" => Reply::status(302).header("location", "/storage"),
        "/storage" => Reply::body(200, "application/octet-stream", BINARY),
        _ => Reply::status(404),
    });
    let [right, wrong] = [BINARY, "other"].map(|text| catalog::json::sha256(text.as_bytes()));
    let [release, gone] = ["release", "gone"].map(|path| format!("{}/{path}", server.origin));
    let mut sandbox = Sandbox::bare();
    sandbox.ok("init --ci github");
    let mut download = |url: &str, checksum: &str| {
        sandbox.set("CATALOG_BINARY_URL", url);
        sandbox.set("CATALOG_BINARY_SHA256", checksum);
        let outcome = sandbox.step(CHECK, "Download the pinned binary");
        assert_eq!(outcome.status == 0, sandbox.beside("temp/catalog/bin/catalog").exists());
        outcome
    };
    download(&release, "").says("is not pinned");
    download("", &right).says("is not pinned");
    download(&release, &wrong).says("is not the pinned one");
    download(&gone, &right).says("404");
    assert_eq!(download(&release, &right.to_uppercase()).status, 0);
    assert_eq!(sandbox.sh(r#""$(cat ../GITHUB_PATH)/catalog""#), "released\n");
}
