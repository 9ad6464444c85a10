use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Classification, Classifier};
use crate::model::Risk::{self, Destructive, Read, Write};

fn classify(tool: &Value) -> Classification {
    let tool = tool.clone().into();
    Classifier::new([&tool]).classify(&tool)
}

#[track_caller]
fn assert_names(risk: Risk, names: &str) {
    for name in names.split_whitespace() {
        let found = classify(&json!({"name": name}));
        assert_eq!(found.risk, risk, "{name}: {}", found.reason);
    }
}

fn with_parameters(name: &str, properties: Value) -> Risk {
    classify(&json!({"name": name, "inputSchema": {"properties": properties}})).risk
}

#[test]
fn names_that_read() {
    assert_names(
        Read,
        "get_invoice acmeListInvoices acme.invoices.search invoice-get list_release_assets
         deploy_key_get wait_for_build get_delete_policy search_and_compare cluster_health generate_client_types",
    );
}

#[test]
fn names_that_write() {
    assert_names(
        Write,
        "create_invoice acmeSendReminder invoices.update get_or_create_user list_item_add
         mark_as_read set_view rebuild_search_index check_out_book find_and_frobnicate
         find_replace_text list_merge watch_topic return_order update_delete_policy",
    );
}

#[test]
fn names_that_destroy() {
    assert_names(
        Destructive,
        "delete_invoice acmePurgeCache invoices.remove find_and_delete drop_view run_sql",
    );
}

#[test]
fn a_read_needs_evidence() {
    assert_names(Write, "frobnicate acmeVerdict run_report");
    for malformed in [json!(null), json!([]), json!({"name": 7, "inputSchema": "x"})] {
        assert_eq!(classify(&malformed).risk, Write);
    }
}

#[test]
fn descriptions_settle_what_names_leave_open() {
    for (name, description, risk) in [
        ("acme_me", "Returns the current account.", Read),
        ("acme_me", "<note>Use this tool to quickly fetch the account</note>", Read),
        ("acme_me", "**Read-only.** The current account.", Read),
        ("archive_list", "Lists archives and updates.", Read),
        ("archive_list", "Archives a mailing list.", Write),
        ("run_query", "Runs a read-only query.", Read),
        ("run_query", "Runs a query, unless the replica is read-only.", Write),
        ("find_flights", "Run a search across airlines.", Read),
        ("quota", "Get or update a quota.", Write),
        ("get_message", "Reads a message and marks it as seen.", Write),
        ("rewind_history", "Rewind the document.", Write),
        ("folders", "Create, rename, or delete folders.", Destructive),
        ("seal_vault", "Seals it. This cannot be undone.", Destructive),
        ("edit_photo", "A non-destructive edit.", Write),
        ("get_vault", "Gets a vault. Sealing one is irreversible.", Read),
        ("drop_table", "Gets a table. Read-only.", Destructive),
        ("deploy_site", "Returns the new address.", Write),
        ("order_book", "Get the order book.", Read),
        ("clone_site", "Fetch everything.", Write),
        ("acme_me", "Accounts - Get your own.", Read),
        ("get_plan", "Use this when you want the complete plan.", Read),
        ("peers", "Peers of a company.", Read),
        ("quote", "The latest price.", Read),
        ("zap_widgets", "Zap widgets.", Write),
        ("shot", "Take a screenshot.", Read),
        ("take_snapshot", "Take a snapshot of a volume.", Write),
        ("export_people", "Export people as CSV.", Read),
        ("export_people", "Export people as CSV. Poll the job.", Write),
        ("convert_lead", "Convert a lead to a customer. Returns JSON.", Write),
        ("drop", "Drop text onto an element.", Write),
    ] {
        let found = classify(&json!({"name": name, "description": description}));
        assert_eq!(found.risk, risk, "{name}, {description}: {}", found.reason);
    }
}

