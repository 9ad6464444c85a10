//! A reviewed method as a client should see it, in no client's words.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Client;
use super::description::Variables;
use crate::access::{
    Access, Address, Credential, Environment, Supplied, Variable, is_variable_name,
};
use crate::model::{GateUrl, Mode, ToolReview};
use crate::net::{Guard, Refusal};
use crate::review::MethodStatus;
use crate::store::MethodEntry;

/// The gate's own settings, for a client that passes on only the variables that an entry names.
const GATE_SETTINGS: [&str; 5] = [
    "CATALOG_ALLOW_HOST",
    "CATALOG_CA_FILE",
    "CATALOG_PROXY",
    "CATALOG_STATE_DIR",
    "XDG_STATE_HOME",
];

/// The same for the proxies, certificates and mirrors of a package's launcher.
const LAUNCHER_SETTINGS: [&str; 13] = [
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "NO_PROXY",
    "NPM_CONFIG_REGISTRY",
    "PIP_INDEX_URL",
    "SSL_CERT_FILE",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "npm_config_registry",
];

pub struct Server {
    pub name: String,
    /// `slug/method`, for messages.
    pub method: String,
    pub connection: Connection,
    pub tools: Vec<Tool>,
    /// Where the entry is stricter than the review, and what its user must supply.
    pub notes: Vec<String>,
}

pub struct Tool {
    pub name: String,
    /// What the client's rules call it.
    pub rule: String,
    pub mode: Mode,
}

pub enum Connection {
    Command { words: Vec<Text>, env: Vec<(String, Text)> },
    Remote(Remote),
}

pub struct Remote {
    pub url: Text,
    pub is_sse: bool,
    pub headers: Vec<(String, Text)>,
    pub oauth: Option<Oauth>,
}

pub struct Oauth {
    pub scopes: Vec<String>,
    /// The variables for the ID and the secret of a client that the user registers.
    pub own_client: Option<(String, String)>,
}

/// A text, some of which may come from the user's environment.
pub type Text = Vec<Piece>;

#[derive(Clone)]
pub enum Piece {
    Literal(String),
    Required(String),
    Optional(String),
}

pub fn literal(text: &str) -> Text {
    vec![Piece::Literal(text.to_owned())]
}

/// The gates that a client can go through.
pub struct Gates<'a> {
    pub shared: Option<&'a GateUrl>,
    /// How a gate that the client starts finds the catalog; empty if it needs no telling.
    pub catalog: String,
}

impl Server {
    pub fn gated(status: &MethodStatus, access: &Access, client: &Client, gates: &Gates) -> Self {
        let method = status.method;
        // A local server belongs on the user's machine, and so does whatever else only they have.
        let needs_only_account =
            !access.address.is_command() && access.bind(&Supplied::default()).is_ok();
        let mut server = match gates.shared.filter(|_| needs_only_account) {
            Some(gate) => {
                let url = literal(&gate.of(method.slug(), &method.key));
                let remote = Remote { url, is_sse: false, headers: Vec::new(), oauth: None };
                Self::new(method, Connection::Remote(remote))
            }
            None => Self::starting_gate(method, access, client, &gates.catalog),
        };
        server.add_tools(status, client, |_, decision| decision.mode);
        let mut rules = BTreeSet::new();
        server.tools.retain(|tool| tool.mode != Mode::Deny && rules.insert(tool.rule.clone()));
        server
    }

    fn starting_gate(method: MethodEntry, access: &Access, client: &Client, catalog: &str) -> Self {
        let mut words = vec!["catalog"];
        words.extend((!catalog.is_empty()).then_some(["-C", catalog]).into_iter().flatten());
        words.extend(["gate", method.slug()]);
        words.extend(
            has_siblings(method).then_some(["--method", &method.key]).into_iter().flatten(),
        );
        words.extend(access.address.is_command().then_some("--allow-command"));

        let (mut env, mut passed) = (Vec::new(), variables_named_by(access));
        for variable in our_variables_for(access) {
            // The plain name would hand one provider's secret to the gates of all the others.
            env.push((variable.to_string(), literal("")));
            passed.insert(variable.name_for(method.slug(), &method.key));
        }
        if access.credential != Credential::None {
            passed.insert("CATALOG_STATE_KEY".to_owned());
        }
        if matches!(client.variables, Variables::Listed { .. }) {
            passed.extend(GATE_SETTINGS.map(str::to_owned));
            passed.extend(launcher_settings(access, client));
        }
        env.extend(passed.into_iter().map(|name| (name.clone(), vec![Piece::Optional(name)])));

        let words = words.into_iter().map(literal).collect();
        let mut server = Self::new(method, Connection::Command { words, env });
        server.notes.extend(
            needs_of_gate(method, access)
                .map(|needs| format!("Each user of `{}` needs {needs}.", server.name)),
        );
        server
    }

