//! OAuth as MCP uses it: reading a challenge, and following it to a usable issuer.

pub mod challenge;
mod discovery;
mod documents;
mod issuer;
mod published;
mod resource;

pub use discovery::Discovery;
pub use documents::Documents;
pub use issuer::{Abilities, ClientAuthentication};
pub use published::{Published, Unreachable};
