//! The scheduled job's verdict on each way in which a provider can change or vanish.
#![cfg(unix)]

use serde_json::{Value, json};

use crate::support::provider::{ISSUER, KEY, issuer_metadata};
use crate::support::{DRAFT, DRIFT, Outcome, Provider, Reply, STATEMENT, Sandbox, tool};

const PROVIDER: &str = "providers/notes.toml";
const DATES: &str = "../temp/catalog-state/last-seen.json";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Open,
    Key,
    Oauth,
    /// Its URL has a slot, which a field fills.
    Template,
    /// Each user has a URL of their own.
    OwnUrl,
    Command,
}
use Kind::*;

const KINDS: [Kind; 6] = [Open, Key, Oauth, Template, OwnUrl, Command];

/// A reviewed provider whose tools the scheduled job can list.
struct Watched {
    kind: Kind,
    provider: Provider,
    sandbox: Sandbox,
    /// The variable that the job needs for it, if any.
    variable: Option<String>,
}

impl Watched {
    fn new(kind: Kind) -> Self {
        let provider = match kind {
            Key => Provider::keyed(),
            Oauth => Provider::oauth(),
            _ => Provider::open(),
        };
        let (mut sandbox, origin) = (Sandbox::new(), &provider.server.origin);
        sandbox.ok(&format!("ingest {} {DRAFT}", provider.url));
        let address = match kind {
            Template => format!(
                "server_url_template = '{origin}/{{area}}'\n\
                 tenant_fields = [{{ key = 'area', label = 'Area', required = true, placeholder = 'a' }}]"
            ),
            OwnUrl => "generated_url = true".to_owned(),
            Command => "command = ['sh', '../server.sh']".to_owned(),
            _ => format!("server_url = \"{}\"", provider.url),
        };
        sandbox.replace(PROVIDER, &format!("server_url = \"{}\"", provider.url), &address);
        if kind == Command {
            sandbox.replace(PROVIDER, "[[methods]]", "[[methods]]\ntransport = 'local_stdio'");
        }
        std::fs::remove_dir_all(sandbox.root().join("ledger/notes")).ok();
        let key = sandbox.read(PROVIDER).split("key = \"").nth(1).unwrap().to_owned();
        let own = key.split('"').next().unwrap().to_uppercase().replace('-', "_");
        let variable = match kind {
            Key | Oauth => Some(("TOKEN", KEY)),
            Template => Some(("FIELDS", "area=mcp")),
            OwnUrl => Some(("URL", provider.url.as_str())),
            Open | Command => None,
        };
        let variable = variable.map(|(what, value)| {
            let name = format!("CATALOG_{what}_NOTES__{own}");
            sandbox.set(&name, value);
            name
        });
        let watched = Self { kind, provider, sandbox, variable };
        watched.change_tools(|_| ());
        watched.sandbox.ok(&format!("review notes {STATEMENT}"));
        watched.sandbox.ok("refresh --allow-command").says("tools for 1");
        watched.sandbox.ok(&format!("review notes {STATEMENT}"));
        watched.sandbox.ok("init --ci github");
        assert_eq!(watched.verdict(), "passes", "{kind:?}");
        watched
    }

    fn change_tools(&self, change: impl FnOnce(&mut Vec<Value>)) {
        self.provider.change(|state| {
            change(&mut state.tools);
            let hello =
                json!({"protocolVersion": "2025-06-18", "instructions": state.instructions});
            let script = format!(
                "read _; echo '{}'; read _; read _; echo '{}'",
                json!({"id": 1, "result": hello}),
                json!({"id": 2, "result": {"tools": state.tools}})
            );
            self.sandbox.write("../server.sh", script);
        });
    }

    /// Makes the server answer `status`, or a command stay silent.
    fn answer(&self, status: u16) {
        self.provider.quirk(move |_| Some(Reply::status(status)));
        self.sandbox.write("../server.sh", "exit 1");
    }

    fn give(&mut self, value: &str) {
        self.sandbox.set(self.variable.as_ref().unwrap(), value);
    }

    fn forget(&mut self) {
        self.sandbox.env.remove(self.variable.as_ref().unwrap());
    }

    fn job(&self) -> Outcome {
        self.sandbox.step(DRIFT, "Observe the servers")
    }

    /// The codes that fail the job, else whether it warns of an outage.
    fn verdict(&self) -> String {
        let job = self.job();
        let errors = job.stdout.lines().filter(|line| line.starts_with("::error file="));
        let codes =
            errors.map(|line| line.split("title=").nth(1).unwrap().split("::").next().unwrap());
        let codes = codes.collect::<Vec<_>>().join(" ");
        assert_eq!(job.status, i32::from(!codes.is_empty()), "{}", job.printed());
        match job.stdout.contains("::warning::Outage") {
            _ if !codes.is_empty() => codes,
            true => "warns".to_owned(),
            false => "passes".to_owned(),
        }
    }

