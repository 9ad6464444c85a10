//! `login` and `logout`, and what `refresh` makes of a stored sign-in.

mod browser;
mod clients;
mod encryption;
mod flow;
pub mod issuer;
mod keys;
mod machines;
mod refusals;
mod scheduled;
mod vault;

use std::path::PathBuf;

use crate::support::{self, Sandbox};
use issuer::Issuer;

const PROVIDER: &str = "providers/notes.toml";
const STATE_KEY: &str = "qJ3v8Zr1mK5xT7bW9nC2dF4gH6jL0pSaUeYiOo+/wXk=";

/// An OAuth provider, and a catalog that has reviewed it.
fn reviewed() -> (Issuer, Sandbox) {
    let issuer = Issuer::start();
    let sandbox = Sandbox::reviewed(&issuer.provider);
    (issuer, sandbox)
}

/// The credential files, with their text.
fn stored(sandbox: &Sandbox) -> Vec<(PathBuf, String)> {
    let state = sandbox.beside("state/tokens");
    let files = state.exists().then(|| support::contents(&state)).into_iter().flatten();
    let files = files.filter(|(_, bytes)| !bytes.is_empty());
    files.map(|(path, bytes)| (state.join(path), String::from_utf8(bytes).unwrap())).collect()
}

#[track_caller]
fn assert_encrypted(sandbox: &Sandbox) {
    let files = stored(sandbox);
    assert!(!files.is_empty());
    for (path, text) in files {
        let mut secrets = ["access-", "refresh-", "-refresh", "-secret"].into_iter();
        assert!(text.contains("\"encrypted\""), "{}", path.display());
        assert!(!secrets.any(|secret| text.contains(secret)), "{}", path.display());
    }
}

/// Adds `lines` to the method in the provider file.
fn add_to_method(sandbox: &Sandbox, lines: &str) {
    sandbox.replace(PROVIDER, "server_url =", &format!("{lines}\nserver_url ="));
}
