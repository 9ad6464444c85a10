//! Serves one client on standard input and output, one message a line.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;

use super::peer::{self, Peer, Request};
use super::{MAX_REQUEST_BYTES, PARTING_TIME, Route, too_large};
use crate::mcp::message::{self, INVALID_REQUEST, Message, Unreadable};
use crate::signin::LOCAL_USER;

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

struct Client {
    route: Arc<Route>,
    peer: Arc<Peer>,
    output: Mutex<Output>,
}

/// Serves until the client hangs up or `stop` comes, and lets running calls finish.
pub async fn serve(route: Arc<Route>, stop: impl Future<Output = ()>) -> Result<()> {
    route.require_local_credential().await?;
    let ((input, output), (outbox, queued)) = (streams(), peer::outbox());
    let (peer, finished) = (Peer::new(LOCAL_USER.into(), outbox), CancellationToken::new());
    let client =
        Arc::new(Client { route: route.clone(), peer: peer.clone(), output: output.into() });
    route.gate.start();
    let writing = tokio::spawn(client.clone().write_queued(queued, finished.clone()));
    let reading = tokio::spawn(client.clone().read_lines(input));
    tokio::spawn(async move {
        let Client { route, peer, .. } = &*client;
        peer.initialized.cancelled().await;
        route.announce_changes(peer, &peer.aside, json!({})).await;
    });
    tokio::select! {
        _ = reading => {
            peer.ended.cancel();
            // What the client sent before it hung up is still served.
            route.gate.finish_requests().await;
        }
        () = stop => {}
    }
    route.gate.stop(std::slice::from_ref(&route)).await;
    finished.cancel();
    let _ = tokio::time::timeout(PARTING_TIME, writing).await;
    Ok(())
}

async fn write_line(output: &mut Output, line: String) -> io::Result<()> {
    output.write_all((line + "\n").as_bytes()).await?;
    output.flush().await
}

impl Client {
    async fn write_queued(
        self: Arc<Self>,
        mut queued: mpsc::Receiver<String>,
        finished: CancellationToken,
    ) -> io::Result<()> {
        loop {
            tokio::select! {
                biased;
                Some(line) = queued.recv() => write_line(&mut *self.output.lock().await, line).await?,
                // The lock waits for an answer that is being written.
                () = finished.cancelled() => return self.output.lock().await.flush().await,
            }
        }
    }

    async fn read_lines(self: Arc<Self>, input: Input) -> io::Result<()> {
        let mut input = BufReader::with_capacity(64 << 10, input);
        let mut next_part = async || {
            let mut part = Vec::new();
            (&mut input).take(MAX_REQUEST_BYTES as u64 + 1).read_until(b'\n', &mut part).await?;
            io::Result::Ok((part.len() > MAX_REQUEST_BYTES && !part.ends_with(b"\n"), part))
        };
        loop {
            let message = match next_part().await? {
                (true, start) => {
                    while let (true, _) = next_part().await? {}
                    Err(Unreadable::of(&start, too_large(), INVALID_REQUEST))
                }
                (_, line) if line.is_empty() => return Ok(()),
                (_, line) if line.trim_ascii().is_empty() => continue,
                (_, line) => Message::read(line),
            };
            if let Err(refusal) = self.take(message).await {
                let _ = self.peer.aside.send(refusal).await;
            }
        }
    }

    /// Fails with the response to a message that cannot be served.
    async fn take(self: &Arc<Self>, message: Result<Message, Unreadable>) -> Result<(), String> {
        let (message, outbox) = (message.map_err(Unreadable::response)?, self.peer.aside.clone());
        let Some((id, message)) = self.route.receive(&self.peer, message) else { return Ok(()) };
        let mut request = Request::read(&self.peer, message, outbox)
            .map_err(|error| message::response(Some(&id), Err(error)))?;
        let (client, running) = (self.clone(), self.route.gate.tasks.token());
        let mut serving = Box::pin(async move {
            let Some(answer) = client.route.answer(&mut request).await else { return };
            let (line, outbox) = (message::response(Some(&id), answer), &request.outbox);
            // Unless that would overtake another message, the answer saves the way through the queue.
            match client.output.try_lock() {
                Ok(mut output) if outbox.capacity() == outbox.max_capacity() => {
                    // A client that has stopped reading must not keep the gate from stopping.
                    drop(running);
                    let _ = write_line(&mut output, line).await;
                }
                busy => {
                    drop(busy);
                    let _ = outbox.send(line).await;
                }
            }
        });
        // A call is begun here, and the yield lets it go out. Making a task for it and reading on
        // can then be done while the server works.
        if futures::poll!(&mut serving).is_pending() {
            tokio::task::yield_now().await;
            tokio::spawn(serving);
        }
        Ok(())
    }
}

/// Tokio's own standard streams take each message through another thread, which costs more than
/// all the rest of a call. So a pipe or a socket, as clients give, is polled directly.
#[cfg(unix)]
fn streams() -> (Input, Output) {
    use std::os::fd::{AsFd, BorrowedFd};

    use tokio::net::UnixStream;
    use tokio::net::unix::pipe::{Receiver, Sender};

    fn socket(stream: BorrowedFd) -> io::Result<UnixStream> {
        let socket = std::os::unix::net::UnixStream::from(stream.try_clone_to_owned()?);
        socket.local_addr()?;
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket)
    }

    let (stdin, stdout) = (io::stdin(), io::stdout());
    let (stdin, stdout) = (stdin.as_fd(), stdout.as_fd());
    let input = (stdin.try_clone_to_owned().and_then(Receiver::from_owned_fd))
        .map(|pipe| Box::new(pipe) as Input)
        .or_else(|_| socket(stdin).map(|socket| Box::new(socket) as Input));
    let output = (stdout.try_clone_to_owned().and_then(Sender::from_owned_fd))
        .map(|pipe| Box::new(pipe) as Output)
        .or_else(|_| socket(stdout).map(|socket| Box::new(socket) as Output));
    (
        input.unwrap_or_else(|_| Box::new(tokio::io::stdin())),
        output.unwrap_or_else(|_| Box::new(tokio::io::stdout())),
    )
}

#[cfg(not(unix))]
fn streams() -> (Input, Output) {
    (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()))
}
