//! What differs on Windows and macOS.

use serde_json::json;

use crate::support::{DRAFT, Provider, STATEMENT, Sandbox};

#[test]
fn a_plan_that_powershell_redirected_is_read() {
    let sandbox = Sandbox::drafted(&Provider::open());
    let plan = sandbox.ok("review notes --print-plan").stdout.replace("allow read", "ask read");
    let plan = format!("\u{feff}{}", plan.replace('\n', "\r\n"));
    sandbox.write("../plan", Vec::from_iter(plan.encode_utf16().flat_map(u16::to_le_bytes)));
    sandbox.approve("--plan ../plan");
    assert!(!sandbox.read("ledger/notes/public-mcp.review.toml").contains("\"allow\""));
}

#[test]
fn an_editor_is_found_as_a_shell_finds_it() {
    let mut sandbox = Sandbox::drafted(&Provider::open());
    sandbox.install_printer("code", "The editor ran.");
    sandbox.set("EDITOR", "code --wait");
    sandbox.ok(&format!("review notes {STATEMENT} --edit")).says("The editor ran.");
}

#[test]
fn a_pasted_windows_path_keeps_its_backslashes() {
    let sandbox = Sandbox::new();
    let line = r"claude mcp add notes -- cmd /c npx -y notes@1.0.0 D:\team\notes";
    assert_eq!(sandbox.feed(&format!("ingest - {DRAFT} --offline"), line).status, 0);
    let provider: toml::Value = toml::from_str(&sandbox.read("providers/notes.toml")).unwrap();
    assert_eq!(provider["methods"][0]["command"][3].as_str(), Some(r"D:\team\notes"));
}

#[test]
fn a_config_is_scanned_whatever_the_case_of_its_name() {
    let sandbox = Sandbox::new();
    let config = json!({"mcpServers": {"it": {"command": "stranger"}}});
    sandbox.write("../project/.MCP.json", config.to_string());
    sandbox.exits(1, "scan ../project").says("1 unknown");
}

#[test]
fn a_lock_leaves_no_file_behind() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    let names = sandbox.contents().into_keys().map(|path| path.display().to_string());
    assert_eq!(names.filter(|name| name.contains("lock")).collect::<Vec<_>>(), [""; 0]);
}

/// The launcher waits for a program of its own, which holds a file open for as long as it lives.
#[cfg(windows)]
#[test]
fn a_cmd_launcher_is_started_and_its_whole_tree_is_stopped() {
    let mut sandbox = Sandbox::new();
    let hello = json!({"id": 1, "result": {"protocolVersion": "2025-06-18"}});
    let list = json!({"id": 2, "result": {"tools": [{"name": "get_note", "inputSchema": {}}]}});
    let script = [
        "@echo off".to_owned(),
        "set /p line=".to_owned(),
        format!("echo {hello}"),
        r"%SYSTEMROOT%\system32\ping -n 3 127.0.0.1 > nul".to_owned(),
        format!("echo {list}"),
        r"%SYSTEMROOT%\system32\ping -n 120 127.0.0.1 > held".to_owned(),
    ];
    sandbox.install("notes.cmd", &script.join("\r\n"));
    sandbox.feed(&format!("ingest - {DRAFT}"), r#"{"command": "notes"}"#);
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox.ok("refresh notes --allow-command").says("first list: 1 tool");
    let mut tries = (0..100).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(100)));
    assert!(tries.any(|_| std::fs::remove_file(sandbox.root().join("held")).is_ok()));
}
