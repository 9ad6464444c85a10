//! Who is at the browser, and whether a form is from one of our own pages.
//!
//! A browser has one random word in a cookie. Everything else about a sign-in is derived from that
//! word with a key of this process, so a stranger's requests take no memory. Signing in replaces
//! the word, and only then is it remembered.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hmac;
use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use cookie::{Cookie, SameSite};
use tokio::time::timeout;

use super::super::headers::only;
use super::super::identity::{Caller, Verifier};
use super::super::rejected::{READING_TIME, Rejected};
use super::Pages;
use super::html::Notice;
use crate::gate::{Event, locked};
use crate::signin::{Answer, Challenge, OpenId, random_word};

pub const CALLBACK: &str = "/sign-in/callback";

/// How long the groups that the issuer named are believed. The next sign-in is usually silent.
const SESSION_LIFETIME: Duration = Duration::from_secs(30 * 60);
const MAX_FORM_BYTES: usize = 64 << 10;
const TOKEN_FIELD: &str = "form-token";

/// How the pages learn who a person is.
pub enum SignIn {
    OpenId(Box<OpenId>),
    /// A proxy has signed the person in, and adds a token for an audience that no agent's has.
    Proxy {
        header: HeaderName,
        audience: String,
    },
}

pub struct Visitors {
    sign_in: SignIn,
    key: hmac::Key,
    sessions: Mutex<HashMap<String, (Caller, Instant)>>,
}

/// An admitted request.
#[derive(Clone)]
pub struct Visit {
    pub pages: Arc<Pages>,
    pub person: Caller,
    /// The origin under which the browser knows the gate.
    pub origin: String,
    /// What each form has to send back.
    pub form_token: String,
    pub form: HashMap<String, String>,
    /// Absent where a proxy keeps the session.
    pub session: Option<String>,
}

impl Visitors {
    pub fn new(sign_in: SignIn) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, random_word().as_bytes());
        Self { sign_in, key, sessions: Mutex::default() }
    }

    /// A word that only this process can derive from `parts`.
    fn derive(&self, parts: &[&str]) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.key, format!("{parts:?}").as_bytes()))
    }

    fn person(&self, word: &str) -> Option<Caller> {
        let (person, since) = locked(&self.sessions).get(word).cloned()?;
        (since.elapsed() < SESSION_LIFETIME).then_some(person)
    }

    /// The state is `SEAL.SALT.PATH`, and the seal ties the rest to the browser's `word`.
    fn challenge(&self, origin: &str, word: &str, salt: &str, path: &str) -> Challenge {
        let derive = |purpose| self.derive(&[purpose, word, salt, path]);
        Challenge {
            redirect_uri: format!("{origin}{CALLBACK}"),
            state: format!("{}.{salt}.{}", derive("state"), BASE64_URL_SAFE_NO_PAD.encode(path)),
            verifier: derive("verifier"),
        }
    }

    /// The challenge that had `state`, if this browser was sent off with it.
    fn recall(&self, origin: &str, word: &str, state: &str) -> Option<Challenge> {
        let challenge = self.challenge(origin, word, state.split('.').nth(1)?, &page_in(state)?);
        is_same(&challenge.state, state).then_some(challenge)
    }
}

/// The page at which a sign-in began. Anyone can make a state up, so it must be one of ours.
fn page_in(state: &str) -> Option<String> {
    let path =
        String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(state.split('.').nth(2)?).ok()?).ok()?;
    let is_ours =
        matches!(path.split('/').collect::<Vec<_>>()[..], ["", "approvals" | "connections", ..]);
    let is_plain = path.bytes().all(|b| b.is_ascii_alphanumeric() || b"/-_.%".contains(&b));
    (is_ours && is_plain).then_some(path)
}

fn is_same(secret: &str, given: &str) -> bool {
    verify_slices_are_equal(secret.as_bytes(), given.as_bytes()).is_ok()
}

/// Over TLS the prefix keeps every other host, even a sibling, from setting the cookie.
fn cookie_name(origin: &str) -> &'static str {
    if origin.starts_with("https:") { "__Host-catalog-gate" } else { "catalog-gate" }
}

fn word_of(origin: &str, headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.find(|cookie| cookie.name() == cookie_name(origin)).map(|own| own.value().to_owned())
}

fn redirect_with(origin: &str, word: &str, target: &str) -> Response {
    let cookie = Cookie::build((cookie_name(origin), word))
        .path("/")
        .http_only(true)
        .secure(origin.starts_with("https:"))
        .same_site(SameSite::Lax);
    ([(header::SET_COOKIE, cookie.to_string())], Redirect::to(target)).into_response()
}

pub async fn admit(State(pages): State<Arc<Pages>>, request: Request, next: Next) -> Response {
    let (request, body) = request.into_parts();
    pages.serve(&request, body, next).await.unwrap_or_else(|rejected| {
        // A form's address is that of its page, with the action after it.
        let page = request.uri.path().rsplit_once('/').map(|(page, _)| page.to_owned());
        let retry = page.filter(|_| matches!(rejected, Rejected::ForeignForm));
        Notice { retry, ..pages.reject(&request, rejected) }.into_response()
    })
}

