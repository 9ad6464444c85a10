//! A method as a client reaches it without the gate.
//!
//! The access is bound as the gate binds it, with a marker in place of each value that a user
//! supplies, so that the two cannot differ. What a client cannot hold to the review is left out.

use super::Client;
use super::server::{self, Connection, Oauth, Piece, Remote, Server, Text};
use crate::access::{
    Access, Address, Carrier, Credential, Placement, Supplied, Transport, Variable,
};
use crate::model::{Mode, Ownership, ToolReview};
use crate::review::MethodStatus;
use crate::store::MethodEntry;
use crate::text;

/// Stands on both sides of a marker's number. It is the same in a host, a query and a header.
const MARK: &str = "zq7x";

/// The characters that some client's rules read as a wildcard, a variable or their own syntax.
const SPECIAL_IN_RULES: [char; 7] = ['*', '?', '$', '(', ')', '{', '}'];

impl Server {
    pub fn direct(status: &MethodStatus, access: &Access, client: &Client) -> Result<Self, String> {
        let method = status.method;
        if let Some(what) = only_the_gate_can(status, access, client) {
            return Err(format!("only the gate can {what}"));
        }
        let mut markers = Markers::default();
        let supplied = markers.supplied(method, access, client);
        let endpoint = access.bind(&supplied).map_err(|_| "only the gate can check its fields")?;
        let connection = match endpoint.transport {
            Transport::Stdio(_, Some(pinned)) if pinned.takes_age() => {
                return Err("only the gate can keep newer dependencies from its launcher".into());
            }
            Transport::Stdio(launch, _) => Connection::Command {
                words: launch.command.iter().map(|word| markers.text(word)).collect(),
                env: launch.env.iter().map(|(name, v)| (name.clone(), markers.text(v))).collect(),
            },
            Transport::Http { url, headers } => Connection::Remote(Remote {
                is_sse: method.speaks_sse(),
                url: markers.text(url.as_str()),
                headers: (headers.iter())
                    .map(|(name, value)| {
                        let value = String::from_utf8_lossy(value.as_bytes());
                        (spelled_as_reviewed(name.as_str(), access), markers.text(&value))
                    })
                    .collect(),
                oauth: oauth(method, access, client)?,
            }),
        };

        let mut needed = markers.required();
        if let Connection::Remote(Remote { oauth: Some(oauth), .. }) = &connection
            && let Some((id, _)) = &oauth.own_client
        {
            needed.push(format!("the ID of an OAuth client in {id}"));
        }
        let (mut server, mut notes) = (Self::new(method, connection), Vec::new());
        let name = server.name.clone();
        server.add_tools(status, client, |tool, decision| {
            let (mode, why) = mode_without_gate(tool, decision);
            notes.extend(why.map(|why| format!("`{tool}` of `{name}` {why}.")));
            mode
        });
        notes.extend(
            (!needed.is_empty()).then(|| {
                format!("Each user of `{name}` needs {}.", text::listed(needed, usize::MAX))
            }),
        );
        server.notes.extend(notes);
        Ok(server)
    }
}

fn only_the_gate_can(
    status: &MethodStatus,
    access: &Access,
    client: &Client,
) -> Option<&'static str> {
    let mut limits = access.parameters.iter().filter(|field| field.placement.is_some());
    let needs_limit = limits.any(|field| field.must_be_given());
    let reasons = [
        (
            access.address == Address::PerUser,
            "compare each user's own URL with the provider's patterns",
        ),
        (
            status.method.tool_argument_defaults.as_ref().is_some_and(|fixed| !fixed.is_empty()),
            "add its fixed arguments to each call",
        ),
        (
            status.review.is_some_and(|review| review.instructions_denied),
            "keep its denied instructions from the agent",
        ),
        (
            needs_limit && client.variables.vanish_when_unset(),
            "refuse to connect without its required field",
        ),
    ];
    reasons.into_iter().find_map(|(is_so, what)| is_so.then_some(what))
}

/// The mode that is no looser than `decision`, and why it is stricter if it is.
fn mode_without_gate(name: &str, decision: &ToolReview) -> (Mode, Option<&'static str>) {
    match decision.mode {
        Mode::Deny => (Mode::Deny, None),
        _ if name.contains(SPECIAL_IN_RULES) => {
            (Mode::Deny, Some("is denied, since no rule can name it safely"))
        }
        _ if !decision.deny_when.is_empty() => {
            (Mode::Deny, Some("is denied, since only the gate can refuse just some of its calls"))
        }
        Mode::Ask if !decision.run_when.is_empty() => {
            (Mode::Ask, Some("always asks, since only the gate can test its conditions"))
        }
        mode => (mode, None),
    }
}

