//! A server that runs as a child process, one message a line.

use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::{Failure, Inbox, MAX_MESSAGE_BYTES, Turn, Wire};
use crate::net::{self, Claim};
use crate::process::{self, Launch, Process};
use crate::secrets::Redactor;

pub struct Pipe {
    /// `None` once it is closed or broken. Lines get their turn in the order in which they came.
    input: Arc<Mutex<Option<ChildStdin>>>,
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
    let mut command = Command::new(launch.find(program).unwrap_or_else(|| program.into()));
    if let Some(folder) = &launch.folder {
        command.current_dir(folder);
    }
    command.args(arguments).env_clear().envs(launch.env.iter().cloned());
    let (process, stdin, stdout) = Process::start(command)
        .map_err(|error| Failure::Crashed(format!("cannot start `{program}`: {error}")))?;
    let pipe = Arc::new(Pipe { input: Arc::new(Some(stdin).into()), process: Mutex::new(process) });

    let (inbox, wire) = (inbox.clone(), Wire::Stdio(pipe.clone()));
    tasks.spawn(async move {
        read_lines(stdout, claim, &inbox, &wire).await;
        inbox.close();
    });
    Ok(pipe)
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
    /// A line that has been begun is written whole, even if the caller gives up on it meanwhile.
    pub async fn deliver(&self, line: String, turn: Option<Turn>) -> Result<(), Failure> {
        let mut input = self.input.clone().lock_owned().await;
        let gone = || Failure::Broken("the command has ended".to_owned());
        let mut stdin = input.take().ok_or_else(gone)?;
        let mut writing = Box::pin(async move {
            let written = stdin.write_all((line + "\n").as_bytes()).await;
            *input = written.ok().map(|()| stdin);
            drop(turn);
        });
        if futures::poll!(&mut writing).is_pending() {
            tokio::spawn(writing);
        }
        Ok(())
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
        let input = self.input.clone();
        tokio::spawn(async move { input.lock().await.take() });
        self.process.lock().await.stop().await;
    }
}
