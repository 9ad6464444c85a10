//! What templates are given: an entry's facts, already put into words.

use std::borrow::Cow;

use clap::ValueEnum;
use serde::Serialize;

use super::markdown::escape;
use super::page_name;
use super::stakes::{self, Stakes};
use crate::access::Address;
use crate::finding::Code;
use crate::model::{
    Auth, Availability, Baseline, Brand, Capability, Date, Exemption, KeyLocation, Mark, Method,
    Mode, Observation, PageProse, Policy, ProofStep, Provider, Research, Risk, Slug, Tier,
    ToolSource, Transport,
};
use crate::review::{MethodStatus, ProviderStatus, ScopeFit, Standing};
use crate::store::{Entry, MethodEntry};
use crate::text;

#[derive(Serialize)]
pub struct EntryView<'a> {
    pub slug: &'a Slug,
    pub name: &'a str,
    /// Absent for a vendor that has only a research row.
    pub provider: Option<&'a Provider>,
    pub notice: Option<&'a str>,
    pub research: Option<&'a Research>,
    pub brand: Option<&'a Brand>,
    pub prose: PageProse,
    pub availability: Option<Availability>,
    pub availability_in_words: String,
    pub tier: Option<Tier>,
    pub tier_in_words: String,
    pub published: bool,
    pub methods: Vec<MethodView<'a>>,
    pub exemptions: &'a [Exemption],
}

#[derive(Serialize)]
pub struct MethodView<'a> {
    pub title: &'a str,
    /// Markdown that leads from an index to its provider's page.
    pub link: String,
    pub method: &'a Method,
    pub gives_tools: bool,
    pub speaks_mcp: bool,
    pub transport: &'static str,
    pub endpoint: Option<String>,
    pub sign_in: String,
    /// The header, parameter or variable that carries the key.
    pub key_carrier: Option<String>,
    pub scopes: &'a [String],
    pub policy: Policy,
    /// Why the server has no browser sign-in, as observed.
    pub no_oauth: Option<&'a str>,
    pub observation: Option<ObservationView<'a>>,
    pub review: Option<ReviewView<'a>>,
    /// What a reviewer has yet to look at.
    pub awaiting: Vec<String>,
    pub tools: Vec<ToolView<'a>>,
    pub tools_seen: Option<(&'a Date, &'static str)>,
    /// The list on record is from the method's present address.
    pub knows_its_tools: bool,
    pub scope_fit: Option<ScopeFit<'a>>,
    pub stakes: Stakes<'a>,
    /// The sign that more is at stake than `stakes` shows.
    pub unknown: Option<String>,
}

#[derive(Serialize)]
pub struct ObservationView<'a> {
    pub date: &'a Date,
    pub issuer: Option<&'a str>,
    pub registration: String,
    pub revocation_endpoint: Option<&'a str>,
    /// Where the method's own address leads.
    pub redirects_to: Option<&'a str>,
    /// The address that was first given, and led to the method's.
    pub redirected_from: Option<&'a str>,
    pub deviations: Vec<&'a str>,
    /// Each request, its status and what followed.
    pub trace: Vec<(String, Option<u16>, &'a str)>,
}

#[derive(Serialize)]
pub struct ReviewView<'a> {
    pub holds: bool,
    pub reviewer: Option<&'a str>,
    pub imported_from: Option<&'a str>,
    pub date: &'a Date,
    pub capability: Capability,
    pub actions: &'a str,
    pub reason: Option<&'a str>,
    pub key_permissions: Option<&'a str>,
    pub evidence: &'a [String],
    pub evidence_limit: Option<&'a str>,
    pub baseline_accepted_by: Option<&'a str>,
    pub imported_proof: Option<&'a str>,
    /// Every step of the checklist; empty until one has been run.
    pub live_proof: Vec<(ProofStep, Option<ProofView<'a>>)>,
    pub passed_steps: Vec<ProofStep>,
    pub failed_steps: Vec<ProofStep>,
}

#[derive(Serialize)]
pub struct ProofView<'a> {
    pub by: &'a str,
    pub date: &'a Date,
    pub note: &'a str,
    pub failed: bool,
}

#[derive(Serialize)]
pub struct ToolView<'a> {
    pub name: &'a str,
    /// For a tool that awaits review, only a suggestion.
    pub risk: Risk,
    /// Absent while the tool awaits review.
    pub mode: Option<Mode>,
    /// Recorded or suggested.
    pub marks: Vec<Mark>,
    pub suggested_marks: Vec<Mark>,
    pub run_when: Vec<String>,
    pub deny_when: Vec<String>,
    pub summary: Cow<'a, str>,
}

