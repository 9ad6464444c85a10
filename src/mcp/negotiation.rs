//! Finds out which era of the protocol a server speaks, and greets it accordingly.

use std::time::Duration;

use serde_json::Value;
use serde_json::value::RawValue;

use super::message::{self, HEADER_MISMATCH, MISSING_CAPABILITY};
use super::{
    Era, Failure, HANDSHAKE_VERSIONS, Offers, Outgoing, STATELESS_VERSION, Session, Wire,
    client_info,
};
use crate::json::{self, Object};

pub const DISCOVER: &str = "server/discover";

/// The most memory that a greeting, with its instructions, may take once parsed.
const MAX_GREETING_WEIGHT: usize = 1 << 20;

impl Session {
    /// Finds the newest era that the server speaks.
    pub async fn negotiate(&mut self) -> Result<(), Failure> {
        // An older stdio server may hang or exit when its first request is not the handshake.
        if matches!(self.wire, Wire::Stdio(_)) {
            return match self.handshake(None).await {
                Err(refusal) if refusal.rpc_code().is_some() => {
                    self.discover(self.timeout).await.or(Err(refusal))
                }
                settled => settled,
            };
        }
        // Some older servers never answer this, so it gets only a part of the time.
        let mut discovered = self.discover(self.timeout / 3).await;
        if discovered.as_ref().is_err_and(Failure::offers_stateless) {
            discovered = self.discover(self.timeout).await;
        }
        let stateless = match discovered {
            Err(failure) if !failure.ends_negotiation() => failure,
            settled => return settled,
        };
        let handshake = match self.handshake(stateless.offered_version()).await {
            Err(failure)
                if stateless.is_timeout()
                    && failure.rejection().is_some()
                    && !failure.wants_credentials() =>
            {
                match self.discover(self.timeout).await {
                    Err(_) if failure.suggests_legacy_transport() => failure,
                    discovered => return discovered.or(Err(failure)),
                }
            }
            Err(failure) if failure.suggests_legacy_transport() => failure,
            settled => return settled,
        };
        match self.open_legacy_stream().await {
            Ok(()) => self.handshake(None).await,
            Err(failure) if failure.ends_negotiation() => Err(failure),
            // Of three refusals, one that mentions credentials says the most.
            Err(_) if stateless.wants_credentials() => Err(stateless),
            Err(_) => Err(handshake),
        }
    }

    /// Tries once more if the server names the versions that it would take.
    async fn handshake(&mut self, version: Option<&str>) -> Result<(), Failure> {
        let first = self.initialize(version).await;
        match first.as_ref().err().and_then(Failure::offered_version) {
            Some(offered) => self.initialize(Some(offered)).await,
            None => first,
        }
    }

    async fn discover(&mut self, timeout: Duration) -> Result<(), Failure> {
        let outgoing =
            self.outgoing(self.next_id(), DISCOVER, Object::default(), Object::default());
        let greeting = match self.round_trip(Outgoing { timeout, ..outgoing }).await {
            Err(failure)
                if matches!(failure.rpc_code(), Some(MISSING_CAPABILITY | HEADER_MISMATCH)) =>
            {
                self.era = Some(Era::Stateless);
                return Ok(());
            }
            answer => greeting(&answer?)?,
        };
        if !super::lists(&greeting["supportedVersions"], STATELESS_VERSION) {
            return Err(Failure::Broken(format!("it does not offer {STATELESS_VERSION}")));
        }
        self.greeted(Era::Stateless, greeting);
        Ok(())
    }

    async fn initialize(&mut self, version: Option<&str>) -> Result<(), Failure> {
        const DONE: &str = "notifications/initialized";
        let mut hello = Object::default();
        hello.set("protocolVersion", json::raw(&version.unwrap_or(HANDSHAKE_VERSIONS[0])));
        hello.set("capabilities", json::raw(&self.capabilities()));
        hello.set("clientInfo", json::raw(&client_info()));
        let greeting = greeting(&self.request("initialize", hello).await?)?;
        let Some(version) = greeting["protocolVersion"].as_str() else {
            return Err(Failure::Broken("its answer to `initialize` names no version".to_owned()));
        };
        if let Wire::Streamable(http) = &self.wire {
            http.agree_on(version);
        }
        self.greeted(self.era.clone().unwrap_or(Era::Handshake(version.to_owned())), greeting);
        match self.wire.deliver(message::notification(DONE, None), DONE, None).await {
            // Whatever else is wrong shows in the next request.
            Err(failure) if failure.wants_credentials() => Err(self.scrubbed(failure)),
            _ => Ok(()),
        }
    }

    fn greeted(&mut self, era: Era, greeting: Value) {
        let offers = |what: &str| !greeting["capabilities"][what].is_null();
        self.era = Some(era);
        self.instructions = greeting["instructions"].as_str().map(str::to_owned);
        self.offers = Offers { tools: offers("tools"), resources: offers("resources") };
    }

    async fn open_legacy_stream(&mut self) -> Result<(), Failure> {
        let Wire::Streamable(http) = self.wire.clone() else {
            return Err(Failure::Broken("it is not an HTTP server".to_owned()));
        };
        let events = (http.open_legacy_stream().await).map_err(|f| self.scrubbed(f))?;
        self.era = Some(Era::LegacySse);
        self.wire = Wire::Legacy(http);
        let (inbox, wire) = (self.inbox.clone(), self.wire.clone());
        self.tasks.spawn(async move {
            inbox.follow(events, &wire).await;
            inbox.close();
        });
        Ok(())
    }
}

fn greeting(result: &RawValue) -> Result<Value, Failure> {
    if json::weight(result.get()) > MAX_GREETING_WEIGHT {
        let limit = MAX_GREETING_WEIGHT >> 20;
        return Err(Failure::Broken(format!(
            "its greeting is larger than the limit of {limit} MiB"
        )));
    }
    serde_json::from_str(result.get())
        .map_err(|error| Failure::Broken(format!("its greeting is not usable JSON: {error}")))
}