    pub fn new(method: MethodEntry, connection: Connection) -> Self {
        // Clients read an underscore as the end of a server's name.
        let key = method.key.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = match has_siblings(method) {
            true => format!("{}-{key}", method.slug()),
            false => method.slug().to_string(),
        };
        Self { name, method: method.to_string(), connection, tools: Vec::new(), notes: Vec::new() }
    }

    /// Adds each tool that was reviewed, and denies those that were only observed.
    pub fn add_tools(
        &mut self,
        status: &MethodStatus,
        client: &Client,
        mut mode_of: impl FnMut(&str, &ToolReview) -> Mode,
    ) {
        let decided =
            status.tools_in_force().map(|(name, decision)| (name, mode_of(name, decision)));
        let undecided = status.unreviewed_tools().map(|(name, _)| (name, Mode::Deny));
        self.tools.extend(decided.chain(undecided).map(|(name, mode)| Tool {
            name: name.to_owned(),
            rule: (client.tool_name)(&self.name, name),
            mode,
        }));
        if self.tools.is_empty() {
            self.notes.push(format!(
                "No tool of `{}` was reviewed, so none is permitted; list them with `{}`.",
                self.name,
                status.method.command("refresh")
            ));
        }
    }

    pub fn tools_with(&self, modes: &[Mode]) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| modes.contains(&tool.mode))
    }

    /// The tools that have one of `modes`, as the server itself names them.
    pub fn own_names(&self, modes: &[Mode]) -> Value {
        self.tools_with(modes).map(|tool| tool.name.as_str()).collect()
    }
}

fn has_siblings(method: MethodEntry) -> bool {
    method.entry.tool_methods().nth(1).is_some()
}

pub fn launcher_settings(access: &Access, client: &Client) -> impl Iterator<Item = String> {
    let is_needed =
        access.address.is_command() && matches!(client.variables, Variables::Listed { .. });
    LAUNCHER_SETTINGS.into_iter().filter(move |_| is_needed).map(str::to_owned)
}

fn our_variables_for(access: &Access) -> impl Iterator<Item = Variable> {
    let all = [
        (Variable::Token, access.credential != Credential::None),
        (Variable::Keys, !access.further_keys.is_empty()),
        (Variable::Url, access.address == Address::PerUser),
        (Variable::Fields, access.parameters.iter().any(|parameter| !parameter.is_fixed())),
    ];
    all.into_iter().filter_map(|(variable, is_read)| is_read.then_some(variable))
}

/// The variables that a provider file names for its command.
fn variables_named_by(access: &Access) -> BTreeSet<String> {
    let Some(command) = access.address.command() else { return BTreeSet::new() };
    let keys = access.key_placements().filter_map(|placement| placement.own_variable());
    let blanks = access.parameters.iter().filter_map(|parameter| parameter.own_variable);
    let names = command.variables.iter().map(String::as_str).chain(keys).chain(blanks);
    names.filter(|name| can_be_referred_to(name)).map(str::to_owned).collect()
}

/// Whether a name from a provider file is safe inside any client's reference.
pub fn can_be_referred_to(name: &str) -> bool {
    is_variable_name(&name.to_uppercase()) && !Environment::is_ours(name)
}

/// What must be on a machine before the gate can connect, as the end of a sentence.
fn needs_of_gate(method: MethodEntry, access: &Access) -> Option<String> {
    let ours = |variable: Variable| variable.name_for(method.slug(), &method.key);
    let login = format!("`{}`", method.command("login"));
    let mut needs = Vec::new();
    match access.credential {
        Credential::None => {}
        Credential::Oauth => needs.push(login),
        Credential::Key(at) => needs.push(match at.own_variable() {
            Some(own) => own.to_owned(),
            None => format!("{login} or {}", ours(Variable::Token)),
        }),
    }
    needs.extend(access.further_keys.iter().map(|key| match key.placement.own_variable() {
        Some(own) => own.to_owned(),
        None => format!("`{}=…` in {}", key.field.key, ours(Variable::Keys)),
    }));
    needs.extend((access.address == Address::PerUser).then(|| ours(Variable::Url)));
    let blanks = access.parameters.iter().filter(|parameter| parameter.must_be_given());
    needs.extend(blanks.map(|field| match field.own_variable {
        Some(own) => own.to_owned(),
        None => format!("`{}=…` in {}", field.key(), ours(Variable::Fields)),
    }));
    if let Address::Url(url) = access.address
        && let Err(Refusal::Private(host) | Refusal::PlainHttp(host)) = Guard::default().parse(url)
    {
        needs.push(format!("`{host}` in CATALOG_ALLOW_HOST"));
    }
    (!needs.is_empty()).then(|| needs.join(", and "))
}