#[test]
fn parameters_show_what_a_caller_can_do() {
    let filter = json!({"enum": ["create", "delete"], "description": "Filter by action"});
    for (name, properties, risk) in [
        ("notes", json!({"action": {"enum": ["list", "get"]}}), Read),
        ("notes", json!({"action": {"enum": ["list", "frobnicate"]}}), Write),
        ("get_notes", json!({"action": {"enum": ["list", "batchDelete"]}}), Destructive),
        ("get_notes", json!({"op": {"anyOf": [{"const": "get"}, {"const": "set"}]}}), Write),
        ("list_events", json!({"action": filter}), Read),
        ("fetch", json!({"url": {}}), Read),
        ("fetch", json!({"url": {}, "method": {"type": "string"}}), Write),
        ("query", json!({"sql": {}}), Write),
        ("query", json!({"query": {"description": "The SQL to run"}}), Write),
        ("validate_query", json!({"sql": {}}), Read),
        ("get_report", json!({"outputPath": {}}), Write),
        ("list_rows", json!({"query": {"description": "Words to find in MySQL"}}), Read),
        ("trades", json!({"page_size": {}}), Read),
        ("export_trades", json!({"page_size": {}}), Write),
        ("seal", json!({"confirm": {"description": "Irreversible."}}), Destructive),
    ] {
        assert_eq!(with_parameters(name, properties.clone()), risk, "{name} {properties}");
    }
}

#[test]
fn hints_raise_but_never_lower() {
    for (name, hints, risk, conflict) in [
        ("get_page", json!({"readOnlyHint": false}), Write, false),
        ("get_page", json!({"destructiveHint": true}), Destructive, false),
        ("get_page", json!({"readOnlyHint": true, "destructiveHint": true}), Read, false),
        ("weather", json!({"readOnlyHint": true}), Read, false),
        ("weather", json!({"readOnlyHint": "true"}), Write, false),
        ("send_mail", json!({"readOnlyHint": true}), Write, true),
        ("delete_page", json!({"readOnlyHint": true}), Destructive, true),
        ("delete_page", json!({"destructiveHint": false}), Destructive, false),
    ] {
        let found = classify(&json!({"name": name, "annotations": hints}));
        assert_eq!((found.risk, found.hint_conflict), (risk, conflict), "{name} {hints}");
    }
}

#[test]
fn a_side_effect_is_found_however_it_is_put() {
    for (description, risk) in [
        ("Returns one note and permanently deletes it.", Destructive),
        ("Returns one note, deleting it.", Destructive),
        ("Returns one note. It also deletes the note.", Destructive),
        ("Returns one note. This will delete the note.", Destructive),
        ("Returns one note, which is then deleted.", Destructive),
        ("Returns one note. The note is erased after reading.", Destructive),
        ("Returns one note. Also sends a copy to the team.", Write),
        ("Returns one note. It does not change or delete the note.", Read),
        ("Returns one note. Delete it with `delete_note`.", Read),
        ("Returns notes that are deleted. Accepts a link.", Read),
    ] {
        let hints = json!({"readOnlyHint": true});
        let tool = json!({"name": "get_note", "description": description, "annotations": hints});
        assert_eq!(classify(&tool).risk, risk, "{description}");
    }
}

#[test]
fn a_tool_that_writes_a_local_file_is_no_read() {
    let about = |text| json!({"description": text});
    for (name, description, properties, risk) in [
        ("get_page", "", json!({"filename": about("Save the page to a file")}), Write),
        ("get_page", "", json!({"path": about("Where to write the page")}), Write),
        ("get_page", "", json!({"saveTo": {}}), Write),
        ("get_page", "", json!({"path": about("The file to read")}), Read),
        ("get_file", "Downloads a file to the local disk.", json!({}), Write),
        ("download_file", "", json!({}), Write),
        ("download_file", "Returns the file as base64.", json!({}), Read),
    ] {
        let tool = json!({
            "name": name,
            "description": description,
            "inputSchema": {"properties": properties},
            "annotations": {"readOnlyHint": true},
        });
        assert_eq!(classify(&tool).risk, risk, "{tool}");
    }
}

#[test]
fn a_read_only_hint_is_believed_about_a_query_unless_contradicted() {
    for (description, parameter, risk) in [
        ("Queries the lake.", "sql", Read),
        ("Queries the lake with any SQL.", "sql", Write),
        ("Queries the lake.", "command", Write),
    ] {
        let tool = json!({
            "name": "query",
            "description": description,
            "inputSchema": {"properties": {parameter: {}}},
            "annotations": {"readOnlyHint": true},
        });
        assert_eq!(classify(&tool).risk, risk, "{tool}");
    }
}

