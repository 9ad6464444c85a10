//! The part that `refresh` and `check --online` share: plan, observe, and say how much was seen.

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::context::environment;
use super::inputs::Connecting;
use super::{Context, Exit};
use crate::access::{Access, Given, Supplied, Transport, Unbound};
use crate::model::{MethodKey, Slug, ToolList};
use crate::oauth::Documents;
use crate::observe::{self, Plan, Sighting};
use crate::review::{MethodStatus, Use};
use crate::signin::{Finder, Login, Origin};
use crate::store::{Catalog, Entry, MethodEntry};
use crate::text;

/// What came of observing some methods.
#[derive(Default)]
pub struct Round<'a> {
    pub sightings: Vec<(MethodEntry<'a>, Sighting)>,
    pub not_probed: Vec<(MethodEntry<'a>, String)>,
    /// Left alone, since a credential would have gone to an unreviewed endpoint.
    pub withheld: Vec<MethodEntry<'a>>,
    has_state_error: bool,
}

pub struct Targets<'a> {
    pub methods: Vec<MethodEntry<'a>>,
    /// The command line names exactly one method.
    pub named: bool,
    pub saved: Option<ToolList>,
}

impl<'a> Targets<'a> {
    /// The tool methods of a catalog that was loaded for `slugs`, or the one that `key` names.
    pub fn of(
        context: &Context,
        catalog: &'a Catalog,
        slugs: &[Slug],
        key: Option<&MethodKey>,
    ) -> Result<Self> {
        let entries = catalog.entries.iter();
        let methods: Vec<_> = match key {
            Some(_) => entries.map(|entry| context.method(entry, key)).collect::<Result<_>>()?,
            None => entries.flat_map(Entry::tool_methods).collect(),
        };
        Ok(Self { named: slugs.len() == 1 && methods.len() == 1, methods, saved: None })
    }
}

pub fn observe<'a>(
    context: &Context,
    targets: Targets<'a>,
    connecting: &Connecting,
) -> Result<Round<'a>> {
    anyhow::ensure!(
        targets.named || (connecting.fields.is_empty() && targets.saved.is_none()),
        "`--field` and `--tools` apply to one method; name its provider, and its `--method`"
    );
    let documents = Documents::new(context.client()?);
    context.block_on(survey(context, &documents, &targets, connecting))?
}

async fn survey<'a>(
    context: &Context,
    documents: &Documents,
    targets: &Targets<'a>,
    connecting: &Connecting,
) -> Result<Round<'a>> {
    let (mut round, mut plans, mut logins) = (Round::default(), Vec::new(), Vec::new());
    let (environment, vault) = (environment(), context.vault_if_any()?);
    if let Some(vault) = &vault {
        vault.encrypt_all().await?;
    }
    let given = match targets.named {
        true => Given::Alone { fields: connecting.fields.iter().cloned().collect() },
        false => Given::AmongOthers,
    };
    let plan = |method, login: &Login, round: &mut Round<'a>| {
        if let Some(saved) = targets.saved.clone() {
            return Ok(Some(Plan { method, url: None, endpoint: None, saved: Some(saved) }));
        }
        let access = match Access::of(method) {
            Ok(access) => access,
            Err(why) => {
                round.not_probed.push((method, why.to_string()));
                return Ok(None);
            }
        };
        let supplied = login.fill(environment.supplied(method, &access, &given)?);
        let planned = plan(context, method, &access, connecting, supplied, round);
        planned.with_context(|| format!("cannot connect to {method}"))
    };
    let (client, vault) = (&documents.client, vault.as_ref());
    let finder = Finder { client, environment: &environment, given: &given, vault };
    for &method in &targets.methods {
        let login = match (&targets.saved, Access::of(method)) {
            (None, Ok(access)) => finder.find(method, &access).await,
            _ => Login::None,
        };
        if let Some(planned) = plan(method, &login, &mut round)? {
            plans.push(planned);
            logins.push(login);
        }
    }

    let today = context.today();
    let style = ProgressStyle::with_template("Observing {bar:30} {pos}/{len}")?;
    let bar = ProgressBar::new(plans.len() as u64).with_style(style);
    let sightings = observe::survey(documents, &plans, &today, || bar.inc(1)).await;
    bar.finish_and_clear();

    for ((Plan { method, .. }, mut login), mut sighting) in
        plans.into_iter().zip(logins).zip(sightings)
    {
        // A token can end before its time, so one that brought no tools is refreshed, once.
        if !sighting.saw_tools
            && login.renew(&documents.client, method).await
            && let Some(again) = plan(method, &login, &mut round)?
        {
            sighting = observe::survey(documents, &[again], &today, || ()).await.remove(0);
        }
        if let Some(excess) = login.excess() {
            context.out.warn(format!("{method}: {excess}"));
        }
        round.has_state_error |= matches!(login, Login::StateError(_));
        match login {
            Login::Refused(Origin::Stored, why) | Login::Unreviewed(why) => {
                context.out.warn(format!("{method}: {why}"));
            }
            Login::Refused(_, why) | Login::Outage(why) | Login::StateError(why) => {
                sighting.trouble.get_or_insert(why);
            }
            Login::None | Login::Live(..) => {}
        }
        round.sightings.push((method, sighting));
    }
    Ok(round)
}

