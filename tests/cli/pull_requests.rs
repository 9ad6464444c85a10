//! The scheduled workflow over several days, against a bare repository and a stand-in for `gh`.
// The script is for Linux runners, and needs a newer bash than macOS has.
#![cfg(target_os = "linux")]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::{DRAFT, DRIFT, Provider, Reply, STATEMENT, Sandbox, tool};

/// Keeps the open pull requests in `pulls.json`, and a line for each change in `gh.log`.
const GH: &str = r#"#!/usr/bin/env bash
set -eu
home=$(dirname "$0")/..
change() { jq "$@" "$home/pulls.json" > "$home/next.json" && mv "$home/next.json" "$home/pulls.json"; }
branch_of() { jq -r ".[] | select(.number == $1).headRefName" "$home/pulls.json"; }
case $2 in
  list) cat "$home/pulls.json" ;;
  create)
    echo "create $6" >> "$home/gh.log"
    change --arg head "$6" --rawfile body "${10}" \
      '. + [{number: (([.[].number] | max) + 1), headRefName: $head, isCrossRepository: false, $body}]' ;;
  edit)
    echo "edit $(branch_of "$3")" >> "$home/gh.log"
    change --rawfile body "$5" "map(if .number == $3 then .body = \$body else . end)" ;;
  close)
    echo "close $(branch_of "$3")" >> "$home/gh.log"
    git push -q origin --delete "$(branch_of "$3")"
    change "map(select(.number != $3))" ;;
  *) exit 64 ;;
esac
"#;

const BRANCH: &str = "catalog-drift/notes";

struct Repository {
    sandbox: Sandbox,
    notes: Provider,
    tasks: Provider,
}

impl Repository {
    fn new() -> Self {
        let (notes, tasks) = (Provider::open(), Provider::open());
        let sandbox = Sandbox::reviewed(&notes);
        sandbox.ok(&format!("ingest {} {}", tasks.url, DRAFT.replace("Notes", "Tasks")));
        sandbox.ok(&format!("review tasks {STATEMENT}"));
        sandbox.ok("init --ci github");
        sandbox.commit();
        sandbox.write("../bin/gh", GH);
        // A fork can name its branch as it likes.
        let fork = json!([{"number": 1, "headRefName": BRANCH, "isCrossRepository": true}]);
        sandbox.write("../pulls.json", fork.to_string());
        sandbox.sh("chmod +x ../bin/gh && git clone -q --bare . ../origin && git remote add origin ../origin");
        Self { sandbox, notes, tasks }
    }

    /// One run, each job in a fresh clone. Gives the first job's status, and what `gh` changed.
    fn day(&self) -> (i32, String) {
        self.day_with(|| ())
    }

    fn day_with(&self, between_jobs: impl FnOnce()) -> (i32, String) {
        let sandbox = &self.sandbox;
        sandbox.sh("cd .. && rm -rf temp/seen one two && : > gh.log && git clone -q origin one && git clone -q origin two");
        let observed = sandbox.step_in(&sandbox.beside("one"), DRIFT, "Observe the servers");
        between_jobs();
        let asked = self.notes.server.requests().len();
        let name = "Open, update or close a pull request for each provider";
        let proposed = sandbox.step_in(&sandbox.beside("two"), DRIFT, name);
        assert_eq!(proposed.status, 0, "{}", proposed.printed());
        assert_eq!(self.notes.server.requests().len(), asked);
        (observed.status, sandbox.read("../gh.log").replace("catalog-drift/", ""))
    }

    fn body(&self) -> String {
        let pulls: Value = self.sandbox.json("../pulls.json");
        pulls[1]["body"].as_str().unwrap().to_owned()
    }

    fn on_origin(&self, git: &str) -> String {
        self.sandbox.sh(&format!("git -C ../origin {git}"))
    }
}

fn add(provider: &Provider, name: &str) {
    provider.change(|state| state.tools.push(tool(name, "Deletes an account.")));
}

fn take_back(provider: &Provider) {
    provider.change(|state| state.tools.truncate(3));
}

