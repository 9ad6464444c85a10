//! Looks at the live servers of many methods, and accounts for everything that it did not see.

mod last_seen;
mod look;
mod packages;
mod round;
mod verdict;

use anyhow::{Context, Result};
use tokio::sync::RwLock;

pub use last_seen::LastSeen;
use look::Plan;
pub use look::{Gap, Look};
pub use packages::{Audit, Pinning, Wanted, pin};
pub use round::{Coverage, Round};
pub use verdict::{Run, stray_variables};

use crate::access::{
    Access, Address, Credential, Environment, Given, Supplied, Transport, Unbound, Variable,
};
use crate::model::{Date, ToolList, ToolSource};
use crate::net::Client;
use crate::oauth::Documents;
use crate::review::{Ground, MethodStatus, Use};
use crate::signin::{Finder, Login, Origin, Vault};
use crate::store::MethodEntry;

/// What a run has to look with. Many rounds may be under way at once.
pub struct Watch<'a> {
    pub documents: Documents,
    pub environment: Environment,
    /// Absent on a machine without a state folder.
    pub vault: Option<Vault>,
    pub allow_command: bool,
    /// Asks the user a question of yes or no.
    pub consents: &'a dyn Fn(&str) -> Result<bool>,
    pub today: Date,
    /// Requests share this, and a question takes it alone: they would time out while it waits.
    pub turn: RwLock<()>,
}

