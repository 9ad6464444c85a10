//! A server that runs as a child process, one message a line.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::{Failure, Inbox, MAX_MESSAGE_BYTES, Wire};
use crate::access::Launch;

pub struct Pipe {
    input: Mutex<Option<ChildStdin>>,
    child: Mutex<Child>,
}

pub fn start(
    launch: &Launch,
    inbox: &Arc<Inbox>,
    readers: &mut JoinSet<()>,
) -> Result<Arc<Pipe>, Failure> {
    let (program, arguments) = (launch.command.split_first())
        .ok_or_else(|| Failure::Broken("the command is empty".to_owned()))?;
    let mut child = Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(launch.env.iter().cloned())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        // Servers log their configuration there, keys included.
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| Failure::Broken(format!("cannot start `{program}`: {error}")))?;
    let mut output = BufReader::new(child.stdout.take().expect("it was piped"));
    let input = Mutex::new(child.stdin.take());
    let pipe = Arc::new(Pipe { input, child: Mutex::new(child) });

    let (inbox, wire) = (inbox.clone(), Wire::Stdio(pipe.clone()));
    readers.spawn(async move {
        loop {
            let mut line = Vec::new();
            let mut limited = (&mut output).take(MAX_MESSAGE_BYTES as u64);
            if limited.read_until(b'\n', &mut line).await.is_err() || !line.ends_with(b"\n") {
                return inbox.close();
            }
            inbox.receive(&line, &wire).await;
        }
    });
    Ok(pipe)
}

impl Pipe {
    pub async fn deliver(&self, message: &Value) -> Result<(), Failure> {
        let gone =
            || Failure::Broken("the command has ended; run it by hand to see why".to_owned());
        let mut input = self.input.lock().await;
        let line = format!("{message}\n");
        (input.as_mut().ok_or_else(gone)?.write_all(line.as_bytes()).await).map_err(|_| gone())
    }

    /// Closes the input first, so that a launcher such as `npx` can end its own child.
    pub async fn close(&self) {
        let mut child = self.child.lock().await;
        let ended = async {
            self.input.lock().await.take();
            child.wait().await
        };
        if tokio::time::timeout(Duration::from_secs(2), ended).await.is_err() {
            let _ = child.kill().await;
        }
    }
}
