//! Whole texts in, servers out. `@KEY@` in an example stands for a planted secret.

mod clients;
mod commands;
mod limits;
mod local;
mod urls;

use super::{Endpoint, Server, read};

/// Short and plain, so that only its place gives it away.
const PLAIN_SECRET: &str = "plum";

/// Assembled here, so that no scanner finds a token in the source.
fn opaque_secret() -> String {
    ["r4T", "x8", "Lq", "2vB"].concat().repeat(3)
}

/// Reads an example with each kind of secret planted, and as Windows saves it.
#[track_caller]
fn assert_reads(example: &str, expected: &[&str]) {
    for secret in [PLAIN_SECRET, &opaque_secret()] {
        let text = example.replace("@KEY@", secret);
        for text in [format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")), text] {
            let servers = read(&text).unwrap_or_else(|error| panic!("{error}: {text}"));
            assert_eq!(servers.iter().map(summary).collect::<Vec<_>>(), expected, "{text}");
        }
    }
}

/// `name endpoint [Location name 'prefix']`, or `name run command (KEY FIXED=value $PASSED blank?)`
fn summary(server: &Server) -> String {
    let endpoint = match &server.endpoint {
        Endpoint::Url(url) => url.to_string(),
        Endpoint::Template(template) => format!("template {template}"),
        Endpoint::Stdio(program) => {
            let keys = program.keys.iter().map(|key| key.name.clone());
            let fixed = program.fixed.iter().map(|(name, value)| format!("{name}={value}"));
            let passed = program.passed.iter().map(|name| format!("${name}"));
            let blanks = program.blanks.iter().map(|blank| match &blank.default {
                Some(default) => format!("{}?{default}", blank.key),
                None => format!("{}?", blank.key),
            });
            let needs: Vec<_> = keys.chain(fixed).chain(passed).chain(blanks).collect();
            format!("run {} ({})", program.command.join(" "), needs.join(" "))
        }
    };
    let credential = server.credentials.first().map(|credential| {
        let name = credential.name.as_deref().unwrap_or("-");
        let prefix = credential.prefix.as_deref().unwrap_or_default();
        format!(" [{:?} {name} '{prefix}']", credential.location)
    });
    format!(
        "{} {endpoint}{}",
        server.name.as_deref().unwrap_or("-"),
        credential.unwrap_or_default()
    )
}

const OPEN: &str = "wiki https://wiki.test/mcp";
const BEARER: &str = "wiki https://wiki.test/mcp [Header Authorization 'Bearer ']";
const API_KEY: &str = "wiki https://wiki.test/mcp [Header X-Api-Key '']";
const LOCAL: &str = "wiki run uvx wiki-mcp (WIKI_TOKEN)";