impl<'a> EntryView<'a> {
    pub fn of(entry: &'a Entry, status: Option<&'a ProviderStatus<'a>>) -> Self {
        let (provider, research) = (entry.provider.as_deref(), entry.research.as_deref());
        let availability = Availability::of_vendor(provider, research);
        let tier = provider.and_then(Provider::tier).or(research.map(|row| row.risk_tier));
        let status_of = |method: &MethodEntry| {
            status?.methods.iter().find(|status| status.method.index == method.index)
        };
        Self {
            slug: &entry.slug,
            name: research
                .filter(|_| provider.is_none())
                .and_then(|r| r.name.as_deref())
                .unwrap_or(entry.name()),
            provider,
            notice: provider.and_then(|provider| provider.notice.as_deref()),
            research,
            brand: entry.brand.as_deref(),
            prose: provider.and_then(|provider| provider.page.clone()).unwrap_or_default(),
            availability_in_words: availability
                .as_ref()
                .map(|state| match state.is_connectable() && !entry.is_for_store {
                    true => "available".to_owned(),
                    false => state.to_string(),
                })
                .unwrap_or_default(),
            availability,
            tier,
            tier_in_words: tier.map(|tier| meaning(&tier).to_lowercase()).unwrap_or_default(),
            published: status.is_some_and(ProviderStatus::is_published),
            methods: entry
                .methods()
                .map(|method| MethodView::of(method, status_of(&method)))
                .collect(),
            exemptions: entry.exemptions.as_ref().map_or(&[], |file| &file.exemptions),
        }
    }

    /// How many things a template may have to loop over.
    pub fn items(&self) -> usize {
        1 + self.exemptions.len() + self.methods.iter().map(|m| 1 + m.tools.len()).sum::<usize>()
    }
}

/// A value's doc comment, which `--help` also shows.
fn meaning(value: &impl ValueEnum) -> String {
    let help = value.to_possible_value().and_then(|value| value.get_help().cloned());
    help.unwrap_or_default().to_string()
}

impl<'a> MethodView<'a> {
    fn of(method: MethodEntry<'a>, status: Option<&'a MethodStatus<'a>>) -> Self {
        let observation = method.observation();
        let tools: Vec<_> = status.into_iter().flat_map(MethodStatus::standings).collect();
        Self {
            title: method.declared.label.as_deref().unwrap_or(&method.declared.key),
            link: format!(
                "[{}/{}]({})",
                method.slug(),
                escape(&method.key),
                page_name(method.slug())
            ),
            method: method.declared,
            gives_tools: method.gives_tools(),
            speaks_mcp: method.speaks_mcp(),
            transport: match method.transport {
                Transport::McpRemote => "remote MCP",
                Transport::LocalStdio => "local MCP over stdio",
                Transport::RestApi => "REST API",
                Transport::RuntimeAuth => "credentials for the agent's model",
                Transport::ChatSdk => "chat channel",
                Transport::Voice => "voice channel",
            },
            endpoint: Address::of(&method).and_then(Address::shared_text),
            sign_in: sign_in(&method),
            key_carrier: method.key_placement.as_ref().map(|key| match key.location {
                KeyLocation::Header => format!("{}: {}KEY", key.name, key.prefix()),
                _ => format!("{}={}KEY", key.name, key.prefix()),
            }),
            scopes: method.declared.scopes(),
            policy: Policy::of(&method),
            no_oauth: observation.and_then(why_no_oauth),
            observation: observation.map(ObservationView::of),
            review: status.and_then(ReviewView::of),
            awaiting: status.map(MethodStatus::awaiting).unwrap_or_default(),
            knows_its_tools: status.is_some_and(MethodStatus::knows_its_tools),
            scope_fit: status.and_then(MethodStatus::scope_fit),
            stakes: stakes::of(&tools),
            unknown: status.and_then(|status| stakes::unknown(status, &tools)),
            tools: tools.into_iter().filter_map(ToolView::of).collect(),
            tools_seen: method.records.inventory.as_ref().map(|inventory| {
                let source = match inventory.source {
                    ToolSource::Open => "without credentials",
                    ToolSource::SignedIn => "with credentials",
                    ToolSource::SavedList => "from a saved list",
                    ToolSource::Command => "by running the command",
                };
                (&inventory.value.observed_on, source)
            }),
        }
    }
}

