//! A server that runs as a child process, one message a line.

use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use super::{Failure, Inbox, MAX_MESSAGE_BYTES, Turn, Wire};
use crate::net::{self, Claim};
use crate::process::{self, Launch, Process};
use crate::secrets::Redactor;

/// What the task that owns the command's input is told. It writes each line whole, even if the
/// sender gives up on it meanwhile.
enum Input {
    Line(String, Option<Turn>),
    End,
}

pub struct Pipe {
    input: mpsc::Sender<Input>,
    process: Mutex<Process>,
}

pub fn start(
    launch: &Launch,
    inbox: &Arc<Inbox>,
    claim: Claim,
    tasks: &mut JoinSet<()>,
) -> Result<Arc<Pipe>, Failure> {
    let (program, arguments) = (launch.command.split_first())
        .ok_or_else(|| Failure::Crashed("the command is empty".to_owned()))?;
    let file = process::find(program, launch.variable("PATH")).unwrap_or_else(|| program.into());
    let mut command = Command::new(file);
    command.args(arguments).env_clear().envs(launch.env.iter().cloned());
    let (process, stdin, stdout) = Process::start(command)
        .map_err(|error| Failure::Crashed(format!("cannot start `{program}`: {error}")))?;
    let (input, lines) = mpsc::channel(16);
    let pipe = Arc::new(Pipe { input, process: Mutex::new(process) });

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
        let gone = |_| Failure::Broken("the command has ended".to_owned());
        self.input.send(Input::Line(line, turn)).await.map_err(gone)
    }

    /// How the command ended, or that it is silent, with the end of its standard error.
    pub async fn crash(&self, redactor: &Redactor) -> Failure {
        let mut process = self.process.lock().await;
        let what = match process.ended().await {
            Some(status) => format!("the command ended before it answered ({status})"),
            None => "the command is running, and does not answer on its standard output".to_owned(),
        };
        Failure::Crashed(match process::last_words(&process.stderr(), redactor).as_str() {
            "" => format!("{what}; its standard error is empty"),
            words => format!("{what}; its standard error ends with:\n{words}"),
        })
    }

    /// Closes the input first, so that the server can end by itself.
    pub async fn close(&self) {
        let _ = self.input.try_send(Input::End);
        self.process.lock().await.stop().await;
    }
}
