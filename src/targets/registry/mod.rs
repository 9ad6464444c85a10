//! The format of the official MCP registry: `server.json`, and lists of them.

mod export;
mod remote;

pub use export::{FILE, export, namespace};
