//! Serves one client on standard input and output, one message a line.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::peer::{self, Peer, Request};
use super::{MAX_REQUEST_BYTES, PARTING_TIME, Route, too_large};
use crate::mcp::message::{self, INVALID_REQUEST, Message, Unreadable};
use crate::signin::LOCAL_USER;

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Serves until the client hangs up or `stop` comes, and lets running calls finish.
pub async fn serve(route: Arc<Route>, stop: impl Future<Output = ()>) -> Result<()> {
    let ((input, output), (outbox, lines)) = (streams(), peer::outbox());
    let (peer, finished) = (Peer::new(LOCAL_USER.into(), outbox), CancellationToken::new());
    route.gate.start();
    let writing = tokio::spawn(write_lines(output, lines, finished.clone()));
    let reading = tokio::spawn(read_lines(input, route.clone(), peer.clone()));
    tokio::spawn({
        let (route, peer) = (route.clone(), peer.clone());
        async move {
            peer.initialized.cancelled().await;
            route.announce_changes(&peer, &peer.aside, json!({})).await;
        }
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

async fn write_lines(
    mut output: Output,
    mut lines: mpsc::Receiver<String>,
    finished: CancellationToken,
) -> io::Result<()> {
    loop {
        let line = tokio::select! {
            biased;
            Some(line) = lines.recv() => line + "\n",
            () = finished.cancelled() => return Ok(()),
        };
        output.write_all(line.as_bytes()).await?;
        output.flush().await?;
    }
}

async fn read_lines(input: Input, route: Arc<Route>, peer: Arc<Peer>) -> io::Result<()> {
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
        if let Err(refusal) = take(&route, &peer, message) {
            let _ = peer.aside.send(refusal).await;
        }
    }
}

/// Fails with the response to a message that cannot be served.
fn take(
    route: &Arc<Route>,
    peer: &Arc<Peer>,
    message: Result<Message, Unreadable>,
) -> Result<(), String> {
    let message = message.map_err(Unreadable::response)?;
    let Some(id) = message.id.clone().filter(|_| message.method.is_some()) else {
        route.take_notice(peer, message);
        return Ok(());
    };
    let mut request = Request::read(peer, message, peer.aside.clone())
        .map_err(|error| message::response(Some(&id), Err(error)))?;
    let serving = route.clone();
    // A large future would be copied several times on its way into a task.
    route.gate.tasks.spawn(Box::pin(async move {
        if let Some(answer) = serving.answer(&mut request).await {
            let _ = request.outbox.send(message::response(Some(&id), answer)).await;
        }
    }));
    Ok(())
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
