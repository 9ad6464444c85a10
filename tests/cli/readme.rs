//! The README's paths work in a shell, as they are written.

use std::process::Command;

use tokio::task::JoinHandle;

use crate::manual::{ROOT, read};
use crate::support::server::RUNTIME;
use crate::support::{Sandbox, contents};

#[path = "../../examples/demo_provider.rs"]
#[expect(dead_code, reason = "its `main` is for the example")]
mod demo_provider;

/// The shell blocks under the README's heading that starts with `heading`.
fn scripts(heading: &str) -> Vec<String> {
    let readme = read("README.md");
    let section = readme.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let blocks = section.split("```").filter_map(|block| block.strip_prefix("sh\n"));
    blocks.map(str::to_owned).collect()
}

/// What `script` prints. Each of its commands must succeed.
#[track_caller]
fn run(sandbox: &Sandbox, script: &str) -> String {
    std::fs::create_dir_all(&sandbox.env["HOME"]).unwrap();
    let catalog = shell_words::quote(env!("CARGO_BIN_EXE_catalog"));
    let output = Command::new("bash")
        .args(["-euc", &format!("catalog() {{ {catalog} \"$@\"; }}\nexec 2>&1\n{script}")])
        .current_dir(sandbox.root())
        .env_clear()
        .envs(&sandbox.env)
        .envs(["AUTHOR", "COMMITTER"].map(|role| (format!("GIT_{role}_NAME"), "test suite")))
        .env("EMAIL", "tests@example.com")
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{script}\n{printed}");
    printed
}

fn start_demo(port: u16, drifted: bool) -> (u16, JoinHandle<anyhow::Result<()>>) {
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind(("127.0.0.1", port))).unwrap();
    (listener.local_addr().unwrap().port(), RUNTIME.spawn(demo_provider::serve(listener, drifted)))
}

#[test]
fn the_demo_prints_the_report_that_the_readme_opens_with() {
    let (sandbox, scripts) = (Sandbox::bare(), scripts("Try it"));
    let (port, demo) = start_demo(0, false);
    run(&sandbox, &scripts[0].replace("8931", &port.to_string()));
    demo.abort();
    RUNTIME.block_on(demo).unwrap_err();

    let (_, drifted) = start_demo(port, true);
    let printed = run(&sandbox, &scripts[1]);
    drifted.abort();
    let readme = read("README.md");
    let quoted: Vec<_> = readme.lines().filter_map(|line| line.strip_prefix("> ")).collect();
    assert!(!quoted.is_empty());
    for line in quoted {
        assert!(printed.contains(line), "{line:?} is not in:\n{printed}");
    }
}

#[test]
fn a_team_ends_with_its_servers_behind_the_gate() {
    let (sandbox, (port, demo)) = (Sandbox::bare(), start_demo(0, false));
    let notes = serde_json::json!({"type": "http", "url": format!("http://127.0.0.1:{port}/mcp")});
    sandbox.write(".mcp.json", serde_json::json!({"mcpServers": {"notes": notes}}).to_string());
    // No person is here to confirm the review.
    let script = scripts("If your team")[0].replace("review --all", "review --all --yes");
    run(&sandbox, &format!("git init\n{script}"));
    demo.abort();
    sandbox.ok("-C catalog scan .").says("1 gated, 0 direct");
    sandbox.write(".mcp.json", serde_json::json!({"mcpServers": {"notes": notes}}).to_string());
    sandbox.exits(1, "-C catalog check").says("export-stale");
}

#[test]
fn a_paperclip_checkout_keeps_its_definitions() {
    let sandbox = Sandbox::bare();
    sandbox.ok(&format!("-C {} export paperclip .", shell_words::quote(ROOT)));
    let definitions = || contents(&sandbox.root().join("packages/shared/src/app-definitions"));
    let before = definitions();
    run(&sandbox, &format!("git init\n{}", scripts("If you maintain")[0]));
    assert_eq!(definitions(), before);
    sandbox.write("packages/shared/src/app-definitions/neon.json", "{}");
    sandbox.exits(1, "-C catalog check").says("export-stale");
}