fn plan<'a>(
    context: &Context,
    method: MethodEntry<'a>,
    access: &Access,
    connecting: &Connecting,
    supplied: Supplied,
    round: &mut Round<'a>,
) -> Result<Option<Plan<'a>>> {
    let mut skip = |why: &str| {
        round.not_probed.push((method, why.to_owned()));
        Ok(None)
    };
    if method.entry.is_masked {
        return skip("its provider file holds a credential");
    } else if access.address.is_command() && !connecting.allow_command {
        return skip("its command runs only with `--allow-command`");
    } else if let Some(why) = method.unprobeable.as_ref().filter(|_| !supplied.is_confidential()) {
        return skip(why);
    }
    let url = access.public_url(&supplied.fields).ok().filter(|_| method.unprobeable.is_none());
    let endpoint = match access.bind(&supplied) {
        Ok(endpoint) => endpoint,
        Err(invalid @ Unbound::Invalid(_)) => return Err(invalid.into()),
        Err(missing) if url.is_some() => {
            if supplied.is_confidential() {
                context.out.warn(format!("{method}: {missing}"));
            }
            return Ok(Some(Plan { method, url, endpoint: None, saved: None }));
        }
        Err(missing) => return skip(&missing.to_string()),
    };
    if supplied.is_confidential()
        && let Err(refused) = MethodStatus::of(method).admit(Use::SendCredential)
        && !context.out.consents(&format!("{refused}. Send {} your credential?", access.address))?
    {
        round.withheld.push(method);
        return Ok(None);
    }
    let is_plain = matches!(&endpoint.transport,
        Transport::Http { url: dialled, headers } if Some(dialled) == url.as_ref() && headers.is_empty());
    Ok(Some(Plan { method, url, endpoint: (!is_plain).then_some(endpoint), saved: None }))
}

impl Round<'_> {
    /// Each method that should have been seen and was not, with the reason.
    pub fn troubles(&self) -> impl Iterator<Item = (MethodEntry<'_>, String)> {
        self.sightings.iter().filter_map(|(method, sighting)| {
            let refusal =
                sighting.refusal.as_ref().map(|refusal| format!("not contacted: {refusal}"));
            Some((*method, refusal.or(sighting.trouble.clone())?))
        })
    }

    pub fn exit(&self) -> Exit {
        if !self.withheld.is_empty() {
            Exit::Findings
        } else if self.has_state_error
            || self.sightings.iter().any(|(_, sighting)| sighting.refusal.is_some())
        {
            Exit::CouldNotRun
        } else if self.troubles().next().is_some() {
            Exit::Inconclusive
        } else {
            Exit::Fine
        }
    }

    fn counts(&self) -> (usize, usize, usize) {
        let seen =
            |saw: fn(&Sighting) -> bool| self.sightings.iter().filter(|(_, s)| saw(s)).count();
        let methods = self.sightings.len() + self.not_probed.len() + self.withheld.len();
        (methods, seen(|s| s.saw_metadata), seen(|s| s.saw_tools))
    }

    /// Says how much was really seen, and what was not.
    pub fn summarize(&self, context: &Context) {
        let out = &context.out;
        for method in &self.withheld {
            let (slug, review) = (method.slug(), method.command("review"));
            out.warn(format!("{method}: the credential was not sent, since no review of `{slug}` covers this endpoint; run `{review}`"));
        }
        let mut reasons: Vec<_> =
            self.not_probed.iter().map(|(method, why)| (why, method)).collect();
        reasons.sort_by_key(|(why, _)| *why);
        for group in reasons.chunk_by(|a, b| a.0 == b.0) {
            let names = text::listed(group.iter().map(|(_, method)| method), 20);
            out.line(format!("Not probed: {names} ({}).", group[0].0));
        }
        let locked = self
            .sightings
            .iter()
            .filter(|(_, s)| s.saw_metadata && !s.saw_tools && s.trouble.is_none());
        let locked = text::listed(locked.map(|(method, _)| method), 10);
        if !locked.is_empty() {
            out.line(format!(
                "Could not see the tools without credentials, so any on record are kept: {locked}."
            ));
        }
        let (methods, metadata, tools) = self.counts();
        out.line(format!(
            "Saw metadata for {metadata} and tools for {tools} of {}.",
            text::count(methods, "method")
        ));
    }

    pub fn to_json(&self) -> Value {
        let named = |method: &MethodEntry, why: &str| json!({"provider": method.slug(), "method": method.key, "reason": why});
        let (methods, metadata, tools) = self.counts();
        json!({
            "methods": methods,
            "metadataSeen": metadata,
            "toolsSeen": tools,
            "notProbed": self.not_probed.iter().map(|(method, why)| named(method, why)).collect::<Value>(),
            "unreachable": self.troubles().map(|(method, why)| named(&method, &why)).collect::<Value>(),
            "withheld": self.withheld.iter().map(|method| named(method, "unreviewed endpoint")).collect::<Value>(),
        })
    }
}
