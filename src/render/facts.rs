//! What a provider's page says of one method, as pieces of Markdown that can be compared.

use std::fmt::Display;

use super::markdown::{code, codes, escape, link, prose};
use super::view::{EntryView, MethodView, ReviewView, ToolView};
use crate::model::{Auth, GrantKind, Mark, Mode, Policy, Risk, ToolRule};
use crate::review::ScopeFit;

/// Where on the page a fact stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Topic {
    Purpose,
    Guidance,
    Connection,
    Setup,
    Policy,
    Verified,
    Tools,
}

impl Topic {
    pub const ALL: [Self; 7] = {
        use Topic::*;
        [Purpose, Guidance, Connection, Setup, Policy, Verified, Tools]
    };

    /// Whether a method can have anything to say about it.
    pub fn applies_to(self, method: &MethodView) -> bool {
        method.gives_tools || self < Self::Policy
    }
}

pub struct Fact {
    pub topic: Topic,
    /// What another method's part of the page calls it, when it has the same.
    pub label: String,
    /// Whole lines.
    pub markdown: String,
}

/// The facts of one method, while they are collected.
struct Facts {
    topic: Topic,
    list: Vec<Fact>,
}

impl Facts {
    fn block(&mut self, label: &str, markdown: String) {
        self.list.push(Fact { topic: self.topic, label: label.to_owned(), markdown });
    }

    fn item(&mut self, label: &str, text: impl Display) {
        self.block(label, format!("- **{label}:** {text}\n"));
    }

    /// An item under the latest one.
    fn detail(&mut self, text: impl Display) {
        if let Some(fact) = self.list.last_mut() {
            fact.markdown += &format!("  - {text}\n");
        }
    }
}

/// `store` is the product in which a user can remove a connection, if there is one.
pub fn of(entry: &EntryView, m: &MethodView, store: Option<&str>) -> Vec<Fact> {
    let mut facts = Facts { topic: Topic::Purpose, list: Vec::with_capacity(24) };
    for topic in Topic::ALL.into_iter().filter(|topic| topic.applies_to(m)) {
        facts.topic = topic;
        match topic {
            Topic::Purpose if !m.method.when_to_use.is_empty() => {
                facts.block("Purpose", escape(&m.method.when_to_use) + "\n");
            }
            Topic::Guidance if !m.method.guidance.is_empty() => {
                facts.block("Guidance", prose(&m.method.guidance) + "\n");
            }
            Topic::Connection => connection(&mut facts, m),
            Topic::Setup => setup(&mut facts, entry, m, store),
            Topic::Policy => policy(&mut facts, entry, m),
            Topic::Verified => verified(&mut facts, m),
            Topic::Tools if !m.tools.is_empty() => facts.block(TOOLS, tool_table(&m.tools)),
            Topic::Tools if let Some(rules @ [_, ..]) = m.method.tool_rules.as_deref() => {
                facts.block(TOOLS, rule_table(rules));
            }
            Topic::Purpose | Topic::Guidance | Topic::Tools => {}
        }
    }
    facts.list
}

const TOOLS: &str = "Table of tools";

fn given(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.is_empty())
}

/// `text` after `lead`, or nothing.
fn after(lead: &str, text: Option<String>) -> String {
    text.map(|text| [lead, &text].concat()).unwrap_or_default()
}

fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn connection(facts: &mut Facts, m: &MethodView) {
    let (method, seen) = (m.method, m.observation.as_ref());
    let own_url = || method.generated_url.then(|| "a URL that each user supplies".to_owned());
    let address = after(", at ", given(m.endpoint.as_deref()).map(code).or_else(own_url));
    facts.item("Transport", format_args!("{}{address}.", m.transport));
    if let Some(target) = seen.and_then(|seen| seen.redirects_to).map(code) {
        let text = format_args!("this address leads to {target}, where no credential follows it.");
        facts.item("Redirect", text);
    } else if let Some(first) = seen.and_then(|seen| seen.redirected_from).map(code) {
        let text = format_args!("{first} redirects to it, and credentials follow no redirect.");
        facts.item("Why this address", text);
    }
    let carrier = after(": ", m.key_carrier.as_deref().map(code));
    facts.item("Sign-in", format_args!("{}{carrier}.", m.sign_in));
    if let (Auth::Oauth, Some(seen)) = (method.auth, seen)
        && let Some(issuer) = seen.issuer
    {
        facts.item("Issuer", format_args!("{} ({}).", code(issuer), seen.registration));
    }
    let pins = [&method.authorization_endpoint, &method.token_endpoint];
    let pins = codes(pins.into_iter().filter_map(|pin| given(pin.as_deref())));
    if !pins.is_empty() {
        facts.item("Pinned endpoints", pins + ".");
    }
    if let (Auth::ApiKey, Some(why)) = (method.auth, m.no_oauth) {
        facts.item("Why there is no OAuth", escape(why) + ".");
    }
    let kinds = method.grant_kinds.iter().flatten().map(|kind| match kind {
        GrantKind::User => "personal, for one user",
        GrantKind::Organization => "shared by the organization",
        GrantKind::Agent => "dedicated to one agent",
    });
    let undeclared = |actor| format!("not declared as personal or shared. Calls act as {actor}");
    let whose = match (joined(kinds, "; or "), method.auth) {
        (kinds, _) if !kinds.is_empty() => kinds,
        (_, Auth::Oauth) => undeclared("whoever signed in"),
        (_, Auth::ApiKey) => undeclared("the key's owner"),
        (_, Auth::None) => return,
    };
    facts.item("Whose connection", whose + ".");
}

fn setup(facts: &mut Facts, entry: &EntryView, m: &MethodView, store: Option<&str>) {
    let method = m.method;
    let links = method.console_links.iter().flat_map(|links| {
        [
            ("Register a client", &links.register),
            ("Get a key", &links.keys),
            ("Settings", &links.settings),
        ]
    });
    for (label, url) in links.filter_map(|(label, url)| Some((label, given(url.as_deref())?))) {
        facts.item(label, link(url));
    }
    let fields = method.credential_fields.iter().flatten().chain(method.config_fields());
    for field in fields.filter(|field| field.hidden != Some(true)) {
        let label = escape(&field.label);
        let need = if field.required == Some(true) { "required" } else { "optional" };
        let secrecy = if field.secret == Some(true) { ", secret" } else { "" };
        let help = after(": ", given(field.help.as_deref()).map(escape));
        facts.block(&label, format!("- **{label}** ({need}{secrecy}){help}\n"));
    }
    let is_new = |warning: &&String| entry.research.is_none_or(|row| row.prerequisite != **warning);
    for warning in method.warnings.iter().flatten().filter(is_new) {
        facts.item("Warning", escape(warning));
    }

    let (credential, revocation) = match method.auth {
        Auth::Oauth => ("grant", m.observation.as_ref().and_then(|seen| seen.revocation_endpoint)),
        Auth::ApiKey => ("key", None),
        Auth::None if method.generated_url => ("URL", None),
        Auth::None => return,
    };
    let mut steps = format!("revoke the {credential} at the provider");
    steps.extend(given(revocation).map(|url| format!(" (tokens can be revoked at {})", code(url))));
    steps += &after(", then remove the connection in ", store.map(escape));
    if m.speaks_mcp {
        steps += &format!(". `catalog logout {}` deletes the gate's copy", entry.slug);
        if method.auth == Auth::Oauth {
            steps += ", and revokes it if the issuer offers that";
        }
    }
    facts.item("To disconnect", steps + ".");
}

