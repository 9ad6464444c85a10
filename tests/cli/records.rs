//! A record says what happened, and nothing else.

use serde_json::{Value, json};

use crate::support::provider::KEY;
use crate::support::{DRAFT, Provider, STATEMENT, Sandbox, tool};

const PROVIDER: &str = "providers/notes.toml";
const REVIEW: &str = "ledger/notes/public-mcp.review.toml";
const TOKEN: &str = "Zq81hTn4Lw0Xv7Kp2Rb9Yc5M";

fn stored(sandbox: &Sandbox, path: &str) -> Value {
    toml::from_str(&sandbox.read(path)).unwrap()
}

fn modes(sandbox: &Sandbox, slug: &str) -> String {
    let policy = sandbox.json(&format!("generated/tool-policies/{slug}.json"));
    let tools = policy["methods"][0]["tools"].as_array().unwrap().iter();
    let words = tools.map(|tool| format!("{}={}{}", tool["name"], tool["mode"], tool["marks"]));
    words.collect::<Vec<_>>().join(" ").replace(['"'], "").replace("[]", "")
}

#[test]
fn each_part_of_a_review_keeps_its_own_name_and_date() {
    let provider = Provider::open();
    let sandbox = Sandbox::reviewed(&provider);
    sandbox.reseal(|review| review.date = "2026-01-01".parse().unwrap());
    provider.change(|state| state.tools.push(tool("list_notes", "Lists notes.")));
    sandbox.ok("refresh");
    sandbox.ok("review notes --yes --reviewer Bo");
    sandbox.ok("review notes --yes --reviewer Cy --proof 'connect=Signed in.'");
    sandbox.replace(PROVIDER, "when_to_use", "warnings = ['Shared.']\nwhen_to_use");
    sandbox.ok("review notes --yes --reviewer Di");

    let review = stored(&sandbox, REVIEW);
    let signers = [
        &review["reviewer"],
        &review["tools"]["get_note"]["decided"]["by"],
        &review["tools"]["list_notes"]["decided"]["by"],
        &review["live_proof"]["connect"]["by"],
        &review["safety_accepted"]["by"],
    ];
    assert_eq!(json!(signers), json!(["test suite", "test suite", "Bo", "Cy", "Di"]));
    assert_eq!(review["date"], "2026-01-01");

    sandbox.ok("review notes --yes --reviewer Ed --renew");
    let renewed = stored(&sandbox, REVIEW);
    assert_eq!((&renewed["reviewer"], &renewed["tools"]), (&json!("Ed"), &review["tools"]));
    assert_ne!(renewed["date"], "2026-01-01");
}

#[test]
fn a_review_is_signed_by_gits_user_and_never_by_the_last_reviewer() {
    let mut sandbox = Sandbox::reviewed(&Provider::open());
    sandbox.env.remove("CATALOG_REVIEWER");
    sandbox.set("GIT_CONFIG_NOSYSTEM", "1");
    sandbox.exits(2, "review notes --yes --tool get_note=ask").says("`--reviewer`");
    sandbox.git(&sandbox.root(), "init -q");
    sandbox.git(&sandbox.root(), "config user.name 'Bo Régnier'");
    sandbox.ok("review notes --yes --tool get_note=ask").says("by Bo Régnier");
}

#[test]
fn expect_binds_every_flag_that_was_shown() {
    let sandbox = Sandbox::reviewed(&Provider::open());
    sandbox.replace(PROVIDER, "S3", "S4");
    for flags in [
        "--tool get_note=deny",
        "--mark get_note=billable",
        "--run-when 'create_note={ id = \"*\" }'",
        "--instructions deny",
        "--capability read",
        "--proof connect=Done.",
    ] {
        let digest =
            &sandbox.exits(2, &format!("review notes {flags} --format json")).json()["digest"];
        sandbox.exits(2, &format!("review notes --yes --expect {digest}")).says("`--expect`");
    }
    let digest = &sandbox.exits(2, "review notes --format json").json()["digest"];
    sandbox.exits(2, &format!("review notes --yes --expect {digest} --tool create_note=allow"));
    sandbox.ok(&format!("review notes --yes --expect {digest}"));
}

