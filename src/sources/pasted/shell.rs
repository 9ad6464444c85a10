//! Command lines that add a server: `claude mcp add` and its kin in other clients, `add-json`,
//! `code --add-mcp` and a bare `mcp-remote`. They are split into words, and never run.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::{Endpoint, Server, Unreadable, address, arguments, proxy, syntax, walk};
use crate::text::split_command;

/// A command that is still open after this many lines has lost a quote.
const MAX_LINES: usize = 200;
/// The flags of `mcp add` that take no value.
const SWITCHES: [&str; 5] = ["--global", "--local", "--trust", "--yes", "-g"];
/// Words that start another program.
const RUNNERS: [&str; 10] =
    ["--yes", "-y", "/c", "bunx", "cmd", "dlx", "npx", "pnpm", "sudo", "yarn"];
const PROMPT_ENDINGS: [char; 11] = ['$', ')', '>', '%', '#', '&', ';', '❯', '➜', '✗', '~'];
/// How far into a line a command is looked for.
const MAX_LEADING_WORDS: usize = 32;

/// The line from its command on, if that command adds a server.
pub fn command_in(line: &str) -> Option<&str> {
    let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
    let words: Vec<_> = line.split_whitespace().take(MAX_LEADING_WORDS).collect();
    let start =
        (0..words.len()).find(|&at| adds_server(&words[at..]) && is_prompt(&words[..at]))?;
    Some(&line[words[start].as_ptr().addr() - line.as_ptr().addr()..])
}

fn adds_server(words: &[&str]) -> bool {
    match words {
        [_, "mcp", "add" | "add-json", ..] | [_, "--add-mcp", ..] => true,
        [program, ..] => proxy::is_mcp_remote(program),
        [] => false,
    }
}

/// Whether a command can follow these words, as it cannot follow the start of a sentence.
fn is_prompt(words: &[&str]) -> bool {
    let is_preamble = |word: &&str| RUNNERS.contains(word) || arguments::assignment(word).is_some();
    let last = words.iter().copied().rfind(|word| !is_preamble(word));
    last.is_none_or(|word| word.ends_with(PROMPT_ENDINGS))
}

/// The servers that a command adds. It takes the lines that it continues on from `following`.
/// The line in an error counts from the command's first.
pub fn servers<'a>(
    first: &'a str,
    following: impl Iterator<Item = &'a str>,
) -> Result<Vec<Server>, Unreadable> {
    let words =
        words(first, following).ok_or(Unreadable::Syntax { syntax: "shell quoting", line: 1 })?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let mut servers = Vec::new();
    for command in words.split(|word| matches!(*word, "&&" | "||" | "|" | ";")) {
        servers.extend(match command {
            [_, "mcp", "add" | "add-json", arguments @ ..] => {
                Addition::parse(arguments).servers()?
            }
            [_, "--add-mcp", config, ..] => walk::servers_in(&syntax::json(config)?),
            _ => {
                let mut wrapped = walk::servers_in(&json!({ "command": command }));
                wrapped.retain(|server| !matches!(server.endpoint, Endpoint::Stdio(_)));
                wrapped
            }
        });
    }
    Ok(servers)
}

/// Joins lines until the quotes close and the last has no continuation mark of sh, PowerShell or cmd.
fn words<'a>(first: &'a str, following: impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
    let mut command = String::new();
    let mut is_continued = false;
    for line in std::iter::once(first).chain(following).take(MAX_LINES) {
        // A shell shows `> ` before a continued line, and word processors curl the quotes.
        let line = line
            .trim()
            .trim_start_matches("> ")
            .replace(['“', '”'], "\"")
            .replace(['‘', '’'], "'")
            .replace('\u{a0}', " ");
        let continued = ["\\", " `", " ^"].iter().find_map(|mark| line.strip_suffix(mark));
        is_continued = continued.is_some();
        command.push_str(continued.unwrap_or(&line));
        if is_continued {
            command.push(' ');
        } else if let Some(words) = split_command(&command) {
            return Some(words);
        } else {
            command.push('\n');
        }
    }
    split_command(&command).filter(|_| is_continued)
}

