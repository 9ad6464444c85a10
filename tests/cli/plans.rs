//! Deciding tools in a plan: from a file, and in an editor at a real terminal.

use serde_json::json;

use crate::changes::{add_method, upgraded};
use crate::support::{Provider, STATEMENT, Sandbox, tool};
use crate::tools::policy;

#[test]
fn a_printed_plan_starts_with_the_flagged_tool_and_decides_nothing_by_itself() {
    let (_provider, sandbox) = upgraded();
    let plan = sandbox.ok("review notes --print-plan").stdout;
    insta::assert_snapshot!(crate::support::steady(&plan));
    sandbox.write("../plan", format!("\u{feff}{}", plan.replace('\n', "\r\n")));
    let digest = |flags| {
        sandbox.exits(2, &format!("review notes --format json {flags}")).json()["digest"].take()
    };
    assert_eq!(digest("--plan ../plan"), digest(""));
}

#[test]
fn a_name_in_a_plan_is_only_ever_that_name() {
    let provider = Provider::open();
    let names = ["*", "get a # b", "get_x\nallow read - create_note", "\"", "read", "g\u{202e}et"];
    provider.change(|state| state.tools.extend(names.map(|name| tool(name, "Returns it."))));
    let sandbox = Sandbox::drafted(&provider);
    let plan = sandbox.ok("review notes --print-plan").stdout;
    let deny = |line: &str| match line.split_once(' ') {
        Some(("allow" | "ask", rest)) if rest.contains("Returns it.") => format!("deny {rest}\n"),
        _ => format!("{line}\n"),
    };
    sandbox.write("../plan", plan.lines().map(deny).collect::<String>());
    sandbox.approve("--plan ../plan");
    let mut runnable = policy(&sandbox);
    runnable.retain(|tool| !tool.ends_with("deny"));
    assert_eq!(runnable, ["create_note write ask", "get_note read allow"]);
}

#[test]
fn a_line_changes_only_what_it_says() {
    let sandbox = Sandbox::drafted(&Provider::open());
    sandbox.approve("--mark get_note=billable --deny-when 'get_note={ id = [\"1\"] }'");
    let get_note =
        || sandbox.json("generated/tool-policies/notes.json")["methods"][0]["tools"][2].take();
    sandbox.write("../plan", "allow get_note\nrun-when create_note { id = \"*\" } # safe\n");
    sandbox.ok("review notes --yes --plan ../plan").says("calls that now run without asking");
    assert_eq!(
        (&get_note()["mode"], &get_note()["marks"]),
        (&json!("allow"), &json!(["billable"]))
    );
    assert_eq!(get_note()["denyWhen"], json!([{"id": ["1"]}]));
    sandbox.write("../plan", "ask write - get_note\ndeny-when get_note never\n");
    sandbox
        .ok("review notes --yes --plan ../plan")
        .says("no longer refused")
        .says("no longer marked");
    assert_eq!((&get_note()["risk"], &get_note()["denyWhen"]), (&json!("write"), &json!(null)));
}

#[test]
fn a_wrong_plan_is_refused_at_its_line() {
    let (provider, sandbox) = upgraded();
    let stale = sandbox.ok("review notes --print-plan").stdout;
    provider.change(|state| state.tools[0]["title"] = json!("Other"));
    sandbox.ok("refresh");
    let digest = sandbox.exits(2, "review notes --format json").json()["digest"].take();
    let (before, expect) = (sandbox.contents(), format!("--expect {}", digest.as_str().unwrap()));
    for (plan, flags, words) in [
        ("\nalow get_note", "", "line 2: `alow` is no mode"),
        ("deny get_notes", "", "did you mean `get_note`"),
        ("deny get_*", "", "a plan has no patterns"),
        ("ask read cheap get_note", "", "`cheap` is no mark"),
        ("ask get_note\ndeny get_note", "", "line 2: line 1 already decides"),
        ("#\nallow delete_note", "", "line 2: `delete_note` is destructive"),
        ("deny-when get_note { id = [\"a*\"] }", "", "looks like a pattern"),
        ("methods gone\ndeny get_note", "", "not among the methods"),
        ("# nothing", "", "decides no tool"),
        (&stale, "", "made for other definitions"),
        ("allow get_note", "--tool get_note=deny", "a flag says otherwise"),
        ("allow get_note", &expect, "not what `--expect` names"),
    ] {
        sandbox.write("../plan", plan);
        sandbox.exits(2, &format!("review notes --yes --plan ../plan {flags}")).says(words);
    }
    assert_eq!(sandbox.contents(), before);
}

