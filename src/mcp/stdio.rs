//! A server that runs as a child process, one message a line.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use super::{Failure, Inbox, MAX_MESSAGE_BYTES, Turn, Wire};
use crate::access::Launch;
use crate::net::{self, Claim};

/// What the task that owns the command's input is told. It writes each line whole, even if the
/// sender gives up on it meanwhile.
enum Input {
    Line(String, Option<Turn>),
    End,
}

pub struct Pipe {
    input: mpsc::Sender<Input>,
    child: Mutex<Child>,
}

pub fn start(
    launch: &Launch,
    inbox: &Arc<Inbox>,
    claim: Claim,
    tasks: &mut JoinSet<()>,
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
    let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("they were piped");
    let (input, lines) = mpsc::channel(16);
    let pipe = Arc::new(Pipe { input, child: Mutex::new(child) });

    let (inbox, wire) = (inbox.clone(), Wire::Stdio(pipe.clone()));
    tasks.spawn(write_lines(lines, stdin));
    tasks.spawn(async move {
        read_lines(stdout, claim, &inbox, &wire).await;
        inbox.close();
    });
    Ok(pipe)
}

async fn write_lines(mut lines: mpsc::Receiver<Input>, mut stdin: ChildStdin) {
    while let Some(Input::Line(line, _turn)) = lines.recv().await {
        if stdin.write_all((line + "\n").as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn read_lines(stdout: ChildStdout, mut claim: Claim, inbox: &Arc<Inbox>, wire: &Wire) {
    let mut output = BufReader::with_capacity(64 << 10, stdout);
    // `None` while the rest of a line that is too long is skipped.
    let mut line = Some(Vec::new());
    while let Ok(buffered @ [_, ..]) = output.fill_buf().await {
        let end = memchr::memchr(b'\n', buffered);
        let length = end.map_or(buffered.len(), |end| end + 1);
        if let Some(start) = &mut line {
            start.extend_from_slice(&buffered[..length]);
            let fits = match start.len() <= MAX_MESSAGE_BYTES {
                true => claim.resize(start.capacity()),
                false => Err(net::Error::TooLarge(MAX_MESSAGE_BYTES)),
            };
            if let Err(error) = fits {
                inbox.receive_part(start, error);
                line = None;
            }
        }
        output.consume(length);
        if let Some(whole) = end.and_then(|_| line.replace(Vec::new())) {
            inbox.receive(whole, wire);
        }
        if line.as_ref().is_none_or(Vec::is_empty) {
            let _ = claim.resize(0);
        }
    }
}

impl Pipe {
    pub async fn deliver(&self, line: String, turn: Option<Turn>) -> Result<(), Failure> {
        let gone =
            |_| Failure::Broken("the command has ended; run it by hand to see why".to_owned());
        self.input.send(Input::Line(line, turn)).await.map_err(gone)
    }

    /// Closes the input first, so that a launcher such as `npx` can end its own child.
    pub async fn close(&self) {
        let mut child = self.child.lock().await;
        let ended = async {
            let _ = self.input.send(Input::End).await;
            child.wait().await
        };
        if tokio::time::timeout(Duration::from_secs(2), ended).await.is_err() {
            let _ = child.kill().await;
        }
    }
}
