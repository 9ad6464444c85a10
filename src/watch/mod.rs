//! Looks at the live servers of many methods, and accounts for everything that it did not see.

mod last_seen;
mod look;
mod packages;
mod round;
mod verdict;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use clap::ValueEnum;
use futures::future::join_all;
use tokio::sync::{OnceCell, RwLock};
use url::Url;

pub use last_seen::LastSeen;
pub use look::{Gap, Look};
pub use packages::Audit;
pub use round::{Coverage, Round};
pub use verdict::{Run, stray_variables};

use crate::access::{
    Access, Address, Credential, Endpoint, Environment, Given, Supplied, Transport, Unbound,
    Variable,
};
use crate::model::{Date, ToolList, ToolSource};
use crate::net::{Client, Refusal};
use crate::oauth::Documents;
use crate::observe::{self, Probe, Tools, merge};
use crate::review::{Ground, MethodStatus, Use};
use crate::signin::{Finder, Login, Origin, Vault};
use crate::store::MethodEntry;
use crate::text;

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
    /// Requests hold this for reading, and a question for writing. So no request is under way, and
    /// could time out, while the user is asked.
    pub turn: RwLock<()>,
}

/// The probes of one round, by URL and known issuer. Methods that share those share a probe.
type Probes = RefCell<HashMap<(Url, Option<String>), Rc<OnceCell<Result<Probe, Refusal>>>>>;

/// Where to ask about one method.
#[derive(Default)]
struct Plan {
    /// The URL to probe without credentials.
    url: Option<Url>,
    /// Where to list the tools, when that takes more than `url`.
    endpoint: Option<Endpoint>,
}

