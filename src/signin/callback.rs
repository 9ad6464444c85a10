//! The loopback address to which the browser returns.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::RawQuery;
use axum::http::{StatusCode, header};
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Answer, Failure, Redirect};
use crate::model::words;

/// A browser may hold spare connections open, so the page gets only this long to leave.
const LONGEST_GOODBYE: Duration = Duration::from_secs(1);

const STRAY: &str = "This is not the answer that `catalog login` is waiting for.";
const SUCCESS: &str = "You are signed in, and can close this page.";
const FAILURE: &str = "The sign-in failed. Your terminal says why.";

words!(CallbackHost { Address = "127.0.0.1", Name = "localhost" });

pub struct Callback {
    listeners: Vec<TcpListener>,
    host: CallbackHost,
    port: u16,
}

impl Callback {
    /// Listens on `port`, or on a free one for 0.
    pub async fn listen(host: CallbackHost, port: u16) -> Result<Self> {
        let taken = |port| format!("cannot listen on port {port}; choose another `--port`");
        let first = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.context(taken(port))?;
        let (port, mut listeners) = (first.local_addr()?.port(), vec![first]);
        // A browser may take `localhost` for ::1, where no other program may get the answer.
        if host == CallbackHost::Name {
            match TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await {
                Err(error) if error.kind() != ErrorKind::AddrInUse => {}
                second => listeners.push(second.context(taken(port))?),
            }
        }
        Ok(Self { listeners, host, port })
    }

    pub fn redirect(&self) -> Redirect {
        Redirect {
            uri: format!("http://{}:{}/callback", self.host, self.port),
            advice: (self.host == CallbackHost::Address).then_some(
                "if the issuer takes only `localhost`, pass `--callback-host localhost`",
            ),
        }
    }

    /// Has `conclude` deal with the answer that carries `state`, and tells the browser how that
    /// went. Any other request is turned away. No page repeats anything that it was sent.
    pub async fn receive<T>(
        self,
        state: &str,
        patience: Duration,
        conclude: impl AsyncFnOnce(Answer) -> Result<T>,
    ) -> Result<T> {
        let (answers, mut inbox) = mpsc::channel(1);
        let state = state.to_owned();
        let handle = async move |RawQuery(query): RawQuery| {
            let (tell, told) = oneshot::channel();
            if let Some(answer) = answer_in(&query.unwrap_or_default(), &state) {
                let _ = answers.try_send((answer, tell));
            } else {
                drop(tell);
            }
            let (status, words) = told.await.unwrap_or((StatusCode::BAD_REQUEST, STRAY));
            (status, [(header::CACHE_CONTROL, "no-store")], words)
        };
        let router = axum::Router::new().route("/callback", get(handle));
        let stop = CancellationToken::new();
        let serve = |listener| {
            let serving = axum::serve(listener, router.clone());
            serving.with_graceful_shutdown(stop.clone().cancelled_owned()).into_future()
        };
        let serving =
            tokio::spawn(futures::future::join_all(self.listeners.into_iter().map(serve)));

        let Ok(Some((answer, tell))) = timeout(patience, inbox.recv()).await else {
            let seconds = patience.as_secs();
            let why = format!("no answer came within {seconds} s; `--wait` allows longer");
            return Err(Failure::Refused(why).into());
        };
        drop(inbox);
        let outcome = conclude(answer).await;
        let _ = tell.send(match outcome {
            Ok(_) => (StatusCode::OK, SUCCESS),
            Err(_) => (StatusCode::BAD_REQUEST, FAILURE),
        });
        stop.cancel();
        let _ = timeout(LONGEST_GOODBYE, serving).await;
        outcome
    }
}

fn answer_in(query: &str, state: &str) -> Option<Answer> {
    Answer::read(query).filter(|answer| answer.state() == state)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unambiguous_answer_with_our_state_counts() {
        for query in ["code=c&state=s", "state=s&error=access_denied", "state=%73&code=c&x=1"] {
            assert!(answer_in(query, "s").is_some(), "{query}");
        }
        let strays = "state=s code=c code=c&state=t code=&state=s error=e&state= \
            code=c&state=t&state=s code=c&state=s&iss=a&iss=b";
        for query in strays.split_whitespace() {
            assert!(answer_in(query, "s").is_none(), "{query}");
        }
    }
}