#[test]
fn a_flag_that_cannot_be_honoured_is_refused() {
    let provider = Provider::open();
    provider.change(|state| state.tools.push(tool("*", "Syncs notes.")));
    let sandbox = Sandbox::reviewed(&provider);
    let before = sandbox.contents();
    for line in [
        "review --yes --tool get_note=deny",
        "review --yes --proof connect=Done.",
        "review notes --baseline --yes --tool get_note=deny",
        "review notes --baseline --yes --renew",
        "review notes --baseline --yes --method other",
        "review notes --yes --tool get_note=deny --tool get_note=allow",
        "review notes --yes --mark get_note=billable --unmark get_note=billable",
        "review notes --yes --tool '*=deny'",
        "review notes --yes --evidence 'https://a.example/ https://b.example/'",
        "exempt --prune --reason Why.",
        "init --ci github --product Other",
        "ingest https://a.example/ --offline --auth none --slug notes --add-method b --name Other",
        "ingest https://a.example/ --offline --auth none --slug notes --add-method PUBLIC_MCP",
        "ingest https://a.example/ --offline --auth none --slug notes --add-method aux",
        &format!("ingest https://a.example/ --offline --auth none --slug com1 {DRAFT}"),
    ] {
        sandbox.exits(2, line);
        assert_eq!(sandbox.contents(), before, "{line}");
    }
    sandbox.ok(r"review notes --yes --tool '\*=deny'");
    assert_eq!(modes(&sandbox, "notes"), "*=deny create_note=ask delete_note=deny get_note=allow");
}

#[test]
fn only_prune_forgets_a_denial_or_a_mark() {
    let moved = |sandbox: &Sandbox, from: &str, to: &str| {
        std::fs::rename(sandbox.root().join(from), sandbox.root().join(to)).unwrap();
    };
    type Mishap<'a> = &'a dyn Fn(&Sandbox) -> &'static str;
    let mishaps: [Mishap; 5] = [
        &|s| {
            std::fs::remove_file(s.root().join("ledger/notes/public-mcp.tools.json")).unwrap();
            s.exits(1, "check").says("help: catalog refresh notes");
            s.exits(1, "review notes --yes").says("--prune");
            "notes"
        },
        &|s| {
            s.replace(REVIEW, "reviewer = \"test", "reviewer = \"best");
            "notes"
        },
        &|s| {
            s.replace(PROVIDER, "public-mcp", "open");
            "notes"
        },
        &|s| {
            moved(s, PROVIDER, "providers/jots.toml");
            "jots"
        },
        &|s| {
            moved(s, PROVIDER, "providers/jots.toml");
            moved(s, "ledger/notes", "ledger/jots");
            "jots"
        },
    ];
    let provider = Provider::open();
    for (index, mishap) in mishaps.into_iter().enumerate() {
        let sandbox = Sandbox::drafted(&provider);
        sandbox.approve("--tool get_note=deny --mark create_note=decision");
        let slug = mishap(&sandbox);
        sandbox.ok("refresh");
        sandbox.ok(&format!("review {slug} {STATEMENT}"));
        assert_eq!(
            modes(&sandbox, slug),
            "create_note=ask[decision] delete_note=deny get_note=deny",
            "{index}"
        );
    }
}

#[test]
fn a_server_cannot_shed_a_denial_by_renaming_the_tool() {
    let provider = Provider::open();
    let sandbox = Sandbox::drafted(&provider);
    sandbox.approve("--tool get_note=deny");
    provider.change(|state| state.tools[0]["name"] = json!("read_note"));
    sandbox.ok("refresh");
    sandbox.approve("--prune --risk delete_note=write");
    assert_eq!(modes(&sandbox, "notes"), "create_note=ask delete_note=deny read_note=deny");
}

