//! The record of a probe: each request, its answer, and what followed from it.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use url::Url;

use crate::model::{RequestLine, Step};
use crate::net::Hop;
use crate::secrets::redact;

/// Clones add to one record. The default keeps nothing, for sessions that last or hold secrets.
#[derive(Clone, Default)]
pub struct Trace(Option<Arc<Mutex<Vec<Step>>>>);

impl Trace {
    pub fn recording() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn is_recording(&self) -> bool {
        self.0.is_some()
    }

    fn with_steps<T>(&self, act: impl FnOnce(&mut Vec<Step>) -> T) -> Option<T> {
        Some(act(&mut self.0.as_ref()?.lock().expect("nothing panics under this lock")))
    }

    pub fn step(
        &self,
        (verb, url, purpose): (&str, &Url, &str),
        status: Option<u16>,
        outcome: &str,
        document: Option<Value>,
    ) {
        let [verb, url, purpose, outcome] =
            [verb, url.as_str(), purpose, outcome].map(|text| redact(text).into_owned());
        let request = RequestLine { verb, url, purpose };
        self.with_steps(|steps| steps.push(Step { request, status, outcome, document }));
    }

    pub fn hops(&self, verb: &str, hops: &[Hop]) {
        for hop in hops {
            self.step((verb, &hop.url, ""), Some(hop.status.as_u16()), &hop.outcome, None);
        }
    }

    pub fn take(&self) -> Vec<Step> {
        self.with_steps(std::mem::take).unwrap_or_default()
    }
}
