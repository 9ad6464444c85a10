use anyhow::Result;
use futures::{StreamExt, stream};
use serde::Serialize;

use super::console::{BOLD, DIM, GREEN, PLAIN, YELLOW};
use super::{Console, Context, Exit, inputs};
use crate::finding::{Code, Finding};
use crate::model::{Auth, Registration, SignIn, Step};
use crate::net::Refusal;
use crate::oauth::Documents;
use crate::observe::{self, Probe, Tools};
use crate::sources::pasted::{Credential, Endpoint, Location, Server};
use crate::text;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  catalog probe https://mcp.example.com/mcp\n  catalog probe .vscode/mcp.json --offline"
)]
pub struct Args {
    /// A URL, a file that holds a pasted config, or `-` for standard input
    source: String,
    /// Probe only this one of the source's servers: its name, its URL or its number
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Only read the source; contact nothing
    #[arg(long)]
    offline: bool,
}

const NO_URL: &str = "it has no fixed URL, and a pasted command is never run";

/// `None` for a server that has no URL to ask.
type Outcome = Option<Result<Probe, Refusal>>;

#[derive(Serialize)]
struct Report<'a> {
    servers: Vec<Described<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Described<'a> {
    name: Option<&'a str>,
    server_url: Option<&'a str>,
    credential: Option<&'a Credential>,
    /// A kind of sign-in, or `unknown`. It is null with `--offline`.
    auth: Option<String>,
    registration: Vec<Registration>,
    issuer: Option<&'a str>,
    authorization_endpoint: Option<&'a str>,
    token_endpoint: Option<&'a str>,
    resource_scopes: &'a [String],
    challenge_scopes: &'a [String],
    tools: Vec<&'a str>,
    findings: Vec<Finding>,
    trace: &'a [Step],
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (mut servers, out) = (inputs::servers(&self.source)?, &context.out);
        if let Some(wanted) = &self.server {
            servers = vec![servers.swap_remove(inputs::chosen(&servers, wanted)?)];
        }
        let outcomes: Vec<Outcome> = if self.offline {
            servers.iter().map(|_| None).collect()
        } else {
            let documents = Documents::new(context.client()?);
            let ask = async |server: &Server| match &server.endpoint {
                Endpoint::Url(url) => Some(observe::probe(&documents, url, None).await),
                _ => None,
            };
            context.block_on(stream::iter(&servers).map(ask).buffered(16).collect())?
        };

        for (index, (server, outcome)) in servers.iter().zip(&outcomes).enumerate() {
            if index > 0 {
                out.line("");
            }
            show_source(out, server);
            match outcome {
                Some(Ok(probe)) => show(out, probe),
                None if !self.offline => field(out, "Not probed", NO_URL),
                _ => {}
            }
        }
        let described = servers.iter().zip(&outcomes).map(|(s, outcome)| self.describe(s, outcome));
        out.json(|| Report { servers: described.collect() });

        let probed = || outcomes.iter().flatten();
        if let Some(refusal) = probed().find_map(|outcome| outcome.as_ref().err()) {
            anyhow::bail!("refused to contact the server: {refusal}");
        }
        let unknown = probed().flatten().any(|probe| probe.sign_in.is_err());
        Ok(if unknown { Exit::Inconclusive } else { Exit::Fine })
    }

    fn describe<'a>(&self, server: &'a Server, outcome: &'a Outcome) -> Described<'a> {
        let probe = outcome.as_ref().and_then(|outcome| outcome.as_ref().ok());
        let sign_in = probe.and_then(|probe| probe.sign_in.as_ref().ok());
        let issuer = sign_in.and_then(|sign_in| sign_in.issuer.as_ref());
        let auth = sign_in.map_or("unknown".to_owned(), |sign_in| sign_in.auth.to_string());
        Described {
            name: server.name.as_deref(),
            server_url: match &server.endpoint {
                Endpoint::Url(url) => Some(probe.map_or(url, |probe| &probe.url).as_str()),
                Endpoint::Template(template) => Some(template),
                Endpoint::Stdio(_) => None,
            },
            credential: server.credentials.first(),
            auth: (!self.offline).then_some(auth),
            registration: issuer.map(|issuer| issuer.registration()).unwrap_or_default(),
            issuer: issuer.map(|issuer| &*issuer.id),
            authorization_endpoint: issuer.map(|issuer| &*issuer.authorization_endpoint),
            token_endpoint: issuer.map(|issuer| &*issuer.token_endpoint),
            resource_scopes: sign_in.map_or(&[], |sign_in| &sign_in.resource_scopes),
            challenge_scopes: sign_in.map_or(&[], |sign_in| &sign_in.challenge_scopes),
            tools: probe.map(|probe| probe.tool_names()).unwrap_or_default(),
            findings: match outcome {
                Some(Ok(probe)) => probe.findings(),
                Some(Err(refusal)) => vec![Finding::new(Code::HostRefused, refusal.to_string())],
                None => Vec::new(),
            },
            trace: probe.map_or(&[], |probe| &probe.trace),
        }
    }
}

