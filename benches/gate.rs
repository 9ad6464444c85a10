//! What the gate adds to an allowed call, and how it bears load. Memory is read on Linux only.
//!
//! `VEX=…/vex-mcp SUPERGATEWAY=…/supergateway/dist/index.js cargo bench --bench gate`, with
//! `-- stdio`, `http`, `large` or `load` for one part.

#![allow(dead_code, unused_imports, reason = "it uses a part of the tests' helpers")]

#[path = "../tests/cli/gate/agent.rs"]
mod agent;
#[path = "../tests/cli/support/mod.rs"]
mod support;
#[path = "../tests/cli/gate/web.rs"]
mod web;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Json, Router, routing::post};
use futures::future::join_all;
use serde_json::{Value, json};

use agent::{Agent, Said};
use support::server::RUNTIME;
use support::{DRAFT, STATEMENT, Sandbox, tool};
use web::{Listener, Signer, VERIFYING};

const WARM_UP: usize = 1_000;
const TIMED: usize = 5_000;
const CLIENTS: usize = 1_000;
const STAGES: usize = 5;
const CALLS_PER_STAGE: usize = 20_000;
const LARGE_ANSWER: usize = 11 << 20;

/// The argument with which this program is the stdio server.
const SERVE: &str = "serve-stdio";

static ARRIVED: AtomicUsize = AtomicUsize::new(0);

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wanted = |name: &str| chosen.is_empty() || chosen.iter().any(|word| word == name);
    if chosen == [SERVE] {
        return serve_stdio();
    }
    let (url, sandbox, local) = (serve(), Sandbox::new(), with_command());
    sandbox.ok(&format!("ingest {url} {DRAFT}"));
    sandbox.approve("");
    if wanted("stdio") {
        before_stdio(&local);
    }
    if wanted("http") {
        before_http(&sandbox, &url);
    }
    if wanted("large") {
        large("a stdio server", Agent::of(&local, "--allow-command"));
        large("an HTTP server", Agent::of(&sandbox, ""));
    }
    if wanted("load") {
        RUNTIME.block_on(load(&sandbox));
    }
}

/// The provider's response, unless `message` is a notification. It comes at once.
fn respond(message: &Value) -> Option<Value> {
    let (id, arguments) = (message.get("id")?, &message["params"]["arguments"]);
    let result = match message["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        }),
        "tools/list" => json!({"tools": [tool("get_note", "Returns one note.")]}),
        "tools/call" => {
            ARRIVED.fetch_add(1, Ordering::Relaxed);
            let text = match arguments["id"].as_str()? {
                "large" => "1,2,3,4,5,6,7,8,".repeat(LARGE_ANSWER / 16),
                id => id.to_owned(),
            };
            json!({"content": [{"type": "text", "text": text}]})
        }
        _ => json!({}),
    };
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

fn serve_stdio() {
    for line in std::io::stdin().lines() {
        if let Some(response) = respond(&serde_json::from_str(&line.unwrap()).unwrap()) {
            std::io::stdout().write_all(format!("{response}\n").as_bytes()).unwrap();
        }
    }
}

/// A catalog whose `notes` is this program.
fn with_command() -> Sandbox {
    let sandbox = Sandbox::new();
    // `ingest` would take the hash in this program's own name for a key.
    let program = sandbox.beside("server").with_extension(std::env::consts::EXE_EXTENSION);
    std::fs::copy(std::env::current_exe().unwrap(), &program).unwrap();
    let server = json!({"command": program, "args": [SERVE]});
    sandbox.write("../config.json", json!({"mcpServers": {"notes": server}}).to_string());
    sandbox.ok(&format!("ingest ../config.json {DRAFT}"));
    sandbox.ok("refresh notes --allow-command");
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox
}

/// Starts the provider over HTTP, and gives its URL.
fn serve() -> String {
    async fn answer(Json(message): Json<Value>) -> Response {
        respond(&message).map_or(StatusCode::ACCEPTED.into_response(), |r| Json(r).into_response())
    }

    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
    RUNTIME.spawn(axum::serve(listener, Router::new().route("/mcp", post(answer))).into_future());
    url
}

fn before_stdio(sandbox: &Sandbox) {
    let program = std::env::current_exe().unwrap();
    let mut proxies = vec![("gate", Agent::of(sandbox, "--allow-command"))];
    match std::env::var("VEX") {
        Ok(vex) => {
            // It does what the gate does: it pins the tools, allows this one, and logs each call.
            let settings = "server = { id = 'notes', pin_store = 'pins.json' }
                policy = { default_action = 'deny', allowed_tools = ['get_note'] }
                audit = { path = 'audit.log' }";
            sandbox.write("../vex/vex.toml", settings);
            let mut vex = Command::new(vex);
            vex.arg(&program)
                .arg(SERVE)
                .env("VEX_CONFIG", "vex.toml")
                .current_dir(sandbox.beside("vex"));
            proxies.push(("vex-mcp", Agent::spawn(vex).greeted(json!({}))));
        }
        Err(_) => println!("Set VEX to compare with vex-mcp."),
    }
    let mut server = Command::new(program);
    server.arg(SERVE);
    let mut direct = Agent::spawn(server).greeted(json!({}));
    println!("Before a stdio server");
    latency(|arguments| direct.call("get_note", arguments), proxies);
}

fn before_http(sandbox: &Sandbox, url: &str) {
    let mut proxies = vec![("gate", Agent::of(sandbox, ""))];
    match std::env::var("SUPERGATEWAY") {
        Ok(script) => {
            let mut node = Command::new("node");
            node.args([&script, "--streamableHttp", url, "--logLevel", "none"]);
            proxies.push(("supergateway", Agent::spawn(node).greeted(json!({}))));
        }
        Err(_) => println!("Set SUPERGATEWAY to compare with it."),
    }
    let mut socket = TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
    println!("Before an HTTP server");
    latency(|arguments| call_directly(&mut socket, arguments), proxies);
}

fn large(server: &str, mut agent: Agent) {
    agent.call("get_note", json!({"id": "1"})).succeeded();
    let before = memory(&agent.process, "VmHWM");
    (0..5).for_each(|_| agent.call("get_note", json!({"id": "large"})).succeeded());
    let (size, peak) = (LARGE_ANSWER >> 20, memory(&agent.process, "VmHWM"));
    println!("Five answers of {size} MiB from {server} raise the peak from {before} to {peak}");
}

/// Calls directly and through each proxy in turn, so that all share the machine's moods.
fn latency(mut call_directly: impl FnMut(Value) -> Value, proxies: Vec<(&str, Agent)>) {
    let mut proxies: Vec<_> =
        proxies.into_iter().map(|(name, agent)| (name, agent, Vec::new())).collect();
    proxies.iter_mut().for_each(|(_, agent, _)| drop(agent.tools()));
    let (arguments, mut direct) = (|| json!({"id": "1", "text": "hello"}), Vec::new());
    for _ in 0..WARM_UP + TIMED {
        direct.push(timed(|| call_directly(arguments())));
        for (_, agent, times) in &mut proxies {
            times.push(timed(|| agent.call("get_note", arguments())));
        }
    }

    let base = percentile(&mut direct, 50);
    println!("  {TIMED} calls each, in turn; a direct call takes {base:.0} µs");
    for (name, agent, times) in &mut proxies {
        let (added, slow) = (percentile(times, 50) - base, percentile(times, 99));
        let peak = memory(&agent.process, "VmHWM");
        println!("  {name:<14}adds {added:>5.0} µs  p99 of a call {slow:>6.0} µs  peak {peak}");
    }
}

/// Uses no HTTP library, whose time would be credited to the proxies.
fn call_directly(socket: &mut TcpStream, arguments: Value) -> Value {
    let params = json!({"name": "get_note", "arguments": arguments});
    let body = web::request("tools/call", params).to_string();
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json";
    let request = format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    socket.write_all(request.as_bytes()).unwrap();
    let mut response = [0; 1_024];
    let length = socket.read(&mut response).unwrap();
    let (_, body) = str::from_utf8(&response[..length]).unwrap().split_once("\r\n\r\n").unwrap();
    serde_json::from_str(body).unwrap()
}

fn timed(call: impl FnOnce() -> Value) -> Duration {
    let started = Instant::now();
    let answer = call();
    let taken = started.elapsed();
    answer.succeeded();
    taken
}

/// In microseconds, without the calls that warmed up.
fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times[WARM_UP..].select_nth_unstable(TIMED * percent / 100).1.as_secs_f64() * 1e6
}