#[test]
fn every_command_agrees_on_who_may_be_served() {
    let provider = Provider::keyed();
    let top = |keys: &'static str| {
        move |s: &Sandbox| {
            s.replace(PROVIDER, "\nname =", &format!("\n{keys}\nname ="));
            s.replace("catalog.toml", "version = 1", "version = 1\nfeatures = ['beta']");
            s.ok("generate");
            s.approve("");
        }
    };
    type Change<'a> = &'a dyn Fn(&Sandbox);
    let cases: [(Change, bool); 5] = [
        (&top("featured = true"), true),
        (&top("availability = { available = false }"), false),
        (&top("experimental_feature_key = 'beta'"), false),
        (&|s| s.reseal(|review| review.baseline = None), false),
        (
            &|s| {
                s.replace(PROVIDER, "when_to_use", "pass_through = { auth = 'mtls' }\nwhen_to_use")
            },
            false,
        ),
    ];
    for (index, (change, is_served)) in cases.into_iter().enumerate() {
        let mut sandbox = Sandbox::reviewed(&provider);
        change(&sandbox);
        if sandbox.codes("").contains("review-stale") {
            sandbox.approve("");
        }
        sandbox.ok("generate");
        sandbox.set("CATALOG_TOKEN", KEY);
        let sent_before = provider.server.requests().len();
        sandbox.ok("export registry ../out");
        let verdicts = [
            sandbox.run("gate notes").status == 0,
            sandbox.run("login notes").status == 0,
            sandbox.read("../out/servers.json").contains(&provider.url),
            provider.server.requests().len() > sent_before,
        ];
        assert_eq!(verdicts, [is_served; 4], "{index}");
    }
}

#[test]
fn a_required_field_is_needed_wherever_a_credential_is_sent() {
    let provider = Provider::keyed();
    let mut sandbox = Sandbox::drafted(&provider);
    let field = "tenant_fields = [{ key = 'project', label = 'Project', required = true, \
        placeholder = 'abc', transport = { location = 'query', name = 'ref' } }]";
    sandbox.replace(PROVIDER, "when_to_use", &format!("{field}\nwhen_to_use"));
    sandbox.approve("");
    sandbox.set("CATALOG_TOKEN", KEY);
    sandbox.exits(2, "gate notes").says("`--field project=VALUE`");
    sandbox.exits(2, "login notes").says("`--field project=VALUE`");
    sandbox.run("refresh notes").says("`--field project=VALUE`");
    sandbox.ok("refresh notes --field project=one");
    let requests = provider.server.requests();
    let mut signed = requests.iter().filter(|r| !r.header("authorization").is_empty()).peekable();
    assert!(signed.peek().is_some() && signed.all(|request| request.query == "ref=one"));
}

#[test]
fn no_command_prints_or_copies_a_credential_from_a_provider_file() {
    let provider = Provider::keyed();
    let query = format!("{}?token={TOKEN}", provider.url);
    for (old, new) in [
        (provider.url.as_str(), query.clone()),
        ("paste it here", format!("use Bearer {TOKEN}")),
        ("placeholder", format!("default_value = '{TOKEN}'\nplaceholder")),
        ("placeholder", format!("default_value = {TOKEN}\nplaceholder")),
        ("when_to_use", format!("tool_argument_defaults = {{ api_key = '{TOKEN}' }}\nwhen_to_use")),
        ("when_to_use", format!("password = \"{TOKEN}\nwhen_to_use")),
        ("when_to_use", format!("scopes = '{TOKEN}'\nwhen_to_use")),
        ("\"api_key\"", format!("\"{TOKEN}\"")),
    ] {
        let sandbox = Sandbox::reviewed(&provider);
        sandbox.replace(PROVIDER, old, &new);
        let lines = [
            "check --all --online",
            "check --format sarif",
            "generate",
            "refresh",
            "review notes --yes",
            "review --format json",
            "exempt --all --reason Adopted.",
            "site out",
            "gate notes",
        ];
        for line in lines {
            let printed = sandbox.run(line).printed();
            assert!(!printed.contains(TOKEN), "{new}\n{line}\n{printed}");
        }
        sandbox.exits(1, "check");
        let holds_it =
            |(_, content): &(_, Vec<u8>)| String::from_utf8_lossy(content).contains(TOKEN);
        let holders: Vec<_> =
            sandbox.contents().into_iter().filter(holds_it).map(|f| f.0).collect();
        assert_eq!(holders, [std::path::PathBuf::from(PROVIDER)], "{new}");
    }
}

#[test]
fn what_only_looks_like_a_credential_is_accepted_by_name() {
    let sandbox = Sandbox::reviewed(&Provider::keyed());
    sandbox.replace(PROVIDER, "paste it here", &format!("it looks like Bearer {TOKEN}"));
    sandbox.ok("exempt secret-committed notes --reason 'The example in the documentation.'");
    sandbox.ok("check");
    assert!(sandbox.read("generated/app-definitions/notes.json").contains(TOKEN));
}