fn field(out: &Console, name: &str, value: &str) {
    out.spans(&[(BOLD, &format!("{name:<13}")), (PLAIN, value)]);
}

fn show_source(out: &Console, server: &Server) {
    out.styled(BOLD, server.title());
    for Credential { location, name, prefix, .. } in &server.credentials {
        let (name, prefix) =
            (name.as_deref().unwrap_or_default(), prefix.as_deref().unwrap_or_default());
        let place = match location {
            Location::Header => format!("the header `{name}: {prefix}…`"),
            Location::Query => format!("the query parameter `{name}`"),
            Location::Path => "the URL's path".to_owned(),
        };
        field(out, "Credential", &format!("in {place}; its value was dropped"));
    }
}

/// The trace, the verdict, then each deviation with its consequence.
pub fn show(out: &Console, probe: &Probe) {
    out.line("");
    for step in &probe.trace {
        let status = step.status.map_or("---".to_owned(), |status| status.to_string());
        let style = if step.status.is_some_and(|status| status < 300) { GREEN } else { YELLOW };
        out.styled(DIM, format!("  {}", step.request));
        out.spans(&[(style, &format!("    {status} ")), (PLAIN, &step.outcome)]);
    }
    out.line("");
    match &probe.sign_in {
        Ok(sign_in) => show_sign_in(out, sign_in),
        Err(_) => field(out, "Sign-in", "unknown"),
    }
    if let Some(era) = &probe.era {
        field(out, "Protocol", &era.to_string());
    }
    match (&probe.tools, probe.tool_names()) {
        (Tools::Locked(_), _) => field(out, "Tools", "not visible without credentials"),
        (Tools::Incomplete(..) | Tools::Gone(_), names) if names.is_empty() => {}
        (_, names) if names.is_empty() => field(out, "Tools", "none"),
        (_, names) => {
            field(out, "Tools", &format!("{}: {}", names.len(), text::listed(&names, 12)))
        }
    }
    for finding in probe.findings() {
        out.line("");
        out.spans(&[
            (YELLOW.bold(), &format!("{}[{}]", finding.level, finding.code)),
            (BOLD, &format!(": {}", finding.message)),
        ]);
        out.line(format!("  {}", finding.code.rule().why));
        out.line(format!("  help: {}", finding.help));
    }
}

fn show_sign_in(out: &Console, sign_in: &SignIn) {
    let verdict = match sign_in.auth {
        Auth::Oauth if sign_in.open => "OAuth; the tool list is open, so only calls may need it",
        Auth::Oauth => "OAuth",
        Auth::ApiKey => "API key: credentials are required, and OAuth cannot be discovered",
        Auth::None => "none",
    };
    field(out, "Sign-in", verdict);
    let Some(issuer) = &sign_in.issuer else { return };
    field(out, "Issuer", &issuer.id);
    field(out, "  authorize", &issuer.authorization_endpoint);
    field(out, "  token", &issuer.token_endpoint);
    field(out, "Registration", &issuer.registration_in_words());
    let (challenge, resource) =
        (sign_in.challenge_scopes.join(" "), sign_in.resource_scopes.join(" "));
    let scopes = match (&*challenge, &*resource) {
        ("", "") => "none advertised".to_owned(),
        ("", _) => format!("{resource} (from the resource metadata)"),
        _ if resource.is_empty() || resource == challenge => {
            format!("{challenge} (from the challenge)")
        }
        _ => format!("{challenge} (from the challenge; the resource lists {resource})"),
    };
    field(out, "Scopes", &scopes);
}
