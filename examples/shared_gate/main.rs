//! A shared gate on loopback, with everything that it needs, for trying its pages.
//!
//! It starts a pretend provider and a pretend issuer, reviews the provider in a scratch catalog,
//! and runs an agent that keeps trying to write a note. Given arguments, it is `catalog` itself.

mod issuer;
#[path = "../demo_provider.rs"]
#[expect(dead_code, reason = "only its server is used")]
mod provider;

use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::Command;

use issuer::{APPROVERS, AUTHOR, Issuer};

fn main() -> Result<ExitCode> {
    if std::env::args().len() > 1 {
        return Ok(catalog::cli::main());
    }
    tokio::runtime::Runtime::new()?.block_on(demonstrate()).map(|()| ExitCode::SUCCESS)
}

async fn demonstrate() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let provider = format!("http://{}/mcp", listener.local_addr()?);
    tokio::spawn(provider::serve(listener, false));
    let issuer = Issuer::start().await?;

    let about = "--name Notes --description 'Search and write notes.' --tier S2";
    let statement = "--reviewer demo --actions 'Search and write notes.' --yes";
    for line in [
        "init --target claude".to_owned(),
        format!("ingest {provider} {about} --docs https://docs.example.com/notes"),
        format!("review notes {statement} --evidence https://docs.example.com/notes"),
    ] {
        let outcome = catalog(scratch.path(), &line)?.output().await?;
        ensure!(outcome.status.success(), "{}", String::from_utf8_lossy(&outcome.stderr));
    }

    let pages = format!("--page-client-id pages --approver group:{APPROVERS} --no-self-approval");
    let line = format!("gate --listen 127.0.0.1:0 --issuer {} {pages}", issuer.origin);
    let mut gate = catalog(scratch.path(), &line)?.stderr(Stdio::piped()).spawn()?;
    let mut printed = BufReader::new(gate.stderr.take().context("it is piped")?).lines();
    let first = printed.next_line().await?.unwrap_or_default();
    let origin = first.strip_prefix("Listening on ").and_then(|url| url.split("/mcp").next());
    let origin = origin.with_context(|| format!("the gate did not start: {first}"))?;

    println!("Open {origin}/connections and follow these steps. Ctrl-C ends the demo.");
    println!("  1. Sign in as `{AUTHOR}`, and connect an account at Notes.");
    println!("  2. Look at the held call under Approvals. Its own user cannot approve it.");
    println!("  3. Sign out, sign in as `lead`, and approve it.\n");
    let url = format!("{origin}/mcp/notes/mcp-oauth");
    tokio::select! {
        ended = write_notes(&url, issuer.access_token(AUTHOR, &url)?) => ended,
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
    }
}

/// A `catalog` command that works in `scratch`, and inherits no setting of the user's own.
fn catalog(scratch: &Path, line: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CATALOG_"))
    {
        command.env_remove(name);
    }
    command.args(shell_words::split(line)?).arg("-C").arg(scratch.join("catalog"));
    command.env("CATALOG_STATE_DIR", scratch.join("state"));
    command.env("CATALOG_STATE_KEY", catalog::signin::random_word());
    command.env("CATALOG_ALLOW_HOST", "127.0.0.1").stdin(Stdio::null()).kill_on_drop(true);
    Ok(command)
}

/// Repeats one call until it has run or was denied, and then goes on to the next.
async fn write_notes(url: &str, token: String) -> Result<()> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let (mut number, mut last) = (1, String::new());
    loop {
        let params = json!({
            "name": "create_note",
            "arguments": {"text": format!("Note {number}: the release is on Friday.")},
            "_meta": {
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": {},
            },
        });
        let request = (client.post(url).bearer_auth(&token))
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", "create_note")
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
        let answer: Value = request.send().await?.json().await?;
        let text = answer["result"]["content"][0]["text"].as_str();
        let text = text.with_context(|| format!("the gate answers {answer}"))?;
        if text != last {
            println!("The agent of `{AUTHOR}` calls `create_note`, and reads:\n  {text}\n");
            last = text.to_owned();
        }
        if answer["result"]["isError"] != true || text.contains("denied") {
            number += 1;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
