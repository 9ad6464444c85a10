//! What a catalog holds, as plain data. Nothing here reads a file, the clock or the network.

mod brand;
mod condition;
mod config;
mod defaults;
mod field;
mod ids;
mod key_role;
mod method;
mod method_parts;
mod null;
mod observation;
mod pattern;
mod provider;
mod research;
mod review;

pub use brand::*;
pub use condition::*;
pub use config::*;
pub use defaults::Omitted;
pub use field::*;
pub use ids::*;
use key_role::key_roles;
pub use key_role::{KeyRole, KeyRoles, prose, role_of};
pub use method::*;
pub use method_parts::*;
pub use null::*;
pub use observation::*;
pub use pattern::*;
pub use provider::*;
pub use research::*;
pub use review::*;

/// Declares an enum whose variants are single words in files, flags and messages alike.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, clap::ValueEnum)]
        pub enum $name {
            $($(#[$meta])* #[serde(rename = $word)] #[value(name = $word)] $variant,)+
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use words;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