fn oauth(method: MethodEntry, access: &Access, client: &Client) -> Result<Option<Oauth>, String> {
    if access.credential != Credential::Oauth {
        return Ok(None);
    }
    let (scopes, keys) = (method.scopes().to_vec(), &client.entry.own_client);
    let registers = method.is_owned(Ownership::Dcr);
    if !registers && keys.is_none() {
        return Err(format!("{} takes no OAuth client from the environment", client.title));
    }
    let is_for_scopes =
        !scopes.is_empty() && keys.as_ref().is_some_and(|keys| keys.is_needed_for_scopes);
    let name = |variable: Variable| variable.name_for(method.slug(), &method.key);
    let own_client = (!registers || is_for_scopes)
        .then(|| (name(Variable::ClientId), name(Variable::ClientSecret)));
    Ok(Some(Oauth { scopes, own_client }))
}

/// A bound header's name is in lower case.
fn spelled_as_reviewed(header: &str, access: &Access) -> String {
    let fields = access.parameters.iter().filter_map(|parameter| parameter.placement);
    let mut names = access.key_placements().chain(fields).map(|placement| placement.name);
    names.find(|name| name.eq_ignore_ascii_case(header)).unwrap_or(header).to_owned()
}

/// The variables that stand behind the markers, by number.
#[derive(Default)]
struct Markers(Vec<Piece>);

impl Markers {
    fn add(&mut self, variable: Piece) -> String {
        self.0.push(variable);
        format!("{MARK}{}{MARK}", self.0.len() - 1)
    }

    fn supplied(&mut self, method: MethodEntry, access: &Access, client: &Client) -> Supplied {
        let ours = |variable: Variable| variable.name_for(method.slug(), &method.key);
        let ours_for = |variable, key: &str| {
            let key = key.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            format!("{}__{key}", ours(variable))
        };
        let own = |at: Placement| {
            at.own_variable().filter(|name| server::can_be_referred_to(name)).map(str::to_owned)
        };
        let mut supplied = Supplied::default();
        if let Credential::Key(at) = access.credential {
            let name = own(at).unwrap_or_else(|| ours(Variable::Token));
            let is_optional = access.is_key_optional && at.carrier == Carrier::Variable;
            supplied.token = Some(self.add(if is_optional {
                Piece::Optional(name)
            } else {
                Piece::Required(name)
            }));
        }
        for key in &access.further_keys {
            let (at, field) = (key.placement, &key.field.key);
            let name = own(at).unwrap_or_else(|| ours_for(Variable::Keys, field));
            let variable = match (key.field.required, at.carrier) {
                (Some(false), Carrier::Header | Carrier::Query) => continue,
                (Some(false), Carrier::Variable) => Piece::Optional(name),
                _ => Piece::Required(name),
            };
            supplied.keys.insert(field.clone(), self.add(variable));
        }
        for field in access.parameters.iter().filter(|parameter| parameter.must_be_given()) {
            let key = field.key();
            let name =
                field.own_variable.map_or_else(|| ours_for(Variable::Fields, key), str::to_owned);
            supplied.fields.insert(key.to_owned(), self.add(Piece::Required(name)));
        }
        let passed = access.address.command().into_iter().flat_map(|command| command.variables);
        let passed = passed.filter(|name| server::can_be_referred_to(name)).cloned();
        for name in passed.chain(server::launcher_settings(access, client)) {
            supplied.variables.push((name.clone(), self.add(Piece::Optional(name))));
        }
        supplied
    }

    /// `bound` with each marker as its variable.
    fn text(&self, bound: &str) -> Text {
        let piece = |(index, part): (usize, &str)| match index % 2 {
            0 => Piece::Literal(part.to_owned()),
            _ => (part.parse().ok().and_then(|number: usize| self.0.get(number).cloned()))
                .unwrap_or_else(|| Piece::Literal(format!("{MARK}{part}{MARK}"))),
        };
        if bound.matches(MARK).count() % 2 == 1 || !bound.contains(MARK) {
            return server::literal(bound);
        }
        bound.split(MARK).enumerate().filter(|(_, part)| !part.is_empty()).map(piece).collect()
    }

    fn required(&self) -> Vec<String> {
        let name = |piece: &Piece| match piece {
            Piece::Required(name) => Some(name.clone()),
            _ => None,
        };
        self.0.iter().filter_map(name).collect()
    }
}
