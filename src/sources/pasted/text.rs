//! Finds the configs, commands and links in a text: the whole of it, or the parts of a README.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde_json::json;

use super::{Server, Unreadable, address, links, shell, syntax, walk};

/// The servers in a text, or the first problem that may have hidden one.
pub fn servers(text: &str) -> Result<Vec<Server>, Unreadable> {
    let mut whole = Search::new(text);
    whole.config(text, 0);
    if !whole.servers.is_empty() {
        return Ok(whole.servers);
    }
    let mut parts = Search::new(text);
    let is_markdown = parts.markdown();
    // A link in prose leads to documentation, so a URL counts only where it stands alone.
    let found =
        [parts.servers, if parts.has_link { Vec::new() } else { urls(text) }, parts.quoted_urls];
    found.into_iter().find(|servers| !servers.is_empty()).ok_or_else(|| {
        let problem = whole.problem.filter(|_| !is_markdown).or(parts.problem);
        problem.unwrap_or(Unreadable::NoServer)
    })
}

/// The servers of a text that has a URL on each line, and nothing else.
fn urls(text: &str) -> Vec<Server> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let servers = lines.map(|line| {
        let unwrapped = line.strip_prefix('<').and_then(|line| line.strip_suffix('>'));
        let url = unwrapped.unwrap_or(line).trim_matches(['"', '\'', '`']);
        address::is_url(url).then(|| walk::servers_in(&json!({ "url": url })).pop())?
    });
    servers.collect::<Option<_>>().unwrap_or_default()
}

struct Search<'a> {
    text: &'a str,
    servers: Vec<Server>,
    /// MCP-like URLs set as code, which count when the text has nothing better.
    quoted_urls: Vec<Server>,
    has_link: bool,
    problem: Option<Unreadable>,
}

impl<'a> Search<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, servers: Vec::new(), quoted_urls: Vec::new(), has_link: false, problem: None }
    }

    /// Searches each fenced block, inline code and the prose between. Says whether there was a fence.
    fn markdown(&mut self) -> bool {
        let mut prose_start = 0;
        let mut block: Option<(String, usize)> = None;
        for (event, range) in Parser::new(self.text).into_offset_iter() {
            match (event, &mut block) {
                (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => {
                    self.prose(prose_start..range.start);
                    let fence = self.text[range.clone()].find('\n').map_or(0, |end| end + 1);
                    block = Some((String::new(), range.start + fence));
                    prose_start = range.end;
                }
                (Event::Text(part), Some((code, _))) => code.push_str(&part),
                (Event::End(TagEnd::CodeBlock), Some((code, start))) => {
                    self.code(code, *start);
                    block = None;
                }
                (Event::Code(code), _) => self.code(&code, range.start),
                _ => {}
            }
        }
        self.prose(prose_start..self.text.len());
        prose_start > 0
    }

    fn code(&mut self, code: &str, start: usize) {
        let count = self.servers.len();
        self.config(code, start);
        if self.servers.len() == count {
            self.lines(code, start);
        }
        if code.contains("mcp") || code.contains("/sse") {
            self.quoted_urls.extend(urls(code));
        }
    }

    /// Text copied from a rendered page has lost its fences, so a config may follow a sentence.
    fn prose(&mut self, range: Range<usize>) {
        let prose = &self.text[range.clone()];
        let count = self.servers.len();
        self.lines(prose, range.start);
        let opens_config = |line: &str| {
            ["{", "\"", "[mcp_servers", "mcpServers:", "extensions:"]
                .iter()
                .any(|start| line.trim_start().starts_with(start))
        };
        let start: usize =
            prose.split_inclusive('\n').take_while(|line| !opens_config(line)).map(str::len).sum();
        let rest = &prose[start..];
        if self.servers.len() == count && !self.has_link {
            let is_json = rest.trim_start().starts_with(['{', '"']);
            let end =
                if is_json { rest.rfind('}').map_or(0, |brace| brace + 1) } else { rest.len() };
            self.config(&rest[..end], range.start + start);
        }
    }

    fn config(&mut self, code: &str, start: usize) {
        match syntax::parse(code) {
            Some(Ok(document)) => {
                let servers = walk::servers_in(&document);
                if servers.is_empty() && document["packages"][0]["identifier"].is_string() {
                    self.note(Unreadable::NoUsablePackage, start, 0);
                }
                self.servers.extend(servers);
            }
            Some(Err(problem)) => self.note(problem, start, 0),
            None => {}
        }
    }

    fn lines(&mut self, code: &str, start: usize) {
        let mut lines = code.lines().enumerate();
        while let Some((skipped, line)) = lines.next() {
            if let Some(command) = shell::command_in(line) {
                match shell::servers(command, lines.by_ref().map(|(_, line)| line)) {
                    Ok(servers) => self.servers.extend(servers),
                    Err(problem) => self.note(problem, start, skipped),
                }
            }
            for link in links::find(line) {
                self.has_link = true;
                let servers = links::servers(&link);
                if servers.is_empty() {
                    self.note(Unreadable::Link { line: 1 }, start, skipped);
                }
                self.servers.extend(servers);
            }
        }
    }

    /// Keeps the first problem, with its line counted from the top of the whole text.
    fn note(&mut self, mut problem: Unreadable, start: usize, skipped_lines: usize) {
        if self.problem.is_some() {
            return;
        }
        if let Unreadable::Syntax { line, .. } | Unreadable::Link { line } = &mut problem {
            *line += syntax::line_at(self.text, start) - 1 + skipped_lines;
        }
        self.problem = Some(problem);
    }
}