fn sign_in(method: &Method) -> String {
    use crate::model::Ownership::*;
    match (method.auth, &method.key_placement) {
        (Auth::None, _) if method.generated_url => {
            "none, beyond what the user's own URL holds".to_owned()
        }
        (Auth::None, _) => "none".to_owned(),
        (Auth::ApiKey, None) => "API key".to_owned(),
        (Auth::ApiKey, Some(key)) => match key.location {
            KeyLocation::Header => "API key, in a header",
            KeyLocation::Query => "API key, in the query",
            KeyLocation::Env => "API key, in the environment",
            KeyLocation::Argument => "API key, in an argument",
            KeyLocation::BodyJson => "API key, in the JSON body",
        }
        .to_owned(),
        (Auth::Oauth, _) => {
            let clients = method.ownership_modes.iter().flatten().map(|mode| match mode {
                Dcr => "a client that registers itself",
                Customer => "the customer's own client",
                PlatformShared => "the platform's shared client",
                PlatformProvisioned => "a client that the platform provisions",
            });
            format!("OAuth, with {}", clients.collect::<Vec<_>>().join(" or "))
        }
    }
}

fn why_no_oauth(seen: &Observation) -> Option<&str> {
    let explained = seen.deviations.iter().find(|d| d.code == Code::OauthUndiscoverable);
    (seen.sign_in.auth == Auth::ApiKey).then_some(match explained {
        Some(deviation) => deviation.message.as_str(),
        None => "the server requires credentials, and publishes no OAuth metadata",
    })
}

impl<'a> ObservationView<'a> {
    fn of(seen: &'a Observation) -> Self {
        let issuer = seen.sign_in.issuer.as_ref();
        let deviations = seen.deviations.iter().filter(|d| d.code != Code::OauthUndiscoverable);
        let mut documents = seen.trace.iter().filter_map(|step| step.document.as_ref());
        let first_hop = seen.trace.first().filter(|step| matches!(step.status, Some(300..400)));
        Self {
            date: &seen.observed_on,
            revocation_endpoint: issuer.and_then(|issuer| {
                documents.rfind(|found| found["issuer"] == issuer.id)?["revocation_endpoint"]
                    .as_str()
            }),
            redirects_to: seen.redirects_to.as_deref(),
            redirected_from: (first_hop.map(|step| step.request.url.as_str()))
                .filter(|url| *url != seen.server_url),
            issuer: issuer.map(|issuer| issuer.id.as_str()),
            registration: issuer.map(|issuer| issuer.registration_in_words()).unwrap_or_default(),
            deviations: deviations.map(|deviation| deviation.message.as_str()).collect(),
            trace: (seen.trace.iter())
                .map(|s| (s.request.to_string(), s.status, s.outcome.as_str()))
                .collect(),
        }
    }
}

impl<'a> ReviewView<'a> {
    fn of(status: &MethodStatus<'a>) -> Option<Self> {
        let review = status.review?;
        let steps = ProofStep::value_variants().iter().filter(|_| !review.live_proof.is_empty());
        let proof = |step| {
            let proof = review.live_proof.get(step)?;
            let (by, date, note) = (&proof.by, &proof.date, &proof.note);
            Some(ProofView { by, date, note, failed: proof.has_failed() })
        };
        Some(Self {
            holds: status.holds(),
            reviewer: review.reviewer.as_deref(),
            imported_from: review.imported_from.as_deref(),
            date: &review.date,
            capability: review.capability,
            actions: &review.actions,
            reason: review.reason.as_deref(),
            key_permissions: review.key_permissions.as_deref(),
            evidence: &review.evidence,
            evidence_limit: review.evidence_limit.as_deref(),
            baseline_accepted_by: review
                .baseline
                .as_ref()
                .map(|Baseline { accepted_by, .. }| accepted_by.as_str()),
            imported_proof: review.imported_proof.as_deref(),
            live_proof: steps.map(|step| (*step, proof(step))).collect(),
            passed_steps: review.passed_steps().map(|(step, _)| step).collect(),
            failed_steps: review.failed_steps().map(|(step, _)| step).collect(),
        })
    }
}

impl<'a> ToolView<'a> {
    /// `None` for a tool that the last list lacked.
    fn of(standing: Standing<'a>) -> Option<Self> {
        let Standing { name, tool, decision, mode, marks, suggested_marks } = standing;
        let first_line = tool?.description().trim().lines().next().unwrap_or_default();
        let mut stops = first_line.match_indices('.').map(|(at, _)| at + 1);
        let end = stops.find(|end| first_line[*end..].starts_with(' '));
        let first_sentence = &first_line[..end.unwrap_or(first_line.len())];
        Some(Self {
            name,
            risk: decision.risk,
            mode,
            marks: [&*marks, &suggested_marks].concat(),
            suggested_marks,
            run_when: decision.run_when.iter().map(ToString::to_string).collect(),
            deny_when: decision.deny_when.iter().map(ToString::to_string).collect(),
            summary: text::shorten(first_sentence.trim_end(), 140),
        })
    }
}