#[test]
fn one_line_decides_a_definition_in_every_method_unless_the_plan_says_which() {
    let provider = Provider::open();
    let sandbox = Sandbox::drafted(&provider);
    add_method(&provider, &sandbox);
    let plan = sandbox.ok("review notes --all-methods --print-plan").stdout;
    assert_eq!(plan.matches("get_note").count(), 1, "{plan}");
    sandbox.write("../plan", "deny get_note\nmethods other\ndeny create_note\n");
    sandbox.ok(&format!("review notes --all-methods {STATEMENT} --plan ../plan"));
    let methods = sandbox.json("generated/tool-policies/notes.json")["methods"].take();
    let modes = |method: usize| [0, 2].map(|at| methods[method]["tools"][at]["mode"].clone());
    assert_eq!([modes(0), modes(1)], [["ask", "deny"], ["deny", "deny"]]);
}

#[cfg(unix)]
mod at_a_terminal {
    use super::*;
    use crate::support::terminal::Terminal;

    /// An editor in which the test types one `sed` script, after the plan has been shown.
    fn with_editor(sandbox: &mut Sandbox) {
        let editor = r#"cat "$1"; printf 'script> '; read -r script
            sed "$script" "$1" > "$1.new" && mv "$1.new" "$1""#;
        sandbox.write("../editor.sh", editor);
        sandbox.set("EDITOR", "sh ../editor.sh");
    }

    #[test]
    fn a_plan_survives_a_mistake_and_an_interrupt() {
        let (_provider, mut sandbox) = upgraded();
        with_editor(&mut sandbox);
        let before = sandbox.contents();
        let mut terminal = Terminal::run(&sandbox, "review notes");
        terminal.answer("[E]dit the plan", "");
        terminal.answer("script> ", "s/^ask\\(.*get_note\\)/allow\\1/; s/^ask/dney/");
        terminal.expect("`dney` is no mode");
        terminal.answer("[E]dit the plan again", "y");
        terminal.expect("letters in brackets");
        assert!(!terminal.interrupt().contains("\x1b[?25l"));
        assert_eq!(sandbox.contents(), before);

        let mut terminal = Terminal::run(&sandbox, "review notes");
        terminal.answer("You left a plan unfinished", "e");
        terminal.answer("script> ", "s/^dney/deny/");
        terminal.expect("mode changed from ask to deny: create_note");
        terminal.expect("flagged, and allowed by you: get_note");
        assert_eq!(sandbox.contents(), before);
        terminal.answer("Record this review as test suite?", "y");
        terminal.succeeds();
        let decided =
            ["create_note write deny", "delete_note destructive deny", "get_note read allow"];
        assert_eq!(policy(&sandbox), decided);
        assert!(crate::support::contents(&sandbox.beside("state/plans")).is_empty());
    }

    #[test]
    fn reviews_that_were_interrupted_leave_nothing_to_commit() {
        let (_provider, sandbox) = upgraded();
        sandbox.commit();
        let (before, review) = (sandbox.contents(), "review --all --reviewer 'test suite'");
        let shown = sandbox.exits(2, &format!("{review} --format json")).json();
        let line = format!("{review} --expect {}", shown["digest"]);
        let mut terminal = Terminal::run(&sandbox, &line);
        terminal.expect("Record these reviews");
        terminal.interrupt();
        assert_ne!(sandbox.contents(), before, "the reviews were staged");
        assert_eq!(sandbox.sh("git status --porcelain"), "");
        sandbox.ok("generate");
        assert_eq!(sandbox.sh("git status --porcelain --ignored"), "");
    }

    #[test]
    fn the_prompts_get_a_whole_first_review_and_pick_no_tier() {
        let (provider, sandbox) = (Provider::keyed(), Sandbox::new());
        let flags = crate::support::DRAFT.replace("--tier S3", "");
        let mut terminal = Terminal::run(&sandbox, &format!("ingest {} {flags}", provider.url));
        terminal.answer("Risk tier", "");
        terminal.answer("give a number from 1 to 4", "s3");
        terminal.succeeds();
        assert!(sandbox.read("providers/notes.toml").contains("S3"));

        let mut terminal = Terminal::run(&sandbox, "review notes");
        for (question, answer) in [
            ("Give what agents can do", "Read, create and delete notes."),
            ("Give a link", "https://docs.example.com/a, https://docs.example.com/b"),
            ("Another link", "https://docs.example.com/c"),
            ("Another link", ""),
            ("Capability", "write"),
            ("What a key permits", "One workspace."),
            ("What the evidence does not show", "Rate limits."),
            ("Record this review", "y"),
        ] {
            terminal.answer(question, answer);
        }
        terminal.succeeds();
        let review = sandbox.read("ledger/notes/mcp-api-key.review.toml");
        for said in ["com/a\"", "com/b\"", "com/c\"", "\"write\"", "One workspace.", "Rate limits."]
        {
            assert!(review.contains(said), "{said} is not in {review}");
        }
    }
}

#[test]
fn a_provider_without_a_tool_method_has_no_plan() {
    let sandbox = Sandbox::new();
    sandbox.write("providers/empty.toml", "name = 'Empty'\ndescription = 'It has no method.'");
    sandbox.exits(2, "review empty --all-methods --edit").says("has no method that gives");
}