/// The arguments of `mcp add`.
#[derive(Default)]
struct Addition<'a> {
    name: Option<&'a str>,
    /// A URL, a JSON config, or a program and its arguments.
    target: Vec<&'a str>,
    headers: Vec<String>,
    env: Vec<&'a str>,
    bearer_variable: Option<&'a str>,
    transport: Option<&'a str>,
}

impl<'a> Addition<'a> {
    fn parse(arguments: &[&'a str]) -> Self {
        let mut addition = Self::default();
        let mut rest: VecDeque<_> = arguments.iter().copied().collect();
        while let Some(word) = rest.pop_front() {
            let is_program_given =
                addition.target.first().is_some_and(|target| !is_remote_or_config(target));
            if word == "--" {
                addition.name = addition.name.or_else(|| rest.pop_front());
                addition.target.extend(rest.drain(..));
            } else if is_program_given && !matches!(word, "-e" | "--env" | "-s" | "--scope") {
                addition.target.push(word);
            } else if word.starts_with('-') {
                addition.flag(word, &mut rest);
            } else if addition.name.is_none() && !address::is_url(word) && !word.starts_with('{') {
                addition.name = Some(word);
            } else {
                addition.target.push(word);
            }
        }
        addition
    }

    fn flag(&mut self, word: &'a str, rest: &mut VecDeque<&'a str>) {
        let (flag, value) = match word.split_once('=') {
            Some(joined) => joined,
            None if self.is_switch(word, rest) => return,
            None => (word, rest.pop_front().unwrap_or_default()),
        };
        match flag {
            "-t" | "--transport" => self.transport = Some(value),
            "--url" => self.target.insert(0, value),
            "--bearer-token-env-var" => self.bearer_variable = Some(value),
            // These two take any number of values.
            "-e" | "--env" => {
                self.env.push(value);
                while let Some(more) = rest.pop_front_if(|word| {
                    !word.starts_with('-') && arguments::assignment(word).is_some()
                }) {
                    self.env.push(more);
                }
            }
            "-H" | "--header" => {
                self.headers.push(whole_header(value, rest));
                while let Some(more) =
                    rest.pop_front_if(|word| word.contains(": ") && !word.starts_with(['{', '-']))
                {
                    self.headers.push(more.to_owned());
                }
            }
            _ => {}
        }
    }

    /// An unknown flag is taken to have a value, so that a secret is never taken for the name.
    fn is_switch(&self, flag: &str, rest: &VecDeque<&str>) -> bool {
        let Some(next) = rest.front() else {
            return true;
        };
        // Claude Code prompts for the client secret, but people also write it out.
        let precedes_name =
            self.name.is_none() && rest.get(1).is_some_and(|word| is_remote_or_config(word));
        SWITCHES.contains(&flag)
            || next.starts_with("--")
            || (flag == "--client-secret"
                && (precedes_name || address::is_url(next) || next.len() == 2))
    }

    fn servers(self) -> Result<Vec<Server>, Unreadable> {
        let entry: Value = match self.target.first() {
            Some(config) if config.starts_with('{') => syntax::json(config)?,
            Some(url) if is_remote_or_config(url) => {
                json!({
                    "url": url,
                    "type": self.transport,
                    "headers": self.headers,
                    "env": self.env,
                    "bearer_token_env_var": self.bearer_variable,
                })
            }
            _ => json!({ "command": self.target, "env": self.env }),
        };
        Ok(walk::servers_named(self.name, &entry))
    }
}

fn is_remote_or_config(word: &str) -> bool {
    let is_url_variable = word.starts_with(['$', '<']) && word.to_ascii_lowercase().contains("url");
    word.contains("://") || word.starts_with('{') || is_url_variable
}

/// Puts a header that lost its quotes together again, lest its secret be read as a name or program.
fn whole_header(start: &str, rest: &mut VecDeque<&str>) -> String {
    let mut next = || rest.pop_front_if(|word| !word.starts_with("--") && !address::is_url(word));
    let Some((name, value)) = start.split_once(':').filter(|_| !start.contains(' ')) else {
        return start.to_owned();
    };
    let value = if value.is_empty() { next().unwrap_or_default() } else { value };
    let is_scheme =
        ["basic", "bearer", "token"].iter().any(|scheme| value.eq_ignore_ascii_case(scheme));
    let secret = if is_scheme { next() } else { None };
    format!("{name}: {value} {}", secret.unwrap_or_default())
}
