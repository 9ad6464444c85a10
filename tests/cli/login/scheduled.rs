//! `login --for-ci`: one secret, from which a job lists the tools day after day.

use std::fs;

use serde_json::json;

use super::browser::login;
use super::issuer::Issuer;
use super::{PROVIDER, STATE_KEY, assert_encrypted, reviewed, stored};
use crate::support::{Outcome, Provider, Reply, Sandbox};

const SECRET: &str = "CATALOG_TOKEN_NOTES__MCP_OAUTH";

/// A job that has been given a sign-in. Each access token has ended by the next run.
struct Job {
    issuer: Issuer,
    sandbox: Sandbox,
}

impl Job {
    fn new() -> Self {
        let (issuer, sandbox) = reviewed();
        issuer.state().token_answer = json!({"expires_in": 0});
        let mut job = Self { issuer, sandbox };
        job.sign_in();
        job.sandbox.set("CATALOG_STATE_KEY", STATE_KEY);
        job
    }

    fn sign_in(&mut self) -> Outcome {
        let outcome = login(&self.sandbox, 0, "--for-ci");
        self.sandbox.set(SECRET, &outcome.stdout);
        outcome
    }

    #[track_caller]
    fn sees_the_tools(&self) {
        self.sandbox.run("check --online --format json").says("\"toolsSeen\": 1");
    }

    #[track_caller]
    fn fails(&self) -> Outcome {
        let outcome = self.sandbox.run("check --online");
        assert_ne!(outcome.status, 0, "{}", outcome.printed());
        outcome
    }

    fn spent(&self) -> Vec<String> {
        self.issuer.refreshes().iter().map(|form| form["refresh_token"].clone()).collect()
    }
}

#[test]
fn signing_in_prints_one_line_and_keeps_nothing() {
    let (issuer, sandbox) = reviewed();
    let mut job = Job { issuer, sandbox };
    let outcome = job.sign_in();
    assert_eq!(outcome.stdout.split_whitespace().count(), 1);
    outcome.says(&format!("catalog login notes --for-ci | gh secret set {SECRET}"));
    assert!(stored(&job.sandbox).is_empty());
}

#[test]
fn each_day_spends_the_token_that_the_day_before_left() {
    let job = Job::new();
    job.sandbox.ok("refresh").says("first list: 3 tools");
    job.sandbox.approve("");
    for _ in 0..3 {
        job.sandbox.ok("check --online").says("tools for 1 of 1");
        assert_encrypted(&job.sandbox);
    }
    job.issuer.provider.change(|state| state.tools[0]["description"] = "Returns all.".into());
    assert!(job.sandbox.codes("--online").contains("tool-unreviewed"));
    assert_eq!(job.spent(), Vec::from_iter((1..=5).map(|day| format!("refresh-{day}"))));
}

#[test]
fn a_new_secret_wins_and_no_secret_touches_a_persons_own_sign_in() {
    let mut job = Job::new();
    job.sees_the_tools();
    login(&job.sandbox, 0, "");
    job.sign_in();
    job.sees_the_tools();
    job.sandbox.env.remove(SECRET);
    job.sees_the_tools();
    assert_eq!(job.spent(), ["refresh-1", "refresh-4", "refresh-3"]);
}

#[test]
fn lost_state_is_reported_until_a_new_sign_in() {
    let mut job = Job::new();
    job.sees_the_tools();
    fs::remove_dir_all(job.sandbox.beside("state")).unwrap();
    job.fails().says("has ended").says("state folder was lost").says("--for-ci | gh secret set");
    job.fails().says("has ended");
    assert_eq!(job.spent(), ["refresh-1", "refresh-1"]);
    job.sign_in();
    job.sees_the_tools();
}

#[test]
fn runs_that_overlap_start_from_the_secret_once() {
    let job = Job::new();
    job.issuer.state().token_answer = json!({});
    std::thread::scope(|scope| [(); 6].map(|()| drop(scope.spawn(|| job.sees_the_tools()))));
    assert_eq!(job.spent(), ["refresh-1"]);
}