#[test]
fn a_pull_request_follows_the_drift_of_its_provider() {
    let repository = Repository::new();
    assert_eq!(repository.day(), (0, String::new()));

    add(&repository.notes, "delete_account");
    add(&repository.tasks, "delete_team");
    assert_eq!(repository.day(), (1, "create notes\ncreate tasks\n".to_owned()));
    assert!(repository.body().contains("delete_account") && !repository.body().contains("team"));
    let changed = repository.on_origin(&format!("diff --name-only main {BRANCH}"));
    assert!(changed.contains("ledger/notes/public-mcp.tools.json") && !changed.contains("tasks"));

    // The next day's list is the same but for its date.
    let list = "../temp/seen/ledger/notes/public-mcp.tools.json";
    let redate =
        || repository.sandbox.replace(list, "\"observed_on\": \"20", "\"observed_on\": \"21");
    assert_eq!(repository.day_with(redate), (1, String::new()));

    add(&repository.notes, "delete_billing");
    take_back(&repository.tasks);
    assert_eq!(repository.day(), (1, "edit notes\nclose tasks\n".to_owned()));
    assert!(repository.body().contains("delete_billing"));
    assert_eq!(repository.on_origin(&format!("rev-list --count main..{BRANCH}")), "1\n");

    // An outage says nothing about the drift.
    take_back(&repository.notes);
    let is_down = Arc::new(AtomicBool::new(true));
    let still_down = is_down.clone();
    repository.notes.quirk(move |_| still_down.load(SeqCst).then(|| Reply::status(503)));
    assert_eq!(repository.day(), (0, String::new()));
    is_down.store(false, SeqCst);
    assert_eq!(repository.day(), (0, "close notes\n".to_owned()));
    assert_eq!(repository.on_origin("branch"), "* main\n");
}

#[test]
fn a_review_on_the_branch_is_kept_and_ends_the_drift_once_merged() {
    let repository = Repository::new();
    let sandbox = &repository.sandbox;
    add(&repository.notes, "delete_account");
    repository.day();
    let review = format!(
        "git fetch -q && git checkout -qB work origin/{BRANCH} && ! catalog check \
         && catalog review notes --yes && catalog check && git add . && git commit -qm Review \
         && git push -q origin HEAD:{BRANCH}"
    );
    sandbox.sh(&review);
    assert_eq!(repository.day(), (1, String::new()));

    add(&repository.notes, "delete_billing");
    assert_eq!(repository.day(), (1, "edit notes\n".to_owned()));
    let subjects = repository.on_origin(&format!("log --format=%s main..{BRANCH}"));
    assert_eq!(subjects.lines().nth(1), Some("Review"), "{subjects}");

    sandbox.sh(&format!("{review} && git push -q origin HEAD:main && echo [] > ../pulls.json"));
    assert_eq!(repository.day(), (0, String::new()));
    add(&repository.notes, "delete_history");
    assert_eq!(repository.day(), (1, "create notes\n".to_owned()));
}

#[test]
fn the_job_that_can_write_takes_nothing_but_records_from_the_others() {
    let repository = Repository::new();
    add(&repository.notes, "delete_account");
    repository.day_with(|| {
        for planted in
            ["ledger/notes/public-mcp.review.toml", "ledger/ghost/mcp.tools.json", "catalog.toml"]
        {
            repository.sandbox.write(&format!("../temp/seen/{planted}"), "planted");
        }
    });
    assert_eq!(repository.on_origin("branch").lines().count(), 2);
    assert!(!repository.on_origin(&format!("diff main {BRANCH}")).contains("planted"));
}

#[test]
fn an_upgrade_is_offered_without_running_its_code_in_the_job_that_writes() {
    use crate::local::packages::{adopted, publish};
    let sandbox = adopted();
    sandbox.ok("init --ci github");
    sandbox.commit();
    sandbox.write("../bin/gh", GH);
    sandbox.write("../pulls.json", "[]");
    sandbox.sh("chmod +x ../bin/gh && git clone -q --bare . ../origin");
    let day = || {
        sandbox.sh("cd .. && rm -rf temp/upgraded one two && : > gh.log && git clone -q origin one && git clone -q origin two");
        let tried =
            sandbox.step_in(&sandbox.beside("one"), DRIFT, "List the tools of each newer release");
        sandbox.write("../home/ran", "");
        let name = "Open, update or close a pull request for each upgrade";
        let proposed = sandbox.step_in(&sandbox.beside("two"), DRIFT, name);
        assert_eq!(
            [tried.status, proposed.status],
            [0, 0],
            "{}{}",
            tried.printed(),
            proposed.printed()
        );
        assert_eq!(sandbox.read("../home/ran"), "");
        sandbox.read("../gh.log")
    };
    assert_eq!(day(), "");
    publish(&sandbox, "1.1.0", "sha512-two");
    assert_eq!(day(), "create catalog-upgrade/notes\n");
    let body = sandbox.read("../pulls.json");
    assert!(["notes@1.0.0", "notes@1.1.0", "get_note"].iter().all(|w| body.contains(w)), "{body}");
    assert_eq!(day(), "");
    publish(&sandbox, "1.2.0", "sha512-three");
    assert_eq!(day(), "edit catalog-upgrade/notes\n");
    publish(&sandbox, "1.0.0", "sha512-one");
    assert_eq!(day(), "close catalog-upgrade/notes\n");
}
