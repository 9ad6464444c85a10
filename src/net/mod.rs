//! The only outbound HTTP client. Every hop passes the guard, and every reply has limits.

mod budget;
mod connections;
mod events;
mod guard;
mod reply;
mod resolver;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::{self, HeaderMap};
use reqwest::{Certificate, Method, StatusCode};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use url::Url;

pub use budget::{Budget, Claim};
use connections::Connections;
pub use events::{Event, Events};
pub use guard::{Guard, Refusal};
pub use reply::Reply;
use resolver::Resolver;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
const MAX_RETRIES: usize = 2;
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(10);

/// Why a request got no usable reply. It never holds a URL, which may be secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// No connection was made, so the server saw nothing.
    #[error("could not connect: {0}")]
    Connect(String),
    /// The name servers answered that the host has no address.
    #[error("could not connect: its host name does not exist")]
    NoSuchName,
    #[error("no complete answer in time")]
    Timeout,
    #[error("the reply is larger than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error(
        "the large replies of this run are over their shared limit of {} MiB; name fewer providers",
        budget::SHARED_BYTES >> 20
    )]
    OverBudget,
    #[error("more than {MAX_REDIRECTS} redirects in a row")]
    RedirectLoop,
    #[error("the connection failed: {0}")]
    Broken(String),
}

impl Error {
    /// Whether the same request might succeed later.
    pub fn is_outage(&self) -> bool {
        use Error::*;
        matches!(self, Connect(_) | NoSuchName | Timeout | OverBudget | Broken(_))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &(dyn std::error::Error + 'static) = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        match cause.downcast_ref::<Refusal>() {
            Some(refusal) => Self::Refused(refusal.clone()),
            None if cause.is::<resolver::NoSuchName>() => Self::NoSuchName,
            None if error.is_connect() && cause.to_string().contains("UnknownIssuer") => {
                Self::Connect(
                    "no trusted authority signed its certificate; `--ca-file` adds one".to_owned(),
                )
            }
            None if error.is_connect() => Self::Connect(cause.to_string()),
            None => Self::Broken(cause.to_string()),
        }
    }
}

#[derive(Clone)]
pub struct Settings {
    pub guard: Guard,
    pub proxy: Option<Url>,
    /// Certificates to trust beside the system's, as PEM.
    pub extra_roots: Option<Vec<u8>>,
    /// For one request, from sending it to the end of its reply.
    pub timeout: Duration,
    /// How many requests may await an answer from one host and port.
    pub per_host: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            guard: Guard::default(),
            proxy: None,
            extra_roots: None,
            timeout: Duration::from_secs(15),
            per_host: 32,
        }
    }
}

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Vec<u8>>,
    /// Never set this on a request that carries a credential.
    pub follow_redirects: bool,
    /// Whether to send it again when the server says `Retry-After`.
    pub repeatable: bool,
    /// Replaces the client's time limit.
    pub timeout: Option<Duration>,
    pub lane: Lane,
}

/// Each host has a queue for each of these, so that slow calls hold up nothing else.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    /// The request waits for its turn when it is sent.
    Ordinary,
    /// Its sender has already taken one of the [`turns`](Client::turns).
    Calls,
    /// It waits like an ordinary one, and its reply stays open for as long as a session lasts.
    Announcements,
}

impl Request {
    /// A request that is sent once, to exactly this URL.
    pub fn once(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
            follow_redirects: false,
            repeatable: false,
            timeout: None,
            lane: Lane::Ordinary,
        }
    }

    /// A GET of something public.
    pub fn get(url: Url) -> Self {
        Self { follow_redirects: true, repeatable: true, ..Self::once(Method::GET, url) }
    }

    pub fn header(mut self, name: header::HeaderName, value: &'static str) -> Self {
        (self.headers).insert(name, header::HeaderValue::from_static(value));
        self
    }
}

/// A reply that led to another request: a redirect, or an order to wait.
#[derive(Clone, Debug)]
pub struct Hop {
    pub url: Url,
    pub status: StatusCode,
    pub outcome: String,
}

/// Clones share their connections and their limits.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    queues: Arc<Mutex<Queues>>,
    budget: Budget,
}

type Queues = HashMap<(url::Origin, Lane), Arc<Semaphore>>;

struct Shared {
    connections: Connections,
    extra_roots: Vec<Certificate>,
    resolver: Resolver,
    settings: Settings,
}

impl Shared {
    /// Only a request calls this, since it reads the system's certificates.
    fn http(&self) -> Result<reqwest::Client, Error> {
        let roots = || self.extra_roots.iter().cloned();
        // A machine with no certificates of its own can still speak plain HTTP.
        (self.builder().tls_certs_merge(roots()).build())
            .or_else(|_| self.builder().tls_certs_only(roots()).build())
            .map_err(|error| Error::Connect(Error::from(error).to_string()))
    }