fn policy(facts: &mut Facts, entry: &EntryView, m: &MethodView) {
    let review = m.review.as_ref();
    if Some(m.method.risk_tier) != entry.tier {
        facts.item("Risk tier", format_args!("{}.", m.method.risk_tier));
    }
    match m.policy {
        Policy::Explicit => facts.item("Scopes", format_args!("exactly {}.", codes(m.scopes))),
        Policy::ProviderDefault => {
            let reason = after(" ", given(review.and_then(|review| review.reason)).map(escape));
            let text = format_args!("none are requested, so the provider chooses.{reason}");
            facts.item("Scopes", text);
        }
        Policy::ProviderKey => {
            let permissions = given(review.and_then(|review| review.key_permissions));
            facts.item("Key permissions", escape(permissions.unwrap_or("not recorded.")));
        }
        Policy::Endpoint => facts.item("Access", "whatever the endpoint offers."),
    }
    if let Some(fit) = &m.scope_fit {
        scope_fit(facts, fit);
    }
    if let Some(review) = review {
        let lapse = if review.holds { "" } else { ", by a review that no longer holds" };
        facts.item("Capability", format_args!("{}{lapse}.", review.capability));
        if !review.actions.is_empty() {
            facts.item("Supported actions", escape(review.actions));
        }
    }
    let mut list = |label, tools: String| {
        if !tools.is_empty() {
            facts.item(label, tools + ".");
        }
    };
    let destructive = m.tools.iter().filter(|tool| tool.risk == Risk::Destructive);
    list("Destructive tools", codes(destructive.map(|tool| tool.name)));
    for (mark, label) in [
        (Mark::Billable, "Billable tools"),
        (Mark::Money, "Tools that move money"),
        (Mark::Outbound, "Tools that reach outsiders"),
        (Mark::Executes, "Tools that run code"),
    ] {
        let marked = m.tools.iter().filter(|tool| tool.marks.contains(&mark));
        list(label, joined(marked.map(|tool| code(tool.name) + suggested(tool, &mark)), ", "));
    }
}

fn suggested(tool: &ToolView, mark: &Mark) -> &'static str {
    if tool.suggested_marks.contains(mark) { " (suggested)" } else { "" }
}

fn scope_fit(facts: &mut Facts, fit: &ScopeFit) {
    let label = match fit.unknown.is_empty() {
        true => "Smallest sufficient scopes",
        false => "Scopes known to be needed",
    };
    let sufficient = codes(&fit.sufficient);
    facts.item(label, format_args!("{}.", given(Some(&sufficient)).unwrap_or("none")));
    if !fit.unknown.is_empty() {
        facts.detail(format!("The needs of these tools are unknown: {}.", codes(&fit.unknown)));
    }
    for (scope, tools) in &fit.lacking {
        facts.detail(format!(
            "{} is not requested, and is needed by {}.",
            code(scope),
            codes(tools)
        ));
    }
    if !fit.unneeded.is_empty() {
        facts.detail(format!("No tool that can run needs {}.", codes(&fit.unneeded)));
    }
    for (needed, wider) in &fit.included_in {
        facts.detail(format!("{} is taken to include {}.", code(wider), code(needed)));
    }
    for (scope, tools) in &fit.freed_by_denying {
        facts.detail(format!("{} could go by denying {}.", code(scope), codes(tools)));
    }
}

fn verified(facts: &mut Facts, m: &MethodView) {
    match &m.review {
        Some(review) => documentation(facts, review),
        None => facts.item("Documentation", "not reviewed."),
    }
    if let Some(seen) = &m.observation {
        let since = format_args!("observed, as it stands since {}.", seen.date);
        facts.item("Metadata", format_args!("{since} A probe without credentials saw:"));
        for (request, status, outcome) in &seen.trace {
            let status = status.map_or("no answer".to_owned(), |status| status.to_string());
            facts.detail(format!("{}: {status}, {}.", code(request), escape(outcome)));
        }
        for deviation in &seen.deviations {
            facts.detail(format!("Deviation: {}.", escape(deviation)));
        }
    } else if let Some(why) = given(m.method.unprobeable.as_deref()) {
        facts.item("Metadata", format_args!("never observed, and not probed: {}", escape(why)));
    } else {
        facts.item("Metadata", "never observed.");
    }
    match m.tools_seen {
        Some((date, how)) => {
            facts.item("Tools", format_args!("listed {how}, as they stand since {date}."));
        }
        None => facts.item("Tools", "never listed."),
    }
    match &m.review {
        Some(review) if !review.live_proof.is_empty() => live_proof(facts, review),
        Some(review) if let Some(claim) = given(review.imported_proof).map(escape) => {
            let text = format_args!("no step is recorded. The imported review says: {claim}");
            facts.item("Live proof", text);
        }
        _ => facts.item("Live proof", "not run."),
    }
}

