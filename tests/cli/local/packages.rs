//! Stand-ins for the package managers answer from files in the home folder.

use serde_json::json;

use super::{PROVIDER, SERVE, adopt, answer, ingest, install, noted};
use crate::gate::agent::{Agent, Said};
use crate::support::{STATEMENT, Sandbox};

/// `~/npm/VERSION` holds that version's hash, and `~/npm/latest` the newest version.
const NPM: &str = r#"
[ $1 != config ] || { echo /machine/npmrc; exit; }
echo "$PWD $CATALOG_TOKEN" > ~/asked
[ ! -e ~/down ] || { echo 'npm error code ECONNREFUSED' >&2; exit 1; }
version=${2##*@}
[ "$version" != latest ] || version=$(cat ~/npm/latest)
[ -e ~/npm/"$version" ] || { echo 'npm error code E404' >&2; exit 1; }
echo "{\"version\": \"$version\", \"dist\": {\"integrity\": \"$(cat ~/npm/"$version")\"}}"
"#;

const NPX: &str = r#"
echo "$NOTES_TOKEN$ZONE" > ~/ran
echo "$npm_config_globalconfig$npm_config_offline" > ~/settings
ANSWER="$3 before $npm_config_before" ABOUT=" $3"
"#;

pub fn publish(sandbox: &Sandbox, version: &str, hash: &str) {
    sandbox.write(&format!("../home/npm/{version}"), hash);
    sandbox.write("../home/npm/latest", version);
}

fn with_npm() -> Sandbox {
    let mut sandbox = Sandbox::new();
    install(&mut sandbox, "npm", NPM);
    install(&mut sandbox, "npx", &format!("{NPX}{SERVE}"));
    publish(&sandbox, "1.0.0", "sha512-one");
    sandbox.set("CATALOG_TOKEN", "real-key");
    sandbox.set("ZONE", "-eu");
    sandbox
}

fn draft(sandbox: &Sandbox) -> crate::support::Outcome {
    let env = json!({"NOTES_TOKEN": "", "ZONE": ""});
    ingest(sandbox, json!({"command": "npx", "args": ["-y", "notes@latest"], "env": env}))
}

pub fn adopted() -> Sandbox {
    let sandbox = with_npm();
    draft(&sandbox).says("Pinned notes@1.0.0");
    adopt(&sandbox, "");
    sandbox
}

#[test]
fn a_release_is_news_until_one_review_accepts_its_upgrade() {
    let sandbox = adopted();
    let asked = noted(&sandbox, "asked");
    assert!(!asked.contains("catalogé") && !asked.contains("real-key"), "{asked}");
    sandbox.ok("upgrade notes").says("Nothing newer");
    publish(&sandbox, "1.1.0", "sha512-two");
    assert!(answer(&sandbox, "").starts_with("notes@1.0.0 before 20"));
    sandbox.ok("check notes --online --allow-command").says("package-outdated");

    sandbox.replace(PROVIDER, "command = [", "# Why we run it.\ncommand = [");
    sandbox.ok("upgrade notes").says("The tools were not listed");
    sandbox.ok("upgrade notes --allow-command").says("Listed 1 tool");
    assert_eq!(noted(&sandbox, "ran"), "placeholder-for-unreviewed-code");
    assert!(sandbox.read(PROVIDER).contains("# Why we run it."));
    sandbox.exits(1, "gate notes --allow-command").says("awaits review");
    sandbox.run("review notes").says("notes@1.0.0").says("notes@1.1.0").says("get_note");
    sandbox.approve("--tool get_note=allow");
    assert!(answer(&sandbox, "").starts_with("notes@1.1.0"));
    assert_eq!(noted(&sandbox, "ran"), "real-key-eu");
    assert_eq!(noted(&sandbox, "settings"), "/machine/npmrc");
}

#[test]
fn a_launcher_that_would_fetch_unchecked_code_is_not_started() {
    let mut sandbox = with_npm();
    install(&mut sandbox, "bunx", &format!("{NPX}{SERVE}"));
    ingest(&sandbox, json!({"command": "bunx", "args": ["notes"], "env": {"NOTES_TOKEN": ""}}));
    adopt(&sandbox, "");
    sandbox.write("../home/ran", "");
    sandbox.write("../home/down", "");
    let mut agent = Agent::of(&sandbox, "--allow-command");
    agent.call("get_note", json!({})).failed("its hash could not be compared");
    assert_eq!(noted(&sandbox, "ran"), "");
}

#[test]
fn other_bytes_and_a_withdrawn_version_fail_and_do_not_run() {
    let sandbox = adopted();
    sandbox.write("../home/ran", "");
    publish(&sandbox, "1.0.0", "sha512-other");
    sandbox.exits(1, "check notes --online --allow-command").says("package-changed");
    sandbox.exits(1, "refresh notes --allow-command").says("has other bytes than were pinned");
    let mut agent = Agent::of(&sandbox, "--allow-command");
    agent.call("get_note", json!({})).failed("has other bytes than were pinned");
    assert_eq!(noted(&sandbox, "ran"), "");
    sandbox.ok("upgrade notes").says("Nothing newer");
    std::fs::remove_file(sandbox.beside("home/npm/1.0.0")).unwrap();
    sandbox.exits(1, "check notes --online").says("was withdrawn");
    sandbox.write("../home/down", "");
    sandbox.exits(3, "check notes --online").says("ECONNREFUSED");
    assert!(answer(&sandbox, "").starts_with("notes@1.0.0"), "an outage must not stop the gate");
    assert_eq!(noted(&sandbox, "settings"), "/machine/npmrctrue", "npm must keep to its cache");

    let before = sandbox.contents();
    sandbox.exits(3, "upgrade notes");
    sandbox.exits(2, "upgrade notes --to 'a;b'").says("is not a version");
    assert_eq!(sandbox.contents(), before);
    sandbox.replace(PROVIDER, "sha512-one", "sha512-other");
    assert!(sandbox.codes("").contains("review-stale"));
}

#[test]
fn without_an_answer_the_draft_is_written_and_check_says_what_it_lacks() {
    let sandbox = with_npm();
    sandbox.write("../home/down", "");
    draft(&sandbox).says("was not pinned");
    sandbox.ok(&format!("review notes {STATEMENT}"));
    sandbox.exits(1, "check").says("package-unpinned").says("catalog upgrade notes");
    sandbox.ok("exempt package-unpinned notes --reason 'We publish it ourselves.'");
    sandbox.ok("check");
    sandbox.replace(PROVIDER, "@latest", "@1.0.0");
    assert!(sandbox.codes("").contains("package-unverified"));
}

#[test]
fn each_launcher_is_kept_from_newer_dependencies_and_from_the_project() {
    let pip = r#"echo '{"install": [{"metadata": {"version": "1.0.0"}, "download_info":
        {"url": "notes-py3-none-any.whl", "archive_info": {"hash": "sha256=aa"}}}]}'"#;
    let note = r#"echo "$* $npm_config_before$PIP_UPLOADED_PRIOR_TO$YARN_NPM_MINIMAL_AGE_GATE\
        $NPM_CONFIG_WORKSPACE_DIR" > ~/ran"#;
    // The pin is made two hours old: 120 minutes, or 7,200 seconds.
    let date = format!("{:.0}", jiff::Timestamp::now() - jiff::SignedDuration::from_hours(2));
    let pinned = regex::Regex::new(r#"dependencies_as_of = "([^"]+)"#).unwrap();
    for (line, expected) in [
        ("npm exec notes", format!(r"^exec --prefix=/.+ notes@1.0.0 {date}$")),
        ("nice npx notes", format!(r"^--prefix=/.+ notes@1.0.0 {date}$")),
        (
            "pnpm dlx notes",
            r"^dlx --config.dir=/.+ --config.minimum-release-age=12\d notes@1.0.0 +/".into(),
        ),
        ("bunx notes", r"^--minimum-release-age=7\d{3} notes@1.0.0$".into()),
        ("yarn dlx notes", r"^dlx notes@1.0.0 12\d$".into()),
        ("pipx run notes", format!(r"^run notes==1.0.0 {date}$")),
    ] {
        let mut sandbox = with_npm();
        install(&mut sandbox, "pip3", pip);
        for launcher in ["npx", "pnpm", "bunx", "yarn", "pipx"] {
            install(&mut sandbox, launcher, &format!("{note}{SERVE}"));
        }
        install(
            &mut sandbox,
            "npm",
            &format!("if [ $1 != exec ]; then {NPM} exit; fi\n{note}{SERVE}"),
        );
        ingest(&sandbox, json!({"command": line})).says("with its dependencies as they are now");
        sandbox.replace(PROVIDER, &pinned.captures(&sandbox.read(PROVIDER)).unwrap()[1], &date);
        adopt(&sandbox, "");
        let ran = noted(&sandbox, "ran");
        assert!(regex::Regex::new(&expected).unwrap().is_match(&ran), "{line}: {ran}");
        assert_eq!(sandbox.codes("").contains("package-unverified"), line.starts_with("yarn"));

        sandbox.write("../.git/HEAD", "");
        let exported = sandbox.run("export claude .. --direct").printed();
        let takes_age = !expected.contains(&date);
        assert_eq!(exported.contains("only the gate can keep newer"), takes_age, "{exported}");
    }
}

