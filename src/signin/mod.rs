//! Signing in, and the tokens and keys that it leaves in the user's state folder.

mod authorization;
mod binding;
mod callback;
mod client;
mod exchange;
mod finder;
mod flow;
mod grant;
mod key;
mod openid;
mod record;
mod response;
mod revoke;
mod slot;
mod trial;
mod vault;

pub use authorization::{Answer, Challenge};
pub use binding::Binding;
pub use callback::{Callback, CallbackHost};
pub use exchange::Granted;
pub use finder::{Finder, Live, Login, Origin, command_for_ci};
pub use flow::{Attempt, ClientChoice, Confirmed, Redirect, can_register};
pub use grant::Grant;
pub use key::{StateKey, random_word};
pub use openid::{Assertion, OpenId};
pub use record::pack;
pub use revoke::{Forgotten, Revocation};
pub use trial::try_out;
pub use vault::Vault;

/// Whom tokens and approvals belong to when nobody is named.
pub const LOCAL_USER: &str = "local";

/// Why a sign-in, or a refresh, gave no token. It never holds a secret.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// Going on would take something that no review covers.
    #[error("{0}")]
    Unreviewed(String),
    /// The same attempt might succeed later.
    #[error("{0}")]
    Outage(String),
    /// The issuer definitely does not honour the grant.
    #[error("{0}")]
    Denied(String),
    /// The issuer definitely does not accept the client, as it presented itself.
    #[error("{0}")]
    ClientDenied(String),
    /// Anything else, which says nothing about the grant.
    #[error("{0}")]
    Refused(String),
}

/// What an OAuth error says, from its `error` and its `error_description`.
fn error_in_words(code: &str, description: Option<&str>) -> String {
    let code = crate::text::shorten(code, 60);
    match description {
        Some(description) => format!("`{code}`: {}", crate::text::shorten(description, 300)),
        None => format!("`{code}`"),
    }
}