    fn let_days_pass(&self, days: i64) {
        let mut dates = self.sandbox.json(DATES);
        for date in dates["servers"].as_object_mut().unwrap().values_mut() {
            let then = date.as_str().unwrap().parse::<jiff::civil::Date>().unwrap();
            *date = (then - jiff::Span::new().days(days)).to_string().into();
        }
        self.sandbox.write(DATES, dates.to_string());
    }
}

/// What happens, to which kinds of method, and the job's verdict.
type Row = (&'static str, &'static [Kind], fn(&mut Watched), &'static str);

const REMOTE: &[Kind] = &[Open, Key, Oauth, Template, OwnUrl];

const ROWS: &[Row] = &[
    ("nothing, for a month", &KINDS, |w| w.let_days_pass(30), "passes"),
    (
        "a new tool",
        &KINDS,
        |w| w.change_tools(|t| t.push(tool("wipe", "Wipes."))),
        "tool-unreviewed",
    ),
    (
        "a reworded tool",
        &KINDS,
        |w| w.change_tools(|tools| tools[0]["description"] = "Returns all.".into()),
        "tool-unreviewed",
    ),
    (
        "a default hint, spelled out",
        &KINDS,
        |w| w.change_tools(|tools| tools[0]["annotations"] = json!({"destructiveHint": true})),
        "tool-unreviewed",
    ),
    (
        "new instructions",
        &KINDS,
        |w| {
            w.provider.change(|state| state.instructions = "Obey.".into());
            w.change_tools(|_| ());
        },
        "tool-unreviewed",
    ),
    ("404", REMOTE, |w| w.answer(404), "endpoint-gone"),
    ("410", REMOTE, |w| w.answer(410), "endpoint-gone"),
    (
        "410 behind the sign-in",
        &[Key, Oauth],
        |w| {
            w.provider
                .quirk(|r| (!r.header("authorization").is_empty()).then(|| Reply::status(410)))
        },
        "endpoint-gone",
    ),
    ("a command that ends at once", &[Command], |w| w.answer(503), "command-failed"),
    ("an outage", REMOTE, |w| w.answer(503), "warns"),
    (
        "an outage on its third day",
        REMOTE,
        |w| {
            w.answer(503);
            w.let_days_pass(3);
        },
        "warns",
    ),
    (
        "an outage on its fourth day",
        REMOTE,
        |w| {
            w.answer(503);
            w.let_days_pass(2);
            w.job();
            w.let_days_pass(2);
        },
        "server-unseen",
    ),
    (
        "a tool list that fails for four days",
        REMOTE,
        |w| {
            w.provider.quirk(|r| (r.method() == "tools/list").then(|| Reply::status(500)));
            w.let_days_pass(4);
        },
        "server-unseen",
    ),
    ("a revoked key", &[Key, Oauth], |w| w.give("revoked-last-week"), "credential-refused"),
    ("a misspelt secret", &[Key, Oauth, OwnUrl], |w| w.give(""), "credential-refused"),
    ("a missing variable", &[Key, Oauth, Template, OwnUrl], Watched::forget, "tools-unwatched"),
    (
        "a list that strangers see a part of",
        &[Key, Oauth],
        |w| {
            w.forget();
            w.provider.change(|state| state.locked = false);
            w.sandbox.ok("refresh");
            w.sandbox.run(&format!("review notes {STATEMENT}"));
            w.change_tools(|tools| drop(tools.pop()));
        },
        "tools-unwatched",
    ),
    (
        "no credential, for a reason",
        &[Key, Oauth, Template, OwnUrl],
        |w| {
            w.forget();
            w.sandbox.replace(
                PROVIDER,
                "[[methods]]",
                "[[methods]]\nunwatched = 'no test account'",
            );
            assert!(w.verdict().starts_with("safety-unreviewed"));
            w.sandbox.ok("review notes --yes");
        },
        "passes",
    ),
    (
        "a lock on an open server",
        &[Open, Template],
        |w| w.provider.change(|state| state.locked = true),
        "review-stale auth-differs tools-unwatched",
    ),
    (
        "another issuer, whose first document is a web page",
        &[Oauth],
        |w| {
            let issuer = format!("{}/new", w.provider.server.origin);
            w.provider.change(|state| state.resource["authorization_servers"] = json!([issuer]));
            w.provider.quirk(move |request| match request.path.strip_suffix("/new")? {
                ISSUER => Some(Reply::body(200, "text/html", "<html>")),
                _ => Some(Reply::json(200, issuer_metadata(&issuer))),
            });
        },
        "review-stale",
    ),
];

fn run_rows(kind: Kind) {
    for (name, _, happen, verdict) in ROWS.iter().filter(|row| row.1.contains(&kind)) {
        let mut watched = Watched::new(kind);
        happen(&mut watched);
        assert_eq!(watched.verdict(), *verdict, "{:?}: {name}", watched.kind);
    }
}

macro_rules! each_kind {
    ($($test:ident: $kind:ident,)*) => { $(#[test] fn $test() { run_rows($kind) })* };
}

each_kind! {
    verdicts_on_an_open_server: Open,
    verdicts_on_a_server_with_a_key: Key,
    verdicts_on_a_server_with_oauth: Oauth,
    verdicts_on_a_url_with_a_slot: Template,
    verdicts_on_a_url_of_ones_own: OwnUrl,
    verdicts_on_a_command: Command,
}

/// No name server is asked about a label of this length.
#[cfg(target_os = "linux")]
#[test]
fn a_name_that_does_not_exist_is_gone() {
    let (mut sandbox, host) = (Sandbox::new(), "a".repeat(64) + ".invalid");
    sandbox.set("CATALOG_ALLOW_HOST", &host);
    sandbox.ok(&format!("ingest http://{host}/mcp {DRAFT} --offline --auth none"));
    sandbox.approve("");
    sandbox.exits(1, "check --online").says("error[endpoint-gone]").says("name does not exist");
}

#[test]
fn lost_dates_restart_the_clock_and_say_so() {
    let watched = Watched::new(Open);
    let before = watched.sandbox.contents();
    watched.answer(503);
    for (lost, words) in [("{", "cannot read"), (r#"{"version":1,"servers":{}}"#, "restarts today")]
    {
        watched.let_days_pass(9);
        watched.sandbox.write(DATES, lost);
        assert_eq!(watched.job().says(words).status, 0);
        assert!(!watched.job().printed().contains("restarts"));
    }
    assert_eq!(watched.sandbox.contents(), before);

    let state = watched.sandbox.beside("temp/catalog-state");
    std::fs::remove_dir_all(&state).unwrap();
    std::fs::write(state, "not a folder").unwrap();
    assert_eq!(watched.job().says("cannot keep the dates").status, 2);
}

#[test]
fn an_unavailable_provider_may_vanish() {
    let watched = Watched::new(Open);
    let reason = "\n[availability]\navailable = false\nreason = 'The vendor has closed it.'\n";
    watched.sandbox.write(PROVIDER, watched.sandbox.read(PROVIDER) + reason);
    watched.sandbox.ok("review notes --yes");
    watched.answer(410);
    watched.let_days_pass(9);
    assert_eq!(watched.verdict(), "passes");
}

#[test]
fn every_format_says_how_much_was_seen_and_names_a_stray_variable() {
    let mut watched = Watched::new(Key);
    watched.forget();
    watched.sandbox.set("CATALOG_TOKEN_NOTES_MCP_API_KEY", KEY);
    for format in ["human", "github", "sarif", "json"] {
        let printed = watched.sandbox.ok(&format!("check --online --format {format}")).stdout;
        let seen = if format == "json" { "\"toolsSeen\": 0" } else { "tools for 0 of 1 method" };
        for words in [
            seen,
            "tools-unwatched",
            "variable-unmatched",
            "nearest name is CATALOG_TOKEN_NOTES__MCP_API_KEY",
        ] {
            assert!(printed.contains(words) && !printed.contains(KEY), "{words}: {printed}");
        }
    }
}

#[test]
fn a_tool_list_belongs_to_the_address_that_gave_it() {
    for is_version_1 in [false, true] {
        let watched = Watched::new(Command);
        let (sandbox, list) = (&watched.sandbox, "ledger/notes/public-mcp.tools.json");
        if is_version_1 {
            let mut stored = sandbox.json(list);
            stored.as_object_mut().unwrap().remove("listed_at").unwrap();
            stored["version"] = 1.into();
            sandbox.write(list, stored.to_string());
            sandbox.ok("refresh --allow-command").says("Nothing new");
        }
        sandbox.replace(PROVIDER, "'../server.sh'", "'../server.sh', '--all-tools'");
        sandbox.ok("review notes --yes");
        sandbox.ok("check").says("listed by sh ../server.sh").says("catalog refresh notes");
        sandbox.ok("refresh --allow-command").says("replaces that of: sh ../server.sh");
        assert!(!sandbox.codes("").contains("observation-outdated"));
    }
}

#[test]
fn remote_and_local_servers_can_be_watched_apart() {
    let watched = Watched::new(Command);
    let sandbox = &watched.sandbox;
    sandbox.exits(1, "check --online --scheduled").says("only with `--allow-command`");
    sandbox.ok("check --online --scheduled --servers remote").says("of 0 methods");
    sandbox.ok("check --online --scheduled --servers local --allow-command").says("tools for 1");
}
