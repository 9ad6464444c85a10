//! What the gate's operator has switched on and supplied. No file of the catalog can change it.

use anyhow::{Context, Result, ensure};

use crate::access::{Access, Credential, Endpoint, Environment, Given, Supplied, Variable};
use crate::review::MethodStatus;
use crate::signin::{self, ClientChoice};
use crate::store::MethodEntry;

pub struct Operator {
    pub environment: Environment,
    /// A gate for many methods gives each only the variables that bear its name.
    pub given: Given,
    pub features: Vec<String>,
    pub allows_commands: bool,
    pub sharing: Sharing,
}

/// Whether callers may use the credentials in the gate's environment.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Allowed,
    Forbidden,
}

impl Operator {
    /// What the environment has for the method, as far as every caller may use it, and the
    /// endpoint that this gives.
    pub(super) fn supply(
        &self,
        method: MethodEntry,
        access: &Access,
        warn: impl Fn(&str),
    ) -> Result<(Supplied, Endpoint)> {
        ensure!(
            !access.address.is_command() || self.allows_commands,
            "the command of {method} runs only with `--allow-command`"
        );
        let mut supplied = self.environment.supplied(method, access, &self.given)?;
        access.require_keys(&supplied).with_context(|| format!("cannot serve {method}"))?;
        if self.sharing == Sharing::Forbidden {
            let had_key = supplied.token.take().is_some();
            let needs_key = access.address.is_command() && access.credential != Credential::None;
            ensure!(
                !needs_key && !supplied.is_confidential(),
                "every user would share what {method} takes from the environment; pass `--shared-key` if that is meant"
            );
            if had_key {
                warn(&format!(
                    "the environment's key for {method} is not used without `--shared-key`"
                ));
            }
        }
        let endpoint = access.bind(&supplied).with_context(|| self.cannot_serve(method))?;
        Ok((supplied, endpoint))
    }

    fn cannot_serve(&self, method: MethodEntry) -> String {
        let own = |variable: Variable| variable.name_for(method.slug(), &method.key);
        match self.given {
            Given::Alone { .. } => format!("cannot serve {method}"),
            Given::AmongOthers => format!(
                "cannot serve {method}, which takes any fields from {} here, and any URL from {}",
                own(Variable::Fields),
                own(Variable::Url)
            ),
        }
    }

    /// The OAuth client as which the gate connects users' accounts.
    pub(super) fn oauth_client(&self, status: &MethodStatus) -> Result<ClientChoice> {
        let method = status.method;
        let value = |variable| self.environment.value(variable, method, &self.given);
        let id = value(Variable::ClientId);
        ensure!(
            id.is_some() || signin::can_register(status),
            "{method} needs a client that the gate's operator has registered with the provider, \
             and has named in {}",
            Variable::ClientId.name_for(method.slug(), &method.key)
        );
        ClientChoice::of(method, id, value(Variable::ClientSecret))
    }
}
