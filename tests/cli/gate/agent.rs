//! An MCP client that drives a server over its standard streams.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::Sandbox;

pub fn hello(capabilities: Value) -> Value {
    let client = json!({"name": "tests", "version": "1"});
    json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client})
}

/// `params` with what every request carries in 2026-07-28.
pub fn stateless(mut params: Value, capabilities: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    });
    params
}

/// The answer of a person who ticks the gate's box.
pub fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

pub trait Said {
    /// Requires the answer to a call that succeeded.
    fn succeeded(&self);
    /// Requires an error, of either kind, with these words.
    fn failed(&self, words: &str);
}

impl Said for Value {
    #[track_caller]
    fn succeeded(&self) {
        assert!(
            self["result"]["content"].is_array() && self["result"]["isError"] != true,
            "{self}"
        );
    }

    #[track_caller]
    fn failed(&self, words: &str) {
        let is_error = self["result"]["isError"] == true || self["error"].is_object();
        assert!(is_error && self.to_string().contains(words), "no failure with {words:?}: {self}");
    }
}

pub struct Agent {
    pub process: Child,
    output: BufReader<ChildStdout>,
    next_id: u64,
    pub greeting: Value,
    pub notifications: Vec<Value>,
}

impl Agent {
    /// A client of `gate notes` that cannot ask.
    pub fn of(sandbox: &Sandbox, flags: &str) -> Self {
        Self::spawn(sandbox.command(&format!("gate notes {flags}"))).greeted(json!({}))
    }

    pub fn spawn(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        Self { process, output, next_id: 0, greeting: Value::Null, notifications: Vec::new() }
    }

    pub fn greeted(mut self, capabilities: Value) -> Self {
        self.greeting = self.request("initialize", hello(capabilities))["result"].take();
        self.send(json!({"method": "notifications/initialized"}));
        self
    }

    pub fn write(&mut self, line: &str) {
        self.process.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(&message.to_string());
    }

    pub fn read_line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line
    }

    pub fn read(&mut self) -> Value {
        serde_json::from_str(&self.read_line())
            .expect("the server ended, or printed something else than JSON")
    }

    /// The next answer or request, with the notifications before it set aside.
    pub fn receive(&mut self) -> Value {
        loop {
            match self.read() {
                notice if notice["method"].is_string() && notice["id"].is_null() => {
                    self.notifications.push(notice);
                }
                message => return message,
            }
        }
    }

    /// Sends a request without waiting, and gives its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.next_id += 1;
        self.send(json!({"id": self.next_id, "method": method, "params": params}));
        self.next_id
    }

    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        self.receive()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin_call(tool, arguments);
        self.receive()
    }

    /// A call whose arguments are sent just as they are spelled.
    pub fn call_spelled(&mut self, tool: &str, arguments: &str) -> Value {
        self.begin_spelled(tool, arguments);
        self.receive()
    }

    pub fn begin_spelled(&mut self, tool: &str, arguments: &str) {
        let params = format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#);
        self.write(&format!(
            r#"{{"jsonrpc":"2.0","id":0,"method":"tools/call","params":{params}}}"#
        ));
    }

    pub fn tools(&mut self) -> Vec<String> {
        let listed = self.request("tools/list", json!({}));
        let tools = listed["result"]["tools"].as_array().unwrap_or_else(|| panic!("{listed}"));
        tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