fn documentation(facts: &mut Facts, review: &ReviewView) {
    let label = if review.evidence.is_empty() { "Access" } else { "Documentation" };
    let source = escape(review.imported_from.unwrap_or("elsewhere"));
    let imported = || format!("imported from {source}, which names no reviewer");
    let by = given(review.reviewer).map_or_else(imported, escape);
    let ending = if review.holds { "." } else { "; the access has changed since." };
    facts.item(label, format_args!("reviewed on {} ({by}){ending}", review.date));
    review.evidence.iter().for_each(|url| facts.detail(link(url)));
    if let Some(limit) = given(review.evidence_limit) {
        facts.detail(format!("Limit: {}", escape(limit)));
    }
}

fn live_proof(facts: &mut Facts, review: &ReviewView) {
    let (passed, all) = (review.passed_steps.len(), review.live_proof.len());
    facts.item("Live proof", format_args!("{passed} of {all} steps passed."));
    let mut open = Vec::new();
    for (step, proof) in &review.live_proof {
        let Some(proof) = proof else {
            open.push(step);
            continue;
        };
        let (note, by) = (escape(proof.note), escape(proof.by));
        let failure = if proof.failed { " **FAILED**" } else { "" };
        facts.detail(format!("{step}{failure}: {note} ({by}, {})", proof.date));
    }
    if !open.is_empty() {
        facts.detail(format!("Not run: {}.", joined(open, ", ")));
    }
}

fn tool_table(tools: &[ToolView]) -> String {
    let mut table =
        "| Tool | Class | Mode | What it does |\n| --- | --- | --- | --- |\n".to_owned();
    for tool in tools {
        table.extend(["| ", &code(tool.name), " | ", tool.risk.as_str()]);
        for mark in &tool.marks {
            table.extend([", ", mark.as_str(), tool.mode.map_or("", |_| suggested(tool, mark))]);
        }
        table.extend([" | ", tool.mode.map_or("awaits review", |mode| mode.as_str())]);
        for (lead, calls) in
            [("; runs at once with ", &tool.run_when), ("; refused with ", &tool.deny_when)]
        {
            table += &after(lead, (!calls.is_empty()).then(|| escape(&calls.join("; or "))));
        }
        table.extend([" | ", &escape(&tool.summary), " |\n"]);
    }
    table
}

fn rule_table(rules: &[ToolRule]) -> String {
    let row = |rule: &ToolRule| {
        let names = codes(rule.names.iter().flatten());
        let names = given(Some(&names)).unwrap_or("`*`");
        let except = after(", but not ", (!rule.except.is_empty()).then(|| codes(&rule.except)));
        let hint = match rule.read_only_hint {
            Some(true) => ", if the server marks it read-only",
            Some(false) => ", if the server does not mark it read-only",
            None => "",
        };
        let marks = rule.marks.iter().map(|mark| mark.as_str());
        let words = rule.risk.map(Risk::as_str).into_iter().chain(marks);
        let class = joined(words.chain(rule.mode.map(Mode::as_str)), ", ");
        let scopes = rule.scopes.as_ref().filter(|scopes| !scopes.is_empty());
        let needs = after(" ", scopes.map(|scopes| format!("(needs {})", codes(scopes))));
        format!("| {names}{except}{hint} | {class}{needs} |\n")
    };
    let head = "No tool has been seen yet. When they are, each awaits its own review, starting from \
                these rules:\n\n| Tools | Class |\n| --- | --- |\n";
    head.to_owned() + &rules.iter().map(row).collect::<String>()
}