impl Pages {
    fn verifier(&self) -> &Verifier {
        self.server.verifier.as_ref().expect("the pages need an issuer")
    }

    fn reject(&self, request: &Parts, rejected: Rejected) -> Notice {
        self.server.report_refusal(request, &rejected);
        rejected.into()
    }

    /// Passes the request on to the `next` handler with a [`Visit`], or has the person sign in first.
    async fn serve(
        self: &Arc<Self>,
        request: &Parts,
        body: Body,
        next: Next,
    ) -> Result<Response, Rejected> {
        let (visitors, headers) = (&self.visitors, &request.headers);
        let origin = self.server.sites.called_as(headers).ok_or(Rejected::ForeignSite)?;
        let is_form = request.method == Method::POST;
        let (person, session) = match &visitors.sign_in {
            SignIn::Proxy { header, audience } => {
                (self.verifier().person_behind_proxy(headers, header, audience).await?, None)
            }
            SignIn::OpenId(openid) => {
                let word = word_of(&origin, headers).unwrap_or_else(random_word);
                match visitors.person(&word) {
                    Some(person) => (person, Some(word)),
                    None if is_form => return Err(Rejected::ForeignForm),
                    None => {
                        let path = request.uri.path();
                        let challenge = visitors.challenge(&origin, &word, &random_word(), path);
                        let url = openid.url(&challenge).map_err(|_| Rejected::ForeignSite)?;
                        return Ok(redirect_with(&origin, &word, url.as_str()));
                    }
                }
            }
        };
        self.server.rate.admit(&person.user, Instant::now())?;

        let form_token = visitors.derive(&["form", &person.user, session.as_deref().unwrap_or("")]);
        let body = timeout(READING_TIME, axum::body::to_bytes(body, MAX_FORM_BYTES)).await;
        let body = body.map_err(|_| Rejected::TooSlow)?.map_err(|_| Rejected::ForeignForm)?;
        let form: HashMap<_, _> = url::form_urlencoded::parse(&body).into_owned().collect();
        let is_ours = form.get(TOKEN_FIELD).is_some_and(|given| is_same(&form_token, given))
            && only(headers, &header::ORIGIN).is_none_or(|from| from == origin);
        if is_form && !is_ours {
            return Err(Rejected::ForeignForm);
        }
        let mut request = Request::from_parts(request.clone(), Body::empty());
        let visit = Visit { pages: self.clone(), person, origin, form_token, form, session };
        request.extensions_mut().insert(visit);
        Ok(next.run(request).await)
    }

    /// The person whom the issuer's answer names.
    async fn redeem(
        &self,
        openid: &OpenId,
        origin: &str,
        word: Option<&str>,
        answer: Option<&Answer>,
    ) -> Result<Caller> {
        let answer = answer.context("it is not an answer")?;
        let challenge = word.and_then(|word| self.visitors.recall(origin, word, answer.state()));
        let challenge =
            challenge.context("this browser did not ask for it, or the gate has restarted")?;
        let assertion = openid.conclude(&challenge, answer).await?;
        Ok(self.verifier().person(assertion, openid.client_id(), &challenge.nonce()).await?)
    }
}

pub async fn conclude(State(pages): State<Arc<Pages>>, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let (SignIn::OpenId(openid), Some(origin)) =
        (&pages.visitors.sign_in, pages.server.sites.called_as(&request.headers))
    else {
        return pages.reject(&request, Rejected::ForeignSite).into_response();
    };
    let word = word_of(&origin, &request.headers);
    let answer = request.uri.query().and_then(Answer::read);
    let path = answer.as_ref().and_then(|answer| page_in(answer.state())).unwrap_or("/".into());
    // Another tab has been quicker.
    if word.as_ref().and_then(|word| pages.visitors.person(word)).is_some() {
        return Redirect::to(&path).into_response();
    }
    let person = match pages.redeem(openid, &origin, word.as_deref(), answer.as_ref()).await {
        Ok(person) => person,
        Err(why) => {
            let notice = pages.reject(&request, Rejected::SignInFailed(format!("{why:#}")));
            return Notice { retry: Some(path), ..notice }.into_response();
        }
    };
    pages.server.gate.report(&Event::SignedIn { user: &person.user });
    let (word, mut sessions) = (random_word(), locked(&pages.visitors.sessions));
    sessions.retain(|_, (_, since)| since.elapsed() < SESSION_LIFETIME);
    sessions.insert(word.clone(), (person, Instant::now()));
    redirect_with(&origin, &word, &path)
}

pub async fn sign_out(Extension(visit): Extension<Visit>) -> Notice {
    visit.session.and_then(|word| locked(&visit.pages.visitors.sessions).remove(&word));
    let text = "Your connected accounts stay connected.".to_owned();
    Notice::new(StatusCode::OK, "You are signed out", text)
}