/// Each client is a user with a token and a session, and checks that each answer is its own.
async fn load(sandbox: &Sandbox) {
    let signer = Signer::new("bench").published(sandbox);
    let gate = Listener::start(sandbox, VERIFYING);
    let names: Vec<_> = (0..CLIENTS).map(|n| format!("user-{n}")).collect();
    let users = join_all(names.iter().map(|name| gate.user(&signer, name))).await;
    let logged = || {
        let summary = sandbox.ok("approvals log --summary --format json").json();
        summary["summary"]["outcomes"]["ok"].as_u64().unwrap_or_default() as usize
    };
    let before = (ARRIVED.load(Ordering::Relaxed), logged());

    println!("{CLIENTS} concurrent users over HTTP");
    for stage in 1..=STAGES {
        let started = Instant::now();
        let calling = names.iter().zip(&users).map(async |(name, user)| {
            for n in 0..CALLS_PER_STAGE / CLIENTS {
                let id = format!("{name}/{stage}/{n}");
                let answer = user.call("get_note", json!({"id": id})).await;
                assert_eq!(answer["result"]["content"][0]["text"], id, "{answer}");
            }
        });
        join_all(calling).await;
        let rate = CALLS_PER_STAGE as f64 / started.elapsed().as_secs_f64();
        let (calls, resident) = (stage * CALLS_PER_STAGE, memory(&gate.process, "VmRSS"));
        println!("  after {calls:>6} calls  {rate:>5.0} a second  resident {resident}");
    }
    let calls = STAGES * CALLS_PER_STAGE;
    assert_eq!((ARRIVED.load(Ordering::Relaxed), logged()), (before.0 + calls, before.1 + calls));
    println!("  every call was answered, arrived once, and is in the log");
}

fn memory(process: &Child, figure: &str) -> String {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id()));
    let kib = status.ok().and_then(|status| {
        let line = status.lines().find(|line| line.starts_with(figure))?;
        line.split_whitespace().nth(1)?.parse::<f64>().ok()
    });
    kib.map_or("unknown".to_owned(), |kib| format!("{:.1} MiB", kib / 1024.0))
}