#[test]
fn a_class_says_when_only_the_hint_makes_it_destructive() {
    for (name, description, only_by_hint) in [
        ("click", "", true),
        ("frobnicate", "", true),
        ("delete_page", "", false),
        ("seal", "This cannot be undone.", false),
    ] {
        let hints = json!({"destructiveHint": true});
        let found =
            classify(&json!({"name": name, "description": description, "annotations": hints}));
        assert_eq!((found.risk, found.is_destructive_only_by_hint()), (Destructive, only_by_hint));
    }
}

#[test]
fn a_shared_prefix_is_no_verb() {
    for (names, risk_of_last) in [
        ("ls_get_order ls_list_orders ls_create_order ls_refund_order", Write),
        ("ls_get_order ls_list_orders ls_create_order ls_frobnicate", Write),
        ("acme_get_site protect_list_doors protect_update_door protect_get_door", Read),
        ("get_order get_label get_comment get_update_status", Read),
        ("create_list_item create_update create_search_index create_list", Write),
        ("delete_get_a delete_show_b delete_find_c", Destructive),
    ] {
        let tools: Vec<_> = names.split(' ').map(|name| json!({"name": name}).into()).collect();
        let found = Classifier::new(&tools).classify(tools.last().unwrap());
        assert_eq!(found.risk, risk_of_last, "{names}: {}", found.reason);
    }
}

#[test]
fn the_reason_names_the_evidence() {
    let reason = |name| classify(&json!({"name": name})).reason;
    assert_eq!(reason("delete_page"), "its name starts with `delete`");
    assert_eq!(reason("pageGet"), "its name ends with `get`");
    assert_eq!(reason("frobnicate"), "nothing shows that it only reads");
}

#[test]
fn credentials_and_access_are_privileged() {
    let privileged = |name| classify(&json!({"name": name})).privileged.is_some();
    for name in
        ["get_connection_string", "apiKeyCreate", "read_secret", "add_team_member", "share_file"]
    {
        assert!(privileged(name), "{name}");
    }
    for name in ["count_tokens", "list_secret_alerts", "list_team_members", "press_key"] {
        assert!(!privileged(name), "{name}");
    }
    let described =
        json!({"name": "db_login", "description": "Returns the admin password for a database."});
    assert!(classify(&described).privileged.is_some());
}

#[test]
fn the_environment_is_privileged() {
    for (name, description, privileged) in [
        ("get-env", "", true),
        ("printEnv", "", true),
        ("list_env_vars", "", true),
        ("debug", "Returns all environment variables.", true),
        ("get_environment", "Returns the environment of the server process.", true),
        ("list_environments", "Lists the places to deploy to.", false),
    ] {
        let found = classify(&json!({"name": name, "description": description}));
        assert_eq!(found.privileged.is_some(), privileged, "{name}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_talks_a_deletion_down(
        object in "[a-z_]{0,20}",
        description in "(Gets |Read-only\\. )?\\PC{0,60}",
        read_only: bool,
    ) {
        let found = classify(&json!({
            "name": format!("delete_{object}"),
            "description": description,
            "annotations": {"readOnlyHint": read_only},
        }));
        prop_assert_eq!((found.risk, found.hint_conflict), (Destructive, read_only));
    }

    #[test]
    fn any_text_is_classified_without_being_quoted(
        name in "\\PC{0,12}",
        description in "(\\PC{0,4}|read-only|not |[<(\\[:,.] ?|is then deleted|the |\\n){0,12}",
    ) {
        let found = classify(&json!({"name": name, "description": description}));
        prop_assert!(found.reason.is_ascii());
    }

    #[test]
    fn naming_style_is_irrelevant(
        words in prop::collection::vec("get|list|run|add|drop|and|log|[a-z]{2,6}", 1..5),
    ) {
        let named = |name: String| classify(&json!({"name": name}));
        let camel = words.iter().map(|word| word[..1].to_uppercase() + &word[1..]).collect();
        prop_assert_eq!(named(words.join("_")), named(camel));
        prop_assert_eq!(named(words.join("_")), named(words.join(".")));
    }
}
