//! With CATALOG_STATE_KEY, nothing is stored in the clear, and no mistake with it loses anything.

use std::fs;

use super::browser::login;
use super::vault::{expired, plant_sample};
use super::{STATE_KEY, assert_encrypted, reviewed, stored};

const OTHER_KEY: &str = "5d41402abc4b2a76b9719d911017c592ae2b1fca";

#[test]
fn a_sign_in_and_its_refresh_are_encrypted() {
    let (issuer, mut sandbox) = reviewed();
    sandbox.set("CATALOG_STATE_KEY", STATE_KEY);
    sandbox.set("CATALOG_CLIENT_SECRET", "our-secret");
    login(&sandbox, 0, "--client-id ours");
    assert_encrypted(&sandbox);

    // The folder may be restored at another path.
    fs::rename(sandbox.beside("state"), sandbox.beside("restored")).unwrap();
    sandbox.set("CATALOG_STATE_DIR", "../restored");
    issuer.state().access_tokens.clear();
    sandbox.ok("refresh").says("first list: 3 tools");
    fs::rename(sandbox.beside("restored"), sandbox.beside("state")).unwrap();
    assert_encrypted(&sandbox);
}

#[test]
fn every_command_that_sends_a_token_encrypts_them_all() {
    for command in ["refresh", "check --online", "gate notes"] {
        let (issuer, mut sandbox) = reviewed();
        login(&sandbox, 0, "--user someone-else");
        let (path, sample) = plant_sample(&issuer, &sandbox);
        fs::write(path.with_extension("new"), &sample[..sample.len() - 9]).unwrap();
        sandbox.set("CATALOG_STATE_KEY", STATE_KEY);
        sandbox.run(command);
        assert_eq!(stored(&sandbox).len(), 2, "{command}");
        assert_encrypted(&sandbox);
        sandbox.ok("refresh").says("tools for 1 of 1");
    }
}

#[test]
fn a_wrong_missing_or_weak_key_changes_nothing() {
    let (issuer, mut sandbox) = reviewed();
    sandbox.set("CATALOG_STATE_KEY", STATE_KEY);
    login(&sandbox, 0, "");
    let before = (stored(&sandbox), issuer.requests("/token").len());
    for (key, words) in [
        (OTHER_KEY, "CATALOG_STATE_KEY is not the key"),
        ("", "CATALOG_STATE_KEY is not set"),
        ("hunter2", "CATALOG_STATE_KEY is too weak"),
        (&"ab".repeat(32), "CATALOG_STATE_KEY is too weak"),
    ] {
        sandbox.set("CATALOG_STATE_KEY", key);
        for command in ["refresh", "check --online", "login notes", "login notes --user other"] {
            sandbox.exits(2, command).says(words);
        }
        assert_eq!((stored(&sandbox), issuer.requests("/token").len()), before);
    }
    sandbox.set("CATALOG_STATE_KEY", STATE_KEY);
    sandbox.ok("refresh").says("first list: 3 tools");

    sandbox.env.remove("CATALOG_STATE_KEY");
    sandbox.exits(2, "logout notes").says("CATALOG_STATE_KEY").says("--no-revoke");
    sandbox.ok("logout notes --no-revoke").says("Removed 1");
}

#[test]
fn a_logout_that_was_meant_for_a_gates_folder_names_this_one_and_leaves_it() {
    let (issuer, mut sandbox) = reviewed();
    plant_sample(&issuer, &sandbox);
    let before = stored(&sandbox);
    sandbox.set("CATALOG_STATE_KEY", STATE_KEY);
    sandbox.ok("logout --user leaver").says("nothing to remove in").says("CATALOG_STATE_DIR");
    assert_eq!(stored(&sandbox), before);
}

#[test]
fn a_wrong_key_does_not_encrypt_what_is_still_plain() {
    let (issuer, mut sandbox) = reviewed();
    sandbox.set("CATALOG_STATE_KEY", STATE_KEY);
    login(&sandbox, 0, "--user someone-else");
    plant_sample(&issuer, &sandbox);
    let before = stored(&sandbox);
    sandbox.set("CATALOG_STATE_KEY", OTHER_KEY);
    sandbox.exits(2, "refresh");
    sandbox.exits(2, "gate notes").says("is not the key");
    assert_eq!(stored(&sandbox), before);
}

#[test]
fn a_refresh_that_was_staged_before_a_kill_is_not_lost() {
    let (issuer, mut sandbox) = expired();
    sandbox.set("CATALOG_STATE_KEY", STATE_KEY);
    sandbox.feed("gate notes", "");
    let (path, spent) = stored(&sandbox).remove(0);
    sandbox.ok("refresh");
    fs::rename(&path, path.with_extension("new")).unwrap();
    fs::write(&path, spent).unwrap();
    sandbox.run("check --online --format json").says("\"toolsSeen\": 1");
    assert_eq!(issuer.refreshes().len(), 1);
}
