//! What a tool's parameters let a caller do.

use crate::json::Node;

use super::description::Description;
use super::vocabulary::{Word, is_among, mentions, verb, words};
use super::{Evidence, text};
use crate::model::Risk;
use crate::tools::operations::options;

/// Query languages that can also change data.
const LANGUAGES: &str = "sql, cypher, mutation, mutations";
/// Phrases that confine a statement to reading.
const LIMITED: &str = "read-only, readonly, read only, sql-like, filter expression, where clause, \
    select query, select statement";
const FILTER: &str = "filter, filters, filtering, filtered";
const PLACES: &str = "path file filename filepath dir directory folder";
const SAVING: &str = "to save, to write, be saved, be written, to download to, to a file, to disk";
const PAGING: &str = "cursor offset pagesize perpage pagetoken nexttoken sortby orderby maxresults";

/// Which of a caller's statements could take effect.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runs {
    Nothing,
    /// Its queries only read, which says nothing of a command or a script.
    Commands,
    Anything,
}

fn parameters(schema: &Node) -> impl Iterator<Item = (Vec<Word>, &Node)> {
    schema["properties"].members().map(|(name, parameter)| (words(name), parameter))
}

/// Whether its results come in pages or can be sorted, as those of a listing do.
pub fn has_paging(schema: &Node) -> bool {
    parameters(schema).any(|(name, _)| is_among(&name.concat(), PAGING))
}

/// One piece of evidence for each parameter that tells something.
pub fn evidence(schema: &Node, tool_name: &[Word], runs: Runs) -> Vec<Evidence> {
    let properties = &schema["properties"];
    let has_target = ["url", "path", "endpoint"].iter().any(|key| properties.get(key).is_some());
    let makes_file = tool_name.iter().any(|word| is_among(word, "download export screenshot"));
    let write = |reason| Some(Evidence::new(Risk::Write, reason));
    parameters(schema)
        .filter_map(|(name, parameter)| {
            let name: Vec<&str> = name.iter().map(Word::as_str).collect();
            let about = text(&parameter["description"]).to_lowercase();
            let says = |phrases| mentions(&about, phrases);
            let options = options(parameter);
            match name[..] {
                // The parameter that it stands for is judged instead.
                _ if about.starts_with("alias for ") => None,
                // An audit log's `action` picks records, not what the tool does.
                ["action" | "operation" | "op" | "method" | "command"]
                | ["action" | "operation", "type"]
                | ["http", "method"]
                    if !options.is_empty() =>
                {
                    choice(&options).filter(|_| !says(FILTER))
                }
                ["method"] | ["http", "method"] if has_target && !says(FILTER) => {
                    write("it takes any request method")
                }
                ["command" | "cmd" | "script"] if runs > Runs::Nothing && !says(LIMITED) => {
                    write("it takes a command to run")
                }
                ["sql" | "statement" | "statements"] | ["sql", "query" | "statement"]
                    if runs == Runs::Anything && !says(LIMITED) =>
                {
                    write("it takes a statement to run")
                }
                ["query"] if runs == Runs::Anything && says(LANGUAGES) && !says(LIMITED) => {
                    write("it takes a query that may write")
                }
                ["confirm" | "confirmed"] => {
                    Description::new(&about).warning().or_else(|| write("it asks for confirmation"))
                }
                _ if names_output_file(&name, &about, makes_file) => {
                    write("it can write to a file")
                }
                _ => None,
            }
        })
        .collect()
}

fn names_output_file(name: &[&str], about: &str, makes_file: bool) -> bool {
    let is_place = |word| is_among(word, PLACES);
    match *name {
        ["save", "to" | "as" | "locally", ..] => true,
        ["save" | "output" | "out" | "download" | "destination" | "dest", .., last]
            if is_place(last) =>
        {
            true
        }
        ["local" | "target", last] if makes_file => is_place(last),
        [.., last] if is_place(last) || name == ["file", "name"] || last == "output" => {
            about.starts_with("save ") || mentions(about, SAVING) && !mentions(about, "tokens")
        }
        _ => false,
    }
}

/// The worst operation on offer; a read only if every option is one.
fn choice(options: &[&str]) -> Option<Evidence> {
    let verbs: Vec<_> = options
        .iter()
        .map(|option| {
            // In `workflow_run_usage`, `run` is a noun.
            let words = words(option);
            let mut verbs = words
                .iter()
                .enumerate()
                .filter_map(|(at, word)| verb(word).filter(|verb| at == 0 || !verb.also_noun));
            verbs.next()
        })
        .collect();
    let worst = verbs.iter().flatten().max_by_key(|verb| verb.risk)?;
    if worst.mutates() {
        Some(Evidence::new(worst.risk, format!("a parameter offers `{}`", worst.word)))
    } else {
        let all_known = verbs.iter().all(Option::is_some);
        all_known.then(|| Evidence::new(Risk::Read, "every operation it offers is a read"))
    }
}
