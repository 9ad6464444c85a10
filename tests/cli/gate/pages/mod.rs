//! The Connections and Approvals pages, behind a proxy. `tests/gate-interop/shared.test.js` has
//! them with OpenID Connect and a browser.

mod approvals;
mod connections;

use reqwest::Method;

use super::web::{Listener, Signer, VERIFYING, Visitor};
use super::*;
use crate::support::server::RUNTIME;

const STATE_KEY: &str = "qJ3v8Zr1mK5xT7bW9nC2dF4gH6jL0pSa";

struct Site {
    signer: Signer,
    gate: Listener,
}

struct Page {
    status: u16,
    location: String,
    text: String,
}

impl Page {
    async fn of(response: reqwest::Response) -> Self {
        let location = response.headers().get("location").map_or("", |to| to.to_str().unwrap());
        let (status, location) = (response.status().as_u16(), location.to_owned());
        Self { status, location, text: response.text().await.unwrap() }
    }

    #[track_caller]
    fn says(&self, status: u16, words: &str) -> &Self {
        assert!(
            self.status == status && self.text.contains(words),
            "{words}: {} {}",
            self.status,
            self.text
        );
        self
    }

    fn form_token(&self) -> &str {
        let rest = self.text.split_once(r#"name="form-token" value=""#).unwrap().1;
        rest.split_once('"').unwrap().0
    }
}

struct Person(Visitor);

impl Person {
    fn open(&self, path: &str) -> Page {
        RUNTIME.block_on(async { Page::of(self.0.clone().at(path).send(Method::GET).await).await })
    }

    fn post(&self, path: &str, body: &str) -> Page {
        RUNTIME.block_on(async { Page::of(self.0.clone().at(path).post(body).await).await })
    }

    /// Presses a button on the page at `path`.
    fn press(&self, path: &str, action: &str, fields: &str) -> Page {
        self.post(
            &format!("{path}/{action}"),
            &format!("form-token={}&{fields}", self.open(path).form_token()),
        )
    }
}

impl Site {
    fn start(sandbox: &mut Sandbox, flags: &str) -> Self {
        Self::of_catalog(sandbox, &format!("notes {flags}"))
    }

    fn of_catalog(sandbox: &mut Sandbox, flags: &str) -> Self {
        sandbox.set("CATALOG_STATE_KEY", STATE_KEY);
        let signer = Signer::new("one").published(sandbox);
        let flags = format!("{VERIFYING} --page-audience pages {flags}");
        Self { signer, gate: Listener::of_catalog(sandbox, &flags) }
    }

    fn person(&self, user: &str, groups: &[&str]) -> Person {
        Person(
            self.gate.bearing(&self.signer.token(user, json!({"aud": "pages", "groups": groups}))),
        )
    }

    fn agent(&self, user: &str, capabilities: Value) -> Visitor {
        RUNTIME
            .block_on(self.gate.bearing(&self.signer.token(user, json!({}))).greeted(capabilities))
    }

    fn call(&self, user: &str, tool: &str, text: &str) -> Value {
        let agent = self.agent(user, json!({"elicitation": {}}));
        RUNTIME.block_on(agent.call(tool, note(text)))
    }

    /// The path of the page that an answer links to.
    #[track_caller]
    fn link_in(&self, answer: &Value) -> String {
        text(answer).split_once(&self.gate.origin).unwrap().1.split(' ').next().unwrap().to_owned()
    }
}

#[test]
fn the_pages_do_not_start_where_they_would_be_unsafe() {
    let (_provider, mut sandbox) = reviewed();
    Signer::new("one").published(&sandbox);
    let gate = format!("gate --listen 127.0.0.1:0 {VERIFYING}");
    sandbox.exits(2, &format!("{gate} --page-audience pages")).says("only encrypted");
    sandbox.set("CATALOG_STATE_KEY", STATE_KEY);
    sandbox.exits(2, &format!("{gate} --page-audience gate")).says("must differ");
    sandbox.exits(2, &format!("{gate} --approver group:leads")).says("--page-client-id");
    sandbox.set("CATALOG_WEBHOOK_URL", "http://localhost/hook/secret-part");
    let refused = sandbox.exits(2, &format!("{gate} --page-audience pages"));
    assert!(!refused.says("CATALOG_WEBHOOK_URL").printed().contains("secret-part"));
}