    fn builder(&self) -> reqwest::ClientBuilder {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("catalog/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIME)
            .pool_idle_timeout(Duration::from_secs(4))
            .dns_resolver(self.resolver.clone())
            .no_proxy();
        let Some(proxy) = self.settings.proxy.clone() else { return builder };
        let guard = self.settings.guard.clone();
        builder
            .proxy(reqwest::Proxy::custom(move |url| (!guard.allows(url)).then(|| proxy.clone())))
    }
}

impl Client {
    pub fn new(settings: Settings) -> anyhow::Result<Self> {
        let proxy_host = settings.proxy.as_ref().and_then(Url::host_str).map(str::to_owned);
        let resolver = Resolver::system(settings.guard.clone(), proxy_host);
        Self::with_resolver(settings, resolver)
    }

    fn with_resolver(settings: Settings, resolver: Resolver) -> anyhow::Result<Self> {
        let pem = settings.extra_roots.as_deref();
        let extra_roots = pem.map(Certificate::from_pem_bundle).transpose()?.unwrap_or_default();
        anyhow::ensure!(
            pem.is_none() || !extra_roots.is_empty(),
            "`--ca-file` holds no PEM certificate"
        );
        let (connections, queues) = Default::default();
        let shared = Arc::new(Shared { connections, extra_roots, resolver, settings });
        Ok(Self { shared, queues, budget: Budget::limited() })
    }

    /// The same client for a process that runs on and keeps no reply, so that only the limit on
    /// each reply applies.
    pub fn without_budget(self) -> Self {
        Self { budget: Budget::default(), ..self }
    }

    /// The same connections, for someone who must not wait behind anyone else's requests.
    pub fn with_own_queues(&self) -> Self {
        Self { queues: Arc::default(), ..self.clone() }
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// The queue of those who await the start of an answer from `url`'s host.
    pub fn turns(&self, url: &Url, lane: Lane) -> Arc<Semaphore> {
        let mut queues = self.queues.lock().expect("nothing panics under this lock");
        let queue = queues.entry((url.origin(), lane));
        queue.or_insert_with(|| Arc::new(Semaphore::new(self.shared.settings.per_host))).clone()
    }

    pub fn guard(&self) -> &Guard {
        &self.shared.settings.guard
    }

    pub fn timeout(&self) -> Duration {
        self.shared.settings.timeout
    }

    /// Sends `request`, and returns once the final reply's headers are in.
    pub async fn send(&self, mut request: Request) -> Result<Reply, Error> {
        let (mut hops, mut redirects, mut retries) = (Vec::new(), 0, 0);
        loop {
            let mut reply = self.exchange(&request).await?;
            let (url, status) = (request.url.clone(), reply.status());
            let outcome = if let Some(next) = reply.location().filter(|_| request.follow_redirects)
            {
                redirects += 1;
                if redirects > MAX_REDIRECTS {
                    return Err(Error::RedirectLoop);
                }
                if next.origin() != request.url.origin() {
                    request.headers.remove(header::COOKIE);
                }
                request.url = next;
                "redirected".to_owned()
            } else if let Some(wait) = reply.retry_after().filter(|wait| {
                request.repeatable && retries < MAX_RETRIES && *wait <= LONGEST_RETRY_WAIT
            }) {
                retries += 1;
                drop(reply);
                tokio::time::sleep(wait).await;
                format!("told to wait; asked again after {} s", wait.as_secs())
            } else {
                reply.hops = hops;
                return Ok(reply);
            };
            hops.push(Hop { url, status, outcome });
        }
    }

    async fn exchange(&self, request: &Request) -> Result<Reply, Error> {
        let Shared { connections, resolver, settings, .. } = &*self.shared;
        settings.guard.check(&request.url)?;
        // A proxy resolves the name itself, so look first. Where only it can, it is the guard.
        if let (Some(_), Some(name)) = (&settings.proxy, request.url.domain())
            && let Err(error) = resolver.addresses(name).await
            && let Some(refusal) = error.downcast_ref::<Refusal>()
        {
            return Err(refusal.clone().into());
        }

        let _turn = match request.lane {
            Lane::Calls => None,
            lane => self.turns(&request.url, lane).acquire_owned().await.ok(),
        };
        let (http, seat) = connections.take(&request.url, request.lane, || self.shared.http())?;

        let deadline = Instant::now() + request.timeout.unwrap_or(settings.timeout);
        let mut outgoing = reqwest::Request::new(request.method.clone(), request.url.clone());
        *outgoing.headers_mut() = request.headers.clone();
        *outgoing.body_mut() = request.body.clone().map(Into::into);
        let sent = timeout_at(deadline, http.execute(outgoing)).await;
        let is_proxied = settings.proxy.is_some() && !settings.guard.allows(&request.url);
        match sent.map_err(|_| Error::Timeout)?.map_err(Error::from) {
            Err(Error::NoSuchName) if is_proxied => {
                Err(Error::Connect("the host name of `--proxy` does not exist".to_owned()))
            }
            Err(Error::Connect(why)) if is_proxied => {
                Err(Error::Connect(format!("through `--proxy`, {why}")))
            }
            Err(error) => Err(error),
            Ok(mut response) => {
                response.extensions_mut().insert(seat);
                Ok(Reply::new(response, deadline, self.budget.claim()))
            }
        }
    }
}