impl Watch<'_> {
    /// One look at each method.
    pub async fn round<'m>(&self, methods: &[MethodEntry<'m>], given: &Given) -> Result<Round<'m>> {
        let (mut round, probes) = (Round::default(), Probes::default());
        let looks = join_all(methods.iter().map(|method| self.look(*method, given, &probes))).await;
        for (&method, outcome) in methods.iter().zip(looks) {
            let (mut look, login) = match (outcome, given) {
                // One method's bad variable must not hide what happened to the others.
                (Err(why), Given::AmongOthers) => (self.unusable(method, &why), Login::None),
                (outcome, _) => outcome.with_context(|| format!("cannot connect to {method}"))?,
            };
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

    fn unusable(&self, method: MethodEntry, why: &anyhow::Error) -> Look {
        let find =
            |variable: &Variable| self.environment.find(*variable, method, &Given::AmongOthers);
        let given = Variable::value_variants().iter().filter_map(find).map(|(name, _)| name);
        let why = match text::listed(given, 10).as_str() {
            "" => format!("{why:#}"),
            given => format!("{why:#}; the run was given {given}"),
        };
        Look::missed(Gap::CouldNotRun, why)
    }

    async fn look(
        &self,
        method: MethodEntry<'_>,
        given: &Given,
        probes: &Probes,
    ) -> Result<(Look, Login)> {
        let access = match Access::of(method) {
            Ok(access) => access,
            Err(why) => return Ok((Look::missed(Gap::NoServer, why), Login::None)),
        };
        let attempt = async |login: &Login| {
            let mut look = Look::default();
            let plan = self.plan(&mut look, method, &access, login, given).await?;
            self.in_turn(self.follow(&mut look, method, plan, probes)).await;
            anyhow::Ok(look)
        };
        let (client, environment) = (&self.documents.client, &self.environment);
        let finder = Finder { client, environment, given, vault: self.vault.as_ref() };
        let mut login = self.in_turn(finder.find(method, &access)).await;
        let mut look = attempt(&login).await?;
        // A token can end before its time, so one that brought no tools is refreshed, once.
        if !look.saw_tools && self.in_turn(login.renew(client, method)).await {
            look = attempt(&login).await?;
        }
        Ok((look, login))
    }

    async fn in_turn<T>(&self, requests: impl Future<Output = T>) -> T {
        let _shared = self.turn.read().await;
        requests.await
    }

    async fn ask(&self, question: &str) -> Result<bool> {
        let _alone = self.turn.write().await;
        (self.consents)(question)
    }

    /// Where to ask. `look` is told why anything is left out.
    async fn plan(
        &self,
        look: &mut Look,
        method: MethodEntry<'_>,
        access: &Access<'_>,
        login: &Login,
        given: &Given,
    ) -> Result<Plan> {
        let supplied = login.fill(self.environment.supplied(method, access, given)?);
        let skipped = if method.entry.is_masked {
            Some("its provider file holds a credential")
        } else if access.address.is_command() && !self.allow_command {
            Some("its command runs only with `--allow-command`")
        } else {
            if let Some(name) = self.empty_variable(method, access, &supplied, given) {
                let why = format!("{name} is set and empty, as a misspelt secret leaves it");
                look.miss(Gap::Refused, why);
            }
            method.unprobeable.as_deref().filter(|_| !supplied.is_confidential())
        };
        if let Some(why) = skipped {
            look.miss(Gap::Skipped, why);
            return Ok(Plan::default());
        }

        let url = access.public_url(&supplied.fields).ok().filter(|_| method.unprobeable.is_none());
        let endpoint = match access.bind(&supplied) {
            Ok(endpoint) => endpoint,
            Err(invalid @ Unbound::Invalid(_)) => return Err(invalid.into()),
            Err(missing) => {
                // With a credential, the fields are all that is missing.
                let is_the_reason = url.is_none() || supplied.is_confidential();
                if is_the_reason {
                    look.miss(Gap::Skipped, missing);
                }
                return Ok(Plan { url, endpoint: None });
            }
        };
        if supplied.is_confidential()
            && let Err(refusal) = MethodStatus::of(method).admit(Use::SendCredential)
            && !self.ask(&format!("{refusal}. Send {} your credential?", access.address)).await?
        {
            let gap = match refusal.ground {
                Ground::Unreviewed | Ground::Unobserved => Gap::Unreviewed,
                Ground::Blocked | Ground::Unavailable | Ground::FeatureOff => Gap::Skipped,
            };
            look.miss(gap, format!("the credential was not sent, since {refusal}"));
            return Ok(Plan::default());
        }
        let is_plain = matches!(&endpoint.transport,
            Transport::Http { url: dialled, headers } if Some(dialled) == url.as_ref() && headers.is_empty());
        Ok(Plan { url, endpoint: (!is_plain).then_some(endpoint) })
    }

    async fn follow(&self, look: &mut Look, method: MethodEntry<'_>, plan: Plan, probes: &Probes) {
        let mut probed = None;
        let shared;
        if let Some(url) = &plan.url {
            let issuer = known_issuer(method);
            let key = (url.clone(), issuer.map(str::to_owned));
            shared = probes.borrow_mut().entry(key).or_default().clone();
            let probe = match shared
                .get_or_init(|| observe::probe(&self.documents, url, issuer))
                .await
            {
                Ok(probe) => probed.insert(probe),
                Err(why) => return look.miss(Gap::CouldNotRun, format!("not contacted: {why}")),
            };
            match merge::observation(method, probe, &self.today) {
                Ok(observation) => (look.saw_metadata, look.observation) = (true, observation),
                Err(why) => look.miss(Gap::Outage, why),
            }
        }

        let signed_in = plan.endpoint.as_ref().is_some_and(|it| !it.secrets.is_empty());
        let is_open = |probed: &Probe| matches!(probed.tools, Tools::Listed(_));
        let (source, tools) = match (plan.endpoint, probed) {
            (Some(endpoint), _) if signed_in || probed.is_none_or(is_open) => {
                let source = match endpoint.transport {
                    Transport::Stdio(..) => ToolSource::Command,
                    Transport::Http { .. } if signed_in => ToolSource::SignedIn,
                    Transport::Http { .. } => ToolSource::Open,
                };
                (source, observe::list_tools(&self.documents.client, endpoint).await)
            }
            (_, Some(probed)) if look.saw_metadata || !is_open(probed) => {
                (ToolSource::Open, probed.tools.clone())
            }
            _ => return,
        };
        match tools {
            Tools::Locked(why) if signed_in => {
                look.miss(Gap::Refused, format!("the server refused the credential: {why}"));
            }
            tools => look.take(method, tools, source, &self.today),
        }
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

/// The issuer that the review accepted, else the one that was last observed.
fn known_issuer(method: MethodEntry<'_>) -> Option<&str> {
    let accepted = method.records.review.as_ref().and_then(|review| review.baseline.as_ref());
    let sign_in = accepted.map(|b| &b.sign_in).or(method.observation().map(|seen| &seen.sign_in));
    Some(&sign_in?.issuer.as_ref()?.id)
}

/// Has unreviewed code list its tools, without any real credential.
pub async fn with_placeholders(
    client: &Client,
    method: MethodEntry<'_>,
    environment: &Environment,
    given: &Given,
) -> Result<ToolList> {
    let access = Access::of(method)?;
    let supplied = access.with_placeholders(environment.supplied(method, &access, given)?);
    observe::list_tools(client, access.bind(&supplied)?).await.listed().map_err(anyhow::Error::msg)
}