#[test]
fn an_outage_passes() {
    let job = Job::new();
    job.sees_the_tools();
    job.issuer.state().is_down = true;
    job.sandbox.exits(3, "refresh").says("answers 503");
    job.issuer.state().is_down = false;
    job.sees_the_tools();
}

#[test]
fn no_refresh_token_is_spent_where_the_next_could_not_be_kept() {
    let mut job = Job::new();
    job.sandbox.env.remove("CATALOG_STATE_KEY");
    job.sandbox.exits(2, "refresh").says("set CATALOG_STATE_KEY");
    job.sandbox.set("CATALOG_STATE_KEY", STATE_KEY);
    fs::write(job.sandbox.beside("state"), "not a folder").unwrap();
    job.sandbox.exits(2, "refresh").says("cannot lock");
    assert!(job.spent().is_empty());
    fs::remove_file(job.sandbox.beside("state")).unwrap();
    job.sees_the_tools();
}

#[cfg(unix)]
#[test]
fn no_refresh_token_is_spent_on_a_full_disk() {
    let job = Job::new();
    job.sees_the_tools();
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" refresh"]);
    limited.arg(env!("CARGO_BIN_EXE_catalog")).current_dir(job.sandbox.root());
    let output = limited.env_clear().envs(&job.sandbox.env).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    job.sees_the_tools();
    assert_eq!(job.spent(), ["refresh-1", "refresh-2"]);
}

#[test]
fn a_token_that_never_ends_needs_no_state_and_a_short_one_is_refused() {
    let (issuer, sandbox) = reviewed();
    issuer.state().token_answer = json!({"refresh_token": null});
    assert_eq!(login(&sandbox, 2, "--for-ci").says("no refresh token").stdout, "");
    issuer.state().token_answer = json!({"refresh_token": null, "expires_in": null});
    let mut job = Job { issuer, sandbox };
    job.sign_in();
    job.sees_the_tools();
    assert!(stored(&job.sandbox).is_empty());
}

#[test]
fn a_review_of_other_scopes_asks_for_a_new_sign_in() {
    let mut job = Job::new();
    job.sees_the_tools();
    job.sandbox.replace(PROVIDER, ", \"notes:write\"", "");
    job.fails().says("sign-in was not used");
    job.sandbox.approve("");
    job.fails().says("was for another method, endpoint, issuer or scopes");
    assert_eq!(job.spent(), ["refresh-1"]);
    job.sign_in();
    job.sees_the_tools();
}

#[test]
fn a_packed_grant_is_never_sent_or_printed() {
    let mut job = Job::new();
    let line = job.sandbox.env.remove(SECRET).unwrap().trim().to_owned();
    let keyed = Provider::keyed();
    let mut other = Sandbox::reviewed(&keyed);
    let mut printed = String::new();
    for value in [line.clone(), format!("\"{line}\""), line[..line.len() - 20].to_owned()] {
        for sandbox in [&mut job.sandbox, &mut other] {
            sandbox.set("CATALOG_TOKEN", &value);
            printed += &sandbox.exits(2, "gate notes").says("`login --for-ci`").printed();
            printed += &sandbox.run("refresh notes").printed();
        }
        printed += &other.exits(2, "login notes").printed();
    }
    assert!(printed.contains("CATALOG_TOKEN is damaged") && printed.contains("takes a key"));
    let sent = [&job.issuer.provider, &keyed].map(|provider| provider.server.requests());
    assert!(!format!("{sent:?}{printed}").contains(&line[..40]));
}

#[test]
fn a_refresh_that_brings_more_scopes_is_reported() {
    let job = Job::new();
    assert!(!job.sandbox.ok("refresh").printed().contains("more scopes"));
    job.issuer.provider.quirk(|request| {
        let answer = json!({"access_token": "access-2", "scope": "notes:read org:admin"});
        (request.path == "/token").then(|| Reply::json(200, answer))
    });
    job.sandbox.ok("refresh").says("more scopes").says("`org:admin`");
}