#[test]
fn uv_gives_every_hash_and_freezes_only_where_its_index_has_dates() {
    let mut sandbox = Sandbox::new();
    let uv = r#"case "$*" in *--exclude-newer*) echo 'No solution found' >&2; exit 1 ;; esac
        [ ! -e ~/yanked ] || echo 'warning: `notes==2.0` is yanked' >&2
        printf 'notes==2.0 \\\n    --hash=sha256:aa \\\n    --hash=sha256:bb\n'"#;
    install(&mut sandbox, "uv", uv);
    ingest(&sandbox, json!({"command": "uvx", "args": ["notes"]})).says("cannot freeze");
    sandbox.run("check notes").says("the dependencies of `notes@2.0` are not limited");
    let file = sandbox.read(PROVIDER);
    assert!(
        file.contains("\"notes@2.0\"") && file.contains(r#"["sha256:aa", "sha256:bb"]"#),
        "{file}"
    );
    sandbox.approve("");
    sandbox.ok("check --online");
    sandbox.write("../home/yanked", "");
    sandbox.exits(1, "check --online").says("yanked");
}

#[test]
fn an_image_is_pinned_by_its_digest_and_follows_its_tag() {
    let mut sandbox = Sandbox::new();
    let docker = r#"case "$4" in *@*) digest=${4#*@} ;; *) digest=$(cat ~/digest) ;; esac
        echo "{\"digest\": \"$digest\"}""#;
    install(&mut sandbox, "docker", docker);
    let [old, new] = ["a", "b"].map(|digit| format!("sha256:{}", digit.repeat(64)));
    sandbox.write("../home/digest", &old);
    ingest(&sandbox, json!({"command": "docker", "args": ["run", "-i", "mcp/notes:1"]}));
    assert!(sandbox.read(PROVIDER).contains(&format!("mcp/notes:1@{old}")));
    sandbox.approve("");
    sandbox.write("../home/digest", &new);
    sandbox.ok("check notes --online").says("package-outdated");
    sandbox.ok("upgrade notes").says(&format!("mcp/notes:1@{new}"));
    sandbox.replace(PROVIDER, "mcp/notes", "localhost:1/notes");
    sandbox.exits(2, "upgrade notes").says("its registry is refused");
}
