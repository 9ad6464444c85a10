//! Reads a plan, and says on which line it is wrong.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::model::{Condition, Mark, Mode, Risk};
use crate::review::Proposal;
use crate::{secrets, text};

/// The most mistakes that are reported at once.
const MISTAKES: usize = 8;

const OUTDATED: &str = "the plan was made for other definitions than are on record now; make a new \
    one with `--print-plan`";

pub struct Line {
    pub number: usize,
    /// The keys of the methods that it is about; empty for all that have the tool.
    methods: Vec<String>,
    pub tool: String,
    pub said: Said,
}

pub enum Said {
    /// A class or marks that are left out stay as they are.
    Decision {
        mode: Mode,
        risk: Option<Risk>,
        marks: Option<BTreeSet<Mark>>,
    },
    /// `None` removes the tool's conditions.
    RunWhen(Option<Condition>),
    DenyWhen(Option<Condition>),
}

impl Line {
    pub fn is_for(&self, proposal: &Proposal) -> bool {
        proposal.review.tools.contains_key(&self.tool) && is_among(proposal, &self.methods)
    }
}

fn is_among(proposal: &Proposal, methods: &[String]) -> bool {
    methods.is_empty() || methods.iter().any(|key| **key == *proposal.status.method.key)
}

pub fn lines(plan: &str, proposals: &[Proposal]) -> Result<Vec<Line>> {
    let (mut lines, mut mistakes, mut methods) = (Vec::new(), Vec::new(), Vec::new());
    for (text, number) in plan.lines().zip(1..) {
        match line(text, proposals, &mut methods) {
            Ok(Some((tool, said))) => {
                lines.push(Line { number, methods: methods.clone(), tool, said })
            }
            Ok(None) => {}
            Err(why) => mistakes.push(format!("line {number}: {why}")),
        }
        if mistakes.len() == MISTAKES {
            break;
        }
    }
    ensure!(mistakes.is_empty(), "{}", mistakes.join("; "));
    Ok(lines)
}

/// A tool, and what is said of it. A `methods` line changes `methods` for the lines below it.
fn line(
    mut text: &str,
    proposals: &[Proposal],
    methods: &mut Vec<String>,
) -> Result<Option<(String, Said)>, String> {
    let Some(command) = next_word(&mut text)? else { return Ok(None) };
    let (tool, said) = match command.as_str() {
        "definitions" if words(text)? == [super::definitions_digest(proposals)] => return Ok(None),
        "definitions" => return Err(OUTDATED.to_owned()),
        "methods" => {
            let keys = words(text)?;
            let is_reviewed =
                |key: &&String| proposals.iter().any(|p| *p.status.method.key == ***key);
            if let Some(stranger) = keys.iter().find(|key| !is_reviewed(key)) {
                return Err(format!("`{stranger}` is not among the methods under review"));
            }
            *methods = keys;
            return Ok(None);
        }
        "run-when" | "deny-when" => {
            let tool = next_word(&mut text)?.ok_or("a tool's name is missing")?;
            let kind = if command == "run-when" { Said::RunWhen } else { Said::DenyWhen };
            (tool, kind(condition(text)?))
        }
        mode => decision(one_of(mode, "mode")?, words(text)?)?,
    };
    let in_scope = || proposals.iter().filter(|proposal| is_among(proposal, methods));
    if in_scope().any(|proposal| proposal.review.tools.contains_key(&tool)) {
        return Ok(Some((tool, said)));
    }
    let known = in_scope().flat_map(|p| p.review.tools.keys()).map(String::as_str);
    Err(match text::closest(&tool, known) {
        _ if tool.contains('*') => format!("there is no tool `{tool}`; a plan has no patterns"),
        Some(likely) => format!("there is no tool `{tool}`; did you mean `{likely}`?"),
        None => format!("there is no tool `{tool}`"),
    })
}

fn decision(mode: Mode, mut words: Vec<String>) -> Result<(String, Said), String> {
    let tool = words.pop().ok_or("a tool's name is missing")?;
    let mut words = words.iter().map(String::as_str);
    let risk = words.next().map(|word| one_of(word, "class")).transpose()?;
    let has_marks = words.len() > 0;
    let marks = words.flat_map(|word| word.split(',')).filter(|word| !matches!(*word, "" | "-"));
    let marks = marks.map(|word| one_of(word, "mark")).collect::<Result<_, _>>()?;
    Ok((tool, Said::Decision { mode, risk, marks: has_marks.then_some(marks) }))
}

fn condition(text: &str) -> Result<Option<Condition>, String> {
    match secrets::find(text) {
        Some(_) => Err("it looks like it holds a credential".to_owned()),
        None if words(text).is_ok_and(|words| words == ["never"]) => Ok(None),
        None => text.parse().map(Some),
    }
}

fn one_of<T: ValueEnum + std::fmt::Display>(word: &str, what: &str) -> Result<T, String> {
    let known = || text::quoted(T::value_variants());
    T::from_str(word, true).map_err(|_| format!("`{word}` is no {what}; write one of {}", known()))
}

fn words(mut text: &str) -> Result<Vec<String>, String> {
    std::iter::from_fn(|| next_word(&mut text).transpose()).collect()
}

/// A word, or a JSON string. A `#` in its place starts a comment.
fn next_word(text: &mut &str) -> Result<Option<String>, String> {
    let rest = text.trim_start();
    let (word, length) = match rest.chars().next() {
        None | Some('#') => return Ok(None),
        Some('"') => {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            let name = strings.next().and_then(Result::ok);
            (name.ok_or("a name in quotes is not a JSON string")?, strings.byte_offset())
        }
        Some(_) => {
            let length = rest.find(char::is_whitespace).unwrap_or(rest.len());
            (rest[..length].to_owned(), length)
        }
    };
    *text = &rest[length..];
    Ok(Some(word))
}