impl Watch<'_> {
    /// One look at each method.
    pub async fn round<'m>(&self, methods: &[MethodEntry<'m>], given: &Given) -> Result<Round<'m>> {
        let (client, environment) = (&self.documents.client, &self.environment);
        let finder = Finder { client, environment, given, vault: self.vault.as_ref() };
        let find = async |&method: &MethodEntry<'m>| match Access::of(method) {
            Ok(access) => self.in_turn(finder.find(method, &access)).await,
            Err(_) => Login::None,
        };
        let logins = futures::future::join_all(methods.iter().map(find)).await;
        let mut plans = Vec::new();
        for (&method, login) in methods.iter().zip(&logins) {
            plans.push(self.plan(method, login, given).await?);
        }
        let looks = self.in_turn(look::survey(&self.documents, &plans, &self.today)).await;

        let mut round = Round::default();
        for ((&method, mut login), mut look) in methods.iter().zip(logins).zip(looks) {
            // A token can end before its time, so one that brought no tools is refreshed, once.
            if !look.saw_tools && self.in_turn(login.renew(client, method)).await {
                let again = [self.plan(method, &login, given).await?];
                look = self
                    .in_turn(look::survey(&self.documents, &again, &self.today))
                    .await
                    .remove(0);
            }
            round.warnings.extend(login.excess().map(|excess| format!("{method}: {excess}")));
            match login {
                Login::Refused(Origin::Stored, why) | Login::Unreviewed(why) => {
                    round.warnings.push(format!("{method}: {why}"));
                }
                Login::Refused(Origin::Variable(_), why) => look.miss(Gap::Refused, why),
                Login::Outage(why) => look.miss(Gap::Outage, why),
                Login::StateError(why) => look.miss(Gap::CouldNotRun, why),
                Login::None | Login::Live(_) => {}
            }
            round.looks.push((method, look));
        }
        Ok(round)
    }

    async fn in_turn<T>(&self, requests: impl Future<Output = T>) -> T {
        let _shared = self.turn.read().await;
        requests.await
    }

    async fn ask(&self, question: &str) -> Result<bool> {
        let _alone = self.turn.write().await;
        (self.consents)(question)
    }

    async fn plan<'m>(
        &self,
        method: MethodEntry<'m>,
        login: &Login,
        given: &Given,
    ) -> Result<Plan<'m>> {
        let mut plan = Plan { method, url: None, endpoint: None, look: Look::default() };
        match Access::of(method) {
            Ok(access) => (self.route(&mut plan, &access, login, given).await)
                .with_context(|| format!("cannot connect to {method}"))?,
            Err(why) => plan.look.miss(Gap::NoServer, why),
        }
        Ok(plan)
    }

    /// Fills in where to ask, or why not to.
    async fn route(
        &self,
        plan: &mut Plan<'_>,
        access: &Access<'_>,
        login: &Login,
        given: &Given,
    ) -> Result<()> {
        let method = plan.method;
        let supplied = login.fill(self.environment.supplied(method, access, given)?);
        let skipped = if method.entry.is_masked {
            Some("its provider file holds a credential")
        } else if access.address.is_command() && !self.allow_command {
            Some("its command runs only with `--allow-command`")
        } else {
            if let Some(name) = self.empty_variable(method, access, &supplied, given) {
                let why = format!("{name} is set and empty, as a misspelt secret leaves it");
                plan.look.miss(Gap::Refused, why);
            }
            method.unprobeable.as_deref().filter(|_| !supplied.is_confidential())
        };
        if let Some(why) = skipped {
            plan.look.miss(Gap::Skipped, why);
            return Ok(());
        }

        let url = access.public_url(&supplied.fields).ok().filter(|_| method.unprobeable.is_none());
        let endpoint = match access.bind(&supplied) {
            Ok(endpoint) => endpoint,
            Err(invalid @ Unbound::Invalid(_)) => return Err(invalid.into()),
            Err(missing) => {
                // With a credential, the fields are all that is missing.
                let is_the_reason = url.is_none() || supplied.is_confidential();
                if is_the_reason {
                    plan.look.miss(Gap::Skipped, missing);
                }
                plan.url = url;
                return Ok(());
            }
        };
        if supplied.is_confidential()
            && let Err(refusal) = MethodStatus::of(method).admit(Use::SendCredential)
            && !self.ask(&format!("{refusal}. Send {} your credential?", access.address)).await?
        {
            let gap = match refusal.ground {
                Ground::Unreviewed | Ground::Unobserved => Gap::Unreviewed,
                Ground::Blocked | Ground::Withheld | Ground::FeatureOff => Gap::Skipped,
            };
            plan.look.miss(gap, format!("the credential was not sent, since {refusal}"));
            return Ok(());
        }
        let is_plain = matches!(&endpoint.transport,
            Transport::Http { url: dialled, headers } if Some(dialled) == url.as_ref() && headers.is_empty());
        (plan.url, plan.endpoint) = (url, (!is_plain).then_some(endpoint));
        Ok(())
    }

    /// The variable that was meant to hold what the method lacks.
    fn empty_variable(
        &self,
        method: MethodEntry,
        access: &Access,
        supplied: &Supplied,
        given: &Given,
    ) -> Option<&str> {
        let lacking = [
            (Variable::Token, access.credential != Credential::None && supplied.token.is_none()),
            (Variable::Url, access.address == Address::PerUser && supplied.secret_url.is_none()),
        ];
        (lacking.into_iter().filter(|(_, is_lacking)| *is_lacking))
            .filter_map(|(variable, _)| self.environment.find(variable, method, given))
            .find_map(|(name, value)| value.is_empty().then_some(name))
    }
}

/// The round in which unreviewed code lists its tools, without any real credential.
pub async fn with_placeholders<'m>(
    client: &Client,
    method: MethodEntry<'m>,
    environment: &Environment,
    given: &Given,
    today: &Date,
) -> Round<'m> {
    let endpoint = || {
        let access = Access::of(method)?;
        let supplied = access.with_placeholders(environment.supplied(method, &access, given)?);
        anyhow::Ok(access.bind(&supplied)?)
    };
    let mut plan = Plan { method, url: None, endpoint: None, look: Look::default() };
    match endpoint() {
        Ok(endpoint) => plan.endpoint = Some(endpoint),
        Err(why) => plan.look.miss(Gap::Skipped, why),
    }
    let look = look::survey(&Documents::new(client.clone()), &[plan], today).await.remove(0);
    Round { looks: vec![(method, look)], ..Round::default() }
}

/// The round in which a saved `tools/list` stands in for asking the server.
pub fn from_saved_list<'m>(method: MethodEntry<'m>, list: ToolList, today: &Date) -> Round<'m> {
    let mut look = Look::default();
    look.take_tools(method, list, ToolSource::SavedList, today);
    Round { looks: vec![(method, look)], ..Round::default() }
}
