//! Asks one server, without credentials, what it needs.

use url::Url;

use crate::access::{Endpoint, Transport};
use crate::finding::{Code, Finding};
use crate::mcp::{Era, Failure, Incomplete, Rejection, Session, Trace};
use crate::model::{Auth, Date, Deviation, Method, Observation, SignIn, Step, ToolList};
use crate::net::{self, Client, Refusal};
use crate::oauth::{Abilities, Discovery, Documents, challenge};
use crate::tools;

#[derive(Clone)]
pub struct Probe {
    pub asked: Url,
    /// After any redirect: the address to pin.
    pub url: Url,
    pub era: Option<Era>,
    /// Or why nothing can be said.
    pub sign_in: Result<SignIn, String>,
    pub abilities: Abilities,
    /// Why the probe may have missed something. What it did not see is then not taken for removed.
    pub uncertainty: Option<String>,
    pub tools: Tools,
    /// The listed tools that a client must drop, each with the reason.
    dropped: Vec<(String, String)>,
    pub deviations: Vec<Deviation>,
    pub trace: Vec<Step>,
}

#[derive(Clone)]
pub enum Tools {
    Listed(ToolList),
    /// The server wants credentials for its list. With them, this is why it refused.
    Locked(String),
    /// The endpoint answers that it does not exist.
    Gone(String),
    /// The command does not start.
    Crashed(String),
    /// The names that came before the list broke off, and why it did.
    Incomplete(Vec<String>, String),
}

/// Fails only when the guard refuses the server's own address. It keeps to any `known_issuer`,
/// wherever the server now lists that.
pub async fn probe(
    documents: &Documents,
    asked: &Url,
    known_issuer: Option<&str>,
) -> Result<Probe, Refusal> {
    let trace = Trace::recording();
    let mut session = Session::anonymous(&documents.client, asked.clone(), trace.clone());
    let listing = read_offer(&mut session).await;
    let failure = listing.as_ref().err().map(|incomplete| &incomplete.failure);
    if let Some(Failure::Net(net::Error::Refused(refusal))) = failure {
        return Err(refusal.clone());
    }

    let url = session.url().unwrap_or_else(|| asked.clone());
    let mut discovery = Discovery::new(documents, trace.clone(), known_issuer);
    if session.era == Some(Era::LegacySse) {
        discovery.deviate(Code::TransportDeprecated, "the server speaks only HTTP+SSE");
    }
    let sign_in = match failure {
        Some(failure) if failure.wants_credentials() => {
            Ok(discovery.sign_in(&url, failure.rejection()).await)
        }
        Some(failure) if session.era.is_none() => Err(format!("no MCP server answered: {failure}")),
        _ => Ok(discovery.sign_in(&url, None).await),
    };
    // While a request went unanswered or was blocked, the server may still have OAuth.
    let walled = failure.filter(|failure| failure.rejection().is_some_and(Rejection::is_wall));
    let sign_in = sign_in.and_then(|sign_in| match (sign_in.auth, &discovery.outage, walled) {
        (Auth::Oauth, ..) => Ok(sign_in),
        (_, Some(outage), _) if !sign_in.open || sign_in.resource.is_some() => Err(outage.clone()),
        (.., Some(wall)) => Err(format!("the tools could not be listed: {wall}")),
        _ => Ok(sign_in),
    });

    let refusal = failure.and_then(Failure::rejection);
    let is_bare_403 = refusal.is_some_and(|r| r.status == Some(403) && r.challenges.is_empty());
    let listed = listing.iter().flat_map(|list| &list.tools);
    let dropped = listed
        .filter_map(|tool| Some((tools::name(tool).to_owned(), session.obstacle(tool)?)))
        .collect();
    let tools = tools_of(listing, &session);
    let uncertainty = match (discovery.outage, &tools) {
        (Some(why), _) => Some(why),
        (_, Tools::Incomplete(_, why) | Tools::Gone(why)) => Some(why.clone()),
        _ if is_bare_403 => Some("it answers a bare 403, as a filter may".to_owned()),
        _ => discovery.obstructed.then(|| "its metadata is answered by something else".to_owned()),
    };
    Ok(Probe {
        asked: asked.clone(),
        url,
        era: session.era,
        sign_in,
        abilities: discovery.abilities,
        uncertainty,
        tools,
        dropped,
        deviations: discovery.deviations,
        trace: trace.take(),
    })
}

/// The tools behind `endpoint`, which may carry credentials.
pub async fn list_tools(client: &Client, mut endpoint: Endpoint) -> Tools {
    if let Transport::Stdio(launch, _) = &mut endpoint.transport {
        launch.start_where_its_paths_are();
    }
    match Session::new(client, endpoint).await {
        Ok(mut session) => tools_of(read_offer(&mut session).await, &session),
        Err(Failure::Crashed(why)) => Tools::Crashed(why),
        Err(failure) => Tools::Incomplete(Vec::new(), failure.to_string()),
    }
}

async fn read_offer(session: &mut Session) -> Result<ToolList, Incomplete> {
    let tools = match session.negotiate().await {
        Ok(()) => session.list_tools().await,
        Err(failure) => Err(Incomplete { seen: Vec::new(), failure }),
    };
    session.close().await;
    Ok(ToolList { instructions: session.instructions.clone(), tools: tools? })
}

fn tools_of(listing: Result<ToolList, Incomplete>, session: &Session) -> Tools {
    let Incomplete { seen, failure } = match listing {
        Ok(list) => return Tools::Listed(list),
        Err(incomplete) => incomplete,
    };
    let why = failure.to_string();
    match (&failure, failure.status()) {
        (Failure::Crashed(_), _) => Tools::Crashed(why),
        (Failure::Rejected(rejection), _) if rejection.wants_credentials() => {
            let wanted = challenge::insufficient_scope(rejection).map(|scopes| scopes.join(" "));
            Tools::Locked(
                wanted.map_or(why, |it| format!("insufficient_scope, and it asks for: {it}")),
            )
        }
        (Failure::Net(net::Error::NoSuchName), _) | (_, Some(410)) => Tools::Gone(why),
        // Once a session has begun, a 404 says only that the session has ended.
        (_, Some(404)) if session.era.is_none() => Tools::Gone(why),
        _ => Tools::Incomplete(seen, why),
    }
}

impl Tools {
    /// The whole list, or why there is none.
    pub fn listed(self) -> Result<ToolList, String> {
        match self {
            Self::Listed(list) => Ok(list),
            Self::Locked(_) => Err("the server shows them only to an account".to_owned()),
            Self::Gone(why) | Self::Crashed(why) | Self::Incomplete(_, why) => Err(why),
        }
    }
}

impl Probe {
    /// The tools that a client would offer, as far as they were seen.
    pub fn tool_names(&self) -> Vec<&str> {
        let is_kept = |name: &&str| self.dropped.iter().all(|(dropped, _)| dropped != name);
        match &self.tools {
            Tools::Listed(list) => list.tools.iter().map(tools::name).filter(is_kept).collect(),
            Tools::Incomplete(names, _) => names.iter().map(String::as_str).collect(),
            Tools::Locked(_) | Tools::Gone(_) | Tools::Crashed(_) => Vec::new(),
        }
    }

    /// What to record for a draft, which has the address that the probe was redirected to.
    pub fn first_observation(&self, method: &Method, today: &Date) -> Option<Observation> {
        Some(Observation {
            observed_on: today.clone(),
            server_url: method.server_url.clone()?,
            redirects_to: None,
            sign_in: self.sign_in.clone().ok()?,
            first_sign_in: None,
            deviations: self.deviations.clone(),
            trace: self.trace.clone(),
        })
    }

    pub fn redirect(&self) -> Option<String> {
        (self.url != self.asked).then(|| self.url.to_string())
    }

    /// Each deviation, and whatever kept the probe from seeing everything.
    pub fn findings(&self) -> Vec<Finding> {
        let deviations = self.deviations.iter().map(|d| Finding::new(d.code, &d.message));
        let redirect = self
            .redirect()
            .map(|url| Finding::new(Code::UrlPinned, format!("{} redirects to {url}", self.asked)));
        let trouble = match (&self.sign_in, &self.tools) {
            (Err(why), _) => Some(Finding::new(Code::ServerUnreachable, why)),
            (_, Tools::Incomplete(_, why) | Tools::Gone(why)) => {
                Some(Finding::new(Code::ToolsIncomplete, format!("the tool list broke off: {why}")))
            }
            _ => None,
        };
        let dropped = self.dropped.iter().map(|(name, why)| {
            Finding::new(Code::ToolMalformed, format!("clients must drop `{name}`: {why}"))
        });
        redirect.into_iter().chain(deviations).chain(dropped).chain(trouble).collect()
    }
}
